//! The journal's records as bytes, and back again, damage or not.
//!
//! Each is framed by a marker, three bytes of length and a CRC-32. The marker is a byte that UTF-8
//! never has, so no caller's text can pass for a record when a reader looks for the next one.

mod unframed;

use std::io;

use serde::{Deserialize, Serialize};

use crate::audit::call::{CallEnd, CallStart};

/// Above what the bounds on a call's texts add up to.
pub(super) const MAX_RECORD_BYTES: usize = 136 << 10;
const MARKER: u8 = 0xff;
const HEADER_BYTES: usize = 8;

/// One entry of the journal.
#[derive(Debug, Serialize, Deserialize)]
pub(in crate::audit) enum JournalRecord<'a> {
    Begin(Stamp, #[serde(borrow)] CallStart<'a>),
    /// The call with this id has ended, or now waits, or runs again.
    Update(i64, #[serde(borrow)] CallEnd<'a>),
    Whole(Stamp, #[serde(borrow)] CallStart<'a>, #[serde(borrow)] CallEnd<'a>),
    Seen {
        agent: &'a str,
        time_ms: i64,
    },
    /// The store was opened, so calls that were open before this will never end.
    Started,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(in crate::audit) struct Stamp {
    pub id: i64,
    pub time_ms: i64,
}

impl JournalRecord<'_> {
    /// The id of the row that this record makes.
    pub(super) fn new_id(&self) -> Option<i64> {
        match self {
            Self::Begin(stamp, _) | Self::Whole(stamp, ..) => Some(stamp.id),
            _ => None,
        }
    }

    pub(super) fn append_to(&self, buffer: &mut Vec<u8>) -> io::Result<()> {
        let start = buffer.len();
        buffer.extend([0; HEADER_BYTES]);
        postcard::to_io(self, &mut *buffer).map_err(io::Error::other)?;
        let (header, body) = buffer[start..].split_at_mut(HEADER_BYTES);
        let [a, b, c, _] = (body.len() as u32).to_le_bytes();
        let [d, e, f, g] = crc32fast::hash(body).to_le_bytes();
        header.copy_from_slice(&[MARKER, a, b, c, d, e, f, g]);
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Framed,
    /// As somahub 0.1 wrote them.
    Unframed,
}

/// Why no record could be taken.
#[derive(PartialEq, Eq)]
enum Unreadable {
    /// The bytes end before the record does.
    Short,
    Garbled,
}

#[derive(Default)]
pub(in crate::audit) struct Decoded<'a> {
    pub records: Vec<JournalRecord<'a>>,
    /// How many bytes are dealt with.
    pub(super) length: usize,
    /// How many of those are damage.
    pub lost_bytes: usize,
}

impl Encoding {
    /// Takes every record that can be read. Unless these are the last bytes of a file, it stops at
    /// a record that more bytes may complete.
    pub(super) fn decode(self, bytes: &[u8], is_last: bool) -> Decoded<'_> {
        let mut decoded = Decoded::default();
        // Where reading first failed since the last record, and why.
        let mut gap = None;
        while decoded.length < bytes.len() {
            let rest = &bytes[decoded.length..];
            match self.take(rest, gap.is_some()) {
                Ok((record, after)) => {
                    decoded.lost_bytes += gap.take().map_or(0, |(start, _)| decoded.length - start);
                    decoded.records.push(record);
                    decoded.length = bytes.len() - after.len();
                }
                Err(Unreadable::Short) if !is_last && rest.len() < MAX_RECORD_BYTES => break,
                Err(why) => {
                    gap.get_or_insert((decoded.length, why));
                    decoded.length += 1;
                }
            }
        }
        match gap {
            // A crash tore the last record, so its call was never sent or never answered.
            Some((_, Unreadable::Short)) if is_last => {}
            Some((start, _)) => decoded.lost_bytes += decoded.length - start,
            None => {}
        }
        decoded
    }

    fn take(self, bytes: &[u8], is_astray: bool) -> Result<(JournalRecord<'_>, &[u8]), Unreadable> {
        match self {
            Self::Framed => take_frame(bytes),
            Self::Unframed => unframed::take(bytes, is_astray),
        }
    }
}

fn take_frame(bytes: &[u8]) -> Result<(JournalRecord<'_>, &[u8]), Unreadable> {
    if bytes.first() != Some(&MARKER) {
        return Err(Unreadable::Garbled);
    }
    let (&[_, a, b, c, d, e, f, g], rest) = bytes.split_first_chunk().ok_or(Unreadable::Short)?;
    let length = u32::from_le_bytes([a, b, c, 0]) as usize;
    if length > MAX_RECORD_BYTES {
        return Err(Unreadable::Garbled);
    }
    let (body, rest) = rest.split_at_checked(length).ok_or(Unreadable::Short)?;
    if crc32fast::hash(body) != u32::from_le_bytes([d, e, f, g]) {
        return Err(Unreadable::Garbled);
    }
    Ok((postcard::from_bytes(body).map_err(|_| Unreadable::Garbled)?, rest))
}
