//! Deletes the oldest audit rows, by age and by size, in steps short enough to run between batches.
//!
//! Age goes by the audit's own [`clock`]. Each sweep that deletes anything says so in a row.

use std::{mem, sync::Arc, time::Duration};

use serde_json::json;
use sqlx::{Connection, SqliteConnection};
use tokio::time::Instant;

use super::{
    batch::{Progress, ROW_OVERHEAD},
    call::Outcome,
    clock,
    journal::Note,
    rollup::{HOUR_MS, MINUTE_MS, MINUTES_KEPT_MS},
    spans,
    upkeep::Shared,
};
use crate::{
    database::{json_list, unpack},
    error::Result,
    timestamp,
};

const STEP_ROWS: u32 = 4000;
const INTERVAL: Duration = Duration::from_secs(3600);
const RETRY: Duration = Duration::from_secs(60);
/// A sweep for size frees this share of the limit besides, so that sweeps and their rows are rare.
const HEADROOM_DIVISOR: u64 = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retention {
    pub max_age: Duration,
    /// For the audit rows, not the whole database.
    pub max_bytes: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { max_age: Duration::from_secs(90 * 24 * 3600), max_bytes: 4 << 30 }
    }
}

/// Knows when the next step is due, and takes it.
pub(super) struct Pruner {
    shared: Arc<Shared>,
    limits: Option<Retention>,
    due: Instant,
    /// When the clock was last advanced.
    advanced: Instant,
    sweep: Option<Sweep>,
}

/// One round of deleting, and what it has come to.
struct Sweep {
    now_ms: i64,
    by_age: u64,
    by_size: u64,
    /// The times of the rows that went.
    earliest_ms: i64,
    latest_ms: i64,
}

/// A row that could go: its id, its time, and the length of its texts.
type Candidate = (i64, i64, i64);

impl Pruner {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        let now = Instant::now();
        Self { shared, limits: None, due: now, advanced: now, sweep: None }
    }

    pub(super) fn set_limits(&mut self, limits: Retention) {
        if self.limits.replace(limits) != Some(limits) {
            self.due = Instant::now();
        }
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.limits.map(|_| self.due)
    }

    pub(super) fn notice_size(&mut self, row_bytes: Option<i64>) {
        if self.limits.zip(row_bytes).is_some_and(|(limits, bytes)| limits.excess(bytes) > 0) {
            self.due = Instant::now();
        }
    }

    pub(super) async fn step_if_due(&mut self) {
        let Some(limits) = self.limits.filter(|_| self.due <= Instant::now()) else { return };
        let wait = match self.step(limits).await {
            Ok(true) => return,
            Ok(false) => INTERVAL,
            Err(error) => {
                tracing::warn!(%error, "cannot delete old audit rows");
                RETRY
            }
        };
        self.due = Instant::now() + wait;
        self.end_sweep();
    }

    /// Says what an unfinished sweep has removed, and counts the time run toward the clock.
    pub(super) async fn finish(&mut self) {
        self.end_sweep();
        if let (Some(_), Ok(mut db)) = (self.limits, self.shared.database.writer().await) {
            clock::advance(&mut db, self.advanced.elapsed()).await.ok();
        }
    }

    /// Returns whether there may be more to do.
    async fn step(&mut self, limits: Retention) -> Result<bool> {
        let db = &mut *self.shared.database.writer().await?;
        let sweep = match &mut self.sweep {
            Some(sweep) => sweep,
            none => {
                let now = Instant::now();
                let now_ms =
                    clock::advance(db, now - mem::replace(&mut self.advanced, now)).await?;
                let (earliest_ms, latest_ms) = (i64::MAX, i64::MIN);
                none.insert(Sweep { now_ms, by_age: 0, by_size: 0, earliest_ms, latest_ms })
            }
        };
        let max_age_ms = i64::try_from(limits.max_age.as_millis()).unwrap_or(i64::MAX);
        let cutoff_ms = sweep.now_ms.saturating_sub(max_age_ms);
        if sweep.delete_expired(db, cutoff_ms).await?
            || sweep.delete_excess(db, limits).await?
            || shrink_file(db).await?
        {
            return Ok(true);
        }
        tidy_summaries(db, sweep.now_ms, cutoff_ms).await.map(|()| false)
    }

    fn end_sweep(&mut self) {
        let Some(Sweep { by_age, by_size, earliest_ms, latest_ms, .. }) = self.sweep.take() else {
            return;
        };
        let rows = by_age + by_size;
        if rows == 0 {
            return;
        }
        let (from, to) = (timestamp(earliest_ms), timestamp(latest_ms));
        let plural = if rows == 1 { "" } else { "s" };
        let summary = &format!(
            "Retention removed {rows} audit row{plural} from {from} to {to}: {by_age} for age, \
             {by_size} for size"
        );
        tracing::info!("{summary}");
        let details =
            json!({"rows": rows, "byAge": by_age, "bySize": by_size, "from": from, "to": to});
        let action = "audit.retention";
        self.shared.journal.note(Note { action, summary, details, ..Note::default() });
    }
}

impl Retention {
    fn excess(self, row_bytes: i64) -> i64 {
        row_bytes.saturating_sub_unsigned(self.max_bytes)
    }
}

impl Sweep {
    /// Returns whether any row went.
    async fn delete_expired(&mut self, db: &mut SqliteConnection, cutoff_ms: i64) -> Result<bool> {
        let before = cutoff_ms.saturating_sub(1);
        for ids in spans::ids_of_times(db, &(i64::MIN..=before)).await? {
            let expired = oldest(db, *ids.start(), *ids.end(), before).await?;
            if !expired.is_empty() {
                self.by_age += self.delete(db, &expired).await?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns whether any row went.
    async fn delete_excess(
        &mut self,
        db: &mut SqliteConnection,
        limits: Retention,
    ) -> Result<bool> {
        let excess = limits.excess(Progress::read(db).await?.row_bytes);
        let mut wanted = excess.saturating_add_unsigned(limits.max_bytes / HEADROOM_DIVISOR);
        if wanted <= 0 || excess <= 0 && self.by_size == 0 {
            return Ok(false);
        }
        let mut rows = oldest(db, 0, i64::MAX, i64::MAX).await?;
        rows.retain(|(.., text)| {
            let is_needed = wanted > 0;
            wanted -= ROW_OVERHEAD + text;
            is_needed
        });
        self.by_size += self.delete(db, &rows).await?;
        Ok(!rows.is_empty())
    }

    async fn delete(&mut self, db: &mut SqliteConnection, rows: &[Candidate]) -> Result<u64> {
        let mut transaction = db.begin_with("BEGIN IMMEDIATE").await?;
        let delete = sqlx::query(
            "DELETE FROM audit_rows WHERE id IN (SELECT value FROM json_each(?));
             UPDATE audit_progress SET row_bytes = max(row_bytes - ?, 0)",
        );
        let freed: i64 = rows.iter().map(|(.., text)| ROW_OVERHEAD + text).sum();
        let ids = json_list(rows.iter().map(|(id, ..)| *id));
        delete.bind(ids).bind(freed).execute(&mut *transaction).await?;
        transaction.commit().await?;
        for &(_, time_ms, _) in rows {
            self.earliest_ms = self.earliest_ms.min(time_ms);
            self.latest_ms = self.latest_ms.max(time_ms);
        }
        Ok(rows.len() as u64)
    }
}

/// One step's worth of the first rows between two ids, of those dated up to `last_ms`.
async fn oldest(
    db: &mut SqliteConnection,
    first_id: i64,
    last_id: i64,
    last_ms: i64,
) -> Result<Vec<Candidate>> {
    let query = sqlx::query_scalar::<_, String>(
        "SELECT json_group_array(json_array(id, time_ms, text)) FROM (
             SELECT id, time_ms, octet_length(concat(
                 reason, rule, error, approved_by, arguments, person, credential)) AS text
             FROM audit_rows WHERE id BETWEEN ? AND ? AND time_ms <= ? ORDER BY id LIMIT ?)",
    );
    unpack(&query.bind(first_id).bind(last_id).bind(last_ms).bind(STEP_ROWS).fetch_one(db).await?)
}

/// Gives free pages back to the system while they are over a quarter of the file; fewer are soon
/// used again. Returns whether any went.
async fn shrink_file(db: &mut SqliteConnection) -> Result<bool> {
    let is_sparse = sqlx::query_scalar(
        "SELECT auto_vacuum = 2 AND freelist_count > max(page_count / 4, 256)
         FROM pragma_auto_vacuum, pragma_freelist_count, pragma_page_count",
    );
    let is_sparse = is_sparse.fetch_one(&mut *db).await?;
    if is_sparse {
        sqlx::query("PRAGMA incremental_vacuum(512)").execute(db).await?;
    }
    Ok(is_sparse)
}

/// The last use of a tool outlives its rows, however soon they go: it decides what is offered for
/// hiding. Other series go with their last row, as agents can make up any number of names.
async fn tidy_summaries(db: &mut SqliteConnection, now: i64, cutoff_ms: i64) -> Result<()> {
    let query = sqlx::query(
        "DELETE FROM audit_rollups WHERE width_ms = ? AND start_ms < ?;
         DELETE FROM audit_rollups WHERE width_ms = ? AND start_ms < ?;
         DELETE FROM audit_series
         WHERE (kind != 'call' OR last_ms < ? OR outcome IN (SELECT value FROM json_each(?)))
           AND NOT EXISTS (SELECT 1 FROM audit_rows WHERE series = audit_series.id)",
    );
    let a_year_ago = now - 366 * 24 * HOUR_MS;
    query
        .bind(MINUTE_MS)
        .bind(now - MINUTES_KEPT_MS - HOUR_MS)
        .bind(HOUR_MS)
        .bind(cutoff_ms.saturating_sub(HOUR_MS))
        .bind(a_year_ago)
        .bind(Outcome::not_use())
        .execute(&mut *db)
        .await?;
    spans::drop_empty(db).await
}
