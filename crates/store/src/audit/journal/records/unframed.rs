//! The records of somahub 0.1, which a hub that was killed and then upgraded leaves behind.

use std::{num::NonZeroI64, time::Duration};

use serde::Deserialize;

use super::{JournalRecord, Stamp, Unreadable};
use crate::audit::call::{CallEnd, CallStart, Kind, Outcome};

#[derive(Deserialize)]
enum Unframed<'a> {
    Begin(IdAndTime, #[serde(borrow)] Start<'a>),
    End(i64, #[serde(borrow)] End<'a>),
    Whole(IdAndTime, #[serde(borrow)] Start<'a>, #[serde(borrow)] End<'a>),
    Seen(&'a str, i64),
}

/// The id was never zero, so zeros are not read as records.
type IdAndTime = (NonZeroI64, i64);
type Start<'a> = (Kind, [&'a str; 7]);
type End<'a> = (Outcome, [&'a str; 3], u64, [Duration; 3]);

/// These have no checksum. A reader that has gone astray finds its way at the next start of a row,
/// whose id is its time in microseconds.
pub(super) fn take(
    bytes: &[u8],
    is_astray: bool,
) -> Result<(JournalRecord<'_>, &[u8]), Unreadable> {
    let (record, rest) = postcard::take_from_bytes(bytes).map_err(|error| match error {
        postcard::Error::DeserializeUnexpectedEnd => Unreadable::Short,
        _ => Unreadable::Garbled,
    })?;
    let stamp = |(id, time_ms): IdAndTime| Stamp { id: id.get(), time_ms };
    let record = match record {
        Unframed::Begin(at, begun) => JournalRecord::Begin(stamp(at), start(begun)),
        Unframed::End(id, ended) => JournalRecord::Update(id, end(ended)),
        Unframed::Whole(at, begun, ended) => {
            JournalRecord::Whole(stamp(at), start(begun), end(ended))
        }
        Unframed::Seen(agent, time_ms) => JournalRecord::Seen { agent, time_ms },
    };
    let is_landmark = matches!(
        record,
        JournalRecord::Begin(at, _) | JournalRecord::Whole(at, ..)
            if at.time_ms > 0 && at.id / 1000 == at.time_ms
    );
    if is_astray && !is_landmark { Err(Unreadable::Garbled) } else { Ok((record, rest)) }
}

fn start((kind, [agent, door, via, method, server, tool, arguments]): Start<'_>) -> CallStart<'_> {
    CallStart { kind, agent, door, via, method, server, tool, arguments, ..CallStart::default() }
}

fn end((outcome, [reason, rule, error], result_bytes, times): End<'_>) -> CallEnd<'_> {
    let [duration, queued, approval] = times;
    CallEnd {
        reason,
        rule,
        error,
        result_bytes,
        duration,
        queued,
        approval,
        ..CallEnd::new(outcome)
    }
}
