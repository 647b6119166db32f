//! Reads audit rows a page at a time.
//!
//! A filter first picks the series that match and the [`spans`] of its times, and then takes the
//! nearest rows of each from the index. A page therefore costs the same however many rows there
//! are, and however few match.

use std::ops::RangeInclusive;

use sqlx::{Connection, FromRow, QueryBuilder, Sqlite, SqliteConnection, sqlite::SqliteRow};

use super::{
    Audit, Entry, Kind, Outcome,
    batch::{self, Progress},
    spans,
};
use crate::{
    database::json_list,
    error::{Result, StoreError},
};

const MAX_PAGE: u32 = 1000;
/// How much of a journal that cannot be moved is read along with the database.
const MAX_PREVIEW_BYTES: usize = 16 << 20;
/// How many spans one query of a follower covers, where its filter matches little.
const MAX_STRIDE: u32 = 64;

/// Which rows to read. All that is set must match; the default matches everything.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filter {
    pub kind: Option<Kind>,
    pub agent: Option<String>,
    pub door: Option<String>,
    pub server: Option<String>,
    pub tool: Option<String>,
    /// A part of the tool's name, in any letter case.
    pub tool_contains: Option<String>,
    /// Any of these.
    pub outcomes: Vec<Outcome>,
    /// From this time on.
    pub since_ms: Option<i64>,
    /// Before this time.
    pub until_ms: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page {
    /// Newest first.
    pub entries: Vec<Entry>,
    /// The `before` that gives the next page, if there is one.
    pub next: Option<i64>,
}

#[derive(Clone, Copy)]
pub(super) enum Order {
    NewestFirst,
    OldestFirst,
}

/// One page's worth of rows.
pub(super) struct Selection<'a> {
    pub filter: &'a Filter,
    pub ids: RangeInclusive<i64>,
    pub order: Order,
    pub limit: u32,
}

pub(super) struct Found {
    pub entries: Vec<Entry>,
    /// False if the journal has rows that could be neither moved nor read.
    pub is_complete: bool,
}

impl Audit {
    /// The newest rows that match and have an id below `before`; at most 1,000.
    pub async fn activity(&self, filter: &Filter, before: Option<i64>, limit: u32) -> Result<Page> {
        let limit = limit.clamp(1, MAX_PAGE);
        let ids = 0..=before.unwrap_or(i64::MAX).saturating_sub(1);
        let selection = Selection { filter, ids, order: Order::NewestFirst, limit: limit + 1 };
        let mut entries = self.find(&selection).await?.entries;
        let has_more = entries.len() > limit as usize;
        entries.truncate(limit as usize);
        let next = entries.last().filter(|_| has_more).map(|entry| entry.id);
        Ok(Page { entries, next })
    }

    pub async fn entry(&self, id: i64) -> Result<Option<Entry>> {
        let filter = &Filter::default();
        let selection = Selection { filter, ids: id..=id, order: Order::NewestFirst, limit: 1 };
        Ok(self.find(&selection).await?.entries.pop())
    }

    /// Selects among all that has been recorded so far.
    pub(super) async fn find(&self, selection: &Selection<'_>) -> Result<Found> {
        let is_complete = match self.flush().await {
            Ok(()) if self.journal().check().is_ok() => true,
            Err(error) if error.is_busy() => false,
            _ => match self.preview(selection).await {
                Ok(found) => return Ok(found),
                Err(_) => false,
            },
        };
        let entries = selection.fetch(&mut *self.database().reader().await?).await?;
        Ok(Found { entries, is_complete })
    }

    /// On a full disk: moves the journal in a transaction that is read, and never committed.
    async fn preview(&self, selection: &Selection<'_>) -> Result<Found> {
        let mut writer = self.database().writer().await?;
        let mut transaction = writer.begin().await?;
        let mut from = Progress::read(&mut transaction).await?.moved;
        let (end, unwritten) = self.journal().unwritten();
        let (mut unwritten, mut bytes) = (Some(unwritten), 0);
        while bytes < MAX_PREVIEW_BYTES
            && let Some(stretch) = self.journal().read(from, end)?.or_else(|| unwritten.take())
        {
            let (decoded, next) = stretch.decode();
            batch::apply(&mut transaction, &decoded.records, next).await?;
            (from, bytes) = (next, bytes + stretch.len());
        }
        let entries = selection.fetch(&mut transaction).await?;
        transaction.rollback().await?;
        Ok(Found { entries, is_complete: unwritten.is_none() })
    }

    /// The next rows that match, in the order in which they ended, and the cursor to go on from.
    /// There are none only if no more have ended. Only what is safely in the database is given.
    pub(super) async fn ended_after(
        &self,
        filter: &Filter,
        mut after: i64,
        limit: u32,
    ) -> Result<(Vec<Entry>, i64)> {
        if after > Progress::read(&mut *self.database().reader().await?).await?.last_cursor {
            return Err(StoreError::ForeignCursor(after));
        }
        let mut stride = 1;
        loop {
            let db = &mut *self.database().reader().await?;
            let Some(stop) = spans::next_stop(db, after, stride).await? else {
                return Ok((vec![], after));
            };
            let mut query = QueryBuilder::new(
                "SELECT * FROM audit WHERE id IN (
                 SELECT id FROM audit_spans CROSS JOIN audit_rows ON id BETWEEN first_id AND last_id",
            );
            query.push(" WHERE last_cursor > ").push_bind(after);
            query.push(" AND first_cursor <= ").push_bind(stop);
            query.push(" AND coalesce(cursor, id) BETWEEN ").push_bind(after + 1);
            query.push(" AND ").push_bind(stop);
            filter.push_conditions(&mut query);
            query.push(" ORDER BY coalesce(cursor, id) LIMIT ").push_bind(limit);
            let entries: Vec<Entry> =
                query.push(") ORDER BY cursor").build_query_as().fetch_all(db).await?;
            after = entries.get(limit as usize - 1).and_then(|last| last.cursor).unwrap_or(stop);
            if !entries.is_empty() {
                return Ok((entries, after));
            }
            stride = (stride * 2).min(MAX_STRIDE);
        }
    }
}

impl Selection<'_> {
    async fn fetch(&self, db: &mut SqliteConnection) -> Result<Vec<Entry>> {
        self.fetch_as("*", db).await
    }

    /// Only these columns of the view `audit`.
    pub(super) async fn fetch_as<T: for<'r> FromRow<'r, SqliteRow> + Send + Unpin>(
        &self,
        columns: &'static str,
        db: &mut SqliteConnection,
    ) -> Result<Vec<T>> {
        let mut ranges = match self.filter.times() {
            Some(times) => spans::ids_of_times(db, &times).await?,
            None => vec![self.ids.clone()],
        };
        let order = match self.order {
            Order::NewestFirst => {
                ranges.reverse();
                " ORDER BY id DESC"
            }
            Order::OldestFirst => " ORDER BY id",
        };
        let mut entries = Vec::new();
        for range in ranges {
            let (first, last) =
                (range.start().max(self.ids.start()), range.end().min(self.ids.end()));
            let wanted = self.limit - entries.len() as u32;
            if first > last || wanted == 0 {
                continue;
            }
            let mut query = QueryBuilder::new("SELECT ");
            query.push(columns).push(" FROM audit WHERE id IN (SELECT id FROM audit_rows");
            if self.filter.narrows_series() {
                query.push(" INDEXED BY audit_rows_by_series");
            }
            query.push(" WHERE id BETWEEN ").push_bind(first).push(" AND ").push_bind(last);
            self.filter.push_conditions(&mut query);
            query.push(order).push(" LIMIT ").push_bind(wanted).push(")").push(order);
            entries.extend(query.build_query_as::<T>().fetch_all(&mut *db).await?);
        }
        Ok(entries)
    }
}

impl Filter {
    fn times(&self) -> Option<RangeInclusive<i64>> {
        let last = self.until_ms.map_or(i64::MAX, |until| until.saturating_sub(1));
        self.since_ms.or(self.until_ms).map(|_| self.since_ms.unwrap_or(i64::MIN)..=last)
    }

    /// Adds to the `WHERE` of a query on `audit_rows`.
    fn push_conditions(&self, query: &mut QueryBuilder<Sqlite>) {
        if let Some(times) = self.times() {
            query.push(" AND time_ms BETWEEN ").push_bind(times.start());
            query.push(" AND ").push_bind(times.end());
        }
        if self.narrows_series() {
            self.select_series(query.push(" AND series IN ("));
            query.push(")");
        }
    }

    fn narrows_series(&self) -> bool {
        *self != Self { since_ms: self.since_ms, until_ms: self.until_ms, ..Self::default() }
    }

    fn select_series(&self, query: &mut QueryBuilder<Sqlite>) {
        query.push("SELECT id FROM audit_series WHERE true");
        if let Some(kind) = self.kind {
            query.push(" AND kind = ").push_bind(kind);
        }
        let names = [
            ("agent", &self.agent),
            ("door", &self.door),
            ("server", &self.server),
            ("tool", &self.tool),
        ];
        for (column, name) in names {
            if let Some(name) = name {
                query.push(format_args!(" AND {column} = ")).push_bind(name);
            }
        }
        if let Some(part) = &self.tool_contains {
            query.push(" AND instr(lower(tool), lower(").push_bind(part).push("))");
        }
        if !self.outcomes.is_empty() {
            let outcomes = json_list(self.outcomes.iter().map(|outcome| outcome.as_str()));
            query.push(" AND outcome IN (SELECT value FROM json_each(");
            query.push_bind(outcomes).push("))");
        }
    }
}
