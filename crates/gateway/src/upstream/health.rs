//! How a server is doing, as one value. Every text in it is free of secrets.

use std::time::SystemTime;

use serde::Serialize;
use somahub_wire::Version;

use crate::{Flood, Transport, context::Context, error::Error};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    pub state: State,
    /// Counts as connected, but was stopped for lack of use.
    pub idle: bool,
    /// Whether the catalogue's tools are to be listed now.
    pub listed: bool,
    pub first_attempt: bool,
    /// When it connected, or when its trouble began.
    pub since: SystemTime,
    pub transport: Option<Transport>,
    pub version: Option<Version>,
    pub trouble: Option<Trouble>,
    pub last_connected: Option<SystemTime>,
    /// The server's own faults, in a row.
    pub failures: u32,
    pub next_try: Option<SystemTime>,
    /// What it sends so fast that it is being read more slowly.
    pub flood: Option<Flood>,
    /// The last lines that the server wrote for its operator, as of the last change of state.
    pub log_tail: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Connected,
    Pending,
    Failed,
    NeedsAuth,
    Disabled,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    pub stage: Stage,
    pub message: String,
    pub http_status: Option<u16>,
    pub exit_code: Option<i32>,
    /// Whether the server's refusal pointed to OAuth metadata.
    pub oauth_offered: bool,
}

/// What was being done when it went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Configure,
    Spawn,
    Connect,
    Authenticate,
    Handshake,
    List,
    Call,
    Keepalive,
    /// Nothing in particular: the connection ended.
    Run,
}

impl Health {
    pub(super) fn starting(is_disabled: bool) -> Self {
        Self {
            state: if is_disabled { State::Disabled } else { State::Pending },
            idle: false,
            listed: !is_disabled,
            first_attempt: !is_disabled,
            since: SystemTime::now(),
            transport: None,
            version: None,
            trouble: None,
            last_connected: None,
            failures: 0,
            next_try: None,
            flood: None,
            log_tail: Vec::new(),
        }
    }
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Connected => "connected",
            Self::Pending => "pending",
            Self::Failed => "failed",
            Self::NeedsAuth => "needs-auth",
            Self::Disabled => "disabled",
        }
    }
}

impl Trouble {
    /// `during` is the stage, unless the error names an earlier one.
    pub(super) fn new(error: &Error, during: Stage, context: &Context) -> Self {
        let stage = match error {
            _ if error.needs_login() => Stage::Authenticate,
            Error::Credential(_) => Stage::Authenticate,
            Error::Unusable(_) => Stage::Configure,
            Error::Spawn(_) => Stage::Spawn,
            Error::UnknownHost(_) | Error::Unreachable(_) => Stage::Connect,
            _ => during,
        };
        let message = match (error, context.throttle().flood()) {
            (Error::Timeout(_), Some(flood)) => format!("{error}, but sent a flood of {flood}"),
            _ => error.to_string(),
        };
        Self {
            stage,
            message: context.scrub(&message),
            http_status: error.status().map(|status| status.as_u16()),
            exit_code: if let Error::Exited { code, .. } = error { *code } else { None },
            oauth_offered: matches!(error, Error::Status(refusal) if refusal.oauth_offered),
        }
    }
}

impl Stage {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Configure => "configure",
            Self::Spawn => "spawn",
            Self::Connect => "connect",
            Self::Authenticate => "authenticate",
            Self::Handshake => "handshake",
            Self::List => "list",
            Self::Call => "call",
            Self::Keepalive => "keepalive",
            Self::Run => "run",
        }
    }
}
