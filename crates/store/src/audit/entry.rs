//! An audit row as it is read back.

use super::call::{CallEnd, CallStart, Kind, Outcome};

/// One audit row. [`CallStart`] and [`CallEnd`] describe its fields.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct Entry {
    /// Rises in the order in which rows begin.
    pub id: i64,
    /// Rises in the order in which rows end. An open call has none.
    pub cursor: Option<i64>,
    pub time_ms: i64,
    pub kind: Kind,
    pub agent: String,
    pub person: String,
    pub credential: String,
    pub address: String,
    pub parent: Option<i64>,
    pub door: String,
    pub via: String,
    pub method: String,
    pub server: String,
    pub tool: String,
    pub outcome: Outcome,
    pub reason: String,
    pub rule: String,
    pub approved_by: String,
    pub arguments: String,
    pub error: String,
    pub result_bytes: u64,
    pub duration_us: u64,
    pub queue_us: u64,
    pub approval_us: u64,
    pub question_us: u64,
}

impl Entry {
    pub(super) fn start(&self) -> CallStart<'_> {
        CallStart {
            kind: self.kind,
            agent: &self.agent,
            door: &self.door,
            via: &self.via,
            method: &self.method,
            server: &self.server,
            tool: &self.tool,
            arguments: &self.arguments,
            person: &self.person,
            credential: &self.credential,
            address: self.address.parse().ok(),
            parent: self.parent,
        }
    }

    /// All that is known of a call that is still open, besides its start.
    pub(super) fn state(&self) -> CallEnd<'_> {
        CallEnd { rule: &self.rule, approved_by: &self.approved_by, ..CallEnd::new(self.outcome) }
    }
}
