//! Turns a stretch of the journal into rows, in the caller's transaction.
//!
//! Most calls begin and end within a batch, and are written once. One that is still open is
//! written as such, and replaced when a later batch has news of it.

use foldhash::{HashMap, HashMapExt};
use sqlx::SqliteConnection;

use super::{
    call::{CallEnd, CallStart, Kind, Outcome, micros},
    clock,
    entry::Entry,
    journal::{JournalRecord, Place},
    rollup::Rollups,
    spans::{self, Mark},
};
use crate::{
    Digest,
    database::{json_list, write_rows},
    error::Result,
};

/// What a row takes on disk besides its text, its entry in the index included.
pub(super) const ROW_OVERHEAD: i64 = 96;

/// How far the audit in the database has come.
#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub(super) struct Progress {
    #[sqlx(flatten)]
    pub moved: Place,
    pub last_id: i64,
    pub last_cursor: i64,
    /// What all rows count toward the limit on their size.
    pub row_bytes: i64,
}

impl Progress {
    pub(super) async fn read(db: &mut SqliteConnection) -> Result<Self> {
        Ok(sqlx::query_as("SELECT * FROM audit_progress").fetch_one(db).await?)
    }

    async fn write(self, db: &mut SqliteConnection) -> Result<()> {
        let query = sqlx::query(
            "UPDATE audit_progress
             SET segment = ?, position = ?, last_id = ?, last_cursor = ?, row_bytes = max(?, 0)",
        );
        let query = query.bind(self.moved.segment).bind(self.moved.position as i64);
        query.bind(self.last_id).bind(self.last_cursor).bind(self.row_bytes).execute(db).await?;
        Ok(())
    }
}

/// Applies the records, which end at `moved`.
pub(super) async fn apply(
    db: &mut SqliteConnection,
    records: &[JournalRecord<'_>],
    moved: Place,
) -> Result<Progress> {
    let mut progress = Progress { moved, ..Progress::read(db).await? };
    let is_start = |record: &JournalRecord<'_>| matches!(record, JournalRecord::Started);
    for run in records.split_inclusive(is_start) {
        let mut batch = Batch::default();
        run.iter().for_each(|record| batch.add(record));
        batch.write(db, &mut progress).await?;
        if run.last().is_some_and(is_start) {
            let late = interruptions(db).await?;
            Batch { late, ..Batch::default() }.write(db, &mut progress).await?;
        }
    }
    progress.write(db).await?;
    Ok(progress)
}

/// An end for every open call, whose process is gone.
async fn interruptions(db: &mut SqliteConnection) -> Result<HashMap<i64, CallEnd<'static>>> {
    let open = sqlx::query_as::<_, (i64, Outcome)>(
        "SELECT r.id, outcome FROM audit_series s CROSS JOIN audit_rows r ON r.series = s.id
         WHERE outcome IN ('running', 'waiting')",
    );
    let ends = open.fetch_all(db).await?.into_iter().map(|(id, outcome)| {
        let (reason, error) = match outcome {
            Outcome::Waiting => (
                "never-sent",
                "the hub stopped while the call waited for approval; it was never sent",
            ),
            _ => ("hub-stopped", "the hub stopped before the call ended; the tool may have run"),
        };
        (id, CallEnd { reason, error, ..CallEnd::new(Outcome::Interrupted) })
    });
    Ok(ends.collect())
}

struct Row<'a> {
    mark: Mark,
    /// An index into [`Batch::series`], once the outcome is settled.
    series: usize,
    start: CallStart<'a>,
    end: CallEnd<'a>,
}

/// What a run of rows has in common. Its id is a hash of this, so the mover needs no table of them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
struct Subject<'a> {
    kind: Kind,
    /// The agent, door, wrapping tool, method, server and tool.
    names: [&'a str; 6],
    outcome: Outcome,
}

struct Series<'a> {
    id: i64,
    subject: Subject<'a>,
    last_ms: i64,
}

#[derive(Default)]
struct Batch<'a> {
    rows: Vec<Row<'a>>,
    series: Vec<Series<'a>>,
    /// News of calls that began in an earlier batch.
    late: HashMap<i64, CallEnd<'a>>,
    seen: HashMap<&'a str, i64>,
}

impl<'a> Batch<'a> {
    fn add(&mut self, record: &JournalRecord<'a>) {
        match *record {
            JournalRecord::Begin(at, start) => {
                self.push(at.id, at.time_ms, start, CallEnd::new(Outcome::Running));
            }
            JournalRecord::Whole(at, start, end) => self.push(at.id, at.time_ms, start, end),
            JournalRecord::Update(id, state) => {
                // Ids rise through the journal.
                let known = match self.rows.binary_search_by_key(&id, |row| row.mark.id) {
                    Ok(index) => &mut self.rows[index].end,
                    Err(_) => self.late.entry(id).or_default(),
                };
                *known = state.after(known);
            }
            JournalRecord::Seen { agent, time_ms } => drop(self.seen.insert(agent, time_ms)),
            JournalRecord::Started => {}
        }
    }

    fn push(&mut self, id: i64, time_ms: i64, start: CallStart<'a>, end: CallEnd<'a>) {
        self.rows.push(Row { mark: Mark { id, time_ms, cursor: None }, series: 0, start, end });
    }

    async fn write(self, db: &mut SqliteConnection, progress: &mut Progress) -> Result<()> {
        let earliest_ms = self.rows.iter().map(|row| row.mark.time_ms).min();
        let resumed = take_open(db, &self.late).await?;
        let mut batch: Batch<'_> = self;
        for entry in &resumed {
            let (start, state) = (entry.start(), entry.state());
            progress.row_bytes -= row_bytes(&start, &state);
            batch.push(entry.id, entry.time_ms, start, batch.late[&entry.id].after(&state));
        }
        batch.rows.rotate_right(resumed.len());

        let last_id = progress.last_id;
        for Row { mark, start, end, .. } in &mut batch.rows {
            progress.row_bytes += row_bytes(start, end);
            progress.last_id = progress.last_id.max(mark.id);
            if !end.outcome.is_open() {
                // Keeping up with the ids, cursors do not start over when a backup is restored.
                progress.last_cursor = mark.id.max(progress.last_cursor + 1);
                mark.cursor = Some(progress.last_cursor);
            }
        }

        batch.group_into_series();
        batch.write_rows(db).await?;
        batch.write_summaries(db).await?;
        spans::widen(db, &Vec::from_iter(batch.rows.iter().map(|row| row.mark)), last_id).await?;
        match earliest_ms {
            Some(time_ms) => clock::saw(db, time_ms).await,
            None => Ok(()),
        }
    }

    fn group_into_series(&mut self) {
        let mut known = HashMap::new();
        for row in &mut self.rows {
            let CallStart { kind, agent, door, via, method, server, tool, .. } = row.start;
            let names = [agent, door, via, method, server, tool];
            let subject = Subject { kind, names, outcome: row.end.outcome };
            row.series = *known.entry(subject).or_insert_with(|| {
                let id = Digest::of(postcard::to_allocvec(&subject).unwrap_or_default()).short();
                self.series.push(Series { id, subject, last_ms: 0 });
                self.series.len() - 1
            });
            self.series[row.series].last_ms = row.mark.time_ms;
        }
        for series in self.series.iter().filter(|series| series.subject.kind == Kind::Call) {
            let [agent, door, ..] = series.subject.names;
            if door != super::PLAYGROUND_DOOR {
                let seen = self.seen.entry(agent).or_default();
                *seen = series.last_ms.max(*seen);
            }
        }
    }

    async fn write_rows(&self, db: &mut SqliteConnection) -> Result<()> {
        // `OR IGNORE` and `OR FAIL` spare SQLite the undo log that it keeps for each statement.
        let insert = "INSERT OR IGNORE INTO audit_rows (
            id, series, time_ms, cursor, parent, address, result_bytes,
            duration_us, queue_us, approval_us, question_us,
            reason, rule, error, approved_by, arguments, person, credential) ";
        write_rows(db, (insert, ""), &self.rows, |values, Row { mark, series, start, end }| {
            values.push_bind(mark.id).push_bind(self.series[*series].id).push_bind(mark.time_ms);
            values.push_bind(mark.cursor.unwrap_or(0)).push_bind(start.parent);
            values.push_bind(start.address.map(|address| address.to_string()));
            values.push_bind(i64::try_from(end.result_bytes).unwrap_or(i64::MAX));
            for time in [end.duration, end.queued, end.approval, end.question] {
                values.push_bind(micros(time));
            }
            for text in texts(start, end) {
                values.push_bind(Some(text).filter(|text| !text.is_empty()));
            }
        })
        .await
    }

    async fn write_summaries(&self, db: &mut SqliteConnection) -> Result<()> {
        // A time that is still to come is from a clock that was wrong, and gives way.
        let latest = " ON CONFLICT DO UPDATE SET last_ms =
            iif(last_ms / 1000 > unixepoch(), excluded.last_ms, max(last_ms, excluded.last_ms))";
        let insert = "INSERT OR FAIL INTO audit_series
            (id, kind, agent, door, via, method, server, tool, outcome, last_ms) ";
        write_rows(
            db,
            (insert, latest),
            &self.series,
            |values, Series { id, subject, last_ms }| {
                values.push_bind(id).push_bind(subject.kind);
                for name in subject.names {
                    values.push_bind(name);
                }
                values.push_bind(subject.outcome).push_bind(last_ms);
            },
        )
        .await?;

        let (insert, seen) =
            ("INSERT INTO agents_seen (agent, last_ms) ", Vec::from_iter(&self.seen));
        write_rows(db, (insert, latest), &seen, |values, (agent, time_ms)| {
            values.push_bind(**agent).push_bind(time_ms);
        })
        .await?;

        let mut rollups = Rollups::default();
        for Row { mark, start, end, .. } in &self.rows {
            if start.kind == Kind::Call && !end.outcome.is_open() {
                rollups.count(mark.time_ms, start.server, end.outcome, end.latency());
            }
        }
        rollups.write(db).await
    }
}

/// The texts that are stored with each row.
fn texts<'a>(start: &CallStart<'a>, end: &CallEnd<'a>) -> [&'a str; 7] {
    [
        end.reason,
        end.rule,
        end.error,
        end.approved_by,
        start.arguments,
        start.person,
        start.credential,
    ]
}

fn row_bytes(start: &CallStart<'_>, end: &CallEnd<'_>) -> i64 {
    ROW_OVERHEAD + texts(start, end).map(str::len).iter().sum::<usize>() as i64
}

/// Removes the rows of those calls in `news` that are still open, and returns them.
async fn take_open(
    db: &mut SqliteConnection,
    news: &HashMap<i64, CallEnd<'_>>,
) -> Result<Vec<Entry>> {
    if news.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_as(
        "SELECT * FROM audit WHERE id IN (SELECT value FROM json_each(?1)) AND cursor IS NULL;
         DELETE FROM audit_rows WHERE id IN (SELECT value FROM json_each(?1)) AND cursor = 0",
    );
    Ok(query.bind(json_list(news.keys().copied())).fetch_all(db).await?)
}
