//! Agents: who they are, how they connect and what a builder is working on.

use super::Millis;

records! {
    pub struct Agent {
        pub name: String,
        pub description: String,
        pub icon: Option<String>,
        pub color: Option<String>,
        pub role: Option<String>,
        pub kind: AgentKind,
        /// somora's switch of that name, which the hub only passes on.
        pub steering: bool,
        pub tool_search: bool,
        pub token_count: u32,
        /// When it last connected, listed or called.
        pub last_seen_at: Option<Millis>,
    }

    #[serde(deny_unknown_fields)]
    pub struct NewAgent {
        pub name: String,
        #[serde(default)]
        pub kind: AgentKind,
    }

    pub struct Removed {
        /// Where its folder is now.
        pub moved_to: String,
    }

    #[serde(deny_unknown_fields)]
    pub struct ToolSearch {
        pub enabled: bool,
    }

    #[serde(deny_unknown_fields)]
    pub struct Connect {
        /// A secret from `issue_token`, to write into the snippets. Without one they hold a placeholder.
        pub token: Option<String>,
    }

    pub struct Connections {
        /// The MCP endpoint.
        pub url: String,
        pub snippets: Vec<Snippet>,
        pub last_seen_at: Option<Millis>,
        /// The hub's clock: an agent seen after this has connected since.
        pub now: Millis,
    }

    pub struct Snippet {
        /// Such as `claude-code`.
        pub id: String,
        /// Such as `Claude Code`.
        pub client: String,
        /// What to do with the text.
        pub instruction: String,
        /// `shell`, `json` or `toml`.
        pub language: String,
        pub text: String,
        pub needs_token: bool,
        /// A client has just come with this very token: the one written into it, or the bridge's own.
        pub in_use: bool,
    }

    pub struct Work {
        pub tasks: Vec<Task>,
        /// Markdown.
        pub plan: Option<String>,
    }

    pub struct Task {
        pub content: String,
        /// As the agent wrote it; usually `pending`, `in_progress`, `completed` or `cancelled`.
        pub status: String,
        pub priority: Option<String>,
    }
}

words! {
    pub enum AgentKind {
        Chat = "chat",
        Builder = "builder",
    }
}
