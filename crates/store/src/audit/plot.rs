//! Volume, errors and latency over time.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Audit, Filter, Outcome,
    activity::{Order, Selection},
    rollup::{ALL_SERVERS, Counts, HOUR_MS, MINUTE_MS, MINUTES_KEPT_MS, UNTIMED, floor},
};
use crate::{error::Result, now_ms};

const MAX_POINTS: i64 = 2000;
/// That are read for one plot.
const MAX_ROWS: u32 = 20_000;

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

/// A window, fitted to the rollups.
#[derive(Clone, Copy)]
struct Steps {
    first: i64,
    until: i64,
    step: i64,
    /// Of the rollups that make up a step.
    width: i64,
}

impl Audit {
    /// One point for each step of the window, quiet ones too, for one server or for all calls.
    pub async fn plot(&self, server: Option<&str>, window: Window) -> Result<Vec<Point>> {
        self.catch_up().await;
        let steps @ Steps { first, until, step, width } = Steps::of(window);
        let query = sqlx::query_as::<_, Cell>(
            "SELECT (start_ms - ?1) / ?2 AS point, bucket, sum(calls) AS calls,
                    sum(errors) AS errors, sum(refusals) AS refusals,
                    CAST(total(latency_us) AS INTEGER) AS latency_us
             FROM audit_rollups WHERE width_ms = ?3 AND server = ?4 AND start_ms BETWEEN ?1 AND ?5
             GROUP BY point, bucket ORDER BY point, bucket",
        );
        let query = query.bind(first).bind(step).bind(width).bind(server.unwrap_or(ALL_SERVERS));
        let cells = query.bind(until).fetch_all(&mut *self.database().reader().await?).await?;
        Ok(steps.points(&cells))
    }

    /// Likewise for any filter, whose own times are not used. No rollups are kept for this, so it
    /// reads rows: if too many match, the window starts later, where the newest of them do.
    pub async fn plot_matching(&self, filter: &Filter, window: Window) -> Result<Vec<Point>> {
        self.catch_up().await;
        let Steps { first, until, .. } = Steps::of(window);
        let filter = &Filter { since_ms: Some(first), until_ms: Some(until + 1), ..filter.clone() };
        let selection =
            Selection { filter, ids: 0..=i64::MAX, order: Order::NewestFirst, limit: MAX_ROWS };
        let columns = "time_ms, outcome, max(duration_us - approval_us - question_us, 0)";
        let calls: Vec<(i64, Outcome, i64)> =
            selection.fetch_as(columns, &mut *self.database().reader().await?).await?;
        let since_ms =
            calls.get(MAX_ROWS as usize - 1).map_or(window.since_ms, |&(time_ms, ..)| time_ms);
        let steps = Steps::of(Window { since_ms, ..window });

        let mut cells = BTreeMap::<_, Counts>::new();
        for (time_ms, outcome, latency_us) in calls {
            if time_ms >= steps.first && !outcome.is_open() {
                let (bucket, counts) = Counts::of_call(outcome, latency_us);
                cells
                    .entry(((time_ms - steps.first) / steps.step, bucket))
                    .or_default()
                    .add(counts);
            }
        }
        let cells =
            cells.into_iter().map(|((point, bucket), counts)| Cell { point, bucket, counts });
        Ok(steps.points(&cells.collect::<Vec<_>>()))
    }

    /// The start of the hour of the oldest call that can be plotted.
    pub async fn first_call_ms(&self) -> Result<Option<i64>> {
        let query = sqlx::query_scalar(
            "SELECT min(start_ms) FROM audit_rollups WHERE width_ms = ? AND server = ?",
        );
        Ok(query
            .bind(HOUR_MS)
            .bind(ALL_SERVERS)
            .fetch_one(&mut *self.database().reader().await?)
            .await?)
    }
}

impl Steps {
    fn of(window: Window) -> Self {
        let latest = jiff::Timestamp::MAX.as_millisecond();
        let since = window.since_ms.clamp(0, latest);
        let until = window.until_ms.clamp(since, latest);
        let step = window.step_ms.max((until - since) / MAX_POINTS).clamp(1, latest);
        let needs_hours = step % HOUR_MS == 0 || since < now_ms() - MINUTES_KEPT_MS;
        let width = if needs_hours { HOUR_MS } else { MINUTE_MS };
        let step = floor(step + width - 1, width);
        Self { first: floor(since, step), until, step, width }
    }

    /// `cells` are sorted by point, and then by bucket.
    fn points(&self, mut cells: &[Cell]) -> Vec<Point> {
        let points = (0..=(self.until - self.first) / self.step).map(|index| {
            let (own, later) = cells.split_at(cells.partition_point(|cell| cell.point <= index));
            cells = later;
            point(self.first + index * self.step, own)
        });
        points.collect()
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
