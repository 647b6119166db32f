//! Volume, errors and latency over time, read from the rollups.

use std::time::Duration;

use super::{
    Audit,
    rollup::{ALL_SERVERS, Counts, HOUR_MS, MINUTE_MS, MINUTES_KEPT_MS, UNTIMED, floor},
};
use crate::{error::Result, now_ms};

const MAX_POINTS: i64 = 2000;

/// The stretch of time to plot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    pub since_ms: i64,
    pub until_ms: i64,
    /// Rounded up to whole minutes, or to whole hours if the window starts over 25 hours ago.
    pub step_ms: i64,
}

impl Window {
    /// The time up to now, in about as many points.
    pub fn last(length: Duration, points: u32) -> Self {
        let until_ms = now_ms();
        let length_ms = i64::try_from(length.as_millis()).unwrap_or(i64::MAX).min(until_ms);
        let step_ms = length_ms / i64::from(points.max(1));
        Self { since_ms: until_ms - length_ms + step_ms, until_ms, step_ms }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    pub start_ms: i64,
    /// All calls, those counted below among them.
    pub calls: u64,
    pub errors: u64,
    pub refusals: u64,
    /// Of the calls that were let through, without the waits for people.
    pub latency: Option<Latency>,
}

/// The percentiles are estimates from a histogram.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Latency {
    pub mean_ms: f64,
    pub p50_ms: f64,
    pub p95_ms: f64,
}

#[derive(sqlx::FromRow)]
struct Cell {
    point: i64,
    bucket: i64,
    #[sqlx(flatten)]
    counts: Counts,
}

impl Audit {
    /// One point for each step of the window, quiet ones too, for one server or for all calls.
    pub async fn plot(&self, server: Option<&str>, window: Window) -> Result<Vec<Point>> {
        self.catch_up().await;
        let latest = jiff::Timestamp::MAX.as_millisecond();
        let since = window.since_ms.clamp(0, latest);
        let until = window.until_ms.clamp(since, latest);
        let step = window.step_ms.max((until - since) / MAX_POINTS).clamp(1, latest);
        let needs_hours = step % HOUR_MS == 0 || since < now_ms() - MINUTES_KEPT_MS;
        let width = if needs_hours { HOUR_MS } else { MINUTE_MS };
        let step = floor(step + width - 1, width);
        let first = floor(since, step);

        let query = sqlx::query_as::<_, Cell>(
            "SELECT (start_ms - ?1) / ?2 AS point, bucket, sum(calls) AS calls,
                    sum(errors) AS errors, sum(refusals) AS refusals,
                    CAST(total(latency_us) AS INTEGER) AS latency_us
             FROM audit_rollups WHERE width_ms = ?3 AND server = ?4 AND start_ms BETWEEN ?1 AND ?5
             GROUP BY point, bucket ORDER BY point, bucket",
        );
        let query = query.bind(first).bind(step).bind(width).bind(server.unwrap_or(ALL_SERVERS));
        let cells = query.bind(until).fetch_all(&mut *self.database().reader().await?).await?;

        let mut rest = cells.as_slice();
        let points = (0..=(until - first) / step).map(|index| {
            let (own, later) = rest.split_at(rest.partition_point(|cell| cell.point <= index));
            rest = later;
            point(first + index * step, own)
        });
        Ok(points.collect())
    }
}

fn point(start_ms: i64, cells: &[Cell]) -> Point {
    let all = sum(cells);
    let timed = &cells[cells.partition_point(|cell| cell.bucket <= UNTIMED)..];
    Point {
        start_ms,
        calls: all.calls.unsigned_abs(),
        errors: all.errors.unsigned_abs(),
        refusals: all.refusals.unsigned_abs(),
        latency: percentile_ms(timed, 50)
            .zip(percentile_ms(timed, 95))
            .map(|(p50_ms, p95_ms)| Latency { mean_ms: mean_ms(sum(timed)), p50_ms, p95_ms }),
    }
}

fn sum(cells: &[Cell]) -> Counts {
    let mut total = Counts::default();
    cells.iter().for_each(|cell| total.add(cell.counts));
    total
}

fn mean_ms(counts: Counts) -> f64 {
    counts.latency_us as f64 / counts.calls as f64 / 1000.0
}

/// The mean of the bucket that the percentile falls in.
fn percentile_ms(histogram: &[Cell], percent: i64) -> Option<f64> {
    let calls = sum(histogram).calls;
    let mut passed = 0;
    let cell = histogram.iter().find(|cell| {
        passed += cell.counts.calls;
        passed * 100 >= calls * percent
    });
    cell.map(|cell| mean_ms(cell.counts))
}
