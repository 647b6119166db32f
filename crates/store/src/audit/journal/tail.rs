//! Appends records to the newest segment.
//!
//! What a call needs recorded before it is sent is written or refused. What has already happened
//! is never refused: on a full disk it waits in memory, and in a [`Reserve`] for the next start.

use std::{fs::File, io, mem, os::unix::fs::FileExt, sync::Arc};

use super::{
    ids::RowIds,
    records::{JournalRecord, Stamp},
    segments::Place,
};
use crate::files::Reserve;

/// How far the database may fall behind before calls are refused.
const MAX_SEGMENT_BYTES: u64 = 256 << 20;
/// How much may wait in memory for room on the disk before changes go unrecorded.
const MAX_UNWRITTEN_BYTES: usize = 4 << 20;

type Result<T = ()> = std::result::Result<T, JournalError>;

/// The call cannot be recorded, and so must not be made. No message names a path.
#[derive(Debug, Clone, thiserror::Error)]
pub enum JournalError {
    #[error("the audit journal cannot be written: {0}")]
    Write(Arc<io::Error>),
    #[error("the audit journal has reached {} MiB, and the database is not taking its rows", MAX_SEGMENT_BYTES >> 20)]
    Backlog,
    #[error("the audit's files were deleted, replaced or written over, and cannot be written anew")]
    Displaced,
    #[error("the hub is shutting down")]
    Closed,
}

pub(super) struct Tail {
    file: Arc<File>,
    end: Place,
    ids: RowIds,
    revision: u64,
    /// Empty between records, unless some wait for room. No call begins until those are written.
    unwritten: Vec<u8>,
    reserve: Reserve,
    is_reserve_used: bool,
    /// Why a write failed, until there is known to be room again.
    failure: Option<Arc<io::Error>>,
    is_displaced: bool,
    is_closed: bool,
}

impl Tail {
    /// `unwritten` is what the reserve holds.
    pub(super) fn new(
        file: Arc<File>,
        end: Place,
        ids: RowIds,
        reserve: Reserve,
        unwritten: Vec<u8>,
    ) -> Self {
        Self {
            file,
            end,
            ids,
            revision: 0,
            is_reserve_used: !unwritten.is_empty(),
            unwritten,
            reserve,
            failure: None,
            is_displaced: false,
            is_closed: false,
        }
    }

    pub(super) fn end(&self) -> Place {
        self.end
    }

    pub(super) fn revision(&self) -> u64 {
        self.revision
    }

    pub(super) fn unwritten(&self) -> &[u8] {
        &self.unwritten
    }

    pub(super) fn stamp(&mut self, now: jiff::Timestamp) -> Stamp {
        Stamp { id: self.ids.next(now.as_microsecond()), time_ms: now.as_millisecond() }
    }

    /// Writes the record, or leaves no trace of it.
    pub(super) fn write_or_refuse(&mut self, record: &JournalRecord<'_>) -> Result {
        self.admits()?;
        let waiting = self.unwritten.len();
        let written = self.append(record).and_then(|()| self.write());
        written.inspect_err(|_| self.unwritten.truncate(waiting))
    }

    pub(super) fn write_or_keep(&mut self, record: &JournalRecord<'_>) -> Result {
        if self.is_closed {
            return Err(JournalError::Closed);
        }
        self.append(record)?;
        if self.write().is_err() {
            self.revision += 1;
            self.is_reserve_used = true;
            self.reserve.write(&self.unwritten).ok();
        }
        Ok(())
    }

    /// Writes all that is unwritten.
    pub(super) fn write(&mut self) -> Result {
        if let Err(cause) = self.file.write_all_at(&self.unwritten, self.end.position) {
            // A part may have been written, and must not follow a later, shorter record.
            self.file.set_len(self.end.position).ok();
            return Err(JournalError::Write(self.failure.insert(cause.into()).clone()));
        }
        self.end.position += self.unwritten.len() as u64;
        self.revision += u64::from(!self.unwritten.is_empty());
        self.unwritten.clear();
        if mem::take(&mut self.is_reserve_used) {
            self.reserve.write(&[]).ok();
        }
        Ok(())
    }

    pub(super) fn check(&self) -> Result {
        self.admits()?;
        self.failure.clone().map_or(Ok(()), |cause| Err(JournalError::Write(cause)))
    }

    /// Fails if no more may wait in memory.
    pub(super) fn check_memory(&mut self) -> Result {
        if self.unwritten.len() > MAX_UNWRITTEN_BYTES { self.write() } else { Ok(()) }
    }

    pub(super) fn learn_of(&mut self, room: io::Result<()>) {
        self.failure = room.err().map(Arc::new);
    }

    pub(super) fn go_on_in(&mut self, file: Arc<File>, start: Place) {
        (self.file, self.end) = (file, start);
    }

    pub(super) fn set_displaced(&mut self, is_displaced: bool) {
        self.is_displaced = is_displaced;
    }

    pub(super) fn close(&mut self) {
        self.is_closed = true;
    }

    fn admits(&self) -> Result {
        if self.is_closed {
            Err(JournalError::Closed)
        } else if self.is_displaced {
            Err(JournalError::Displaced)
        } else if self.end.position > MAX_SEGMENT_BYTES {
            Err(JournalError::Backlog)
        } else {
            Ok(())
        }
    }

    fn append(&mut self, record: &JournalRecord<'_>) -> Result {
        record.append_to(&mut self.unwritten).map_err(|cause| JournalError::Write(cause.into()))
    }
}
