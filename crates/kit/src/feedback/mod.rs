//! `report_feedback`: lets an agent file an issue, with secrets and personal data taken out first.

#[cfg(feature = "http")]
mod providers;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
#[cfg(feature = "http")]
pub use providers::{GitHub, Webhook};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Context, Error, Reply, Result, Tool,
    provider::{BoxFuture, ErrorCategory, Failure},
    redact::{Detail, Pattern, Redactor},
    runtime::{self, Instant},
};

const HOUR: Duration = Duration::from_secs(60 * 60);
const SUBMIT_TIME: Duration = Duration::from_secs(30);

const DESCRIPTION: &str = "Reports a bug, a wish or a question about this server to its \
    maintainers. The report may become public: leave out proprietary code, customer data and \
    credentials. Known kinds of secret are removed, but not all can be recognised.";

/// Where reports go.
pub trait Destination: Send + Sync + 'static {
    /// What the agent is told as `provider`.
    fn name(&self) -> &str;

    fn submit(&self, issue: Issue) -> BoxFuture<'_, Result<Receipt>>;
}

/// A report, redacted and ready to send.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Issue {
    pub title: String,
    /// Markdown.
    pub body: String,
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Receipt {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Bug,
    Feature,
    #[default]
    Feedback,
    Question,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    High,
}

#[derive(Deserialize, JsonSchema)]
struct Report {
    #[schemars(length(min = 5, max = 200))]
    title: String,
    /// What you did, what happened, and what you expected.
    #[schemars(length(min = 10, max = 8000))]
    description: String,
    #[serde(default, rename = "type")]
    kind: Kind,
    severity: Option<Severity>,
}

type Enrich = Box<dyn Fn(Kind, Option<Severity>) -> BoxFuture<'static, Value> + Send + Sync>;

/// Builds the feedback tool.
#[must_use]
pub struct Feedback {
    destination: Box<dyn Destination>,
    redactor: Redactor,
    labels: Vec<String>,
    enrich: Option<Enrich>,
    per_hour: usize,
    /// When each caller's reports of the last hour were made.
    recent: Mutex<HashMap<String, VecDeque<Instant>>>,
}

impl Feedback {
    pub fn new(destination: impl Destination) -> Self {
        Self {
            destination: Box::new(destination),
            redactor: Redactor::personal(),
            labels: Vec::new(),
            enrich: None,
            per_hour: 10,
            recent: Mutex::default(),
        }
    }

    /// For every issue, beside its type and severity.
    pub fn labels(mut self, labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.labels.extend(labels.into_iter().map(Into::into));
        self
    }

    /// Also takes this out of reports.
    pub fn pattern(self, pattern: Pattern) -> Self {
        Self { redactor: self.redactor.with_pattern(pattern), ..self }
    }

    /// Replaces [`Redactor::personal`], for one that also knows your secrets.
    pub fn redactor(self, redactor: Redactor) -> Self {
        Self { redactor, ..self }
    }

    /// Attaches what the agent cannot know, such as the server's version. It is redacted too.
    pub fn enrich<F>(
        self,
        enrich: impl Fn(Kind, Option<Severity>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Value> + Send + 'static,
    {
        Self {
            enrich: Some(Box::new(move |kind, severity| Box::pin(enrich(kind, severity)))),
            ..self
        }
    }

    /// How many reports one caller may make in any hour. By default 10.
    pub fn per_hour(self, per_hour: usize) -> Self {
        Self { per_hour, ..self }
    }

    pub fn tool(self) -> Tool {
        Tool::with_state("report_feedback", DESCRIPTION, Arc::new(self), Self::report)
            .destructive(false)
    }

    async fn report(self: Arc<Self>, report: Report, context: Context) -> Result<Reply> {
        self.count(&context.caller().name)?;
        let (issue, details) = self.compose(report).await;
        let submitted = runtime::timeout(SUBMIT_TIME, self.destination.submit(issue)).await;
        let redacted = !details.is_empty();
        match submitted
            .unwrap_or_else(|_| Err(Error::timeout("no answer came; the report may have arrived")))
        {
            Ok(receipt) => {
                let provider = self.destination.name();
                Reply::json(&Success {
                    success: true,
                    provider,
                    receipt,
                    redacted,
                    redaction_details: details,
                })
            }
            Err(error) => {
                let error = self.redactor.text(&error.to_string()).into_owned();
                Ok(Reply::json(&json!({"success": false, "error": error, "redacted": redacted}))?
                    .error())
            }
        }
    }

    fn count(&self, caller: &str) -> Result<(), Failure> {
        let mut recent = self.recent.lock();
        recent.retain(|_, times| {
            times.retain(|time| time.elapsed() < HOUR);
            !times.is_empty()
        });
        let times = recent.entry(caller.to_owned()).or_default();
        if times.len() >= self.per_hour {
            let message = format!("the limit of {} reports an hour is reached", self.per_hour);
            let failure = Failure::new(ErrorCategory::Validation, "rate-limit", message).not_sent();
            return Err(
                failure.suggest("Tell the user instead, or send one combined report later.")
            );
        }
        times.push_back(Instant::now());
        Ok(())
    }

    async fn compose(&self, report: Report) -> (Issue, Vec<Detail>) {
        let (title, mut details) = self.redactor.text_with_details(&report.title);
        let (description, in_description) = self.redactor.text_with_details(&report.description);
        details.extend(in_description);

        let kind = format!("{:?}", report.kind).to_lowercase();
        let mut body = format!("**Type:** {kind}\n");
        let mut labels = vec![kind];
        if let Some(severity) = report.severity {
            let severity = format!("{severity:?}").to_lowercase();
            body += &format!("**Severity:** {severity}\n");
            labels.push(format!("severity:{severity}"));
        }
        labels.extend(self.labels.iter().cloned());
        body += &format!("\n{}", fenced("text", &description));
        if !details.is_empty() {
            let counts: Vec<_> =
                details.iter().map(|it| format!("{} {}", it.count, it.name)).collect();
            body += &format!("\n**Redacted:** {}\n", counts.join(", "));
        }
        if let Some(enrich) = &self.enrich {
            let enrichment = enrich(report.kind, report.severity).await.into();
            let enrichment: Value =
                serde_json::from_str(&self.redactor.json(&enrichment)).unwrap_or_default();
            body += &format!("\n---\n\n{}", fenced("json", &format!("{enrichment:#}")));
        }
        (Issue { title, body, labels }, details)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Success<'a> {
    success: bool,
    provider: &'a str,
    #[serde(flatten)]
    receipt: Receipt,
    redacted: bool,
    redaction_details: Vec<Detail>,
}

/// In a fence that it cannot close, an agent's text mentions nobody and loads no image.
fn fenced(language: &str, text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}\n")
}
