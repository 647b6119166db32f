//! `somahub audit …`: the record of calls and changes.

use std::{
    io::{self, Write},
    time::Duration,
};

use anyhow::Result;
use clap::{Args, Subcommand, builder::PossibleValuesParser};
use somahub_api::{
    ActivityFilter, ActivityKind, ActivityRow, Admin, ApiError, ErrorKind, ExportFormat,
    ExportPart, Millis, OUTCOMES,
};
use somahub_config::Home;
use tokio::time::sleep;

use super::{
    output::{Output, table},
    reach,
    status::section,
    time::{local, parse_end, parse_moment},
    word,
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const BYTES_AT_ONCE: usize = 8 << 20;

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Write the rows to stdout, oldest first
    Export {
        #[arg(long, default_value = "ndjson", value_parser = word(ExportFormat::ALL, ExportFormat::as_str))]
        format: ExportFormat,
        /// Write each call and change once it has ended, with its `cursor`, and keep waiting for more
        #[arg(long)]
        follow: bool,
        /// Go on after the row that had this cursor
        #[arg(long, value_name = "CURSOR", requires = "follow")]
        after: Option<String>,
        #[command(flatten)]
        rows: Rows,
    },
    /// Show the latest rows, newest first
    List {
        /// How many
        #[arg(short = 'n', long, default_value_t = 20)]
        limit: u32,
        #[command(flatten)]
        rows: Rows,
    },
    /// Show one row, with its arguments
    Show { id: String },
}

#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct Rows {
    /// Calls by this agent
    #[arg(long)]
    agent: Option<String>,
    /// Calls to this server
    #[arg(long)]
    server: Option<String>,
    /// Calls of tools with this in their name
    #[arg(long)]
    tool: Option<String>,
    /// Calls that ended so
    #[arg(long, value_parser = PossibleValuesParser::new(OUTCOMES))]
    outcome: Option<String>,
    /// From a date, a time or an age: 2027-01-31, 2027-01-31T09:00, 2h
    #[arg(long, value_name = "WHEN", value_parser = parse_moment)]
    since: Option<Millis>,
    /// Up to a time or an age, or to the end of a date
    #[arg(long, value_name = "WHEN", value_parser = parse_end)]
    until: Option<Millis>,
    /// Changes and failed logins, in place of calls
    #[arg(long)]
    changes: bool,
}

impl From<Rows> for ActivityFilter {
    fn from(Rows { agent, server, tool, outcome, since, until, changes }: Rows) -> Self {
        let kind = changes.then_some(ActivityKind::Changes);
        Self { agent, server, tool, outcome, since, until, kind, ..Self::default() }
    }
}

pub(super) async fn run(verb: Verb, home: &Home, out: Output) -> Result<()> {
    match verb {
        Verb::Export { format, follow: is_following, after, rows } => {
            let filter = ActivityFilter { format: Some(format), cursor: after, ..rows.into() };
            if is_following {
                return follow(home, filter).await;
            }
            export(home, filter).await
        }
        Verb::List { limit, rows } => {
            let filter = ActivityFilter { limit: Some(limit), ..rows.into() };
            reach::either(home, async |admin| list(admin, out, filter).await).await
        }
        Verb::Show { id } => reach::either(home, async |admin| show(admin, out, id).await).await,
    }
}

/// With no hub running, it lets go of the home while it writes, since the reader may be a pager.
async fn export(home: &Home, mut filter: ActivityFilter) -> Result<()> {
    loop {
        let fetch = async |admin: &dyn Admin| {
            let mut parts = admin.export_activity(filter.clone()).await?;
            while parts.next.is_some() && parts.text.len() < BYTES_AT_ONCE {
                let rest = ActivityFilter { cursor: parts.next, ..filter.clone() };
                let part = admin.export_activity(rest).await?;
                parts = ExportPart { text: parts.text + &part.text, next: part.next };
            }
            Ok(parts)
        };
        write_part(reach::either(home, fetch).await?, &mut filter)?;
        if filter.cursor.is_none() {
            return Ok(());
        }
    }
}

/// Outlasts the hub. While there is none, it has the home open only to fetch a part, and not while
/// it writes or waits, so that a hub can start.
async fn follow(home: &Home, mut filter: ActivityFilter) -> Result<()> {
    loop {
        let fetch = async |admin: &dyn Admin| Ok(admin.follow_activity(filter.clone()).await?);
        match reach::either(home, fetch).await {
            Ok(part) if !part.text.is_empty() => {
                write_part(part, &mut filter)?;
                continue;
            }
            Ok(part) => filter.cursor = part.next,
            Err(error) if error.downcast_ref().is_some_and(is_hub_gone) => {}
            Err(error) => return Err(error),
        }
        while home.running_url().is_none() {
            sleep(POLL_INTERVAL).await;
        }
        if let Ok(hub) = reach::running(home) {
            follow_until_gone(&hub, &mut filter).await?;
        }
        sleep(POLL_INTERVAL).await;
    }
}

async fn follow_until_gone(hub: &dyn Admin, filter: &mut ActivityFilter) -> Result<()> {
    loop {
        let part = match hub.follow_activity(filter.clone()).await {
            Err(error) if is_hub_gone(&error) => return Ok(()),
            part => part?,
        };
        let is_caught_up = part.text.is_empty();
        write_part(part, filter)?;
        if is_caught_up {
            sleep(POLL_INTERVAL).await;
        }
    }
}

/// A hub that is stopping may have closed its store before its socket.
fn is_hub_gone(error: &ApiError) -> bool {
    matches!(error.kind, ErrorKind::Unreachable | ErrorKind::Offline)
}

/// Writes the part, and points the filter at the next.
fn write_part(part: ExportPart, filter: &mut ActivityFilter) -> io::Result<()> {
    filter.cursor = part.next;
    io::stdout().write_all(part.text.as_bytes())
}

async fn list(admin: &dyn Admin, out: Output, filter: ActivityFilter) -> Result<()> {
    out.show(&admin.activity(filter).await?.rows, |rows| {
        let rows = rows.iter().map(|row| {
            [
                row.id.clone(),
                local(row.time),
                who(row),
                row.tool.clone(),
                row.outcome.clone(),
                row.duration_ms.map(|ms| format!("{ms:.1}")).unwrap_or_default(),
                row.summary.clone().unwrap_or_default(),
            ]
        });
        table(["id", "time", "who", "what", "outcome", "ms", "note"], rows, "No such rows.")
    })
}

async fn show(admin: &dyn Admin, out: Output, id: String) -> Result<()> {
    out.show(&admin.activity_detail(id).await?, |detail| {
        let row @ ActivityRow { time, tool, outcome, .. } = &detail.row;
        let phases =
            detail.phases.iter().map(|it| format!("{}: {:.1} ms\n", it.name, it.duration_ms));
        [
            format!("{} {} {tool}: {outcome}\n", local(*time), who(row)),
            section("Credential", &row.credential),
            section("Address", &row.address),
            section("Decided by", &row.approved_by),
            section("Call", &row.parent),
            section("Arguments", &detail.arguments),
            section("Rule", detail.rule.as_deref().unwrap_or_default()),
            section("Error", detail.error.as_deref().unwrap_or_default()),
            section("Time", &phases.collect::<String>()),
        ]
        .concat()
    })
}

/// A row that nobody is behind, such as an edit on disk, is named by its door.
fn who(ActivityRow { agent, person, door, .. }: &ActivityRow) -> String {
    match (agent.as_str(), person.as_str()) {
        ("", _) => format!("({door})"),
        (agent, "") => agent.to_owned(),
        (agent, person) => format!("{person} as {agent}"),
    }
}
