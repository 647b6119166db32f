//! Upstream servers: their health, their entries and their logins.

use std::collections::BTreeMap;

use super::{Millis, Plot, Problem, RawJson};

records! {
    pub struct Status {
        pub enabled: bool,
        pub servers: BTreeMap<String, ServerStatus>,
        pub search: SearchStatus,
        /// Why `config.yaml` as a whole is not in effect, or else any file that could not be read.
        pub config_problem: Option<Problem>,
        /// What is wrong with the audit, the worst first. With an error, calls are refused.
        pub audit_problems: Vec<Problem>,
        /// The hub's clock, to count down by.
        pub now: Millis,
    }

    pub struct ServerStatus {
        pub state: ServerState,
        pub tool_count: u32,
        /// `streamable-http`, `sse` or `stdio`.
        pub transport: Option<String>,
        /// What confines a local server.
        pub sandbox: Option<Confinement>,
        pub last_error: Option<String>,
        pub last_connected_at: Option<Millis>,
        pub consecutive_failures: u32,
        /// When it entered this state.
        pub since: Option<Millis>,
        /// The step that failed, such as `spawn` or `handshake`.
        pub stage: Option<String>,
        pub http_status: Option<u16>,
        pub exit_code: Option<i32>,
        /// The last lines of a troubled child process's log.
        pub stderr_tail: Vec<String>,
        pub next_try_at: Option<Millis>,
        /// The agents whose rules give them something of this server.
        pub affected_agents: Vec<String>,
        /// Variables that its entry needs and nothing sets. `set_secret` mends this.
        pub missing_variables: Vec<String>,
        /// Its entry's `agents`: the only ones that may have it.
        pub agents: Option<Vec<String>>,
        /// Present while it is kept from agents whose rules were not written for it.
        pub held_back: Option<HeldBack>,
        /// Whether `start_login` would help.
        pub can_log_in: bool,
    }

    pub struct HeldBack {
        /// The name in their rules.
        pub was: String,
        /// It had that name. Otherwise it has the name of an earlier server, whose allow rules are left.
        pub renamed: bool,
        pub agents: Vec<String>,
        /// All this in words, with the command that ends it.
        pub message: String,
    }

    #[serde(deny_unknown_fields)]
    pub struct SettleRules {
        /// Removes the old rules, where otherwise they apply to this server from now on.
        #[serde(default)]
        pub drop: bool,
    }

    pub struct SearchStatus {
        pub state: SearchState,
        pub model: Option<String>,
        /// How far the download or the indexing is.
        pub percent: Option<u8>,
        /// Why the model is not in use.
        pub error: Option<String>,
    }

    pub struct Reconnected {
        pub ok: bool,
        pub status: ServerStatus,
    }

    pub struct ServerDetail {
        pub name: String,
        /// Its URL or its command line, without secrets.
        pub target: String,
        pub status: ServerStatus,
        pub protocol: Option<String>,
        /// The name and the version that it gives itself.
        pub version: Option<String>,
        /// Whether each agent has its own instance and login.
        pub per_agent: bool,
        pub logins: Vec<Login>,
        /// The last lines of its log, in any state.
        pub log: Vec<String>,
        pub tokens: Option<u32>,
        /// Tools left out, and why.
        pub skipped: Vec<ToolNote>,
        /// Repairs made to schemas.
        pub repairs: Vec<ToolNote>,
        /// Tools that a model provider would refuse.
        pub provider_warnings: Vec<ToolNote>,
        /// Changes to its tools' definitions, newest first.
        pub changes: Vec<ToolChange>,
        pub warnings: Vec<String>,
        /// How many of its latest calls waited behind another, if it takes one at a time.
        pub queued_calls: u32,
        /// Its calls in the last hour.
        pub plot: Plot,
    }

    pub struct ToolNote {
        pub tool: String,
        pub note: String,
    }

    pub struct ToolChange {
        pub tool: String,
        pub time: Millis,
        /// A unified diff of the definition.
        pub diff: String,
    }

    #[serde(deny_unknown_fields)]
    pub struct ServerEntry {
        /// The entry as YAML, with its comments. A secret written in the file reads like `HIDDEN_SECRET_001`; left so, it keeps its value.
        pub yaml: String,
        /// Of the entry when it was read. Send it back unchanged.
        pub version: String,
    }

    /// An entry that is being edited, and keys to set in it.
    #[serde(deny_unknown_fields)]
    pub struct EntryDraft {
        pub yaml: String,
        #[serde(default)]
        pub set: Vec<EntryKey>,
    }

    #[serde(deny_unknown_fields)]
    pub struct EntryKey {
        pub key: String,
        /// Without one, the key is left out.
        pub value: Option<RawJson>,
    }

    pub struct EntryShape {
        pub yaml: String,
        /// Its top-level keys.
        pub keys: Vec<EntryKey>,
    }

    /// What outlives a server's entry.
    #[serde(default, deny_unknown_fields)]
    pub struct Leftovers {
        /// Those whose rules name it.
        pub agents: Vec<String>,
        /// Those in the env file that nothing else uses.
        pub variables: Vec<String>,
    }

    pub struct Purged {
        /// What could not be removed, and why.
        pub notes: Vec<String>,
    }

    #[serde(deny_unknown_fields)]
    pub struct Enabled {
        pub enabled: bool,
    }

    #[serde(deny_unknown_fields)]
    pub struct Secret {
        pub value: String,
    }

    /// Whose login to a server.
    #[serde(deny_unknown_fields)]
    pub struct Login {
        /// For a server with `instances: per-agent`. Otherwise all agents share one login.
        pub agent: Option<String>,
    }

    pub struct LoginStarted {
        /// Where to send the browser.
        pub url: String,
    }

    #[serde(deny_unknown_fields)]
    pub struct LoginRedirect {
        /// The whole address, with its `code` and `state`.
        pub url: String,
    }

    pub struct LoggedIn {
        pub server: String,
        pub agent: Option<String>,
    }
}

words! {
    /// Ordered with the most troubled first.
    pub enum ServerState {
        Failed = "failed",
        NeedsAuth = "needs-auth",
        Pending = "pending",
        Connected = "connected",
        Disabled = "disabled",
    }

    pub enum Confinement {
        Namespaces = "namespaces",
        Landlock = "landlock",
        /// The sandbox of macOS.
        Seatbelt = "seatbelt",
        /// This system offers nothing.
        None = "none",
        /// Its entry says `sandbox: off`.
        Off = "off",
    }

    pub enum SearchState {
        Lexical = "lexical",
        Downloading = "downloading",
        Indexing = "indexing",
        Hybrid = "hybrid",
    }
}

impl ServerState {
    pub fn is_troubled(self) -> bool {
        matches!(self, Self::Failed | Self::NeedsAuth)
    }
}

/// The names in an entry's `${NAME}` and `${NAME:-default}` references, sorted.
pub fn variables_in(yaml: &str) -> std::collections::BTreeSet<&str> {
    yaml.split("${").skip(1).filter_map(|rest| rest.split(['}', ':']).next()).collect()
}
