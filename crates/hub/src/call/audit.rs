//! A call's audit row: begun before anything is sent, and ended however the call ends.

use std::{borrow::Cow, sync::Arc, time::Duration};

use somahub_identity::Caller;
use somahub_kit::{
    provider::{Answer, ErrorCategory, Failure, Fault, Identity, Request},
    redact::Redactor,
    telemetry::CallMetrics,
};
use somahub_store::{Audit, CallEnd, CallStart, Journal, JournalError, Outcome, Ticket};
use somahub_wire::{Json, Object};
use tokio::time::Instant;

use super::{
    Channel,
    admission::Leave,
    error::CallError,
    target::{Target, judged_part},
    unknown_names::UnknownNames,
};
use crate::{exit::text_of, metrics::HubMetrics, proposal, snapshot::Snapshot};

/// In bytes.
const MAX_ARGUMENTS: usize = 4096;
const MAX_ERROR: usize = 2048;

/// Where the rows of calls go.
pub(crate) struct CallAudit {
    audit: Audit,
    metrics: Arc<HubMetrics>,
    unknown_names: UnknownNames,
}

/// Dropped unfinished, it records that the caller went away.
pub(super) struct AuditRow<'a> {
    /// The rule that asked for approval, or that hid the tool.
    pub(super) rule: String,
    pub(super) queued: Duration,
    /// What a person took to answer the server's questions.
    pub(super) question: Duration,
    refused_by: String,
    approval: Duration,
    /// While a person decides. The caller may leave before they do.
    waiting_since: Option<Instant>,
    started: Instant,
    journal: &'a Journal,
    redactor: &'a Redactor,
    metrics: Option<&'a CallMetrics>,
    ticket: Option<Ticket>,
}

impl CallAudit {
    pub(crate) fn new(audit: Audit, metrics: Arc<HubMetrics>) -> Self {
        Self { audit, metrics, unknown_names: UnknownNames::default() }
    }

    /// Fails when the journal cannot be written, since no call may run unrecorded.
    pub(super) fn begin<'a>(
        &'a self,
        snapshot: &'a Snapshot,
        caller: &Caller,
        channel: Channel,
        via: Option<&str>,
        request: &Request,
        target: Option<&Target<'a>>,
    ) -> Result<AuditRow<'a>, Fault> {
        let (journal, redactor) = (self.audit.journal(), &snapshot.settings.redactor);
        let arguments = judged_part(request).unwrap_or(Json::EMPTY_OBJECT);
        let asked_for = request.envelope.name.as_deref().unwrap_or_default();
        let row = target.map(|target| target.row).or_else(|| {
            snapshot
                .view_for(caller)?
                .catalogue
                .withheld(request.caller.scope.as_deref(), asked_for)
        });
        let tool = match row {
            Some(row) => Cow::Borrowed(row.name()),
            None => self.unknown_names.name(asked_for, redactor).into(),
        };
        let arguments = proposal::arguments_without_secrets(&tool, arguments);
        let server = row.and_then(|row| row.server());
        let start = CallStart {
            via: via.or(channel.via()).unwrap_or_default(),
            method: request.envelope.method.as_str(),
            server: server.map_or("", |server| server.as_str()),
            tool: &tool,
            arguments: &redactor.json_capped(&arguments, MAX_ARGUMENTS),
            ..made_by(&request.caller, caller, channel)
        };
        let ticket = journal.begin(&start).map_err(unwritable)?;
        let metrics = match target.map(|target| target.tool) {
            Some(Some(tool)) => {
                Some(&**tool.metrics.get_or_init(|| Box::new(self.metrics.of(&tool.row))))
            }
            Some(None) => None,
            None => Some(&self.metrics.unknown),
        };
        Ok(AuditRow {
            metrics,
            rule: String::new(),
            queued: Duration::ZERO,
            question: Duration::ZERO,
            refused_by: String::new(),
            approval: Duration::ZERO,
            waiting_since: None,
            started: Instant::now(),
            journal,
            redactor,
            ticket: Some(ticket),
        })
    }

    /// Arguments that are not JSON cannot make a request, so their refusal is recorded here.
    pub(crate) fn refuse_function_arguments(
        &self,
        snapshot: &Snapshot,
        identity: &Identity,
        tool: &str,
        problem: String,
    ) -> Failure {
        let (redactor, reason) = (&snapshot.settings.redactor, "malformed-arguments");
        let known = snapshot.catalogue.tool(tool).map(|(_, known)| known.row.name().to_owned());
        let tool = &known.unwrap_or_else(|| self.unknown_names.name(tool, redactor));
        if let Some(caller) = Caller::of(identity) {
            let start = CallStart {
                method: "tools/call",
                tool,
                ..made_by(identity, caller, Channel::Functions)
            };
            let end = CallEnd {
                reason,
                error: &redactor.text(&problem),
                ..CallEnd::new(Outcome::Invalid)
            };
            // Nothing ran, so a journal that cannot be written changes nothing.
            _ = self.audit.journal().record(&start, &end);
        }
        Failure::new(ErrorCategory::Validation, reason, problem).not_sent()
    }
}

/// The part of a row that says who.
fn made_by<'a>(identity: &'a Identity, caller: &'a Caller, channel: Channel) -> CallStart<'a> {
    CallStart {
        agent: &identity.name,
        person: caller.person().unwrap_or_default(),
        credential: caller.proof().credential(),
        address: caller.proof().address(),
        door: channel.as_str(),
        ..CallStart::default()
    }
}

/// The audit logs the cause once, however many calls are refused for it.
fn unwritable(_: JournalError) -> Fault {
    let message = "the hub cannot write its audit, so it runs no calls";
    Failure::new(ErrorCategory::Internal, "audit-unwritable", message).not_sent().into()
}

impl AuditRow<'_> {
    pub(super) fn id(&self) -> i64 {
        self.ticket.as_ref().map_or(0, Ticket::id)
    }

    pub(super) fn begin_waiting(&mut self) {
        self.waiting_since = Some(Instant::now());
        if let Some(ticket) = &self.ticket {
            self.journal.await_approval(ticket, &self.rule);
        }
    }

    /// Fails when the journal cannot be written, since the row must say who before the call is sent.
    pub(super) fn approve(&self, leave: &Leave) -> Result<(), Fault> {
        let Some(ticket) = &self.ticket else { return Ok(()) };
        self.journal.approve(ticket, &self.rule, &leave.to_string()).map_err(unwritable)
    }

    pub(super) fn end_waiting(&mut self) {
        self.approval += self.waiting_since.take().map(|since| since.elapsed()).unwrap_or_default();
    }

    pub(super) fn finish(mut self, result: &Result<Answer, CallError>) {
        match result {
            Ok(answer) => {
                let result = answer.payload();
                let (outcome, reason, error) = match answer {
                    Answer::InputRequired(_) => (Outcome::InputRequired, "", String::new()),
                    Answer::Task(_) => (Outcome::Ok, "task", String::new()),
                    Answer::Complete(_) if result.is_error() => {
                        (Outcome::Error, "tool-error", error_text(result))
                    }
                    Answer::Complete(_) => (Outcome::Ok, "", String::new()),
                };
                self.end(outcome, reason, &error, result.size());
            }
            Err(error) => {
                match error {
                    CallError::Unknown { hidden_by: Some(rule), .. } => self.rule.clone_from(rule),
                    CallError::Refused { by, .. } => self.refused_by.clone_from(by),
                    _ => {}
                }
                let (outcome, reason) = error.classify();
                self.end(outcome, reason, &error.to_string(), 0);
            }
        }
    }

    fn end(&mut self, outcome: Outcome, reason: &str, error: &str, result_size: usize) {
        let Some(ticket) = self.ticket.take() else { return };
        self.end_waiting();
        let end = CallEnd {
            outcome,
            reason,
            rule: &self.rule,
            error: &self.redactor.text_capped(error, MAX_ERROR),
            result_bytes: result_size as u64,
            duration: self.started.elapsed(),
            queued: self.queued,
            approval: self.approval,
            question: self.question,
            approved_by: &self.refused_by,
        };
        self.journal.finish(ticket, &end);
        if let Some(metrics) = self.metrics {
            metrics.observe(outcome.as_str(), end.latency());
        }
    }
}

impl Drop for AuditRow<'_> {
    fn drop(&mut self) {
        self.end(Outcome::Cancelled, "cancelled", "", 0);
    }
}

fn error_text(result: &Object) -> String {
    let blocks = result.get("content").and_then(Json::items).unwrap_or_default();
    let text = blocks.iter().find_map(text_of).unwrap_or_default();
    // A server on our library wraps its message in JSON, with advice that is meant for the model.
    let wrapped =
        Object::parse(&text.clone().into()).ok().filter(|it| it.contains("errorCategory"));
    wrapped.and_then(|it| Some(it.string("message")?.into_owned())).unwrap_or(text)
}
