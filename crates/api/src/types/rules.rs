//! The keys of an agent's file that no switch sets.

use super::{AgentKind, Millis};

records! {
    #[serde(deny_unknown_fields)]
    pub struct AgentRules {
        pub kind: AgentKind,
        /// As it is written.
        pub workspace: Option<String>,
        pub calls_per_minute: Option<u32>,
        pub hub_tools: bool,
        pub keep_listed: Vec<String>,
        pub guards: Vec<Guard>,
    }

    #[serde(deny_unknown_fields)]
    pub struct Guard {
        pub tools: Vec<String>,
        pub kind: GuardKind,
        /// The argument that must be given, and be in one of the folders or on one of the hosts. Empty for a schema.
        pub argument: String,
        /// Folders or hosts, one a line; or the JSON Schema.
        pub condition: String,
        /// Whether a call that fails waits for a person, where otherwise it is denied.
        pub asks: bool,
    }

    /// Only the keys that differ between the two are written, unless the file has changed in one of those.
    #[serde(deny_unknown_fields)]
    pub struct RulesEdit {
        pub was: AgentRules,
        pub now: AgentRules,
    }

    pub struct RulesTrial {
        /// The recent calls that were let through, and so were tried.
        pub tried: u32,
        /// Those that could not be: the tool is gone, or the audit has only a part of the arguments.
        pub skipped: u32,
        /// Newest first.
        pub stopped: Vec<StoppedCall>,
    }

    pub struct StoppedCall {
        pub time: Millis,
        pub tool: String,
        /// It would have waited for a person, where otherwise it would have been refused.
        pub asks: bool,
        pub reason: String,
    }

    /// The whole of a skill's `SKILL.md`.
    pub struct SkillText {
        pub text: String,
    }

    #[serde(deny_unknown_fields)]
    pub struct SkillEdit {
        /// The text as it was read; empty for a new skill.
        #[serde(default)]
        pub was: String,
        pub text: String,
    }
}

words! {
    pub enum GuardKind {
        Folders = "folders",
        Hosts = "hosts",
        Schema = "schema",
    }
}
