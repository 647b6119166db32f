//! Finds rows by time or by cursor, neither of which need follow the order of their ids.
//!
//! An index on each would be paid for by every call. Instead the ids are divided into spans of some
//! thousand rows, and each span keeps bounds on its rows' times and cursors. A query visits only the
//! spans whose bounds overlap what it asks for, so a row with a stray time costs one span.

use std::ops::RangeInclusive;

use sqlx::SqliteConnection;

use crate::{
    database::{json_list, unpack},
    error::Result,
};

const SPAN_ROWS: i64 = 2048;

/// What the spans know of a row.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub id: i64,
    pub time_ms: i64,
    pub cursor: Option<i64>,
}

/// Takes in rows that were written. Those above `last_id` are new.
pub(super) async fn widen(db: &mut SqliteConnection, marks: &[Mark], last_id: i64) -> Result<()> {
    let (new, old): (Vec<Mark>, Vec<Mark>) = marks.iter().partition(|mark| mark.id > last_id);
    if !new.is_empty() {
        start_next_if_full(db, last_id).await?;
        widen_spans_of(db, json_list([i64::MAX]), &new, new.len() as i64).await?;
    }
    if !old.is_empty() {
        widen_spans_of(db, json_list(old.iter().map(|mark| mark.id)), &old, 0).await?;
    }
    Ok(())
}

async fn start_next_if_full(db: &mut SqliteConnection, last_id: i64) -> Result<()> {
    let close = sqlx::query(
        "UPDATE audit_spans SET last_id = ?
         WHERE first_id = (SELECT max(first_id) FROM audit_spans) AND row_count >= ?",
    );
    if close.bind(last_id).bind(SPAN_ROWS).execute(&mut *db).await?.rows_affected() > 0 {
        let start = sqlx::query("INSERT INTO audit_spans (first_id) VALUES (?)");
        start.bind(last_id + 1).execute(db).await?;
    }
    Ok(())
}

async fn widen_spans_of(
    db: &mut SqliteConnection,
    ids: String,
    marks: &[Mark],
    added: i64,
) -> Result<()> {
    let (times, cursors) =
        (marks.iter().map(|it| it.time_ms), marks.iter().filter_map(|it| it.cursor));
    let query = sqlx::query(
        "UPDATE audit_spans SET row_count = row_count + ?,
             first_ms = min(first_ms, ?), last_ms = max(last_ms, ?),
             first_cursor = min(first_cursor, ?), last_cursor = max(last_cursor, ?)
         WHERE first_id IN (SELECT (SELECT max(first_id) FROM audit_spans WHERE first_id <= value)
                            FROM json_each(?))",
    );
    let ((first_ms, last_ms), (first_cursor, last_cursor)) = (bounds(times), bounds(cursors));
    let query = query.bind(added).bind(first_ms).bind(last_ms).bind(first_cursor).bind(last_cursor);
    query.bind(ids).execute(db).await?;
    Ok(())
}

fn bounds(values: impl Iterator<Item = i64>) -> (i64, i64) {
    values.fold((i64::MAX, i64::MIN), |(low, high), value| (low.min(value), high.max(value)))
}

/// The ids among which all rows of these times are, rising.
pub(super) async fn ids_of_times(
    db: &mut SqliteConnection,
    times: &RangeInclusive<i64>,
) -> Result<Vec<RangeInclusive<i64>>> {
    let query = sqlx::query_scalar::<_, String>(
        "SELECT json_group_array(json_array(first_id, last_id)) FROM (
             SELECT * FROM audit_spans WHERE last_ms >= ? AND first_ms <= ? ORDER BY first_id)",
    );
    let spans = query.bind(times.start()).bind(times.end()).fetch_one(db).await?;
    let mut ranges: Vec<RangeInclusive<i64>> = Vec::new();
    for (first, last) in unpack::<(i64, i64)>(&spans)? {
        let adjoining = ranges.pop_if(|before| *before.end() == first - 1);
        ranges.push(adjoining.map_or(first, |before| *before.start())..=last);
    }
    Ok(ranges)
}

/// A cursor above `after` up to which about so many spans have rows. `None` if no row has ended
/// since.
pub(super) async fn next_stop(
    db: &mut SqliteConnection,
    after: i64,
    spans: u32,
) -> Result<Option<i64>> {
    let query = sqlx::query_scalar(
        "SELECT max(last_cursor) FROM (
             SELECT last_cursor FROM audit_spans WHERE last_cursor > ? ORDER BY last_cursor LIMIT ?)",
    );
    Ok(query.bind(after).bind(spans).fetch_one(db).await?)
}

/// Drops the spans whose rows have all been deleted. The newest always stays.
pub(super) async fn drop_empty(db: &mut SqliteConnection) -> Result<()> {
    let query = sqlx::query(
        "DELETE FROM audit_spans WHERE last_id < ?
         AND NOT EXISTS (SELECT 1 FROM audit_rows WHERE id BETWEEN first_id AND last_id)",
    );
    query.bind(i64::MAX).execute(db).await?;
    Ok(())
}
