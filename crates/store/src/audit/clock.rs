//! The time that retention goes by, which a wrong clock cannot make jump ahead.
//!
//! It runs while the hub does, and falls back with the system's clock at once. When the system's
//! clock is ahead of it, as after any stop, that lead is believed only once it has held for a day of
//! running. Rows may therefore go late, by as long as the hub was stopped.

use std::time::Duration;

use sqlx::SqliteConnection;

use super::rollup::HOUR_MS;
use crate::{error::Result, now_ms};

const PROBATION_MS: i64 = 24 * HOUR_MS;
/// A lead that a night or a holiday does not explain.
const SUSPICIOUS_MS: i64 = 30 * 24 * HOUR_MS;

#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::FromRow)]
struct Clock {
    believed_ms: i64,
    /// The least lead of the system's clock during `waited_ms`.
    lead_ms: i64,
    waited_ms: i64,
}

impl Clock {
    fn after(self, elapsed_ms: i64, system_ms: i64) -> Self {
        let believed_ms = self.believed_ms.saturating_add(elapsed_ms).min(system_ms);
        let lead_ms = system_ms.saturating_sub(believed_ms);
        if self.lead_ms == 0 || lead_ms == 0 {
            return Self { believed_ms, lead_ms, waited_ms: 0 };
        }
        let (lead_ms, waited_ms) = (lead_ms.min(self.lead_ms), self.waited_ms + elapsed_ms);
        if waited_ms < PROBATION_MS {
            return Self { believed_ms, lead_ms, waited_ms };
        }
        Self { believed_ms: believed_ms + lead_ms, lead_ms: 0, waited_ms: 0 }
    }
}

/// Moves the clock on by the time that the hub has run since the last call, and reads it.
pub(super) async fn advance(db: &mut SqliteConnection, elapsed: Duration) -> Result<i64> {
    let before: Clock = sqlx::query_as("SELECT * FROM audit_clock").fetch_one(&mut *db).await?;
    let now = now_ms();
    let clock = before.after(elapsed.as_millis().try_into().unwrap_or(i64::MAX), now);
    if now.saturating_sub(clock.believed_ms) > SUSPICIOUS_MS {
        tracing::warn!(
            "the clock is {} days ahead of the audit; if it stays so, retention will follow it",
            (now - clock.believed_ms) / (24 * HOUR_MS)
        );
    }
    let query = sqlx::query("UPDATE audit_clock SET believed_ms = ?, lead_ms = ?, waited_ms = ?");
    query.bind(clock.believed_ms).bind(clock.lead_ms).bind(clock.waited_ms).execute(db).await?;
    Ok(clock.believed_ms)
}

/// Falls back to the time of a new row, which would otherwise count as old as soon as a clock that
/// was behind is corrected.
pub(super) async fn saw(db: &mut SqliteConnection, time_ms: i64) -> Result<()> {
    let query = sqlx::query(
        "UPDATE audit_clock SET believed_ms = ?1, lead_ms = 0, waited_ms = 0
         WHERE believed_ms > ?1 + ?2",
    );
    // A row reaches the database a little after it began.
    query.bind(time_ms).bind(HOUR_MS).execute(db).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lead_is_believed_once_it_has_held_for_a_day() {
        const YEAR: i64 = 365 * 24;
        // Each step is the hours run and the system's clock; the result is the believed hour.
        type Steps = &'static [(i64, i64)];
        let cases: [(&str, Steps, i64); 7] = [
            ("it runs with the system's", &[(1, 1), (1, 2)], 2),
            ("a jump is not believed", &[(0, YEAR), (23, YEAR + 23)], 23),
            ("one that holds is", &[(0, YEAR), (24, YEAR + 24)], YEAR + 24),
            ("one that was corrected never is", &[(0, YEAR), (1, 1), (24, 25)], 25),
            ("nights off are made up", &[(0, 10), (12, 22), (0, 34), (12, 46)], 34),
            ("a jump gains nothing from a night's wait", &[(0, 10), (23, 33), (1, YEAR)], 34),
            ("it falls back at once", &[(1, -YEAR), (1, 2)], 1 - YEAR),
        ];
        for (why, steps, expected) in cases {
            let start = Clock { believed_ms: 0, lead_ms: 0, waited_ms: 0 };
            let step =
                |clock: Clock, (run, now): &(i64, i64)| clock.after(run * HOUR_MS, now * HOUR_MS);
            assert_eq!(steps.iter().fold(start, step).believed_ms / HOUR_MS, expected, "{why}");
        }
    }
}
