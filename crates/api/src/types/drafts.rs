//! Servers that are not in the config yet.
//!
//! Each step is given the same [`Source`] and reads it again, so a file's secrets never travel to a page.

use super::{ServerStatus, ToolNote};

records! {
    pub struct ClientFile {
        pub client: String,
        pub path: String,
        /// The servers in it that the hub does not have.
        pub new_servers: Vec<String>,
        /// Why it could not be read.
        pub error: Option<String>,
    }

    /// Either `text` or `file`.
    #[serde(deny_unknown_fields)]
    pub struct Source {
        /// A URL, a command line, or a client's JSON or TOML.
        pub text: Option<String>,
        /// An absolute path on the hub's machine, such as one from `client_files`.
        pub file: Option<String>,
        /// Where the relative paths in `text` start.
        pub directory: Option<String>,
        /// A name of the operator's choosing, where the source holds one server.
        pub name: Option<String>,
    }

    pub struct Preview {
        pub servers: Vec<Draft>,
        /// Entries that will not be added, and why.
        pub notes: Vec<String>,
    }

    pub struct Draft {
        pub name: String,
        /// The URL that will be called or the command that will run, without secrets.
        pub target: String,
        /// Whether it starts a program on the hub's machine.
        pub runs_command: bool,
        pub enabled: bool,
        /// The entry that `config.yaml` will get.
        pub yaml: String,
        /// The variables that the env file will get.
        pub secrets: Vec<String>,
        pub warnings: Vec<String>,
    }

    #[serde(deny_unknown_fields)]
    pub struct TryServer {
        pub source: Source,
        /// A draft's name.
        pub server: String,
    }

    /// A failed attempt is a trial too: its `status` says why.
    pub struct Trial {
        pub status: ServerStatus,
        pub tools: Vec<TrialTool>,
        pub tokens: Option<u32>,
        /// Tools skipped or repaired, and those that a model provider would refuse.
        pub warnings: Vec<ToolNote>,
    }

    pub struct TrialTool {
        pub name: String,
        /// The first 140 characters.
        pub description: String,
        pub tokens: Option<u32>,
    }

    #[serde(deny_unknown_fields)]
    pub struct AddServers {
        pub source: Source,
        /// The drafts to add, by name. Without it, all of them.
        pub only: Option<Vec<String>>,
        /// The only agents that get them, written as their `agents`. Without it, each agent's rules decide.
        pub agents: Option<Vec<String>>,
    }

    pub struct Added {
        pub servers: Vec<String>,
        /// The variables written to the env file.
        pub secrets: Vec<String>,
        /// What the operator should know, such as agents whose hand-written rules decide instead.
        pub notes: Vec<String>,
    }
}
