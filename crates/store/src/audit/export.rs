//! Writes audit rows as NDJSON or CSV, a part at a time.

use std::{borrow::Cow, io};

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    Audit, Entry, Filter, Kind, Outcome,
    activity::{Order, Selection},
};
use crate::{
    error::{Result, StoreError},
    timestamp,
};

const PAGE: u32 = 500;
const CSV_HEADER: &str = "id,time,kind,agent,door,via,method,server,tool,outcome,reason,rule,\
                          arguments,error,resultBytes,durationMs,queueMs,approvalMs,questionMs,\
                          person,credential,address,approvedBy,parent";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Ndjson,
    /// No cell is one that a spreadsheet would run as a formula.
    Csv,
}

/// A row as it is exported.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a, Arguments> {
    id: i64,
    time: String,
    kind: Kind,
    agent: Cow<'a, str>,
    door: Cow<'a, str>,
    via: Cow<'a, str>,
    method: Cow<'a, str>,
    server: Cow<'a, str>,
    tool: Cow<'a, str>,
    outcome: Outcome,
    reason: Cow<'a, str>,
    rule: Cow<'a, str>,
    arguments: Arguments,
    error: Cow<'a, str>,
    result_bytes: u64,
    duration_ms: f64,
    queue_ms: f64,
    approval_ms: f64,
    question_ms: f64,
    person: Cow<'a, str>,
    credential: Cow<'a, str>,
    address: Cow<'a, str>,
    approved_by: Cow<'a, str>,
    parent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
}

impl Audit {
    /// The next part of an export, oldest row first, and the ids that remain after it.
    ///
    /// Start with `None`, and pass on what remains until nothing does. The export ends at the row
    /// that was newest when it began. Nothing is held between parts, however slow the reader.
    pub async fn export_part(
        &self,
        filter: &Filter,
        format: Format,
        remaining: Option<(i64, i64)>,
    ) -> Result<(String, Option<(i64, i64)>)> {
        let (first, last) = match remaining {
            Some(ids) => ids,
            None => {
                let newest = self.activity(&Filter::default(), None, 1).await?;
                (0, newest.entries.first().map_or(0, |entry| entry.id))
            }
        };
        let selection =
            Selection { filter, ids: first..=last, order: Order::OldestFirst, limit: PAGE };
        let mut found = self.find(&selection).await?;
        let rest = match found.entries.last() {
            None if !found.is_complete => return Err(StoreError::Incomplete),
            Some(entry) if found.entries.len() == PAGE as usize || !found.is_complete => {
                Some((entry.id + 1, last))
            }
            _ => None,
        };
        found.entries.iter_mut().for_each(|entry| entry.cursor = None);
        let header = remaining.is_none().then(|| format!("{CSV_HEADER}\r\n"));
        Ok((format.write(header, &found.entries)?, rest))
    }

    /// The next rows to have ended after the cursor, each with its own, and the cursor to go on
    /// from. With `None` it starts at the oldest row. No row is given twice, and none is missed.
    pub async fn follow(
        &self,
        filter: &Filter,
        format: Format,
        after: Option<i64>,
    ) -> Result<(String, i64)> {
        let (entries, next) = self.ended_after(filter, after.unwrap_or(0).max(0), PAGE).await?;
        let header = after.is_none().then(|| format!("{CSV_HEADER},cursor\r\n"));
        Ok((format.write(header, &entries)?, next))
    }
}

impl Format {
    fn write(self, csv_header: Option<String>, entries: &[Entry]) -> Result<String> {
        let mut text = Vec::new();
        let written = match self {
            Self::Ndjson => write_ndjson(entries, &mut text),
            Self::Csv => {
                text.extend(csv_header.unwrap_or_default().as_bytes());
                write_csv(entries, &mut text)
            }
        };
        let text = written.and_then(|()| String::from_utf8(text).map_err(io::Error::other));
        text.map_err(StoreError::Export)
    }
}

impl<'a, Arguments> Line<'a, Arguments> {
    fn new(entry: &'a Entry, arguments: Arguments, text: fn(&'a str) -> Cow<'a, str>) -> Self {
        let millis = |micros: u64| micros as f64 / 1000.0;
        Self {
            id: entry.id,
            time: timestamp(entry.time_ms),
            kind: entry.kind,
            agent: text(&entry.agent),
            door: text(&entry.door),
            via: text(&entry.via),
            method: text(&entry.method),
            server: text(&entry.server),
            tool: text(&entry.tool),
            outcome: entry.outcome,
            reason: text(&entry.reason),
            rule: text(&entry.rule),
            arguments,
            error: text(&entry.error),
            result_bytes: entry.result_bytes,
            duration_ms: millis(entry.duration_us),
            queue_ms: millis(entry.queue_us),
            approval_ms: millis(entry.approval_us),
            question_ms: millis(entry.question_us),
            person: text(&entry.person),
            credential: text(&entry.credential),
            address: text(&entry.address),
            approved_by: text(&entry.approved_by),
            parent: entry.parent.map(|id| id.to_string()).unwrap_or_default(),
            cursor: entry.cursor.map(|cursor| cursor.to_string()),
        }
    }
}

fn write_ndjson(entries: &[Entry], out: &mut Vec<u8>) -> io::Result<()> {
    for entry in entries {
        let line = Line::new(entry, arguments_as_json(&entry.arguments)?, Cow::Borrowed);
        serde_json::to_writer(&mut *out, &line)?;
        out.push(b'\n');
    }
    Ok(())
}

/// The arguments as they were sent, on one line; or as a string, if they were cut short.
fn arguments_as_json(arguments: &str) -> serde_json::Result<Option<Box<RawValue>>> {
    if arguments.is_empty() {
        return Ok(None);
    }
    match serde_json::from_str::<&RawValue>(arguments) {
        // In valid JSON a line break can only be spacing.
        Ok(json) => RawValue::from_string(json.get().replace(['\r', '\n'], " ")).map(Some),
        Err(_) => serde_json::value::to_raw_value(arguments).map(Some),
    }
}

fn write_csv(entries: &[Entry], out: &mut Vec<u8>) -> io::Result<()> {
    let mut csv = csv::WriterBuilder::new()
        .has_headers(false)
        .quote_style(csv::QuoteStyle::NonNumeric)
        .terminator(csv::Terminator::CRLF)
        .from_writer(out);
    for entry in entries {
        csv.serialize(Line::new(entry, inert(&entry.arguments), inert))?;
    }
    csv.flush()
}

/// Puts an apostrophe wherever a spreadsheet could see a formula begin: at the start of the cell,
/// and after a semicolon, tab or line break, where one set up for those separators starts another.
fn inert(cell: &str) -> Cow<'_, str> {
    const FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let is_formula = |part: &str| {
        part.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(FORMULA)
    };
    let parts = cell.split_inclusive([';', '\t', '\r', '\n']);
    if !parts.clone().any(is_formula) {
        return Cow::Borrowed(cell);
    }
    parts.flat_map(|part| [if is_formula(part) { "'" } else { "" }, part]).collect()
}
