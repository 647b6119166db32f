//! How a call reached the hub.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Mcp,
    Functions,
    Playground,
    /// `/mcp/call`, which may set a timeout of its own.
    Admin {
        timeout: Option<Duration>,
    },
    /// The built-in tool of this name calls another, for its own caller.
    Tool(&'static str),
}

impl Channel {
    /// As the audit names it.
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Mcp => "mcp",
            Self::Functions => "functions",
            Self::Playground => somahub_store::PLAYGROUND_DOOR,
            Self::Admin { .. } => "admin",
            Self::Tool(_) => "tool",
        }
    }

    pub(super) fn via(self) -> Option<&'static str> {
        if let Self::Tool(name) = self { Some(name) } else { None }
    }

    pub(super) fn timeout(self) -> Option<Duration> {
        if let Self::Admin { timeout } = self { timeout } else { None }
    }
}
