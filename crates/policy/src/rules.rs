//! An agent's rules as its file states them, and edits to their lists.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::GuardRule;

/// The toolset that only builders get.
pub(crate) const BUILDER_TOOLSET: &str = "builder";

/// The tools that a builder has unless they are denied, whichever of them exist.
pub const BUILDER_DEFAULTS: &[&str] = &[
    "file_read",
    "file_write",
    "file_patch",
    "file_search",
    "file_list",
    "analyze_file",
    "exec",
    "process",
    "todo_write",
    "ask_user",
    "plan_write",
    "spawn_subagent",
    "subagent_result",
    "agent_ask",
    "agent_ask_result",
    "skill",
    "skill_list",
    "web_fetch",
    "web_search",
    "project_get",
    "project_list",
    "project_create",
    "project_focus",
    "memory_search",
    "memory_get",
    "time_now",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Has everything but the `builder` toolset, until a rule says otherwise.
    #[default]
    Chat,
    /// Has [`BUILDER_DEFAULTS`], and whatever its allow lists add.
    Builder,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Builder => "builder",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lists {
    pub deny: Vec<String>,
    pub allow: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub kind: Kind,
    pub tools: Lists,
    pub skills: Lists,
    pub denied_servers: Vec<String>,
    pub ask: Vec<String>,
    pub guards: Vec<GuardRule>,
}

/// One of the lists of names in an agent's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum List {
    ToolsDeny,
    ToolsAllow,
    SkillsDeny,
    SkillsAllow,
    ServersDeny,
    Ask,
}

impl List {
    pub const ALL: [Self; 6] = [
        Self::ToolsDeny,
        Self::ToolsAllow,
        Self::SkillsDeny,
        Self::SkillsAllow,
        Self::ServersDeny,
        Self::Ask,
    ];

    /// The keys that lead to this list in `agent.yaml`.
    pub fn path(self) -> &'static [&'static str] {
        match self {
            Self::ToolsDeny => &["tools", "deny"],
            Self::ToolsAllow => &["tools", "allow"],
            Self::SkillsDeny => &["skills", "deny"],
            Self::SkillsAllow => &["skills", "allow"],
            Self::ServersDeny => &["servers", "deny"],
            Self::Ask => &["ask"],
        }
    }
}

impl fmt::Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path().join("."))
    }
}

/// A change to one list: every entry spelled as in `remove` goes, and `add` is appended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListEdit {
    pub list: List,
    pub remove: Vec<String>,
    pub add: Vec<String>,
}

impl Rules {
    pub fn list(&self, list: List) -> &[String] {
        match list {
            List::ToolsDeny => &self.tools.deny,
            List::ToolsAllow => &self.tools.allow,
            List::SkillsDeny => &self.skills.deny,
            List::SkillsAllow => &self.skills.allow,
            List::ServersDeny => &self.denied_servers,
            List::Ask => &self.ask,
        }
    }

    pub fn apply(&mut self, edit: &ListEdit) {
        let entries = match edit.list {
            List::ToolsDeny => &mut self.tools.deny,
            List::ToolsAllow => &mut self.tools.allow,
            List::SkillsDeny => &mut self.skills.deny,
            List::SkillsAllow => &mut self.skills.allow,
            List::ServersDeny => &mut self.denied_servers,
            List::Ask => &mut self.ask,
        };
        let removed: foldhash::HashSet<_> = edit.remove.iter().collect();
        entries.retain(|entry| !removed.contains(entry));
        entries.extend(edit.add.iter().cloned());
    }
}
