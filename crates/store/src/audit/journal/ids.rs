//! Row ids that any number of writers can make without asking each other.
//!
//! An id is a tick of the clock with the writer's number in its low bits. One writer's ids rise
//! whatever its clock does, and different writers' interleave roughly by time. No query takes an id
//! for a time. Ids stay below 2^53, which JavaScript reads exactly, until the year 2255.

/// How many writers can share one audit.
const WRITERS: i64 = 256;

pub(super) struct RowIds {
    writer: u8,
    last: i64,
}

impl RowIds {
    /// For the only writer of a home.
    pub(super) fn after(last: i64) -> Self {
        Self { writer: 0, last }
    }

    /// Keeps to ids above one that was given before.
    pub(super) fn skip(&mut self, id: i64) {
        self.last = self.last.max(id);
    }

    pub(super) fn next(&mut self, now_us: i64) -> i64 {
        let tick = (now_us / WRITERS).max(self.last / WRITERS + 1);
        self.last = tick.saturating_mul(WRITERS) + i64::from(self.writer);
        self.last
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn ids_rise_and_writers_share_none_whatever_the_clock_does() {
        let mut taken = HashSet::new();
        for writer in [0, 1, 255] {
            let mut ids = RowIds { writer, last: 1000 };
            let given = [5000, 5000, 5001, 9_000_000, 0, -7, 5000].map(|now| ids.next(now));
            assert!(given[0] > 1000 && given.is_sorted_by(|a, b| a < b), "{given:?}");
            assert!(given.into_iter().all(|id| taken.insert(id)));
        }
    }
}
