//! The audit trail: every call and every change, kept even through `kill -9`.
//!
//! A call appends to the `journal` before it is sent and before it is answered. The `mover`, on
//! its own thread, reads the journal back, and commits each `batch` of rows together with its place
//! in the journal, so replaying after a crash adds nothing twice. `activity`, `export`, `plot`,
//! `tally` and `usage` read the result, and `retention` trims it.

mod activity;
mod batch;
mod call;
mod clock;
mod entry;
mod export;
mod failures;
mod handle;
mod journal;
mod mover;
mod plot;
mod retention;
mod rollup;
mod spans;
mod tally;
mod upkeep;
mod usage;

pub use activity::{Filter, Page};
pub use call::{CallEnd, CallStart, Kind, Outcome, PLAYGROUND_DOOR};
pub use entry::Entry;
pub use export::Format;
pub use failures::AuthFailure;
pub use handle::{Audit, Trouble};
pub use journal::{JOURNAL_DIR, Journal, JournalError, Ticket};
pub use plot::{Latency, Point, Window};
pub use retention::Retention;
pub use tally::Names;
pub use usage::LastUse;
