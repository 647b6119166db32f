//! Reads the audit: pages, plots, one row, and the export.

use somahub_api::{
    Activity, ActivityDetail, ActivityFilter, ActivityKind, ActivityRow, ActivitySummary,
    ExportFormat, ExportPart, OUTCOMES, Phase, Plot, Point, Problem, Severity,
};
use somahub_store::{
    DATABASE_FILE, Entry, Filter, Format, JOURNAL_DIR, Kind, Names, Outcome, Trouble, Window,
    now_ms,
};
use somahub_wire::Json;

use crate::{
    definition::summary,
    error::{Error, Result},
    operations::{Operations, row_id},
    text::{count, indented, present},
};

const PAGE_ROWS: u32 = 100;
const MAX_COUNTED: u32 = 10_000;
const PLOT_POINTS: i64 = 60;
const HOUR_MS: i64 = 3600 * 1000;

impl Operations {
    pub(crate) async fn activity(&self, filter: ActivityFilter) -> Result<Activity> {
        let before = numbered_cursor(&filter)?;
        let page = self
            .hub
            .audit()
            .activity(&selection(&filter)?, before, filter.limit.unwrap_or(PAGE_ROWS))
            .await?;
        Ok(Activity {
            rows: page.entries.iter().map(row).collect(),
            next: page.next.map(|id| id.to_string()),
        })
    }

    pub(crate) async fn activity_summary(&self, filter: ActivityFilter) -> Result<ActivitySummary> {
        let (audit, filter) = (self.hub.audit(), selection(&filter)?);
        let found = count(audit.count(&filter, MAX_COUNTED + 1).await?);
        let Names { agents, servers } = audit.names(filter.kind.unwrap_or(Kind::Call)).await?;
        Ok(ActivitySummary {
            count: found.min(MAX_COUNTED),
            has_more: found > MAX_COUNTED,
            agents,
            servers,
        })
    }

    pub(crate) async fn activity_plot(&self, filter: ActivityFilter) -> Result<Plot> {
        let until_ms = filter.until.unwrap_or_else(now_ms).max(0);
        let (audit, last_hour) = (self.hub.audit(), until_ms - HOUR_MS);
        let since_ms = match filter.since {
            Some(0) => audit.first_call_ms().await?.map_or(last_hour, |first| first.min(last_hour)),
            since => since.unwrap_or(last_hour),
        };
        let since_ms = since_ms.clamp(0, until_ms);
        let window = Window { since_ms, until_ms, step_ms: (until_ms - since_ms) / PLOT_POINTS };
        let calls = Filter { kind: Some(Kind::Call), ..selection(&filter)? };
        let points = match (&calls.agent, &calls.tool_contains, &*calls.outcomes) {
            (None, None, []) => audit.plot(calls.server.as_deref(), window).await?,
            _ => audit.plot_matching(&calls, window).await?,
        };
        let step_ms = match points[..] {
            [first, second, ..] => second.start_ms - first.start_ms,
            _ => until_ms - since_ms,
        };
        let start = points.first().map_or(since_ms, |first| first.start_ms);
        let points = points.into_iter().map(|point| Point {
            calls: count(point.calls),
            errors: count(point.errors),
            refusals: count(point.refusals),
            mean_ms: point.latency.map_or(0.0, |latency| latency.mean_ms),
            p95_ms: point.latency.map_or(0.0, |latency| latency.p95_ms),
        });
        Ok(Plot { start, step_ms: step_ms.unsigned_abs(), points: points.collect() })
    }

    pub(crate) async fn activity_detail(&self, id: &str) -> Result<ActivityDetail> {
        let entry = self.hub.audit().entry(row_id(id)?).await?;
        let entry = entry.ok_or_else(|| Error::not_found(format!("the audit has no row {id}")))?;
        let running = entry
            .duration_us
            .saturating_sub(entry.approval_us + entry.queue_us + entry.question_us);
        let last =
            if entry.server.is_empty() || entry.outcome.is_refusal() { "hub" } else { "server" };
        let phases = [
            ("approval", entry.approval_us),
            ("queue", entry.queue_us),
            ("question", entry.question_us),
            (last, running),
        ];
        let phases = phases.into_iter().filter(|(_, micros)| *micros > 0);
        Ok(ActivityDetail {
            row: row(&entry),
            arguments: Json::parse(entry.arguments.clone())
                .map_or(entry.arguments, |json| indented(&json)),
            result_bytes: (entry.result_bytes > 0).then_some(entry.result_bytes),
            phases: phases
                .map(|(name, micros)| Phase {
                    name: name.into(),
                    duration_ms: milliseconds(micros),
                })
                .collect(),
            error: present(entry.error),
            reason: present(entry.reason),
            rule: present(entry.rule),
            via: present(entry.via),
        })
    }

    pub(crate) async fn export_activity(&self, filter: ActivityFilter) -> Result<ExportPart> {
        let ids = |cursor: String| {
            let (first, last) = cursor.split_once('-')?;
            first.parse().ok().zip(last.parse().ok())
        };
        let remaining =
            given(&filter.cursor).map(|cursor| ids(cursor).ok_or_else(bad_cursor)).transpose()?;
        let (text, remaining) =
            self.hub.audit().export_part(&selection(&filter)?, format(&filter), remaining).await?;
        Ok(ExportPart { text, next: remaining.map(|(first, last)| format!("{first}-{last}")) })
    }

    pub(crate) async fn follow_activity(&self, filter: ActivityFilter) -> Result<ExportPart> {
        let mut rows = selection(&filter)?;
        rows.kind = filter.kind.and(rows.kind);
        let after = numbered_cursor(&filter)?;
        let (text, next) = self.hub.audit().follow(&rows, format(&filter), after).await?;
        Ok(ExportPart { text, next: Some(next.to_string()) })
    }

    pub(crate) fn audit_problems(&self) -> Vec<Problem> {
        let shown = |trouble: Trouble| {
            let (severity, file) = match trouble {
                Trouble::Unwritable(_) => (Severity::Error, JOURNAL_DIR),
                Trouble::Behind(_) | Trouble::Lost(_) => (Severity::Warning, DATABASE_FILE),
                Trouble::Damaged(_) => (Severity::Warning, JOURNAL_DIR),
            };
            Problem { severity, file: file.into(), line: None, message: trouble.to_string() }
        };
        self.hub.audit().troubles().into_iter().map(shown).collect()
    }
}

fn format(filter: &ActivityFilter) -> Format {
    match filter.format.unwrap_or_default() {
        ExportFormat::Ndjson => Format::Ndjson,
        ExportFormat::Csv => Format::Csv,
    }
}

fn numbered_cursor(filter: &ActivityFilter) -> Result<Option<i64>> {
    given(&filter.cursor).map(|cursor| cursor.parse().map_err(|_| bad_cursor())).transpose()
}

fn selection(filter: &ActivityFilter) -> Result<Filter> {
    let unknown = |_| Error::invalid(format!("`outcome` is one of {}", OUTCOMES.join(", ")));
    Ok(Filter {
        kind: Some(match filter.kind.unwrap_or_default() {
            ActivityKind::Calls => Kind::Call,
            ActivityKind::Changes => Kind::Change,
        }),
        agent: given(&filter.agent),
        server: given(&filter.server),
        tool_contains: given(&filter.tool),
        outcomes: given(&filter.outcome)
            .iter()
            .map(|name| name.parse().map_err(unknown))
            .collect::<Result<_>>()?,
        since_ms: filter.since,
        until_ms: filter.until,
        ..Filter::default()
    })
}

/// A form sends the fields that were left empty, too.
fn given(field: &Option<String>) -> Option<String> {
    present(field.as_deref()?.trim().to_owned())
}

fn bad_cursor() -> Error {
    Error::invalid("`cursor` must be one that an earlier answer gave")
}

fn row(entry: &Entry) -> ActivityRow {
    let is_timed = entry.kind == Kind::Call
        && !entry.outcome.is_open()
        && entry.outcome != Outcome::Interrupted;
    let deed = || {
        Some(Json::parse(entry.arguments.clone()).ok()?.object()?.string("summary")?.into_owned())
    };
    ActivityRow {
        id: entry.id.to_string(),
        time: entry.time_ms,
        agent: entry.agent.clone(),
        person: entry.person.clone(),
        credential: entry.credential.clone(),
        address: entry.address.clone(),
        approved_by: entry.approved_by.clone(),
        parent: entry.parent.map(|id| id.to_string()).unwrap_or_default(),
        tool: entry.tool.clone(),
        server: present(entry.server.clone()),
        outcome: entry.outcome.to_string(),
        door: entry.door.clone(),
        duration_ms: is_timed.then(|| milliseconds(entry.duration_us)),
        summary: match entry.kind {
            Kind::Change => deed(),
            // The error is what the agent was told, which for a hidden tool is that there is none.
            Kind::Call if entry.outcome == Outcome::Denied && !entry.rule.is_empty() => {
                Some(entry.rule.clone())
            }
            Kind::Call => present(summary(&entry.error)),
        },
    }
}

fn milliseconds(micros: u64) -> f64 {
    micros as f64 / 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_names_every_outcome() {
        assert_eq!(OUTCOMES, Outcome::ALL.map(Outcome::as_str));
    }
}
