//! The record of a request, from its start to its outcome.

use std::sync::Arc;

use somahub_wire::{Json, Method, code, meta};

use super::{Kind, Level, Record, Rule, Settings, Trace, record::redact};
use crate::{
    classify,
    provider::{Answer, ErrorCategory, Fault, Request},
    runtime::{self, Instant},
};

/// A request in flight. One that is dropped before [`Span::end`] is recorded as cancelled.
pub struct Span {
    settings: Arc<Settings>,
    rule: Arc<Rule>,
    /// Taken when it is sent.
    record: Option<Record>,
    if_failed: Kind,
    started: Instant,
}

impl Span {
    pub(super) fn begin(
        settings: &Arc<Settings>,
        request: &mut Request,
        name: Option<&str>,
    ) -> Option<Self> {
        let name = name.or(request.envelope.name.as_deref()).unwrap_or_default();
        let (kind, if_failed, key, own_rule) = match request.envelope.method {
            Method::CallTool => {
                (Kind::ToolExecute, Kind::ToolError, "name", settings.by_tool.get(name))
            }
            Method::ReadResource => (Kind::ResourceLoad, Kind::ResourceError, "uri", None),
            Method::GetPrompt => (Kind::PromptLoad, Kind::PromptError, "name", None),
            _ => return None,
        };
        let rule = own_rule.unwrap_or(&settings.usual).clone();
        if rule.capture.level == Level::None {
            return None;
        }

        let mut record = Record::new(kind, name).data(key, name);
        record.caller = Some(request.caller.name.clone());
        record.request_id = Some(runtime::random_id());
        record.session_id =
            request.envelope.client.session.as_ref().map(|session| session.id.clone());
        if settings.sink.exports_traces() {
            let trace = Trace::under(request.envelope.meta.string(meta::TRACEPARENT).as_deref());
            request.envelope.meta.set(meta::TRACEPARENT, trace.to_string());
            record.trace = Some(trace);
        }
        let started = Instant::now();
        let mut span = Self { settings: settings.clone(), rule, record: None, if_failed, started };
        if span.rule.capture.level == Level::Full {
            record.input = request.arguments().map(|arguments| span.captured(arguments));
        }
        span.record = Some(record);
        Some(span)
    }

    /// Adds to the record's `data`, such as the gateway that a call went through.
    pub fn data(&mut self, key: &str, value: impl Into<Json>) {
        if let Some(record) = &mut self.record {
            record.data.set(key, value);
        }
    }

    /// Sends the record. A result marked `isError` counts as a failure.
    pub fn end(mut self, outcome: &Result<Answer, Fault>) {
        let output = match outcome {
            Ok(answer) if self.rule.capture.level == Level::Full => {
                Some(self.captured(&answer.payload().clone().into_object().to_json()))
            }
            _ => None,
        };
        self.send(output, failure_in(outcome));
    }

    fn captured(&self, json: &Json) -> Json {
        redact(&self.rule.redactor, json, self.rule.capture.max_size)
    }

    fn send(&mut self, output: Option<Json>, failure: Option<(ErrorCategory, String)>) {
        let Some(mut record) = self.record.take() else { return };
        (record.duration, record.output) = (Some(self.started.elapsed()), output);
        if let Some((category, message)) = failure {
            record = Record { kind: self.if_failed, ..record }.error(category, message);
        }
        self.settings.sink.send(record.redacted(&self.rule));
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if self.record.is_some() {
            self.data("cancelled", true);
            self.send(None, Some((ErrorCategory::Internal, "cancelled".into())));
        }
    }
}

fn failure_in(outcome: &Result<Answer, Fault>) -> Option<(ErrorCategory, String)> {
    match outcome {
        Ok(answer) if answer.payload().is_error() => {
            let blocks = answer.payload().get("content").and_then(Json::each_item);
            let text = blocks.and_then(|mut blocks| {
                blocks.find_map(|block| Some(block.object()?.string("text")?.into_owned()))
            });
            let text = text.unwrap_or_default();
            Some((classify(&text), text))
        }
        Ok(_) => None,
        Err(Fault::Failure(failure)) => Some((failure.category, failure.message.clone())),
        Err(Fault::Rpc(error)) => {
            let category = match error.code {
                code::INVALID_PARAMS | code::INVALID_REQUEST | code::HEADER_MISMATCH => {
                    ErrorCategory::Validation
                }
                code::METHOD_NOT_FOUND | code::RESOURCE_NOT_FOUND => ErrorCategory::NotFound,
                _ => ErrorCategory::Internal,
            };
            Some((category, error.message.clone()))
        }
    }
}
