//! What the audit records about a call.
//!
//! The journal stores these by position, so new variants go last, and a new field needs a new
//! format of segment: a journal left by one version is read by the next.

use std::{fmt, net::IpAddr, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize, de::IntoDeserializer};

use crate::database::json_list;

/// The door of an operator's call in an agent's name, which is no sign of that agent.
pub const PLAYGROUND_DOOR: &str = "playground";

/// Longer text is cut, which bounds the size of a record whatever the caller passes.
const MAX_NAME: usize = 512;
const MAX_TEXT: usize = 64 << 10;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "kebab-case")]
#[sqlx(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    Call,
    /// Anything else: what an operator did, an edit on disk, a failed login, the audit's own upkeep.
    Change,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "kebab-case")]
#[sqlx(rename_all = "kebab-case")]
pub enum Outcome {
    #[default]
    Ok,
    /// The tool or its server reported a failure.
    Error,
    /// A rule or a guard said no.
    Denied,
    UnknownTool,
    /// The request was malformed.
    Invalid,
    /// A rate limit or a full queue.
    Limited,
    /// The operator said no, or did not answer.
    Refused,
    Timeout,
    Unavailable,
    Cancelled,
    InputRequired,
    /// The hub stopped before the call ended. The reason says whether it may have run.
    Interrupted,
    /// Begun and not yet finished.
    Running,
    /// Not sent, as a person has yet to approve it.
    Waiting,
}

impl Outcome {
    pub const ALL: [Self; 14] = [
        Self::Ok,
        Self::Error,
        Self::Denied,
        Self::UnknownTool,
        Self::Invalid,
        Self::Limited,
        Self::Refused,
        Self::Timeout,
        Self::Unavailable,
        Self::Cancelled,
        Self::InputRequired,
        Self::Interrupted,
        Self::Running,
        Self::Waiting,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Error => "error",
            Self::Denied => "denied",
            Self::UnknownTool => "unknown-tool",
            Self::Invalid => "invalid",
            Self::Limited => "limited",
            Self::Refused => "refused",
            Self::Timeout => "timeout",
            Self::Unavailable => "unavailable",
            Self::Cancelled => "cancelled",
            Self::InputRequired => "input-required",
            Self::Interrupted => "interrupted",
            Self::Running => "running",
            Self::Waiting => "waiting",
        }
    }

    /// The call has not ended, so its row will change.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::Waiting)
    }

    /// The hub turned the call away, so no tool ran.
    pub fn is_refusal(self) -> bool {
        matches!(
            self,
            Self::Denied | Self::UnknownTool | Self::Invalid | Self::Limited | Self::Refused
        )
    }

    /// The call was allowed and went wrong.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Error | Self::Timeout | Self::Unavailable | Self::Interrupted)
    }

    /// The outcomes that do not count as using a tool, for a query. An open call may yet be refused.
    pub(super) fn not_use() -> String {
        let outcomes = Self::ALL.into_iter().filter(|it| it.is_refusal() || it.is_open());
        json_list(outcomes.map(Self::as_str))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Outcome {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

/// What is known before a call is sent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallStart<'a> {
    pub kind: Kind,
    /// The agent, or the operator.
    pub agent: &'a str,
    /// How the call reached the hub: `mcp`, `functions`, `playground`, `admin`.
    pub door: &'a str,
    /// The tool it was wrapped in, such as `call_tool`.
    pub via: &'a str,
    /// The MCP method, or what an operator did.
    pub method: &'a str,
    pub server: &'a str,
    pub tool: &'a str,
    /// JSON, already redacted. It may have been cut short.
    pub arguments: &'a str,
    /// Who acted as the agent: their email, else their subject.
    pub person: &'a str,
    /// The id of the token that was shown.
    pub credential: &'a str,
    pub address: Option<IpAddr>,
    /// The row of the call that this one was made inside, or that this change decided.
    pub parent: Option<i64>,
}

impl CallStart<'_> {
    pub(super) fn bounded(&self) -> Self {
        Self {
            agent: cut(self.agent, MAX_NAME),
            door: cut(self.door, MAX_NAME),
            via: cut(self.via, MAX_NAME),
            method: cut(self.method, MAX_NAME),
            server: cut(self.server, MAX_NAME),
            tool: cut(self.tool, MAX_NAME),
            arguments: cut(self.arguments, MAX_TEXT),
            person: cut(self.person, MAX_NAME),
            credential: cut(self.credential, MAX_NAME),
            ..*self
        }
    }
}

/// How a call ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallEnd<'a> {
    pub outcome: Outcome,
    /// A searchable code for the cause.
    pub reason: &'a str,
    /// The rule that decided.
    pub rule: &'a str,
    /// Already redacted.
    pub error: &'a str,
    pub result_bytes: u64,
    /// The whole call, including the waits below.
    pub duration: Duration,
    pub queued: Duration,
    pub approval: Duration,
    /// What a person took to answer the server's questions.
    pub question: Duration,
    /// Who allowed or refused it, or which allowance let it through and who gave that.
    pub approved_by: &'a str,
}

impl<'a> CallEnd<'a> {
    pub fn new(outcome: Outcome) -> Self {
        Self { outcome, ..Self::default() }
    }

    /// How long the call took, but for the time that it waited for people.
    pub fn latency(&self) -> Duration {
        self.duration.saturating_sub(self.approval).saturating_sub(self.question)
    }

    /// Keeps what an earlier state of the call said of its approval.
    pub(super) fn after(self, earlier: &Self) -> Self {
        let or = |own: &'a str, earlier| if own.is_empty() { earlier } else { own };
        Self {
            rule: or(self.rule, earlier.rule),
            approved_by: or(self.approved_by, earlier.approved_by),
            ..self
        }
    }

    pub(super) fn bounded(&self) -> Self {
        Self {
            approved_by: cut(self.approved_by, MAX_NAME),
            reason: cut(self.reason, MAX_NAME),
            rule: cut(self.rule, MAX_NAME),
            error: cut(self.error, MAX_TEXT),
            ..*self
        }
    }
}

fn cut(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

pub(super) fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}
