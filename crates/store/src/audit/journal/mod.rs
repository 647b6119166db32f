//! The writing end of the audit, on the path of every call.
//!
//! A record is one system call under one lock, into a reused buffer. Once that returns, the record
//! is the kernel's and outlives the process. `records` says how it is encoded, `tail` appends it,
//! and `segments` are the files, which the mover reads back.

mod ids;
mod records;
mod segments;
mod tail;

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use serde_json::{Value, json};

pub(crate) use self::segments::Waiting;
use self::{ids::RowIds, records::MAX_RECORD_BYTES, segments::Segments, tail::Tail};
pub(super) use self::{
    records::JournalRecord,
    segments::{Place, Stretch},
};
pub use self::{segments::JOURNAL_DIR, tail::JournalError};
use super::call::{CallEnd, CallStart, Kind, Outcome};
use crate::{
    error::{Result, StoreError},
    files::{Reserve, folder_of, try_room},
};

const RESERVE_FILE: &str = "somahub.journal-reserve";
/// A segment is replaced, and its file deleted, once this much of it has been moved.
const SEGMENT_BYTES: u64 = 4 << 20;

/// Proof that a call's start is recorded.
#[derive(Debug)]
#[must_use = "a call that is never finished is reported as interrupted"]
pub struct Ticket(i64);

impl Ticket {
    /// The id of the call's audit row.
    pub fn id(&self) -> i64 {
        self.0
    }
}

pub struct Journal {
    tail: Mutex<Tail>,
    segments: Segments,
}

impl Journal {
    /// Records that a call is about to be sent.
    pub fn begin(&self, start: &CallStart<'_>) -> Result<Ticket, JournalError> {
        let now = jiff::Timestamp::now();
        let mut tail = self.tail.lock();
        let stamp = tail.stamp(now);
        tail.write_or_refuse(&JournalRecord::Begin(stamp, start.bounded()))?;
        Ok(Ticket(stamp.id))
    }

    /// Records that `rule` holds the call back until a person approves it.
    pub fn await_approval(&self, ticket: &Ticket, rule: &str) {
        self.update(ticket.0, &CallEnd { rule, ..CallEnd::new(Outcome::Waiting) });
    }

    /// Records who lets the call go on past `rule`. Unless this succeeds it must not be sent, as after a crash
    /// its row would say that it never was.
    pub fn approve(
        &self,
        ticket: &Ticket,
        rule: &str,
        approved_by: &str,
    ) -> Result<(), JournalError> {
        let state = CallEnd { rule, approved_by, ..CallEnd::new(Outcome::Running) }.bounded();
        self.tail.lock().write_or_refuse(&JournalRecord::Update(ticket.0, state))
    }

    /// Records how it ended. If the disk is full, the record is written once there is room.
    pub fn finish(&self, ticket: Ticket, end: &CallEnd<'_>) {
        self.update(ticket.0, end);
    }

    /// Records something that is already over, such as an operator's change. If the disk is full,
    /// the record is written once there is room.
    pub fn record(&self, start: &CallStart<'_>, end: &CallEnd<'_>) -> Result<(), JournalError> {
        let now = jiff::Timestamp::now();
        let mut tail = self.tail.lock();
        tail.check_memory()?;
        let stamp = tail.stamp(now);
        tail.write_or_keep(&JournalRecord::Whole(stamp, start.bounded(), end.bounded()))
    }

    /// Notes that the agent was here, though it called nothing. This makes no audit row, so it is
    /// dropped if it cannot be written.
    pub fn seen(&self, agent: &str) {
        let agent = CallStart { agent, ..CallStart::default() }.bounded().agent;
        let seen = JournalRecord::Seen { agent, time_ms: crate::now_ms() };
        self.tail.lock().write_or_refuse(&seen).ok();
    }

    /// Rises with every record, so a poller can tell that nothing has happened without a query.
    pub fn revision(&self) -> u64 {
        self.tail.lock().revision()
    }

    /// Whether any call could be recorded, as far as is known without trying.
    pub fn check(&self) -> Result<(), JournalError> {
        self.tail.lock().check()
    }

    fn update(&self, id: i64, state: &CallEnd<'_>) {
        self.tail.lock().write_or_keep(&JournalRecord::Update(id, state.bounded())).ok();
    }
}

/// A row that the audit writes of its own accord.
#[derive(Default)]
pub(super) struct Note<'a> {
    pub action: &'a str,
    pub summary: &'a str,
    pub details: Value,
    pub outcome: Outcome,
    pub address: Option<IpAddr>,
}

/// The mover's side.
impl Journal {
    /// Goes on after what earlier runs left. The database has the records before `moved`, and ids
    /// up to `last_id`.
    pub(super) fn open(home: &Path, moved: Place, last_id: i64) -> Result<Self> {
        let segments = Segments::open(home.join(JOURNAL_DIR))?;
        let (file, end) = segments.add(moved)?;
        let reserve = Reserve::set_aside(home.join(RESERVE_FILE));
        let unwritten = reserve.read().map_err(StoreError::file(reserve.path()))?;

        let mut ids = RowIds::after(last_id);
        let mut pass_over = |stretch: &Stretch| {
            let (decoded, next) = stretch.decode();
            decoded.records.iter().filter_map(JournalRecord::new_id).for_each(|id| ids.skip(id));
            next
        };
        let mut from = moved;
        while let Some(stretch) = segments.read(from, end)? {
            from = pass_over(&stretch);
        }
        pass_over(&Stretch::unwritten(unwritten.clone(), end));

        let mut tail = Tail::new(file, end, ids, reserve, unwritten);
        tail.write_or_keep(&JournalRecord::Started).ok();
        Ok(Self { tail: Mutex::new(tail), segments })
    }

    pub(super) fn note(&self, Note { action, summary, details, outcome, address }: Note<'_>) {
        let start = CallStart {
            kind: Kind::Change,
            door: "hub",
            method: action,
            tool: action,
            arguments: &json!({"summary": summary, "details": details}).to_string(),
            address,
            ..CallStart::default()
        };
        if let Err(error) = self.record(&start, &CallEnd::new(outcome)) {
            tracing::error!(%error, "the audit has no row for this: {summary}");
        }
    }

    /// Where the whole records end. Those that waited for room get another try.
    pub(super) fn end(&self) -> Place {
        let mut tail = self.tail.lock();
        tail.write().ok();
        tail.end()
    }

    /// The next stretch of records from `from` on, and before `end`.
    pub(super) fn read(&self, from: Place, end: Place) -> Result<Option<Stretch>> {
        self.segments.read(from, end)
    }

    /// Where the whole records end, and the records after that which have found no room yet.
    pub(super) fn unwritten(&self) -> (Place, Stretch) {
        let tail = self.tail.lock();
        (tail.end(), Stretch::unwritten(tail.unwritten().to_vec(), tail.end()))
    }

    /// Deletes the segments that are done with, now that all before `moved` is in the database.
    pub(super) fn release(&self, moved: Place) -> Result<()> {
        self.segments.remove_before(moved.segment)?;
        if moved.position >= SEGMENT_BYTES { self.go_on_in_new_segment() } else { Ok(()) }
    }

    /// Writes segments anew that have lost their names. Returns whether there were any.
    pub(super) fn restore(&self) -> Result<bool> {
        if self.segments.are_in_place() {
            return Ok(false);
        }
        self.segments.make_folder()?;
        // Only a segment that takes no more records can be copied whole.
        if !self.segments.is_newest_in_place() {
            self.go_on_in_new_segment()?;
        }
        self.segments.restore().map(|()| true)
    }

    /// The copies of damaged segments that are still there.
    pub(super) fn damaged_copies(&self) -> Vec<PathBuf> {
        self.segments.damaged_copies()
    }

    pub(super) fn waiting(&self) -> Waiting {
        self.segments.waiting()
    }

    pub(super) fn set_displaced(&self, is_displaced: bool) {
        self.tail.lock().set_displaced(is_displaced);
    }

    /// Finds out whether there is room for any record, if there is cause to doubt it.
    pub(super) fn probe(&self, is_in_doubt: bool) {
        let home = folder_of(self.segments.folder());
        let free =
            rustix::fs::statvfs(home).map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        let is_tight = free.is_ok_and(|bytes| bytes < MAX_RECORD_BYTES as u64);
        if is_in_doubt || is_tight || self.check().is_err() {
            let length = self.tail.lock().end().position;
            let room = try_room(home, length, MAX_RECORD_BYTES);
            self.tail.lock().learn_of(room);
        }
    }

    pub(super) fn close(&self) {
        self.tail.lock().close();
    }

    /// Deletes the last segment, which has been moved.
    pub(super) fn remove(&self) -> Result<()> {
        self.segments.remove_before(i64::MAX)
    }

    fn go_on_in_new_segment(&self) -> Result<()> {
        let end = self.tail.lock().end();
        let (file, end) = self.segments.add(end)?;
        self.tail.lock().go_on_in(file, end);
        Ok(())
    }
}

impl std::fmt::Debug for Journal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Journal").finish_non_exhaustive()
    }
}
