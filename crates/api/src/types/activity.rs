//! The audit: agents' calls and the operator's changes.

use super::Millis;

records! {
    #[serde(deny_unknown_fields)]
    pub struct ActivityFilter {
        pub agent: Option<String>,
        pub server: Option<String>,
        /// A part of its full name, in any letter case.
        pub tool: Option<String>,
        /// One of [`OUTCOMES`].
        pub outcome: Option<String>,
        /// Calls unless given; when following, both.
        pub kind: Option<ActivityKind>,
        pub since: Option<Millis>,
        pub until: Option<Millis>,
        /// The `next` of the page or part before.
        pub cursor: Option<String>,
        /// Rows in a page.
        pub limit: Option<u32>,
        /// For an export.
        pub format: Option<ExportFormat>,
    }

    pub struct Activity {
        pub rows: Vec<ActivityRow>,
        pub next: Option<String>,
    }

    /// A text that does not apply is empty.
    pub struct ActivityRow {
        pub id: String,
        pub time: Millis,
        /// The agent that called, or the operator who made the change.
        pub agent: String,
        /// Who acted as the agent.
        pub person: String,
        /// The id of the token that was shown, `admin.token`, or `home` for a command that opened the home itself.
        pub credential: String,
        pub address: String,
        /// Who allowed or refused the call, or which allowance let it through and who gave that.
        pub approved_by: String,
        /// The id of the call that this one was made inside, or that this change decided.
        pub parent: String,
        /// The tool, or the kind of change, such as `token.issue`.
        pub tool: String,
        pub server: Option<String>,
        pub outcome: String,
        /// The way in, such as `mcp` or `playground`.
        pub door: String,
        pub duration_ms: Option<f64>,
        /// The start of the error, or what a change did.
        pub summary: Option<String>,
    }

    pub struct ActivitySummary {
        /// The rows that match, up to 10,000.
        pub count: u32,
        pub has_more: bool,
        /// All who made rows of this kind, whatever the rest of the filter: agents, or for changes operators.
        pub agents: Vec<String>,
        /// Likewise, the servers.
        pub servers: Vec<String>,
    }

    pub struct ActivityDetail {
        pub row: ActivityRow,
        /// Redacted, and indented unless it was cut.
        pub arguments: String,
        pub error: Option<String>,
        /// A searchable code for why it failed, such as `queue-full`.
        pub reason: Option<String>,
        /// The rule that decided.
        pub rule: Option<String>,
        /// The tool it was wrapped in, such as `call_tool`.
        pub via: Option<String>,
        pub result_bytes: Option<u64>,
        /// Where the time went, in order.
        pub phases: Vec<Phase>,
    }

    pub struct Phase {
        pub name: String,
        pub duration_ms: f64,
    }

    /// Equal spans of time, with none left out.
    pub struct Plot {
        pub start: Millis,
        pub step_ms: u64,
        pub points: Vec<Point>,
    }

    pub struct Point {
        /// All calls, errors and refusals among them.
        pub calls: u32,
        pub errors: u32,
        pub refusals: u32,
        /// Of the calls that were let through; zero without any.
        pub mean_ms: f64,
        pub p95_ms: f64,
    }

    pub struct ExportPart {
        /// Whole lines.
        pub text: String,
        pub next: Option<String>,
    }
}

words! {
    pub enum ActivityKind {
        Calls = "calls",
        Changes = "changes",
    }

    pub enum ExportFormat {
        Ndjson = "ndjson",
        Csv = "csv",
    }
}

/// How a call can end, and the two states of one that has not.
pub const OUTCOMES: &[&str] = &[
    "ok",
    "error",
    "denied",
    "unknown-tool",
    "invalid",
    "limited",
    "refused",
    "timeout",
    "unavailable",
    "cancelled",
    "input-required",
    "interrupted",
    "running",
    "waiting",
];
