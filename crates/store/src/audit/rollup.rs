//! Counts calls into latency histograms by minute and by hour, so that plots never scan rows.

use std::time::Duration;

use foldhash::HashMap;
use sqlx::SqliteConnection;

use super::{Outcome, call::micros};
use crate::{database::write_rows, error::Result};

pub(super) const MINUTE_MS: i64 = 60_000;
pub(super) const HOUR_MS: i64 = 60 * MINUTE_MS;
/// How long minutes are kept. Hours are kept as long as rows.
pub(super) const MINUTES_KEPT_MS: i64 = 25 * HOUR_MS;
/// The server under which all calls are counted.
pub(super) const ALL_SERVERS: &str = "";
/// The bucket of calls that have no latency, such as refusals.
pub(super) const UNTIMED: i64 = -1;

#[derive(Debug, Clone, Copy, Default, sqlx::FromRow)]
pub(super) struct Counts {
    pub calls: i64,
    pub errors: i64,
    pub refusals: i64,
    pub latency_us: i64,
}

impl Counts {
    /// One call that has ended, with its bucket.
    pub(super) fn of_call(outcome: Outcome, latency_us: i64) -> (i64, Self) {
        let is_timed = !outcome.is_refusal() && outcome != Outcome::Interrupted;
        let (bucket, latency_us) =
            if is_timed { (bucket(latency_us), latency_us) } else { (UNTIMED, 0) };
        let (errors, refusals) = (outcome.is_failure().into(), outcome.is_refusal().into());
        (bucket, Self { calls: 1, errors, refusals, latency_us })
    }

    pub(super) fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.errors += other.errors;
        self.refusals += other.refusals;
        self.latency_us = self.latency_us.saturating_add(other.latency_us);
    }
}

/// Counts by server, minute and bucket.
#[derive(Default)]
pub(super) struct Rollups<'a>(HashMap<(&'a str, i64, i64), Counts>);

impl<'a> Rollups<'a> {
    pub(super) fn count(
        &mut self,
        time_ms: i64,
        server: &'a str,
        outcome: Outcome,
        latency: Duration,
    ) {
        let (bucket, counts) = Counts::of_call(outcome, micros(latency));
        self.0.entry((server, floor(time_ms, MINUTE_MS), bucket)).or_default().add(counts);
    }

    pub(super) async fn write(self, db: &mut SqliteConnection) -> Result<()> {
        let mut cells = HashMap::<_, Counts>::default();
        for ((server, minute, bucket), counts) in self.0 {
            let own = Some(server).filter(|server| *server != ALL_SERVERS);
            for server in own.into_iter().chain([ALL_SERVERS]) {
                for width in [MINUTE_MS, HOUR_MS] {
                    let cell = (width, server, floor(minute, width), bucket);
                    cells.entry(cell).or_default().add(counts);
                }
            }
        }
        let upsert = (
            "INSERT OR FAIL INTO audit_rollups
                (width_ms, server, start_ms, bucket, calls, errors, refusals, latency_us) ",
            " ON CONFLICT DO UPDATE SET calls = calls + excluded.calls,
                errors = errors + excluded.errors, refusals = refusals + excluded.refusals,
                latency_us = latency_us + excluded.latency_us",
        );
        write_rows(db, upsert, &Vec::from_iter(cells), |values, (cell, counts)| {
            let (width, server, start, bucket) = *cell;
            values.push_bind(width).push_bind(server).push_bind(start).push_bind(bucket);
            for count in [counts.calls, counts.errors, counts.refusals, counts.latency_us] {
                values.push_bind(count);
            }
        })
        .await
    }
}

/// Two buckets to each doubling: a percentile is off by at most one bucket's width, 41%.
fn bucket(latency_us: i64) -> i64 {
    i128::from(latency_us.max(1)).pow(2).ilog2().into()
}

pub(super) fn floor(time_ms: i64, width_ms: i64) -> i64 {
    time_ms - time_ms.rem_euclid(width_ms)
}
