//! Every tool and skill against every agent, compactly.
//!
//! Rows are sent only when they have changed, and a cell is an index into its column's few distinct verdicts.

use super::{Agent, Millis, Problem, Revision};

records! {
    #[serde(deny_unknown_fields)]
    pub struct GridQuery {
        /// Only this agent's column.
        pub agent: Option<String>,
        /// The `rows_revision` of the rows that the caller already has.
        pub known_rows: Option<Revision>,
    }

    pub struct Grid {
        pub rows_revision: Revision,
        /// Absent when they are the caller's `known_rows`.
        pub rows: Option<Rows>,
        pub columns: Vec<Column>,
    }

    pub struct Rows {
        /// Toolsets by name, then servers by name, then the skills.
        pub groups: Vec<Group>,
        pub rows: Vec<Row>,
        /// What counted the tokens.
        pub tokenizer: String,
    }

    /// A run of rows.
    pub struct Group {
        pub kind: GroupKind,
        /// The toolset's or the server's name, or `skills`.
        pub name: String,
        pub start: u32,
        pub len: u32,
    }

    pub struct Row {
        /// The name in rules and toggles.
        pub name: String,
        /// The first 140 characters.
        pub description: String,
        /// What listing it costs; zero unless it is a tool. Absent while it is being counted; the revision changes when it is.
        pub tokens: Option<u32>,
        pub hint: Option<Hint>,
        /// Whether a builder has it unless denied.
        pub builder_default: bool,
        /// Why a skill's requirements are not met.
        pub unavailable: Option<String>,
    }

    pub struct Column {
        pub agent: Agent,
        /// For each row, an index into `verdicts`.
        pub cells: Vec<u16>,
        pub verdicts: Vec<Verdict>,
        /// The rows that this agent has called, and when it last did.
        pub last_used: Vec<(u32, Millis)>,
        /// With `toolSearch`, what its short list costs in place of its visible rows.
        pub search_tokens: Option<u32>,
        /// Hand-written rules that make its tools read-only here.
        pub tool_patterns: Vec<String>,
        /// Likewise for its skills.
        pub skill_patterns: Vec<String>,
        /// The agents whose file is this one too, through a link. The column is then read-only.
        pub shared_with: Vec<String>,
        /// The tool `skill` is hidden from it, so it can load no skill, whatever its rules say of them.
        pub lacks_skill_tool: bool,
        /// Why its file is not in effect. The whole column is then read-only.
        pub broken: Option<Problem>,
        /// Rules that do nothing, and lists too long for a model provider.
        pub warnings: Vec<String>,
    }

    pub struct Verdict {
        /// Absent where the agent could never use the row, so that there is nothing to switch.
        pub switch: Option<Switch>,
        /// The rule that decided, in words.
        pub rule: String,
    }
}

words! {
    pub enum Switch {
        Hidden = "hidden",
        Shown = "shown",
        /// Shown, and a person approves each call.
        Ask = "ask",
    }

    pub enum GroupKind {
        Toolset = "toolset",
        Server = "server",
        Skills = "skills",
    }

    /// What a tool says of itself.
    pub enum Hint {
        ReadOnly = "read-only",
        Destructive = "destructive",
    }
}

impl Group {
    /// Its rows' indexes, in `Rows::rows` and `Column::cells`.
    pub fn range(&self) -> std::ops::Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

impl Row {
    /// Whether it stands for a server's resources or prompts. Only those names have a colon.
    pub fn is_collection(&self) -> bool {
        self.name.contains(':')
    }

    /// Its name without the part that names its server.
    pub fn own_name(&self) -> &str {
        let parts = self.name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
        parts.map_or(&self.name, |(_, own)| own)
    }
}

impl Column {
    pub fn verdict(&self, row: usize) -> Option<&Verdict> {
        self.verdicts.get(usize::from(*self.cells.get(row)?))
    }
}
