//! Everything the hub remembers that is not a file the operator edits.
//!
//! [`Store`] is one SQLite database and the audit [`Journal`] in front of it. Each module adds the
//! methods of one subject. Times are Unix milliseconds, and absent text is the empty string.
//! One process opens a home at a time; the caller holds the lock that ensures it.

mod agents;
mod audit;
mod computed;
mod credentials;
mod database;
mod definitions;
mod digest;
mod error;
mod files;
mod header;
mod outlines;
mod servers;
mod store;
mod tokens;

pub use agents::{Allowance, BuilderState};
pub use audit::{
    Audit, AuthFailure, CallEnd, CallStart, Entry, Filter, Format, JOURNAL_DIR, Journal,
    JournalError, Kind, LastUse, Latency, Names, Outcome, PLAYGROUND_DOOR, Page, Point, Retention,
    Ticket, Trouble, Window,
};
pub use definitions::{DefinitionChange, Observation, Review};
pub use digest::Digest;
pub use error::StoreError;
pub use servers::{Lister, Proposal};
pub use store::{DATABASE_FILE, KEY_FILE, Store};
pub use tokens::{BrowserSession, NewToken, Role, SECRET_LENGTH, SECRET_PREFIX, Token, new_secret};

/// The present, as the store writes times.
pub fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// One of the store's times as RFC 3339.
pub fn timestamp(time_ms: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(time_ms).unwrap_or_default())
}
