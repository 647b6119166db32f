//! The hub as a whole: the poll, the caller, problems in the home, backups.

use super::{Millis, Revision};

records! {
    /// Small, and equal to the last one while nothing happens. Refetch only what a changed revision stands for.
    pub struct Revisions {
        /// For `grid`, `agents`, `agent_tools`, `agent_skills`, `tokens` and `check`.
        pub abilities: Revision,
        /// For `status` and `server`.
        pub servers: Revision,
        /// For `activity`, `activity_plot` and when agents were last seen.
        pub activity: Revision,
        /// For `inbox` and `work`.
        pub inbox: Revision,
        pub inbox_count: u32,
        pub server_count: u32,
        /// Servers that have failed or need a login.
        pub troubled_count: u32,
        /// What is wrong with the audit, the worst first. With an error, calls are refused.
        pub audit_problems: Vec<Problem>,
    }

    pub struct Session {
        /// The caller's name in the audit.
        pub operator: String,
        pub read_only: bool,
        pub version: String,
        pub home: String,
        /// Where agents reach the hub, with no final slash.
        pub url: String,
    }

    pub struct LoginLink {
        pub url: String,
        pub expires_at: Millis,
    }

    /// Something wrong in one of the home's files.
    pub struct Problem {
        pub severity: Severity,
        /// Relative to the home.
        pub file: String,
        pub line: Option<u32>,
        pub message: String,
    }

    #[serde(deny_unknown_fields)]
    pub struct Backup {
        /// An absolute path where nothing is yet.
        pub to: String,
    }

    pub struct BackedUp {
        pub path: String,
        pub files: u32,
        pub bytes: u64,
    }

    #[serde(deny_unknown_fields)]
    pub struct SearchModel {
        /// A Hugging Face name or a folder. Without one, search is lexical.
        pub model: Option<String>,
    }

    /// The answer of an operation that has nothing more to say.
    pub struct Done {
        pub ok: bool,
    }
}

words! {
    pub enum Severity {
        /// The file, or this part of it, is not in effect.
        Error = "error",
        /// In effect, but probably not what was meant.
        Warning = "warning",
    }
}

impl Done {
    pub const OK: Self = Self { ok: true };
}

impl SearchModel {
    pub const RECOMMENDED: &str = "sentence-transformers/all-MiniLM-L6-v2";
}

impl std::fmt::Display for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.line {
            Some(line) => write!(formatter, "{}:{line}: {}", self.file, self.message),
            None => write!(formatter, "{}: {}", self.file, self.message),
        }
    }
}
