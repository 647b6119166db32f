//! The one place where anything leaves for an agent: results, lists, errors, notices and questions.
//!
//! Secrets are replaced first and the result is cut second, so that a cut never leaves half of one,
//! and what is kept for `read_result` has none.

mod cap;
mod content;
mod kept;
mod redaction;
mod shorten;

use std::sync::Arc;

pub(crate) use content::text_of;
pub(crate) use kept::{KeptResults, READ_RESULT};
pub(crate) use redaction::Redaction;
use somahub_identity::Caller;
use somahub_kit::provider::{Answer, Failure};
use somahub_wire::{Json, Method, Object};

use crate::{
    secrets::Secrets,
    snapshot::{Current, Group, Tool, View},
};

/// For the hub's own tools, in characters. It is the default of a server's `maxResultChars`.
const BUILT_IN_LIMIT: usize = 100_000;

pub(crate) struct Exit {
    current: Arc<Current>,
    secrets: Arc<Secrets>,
    kept: Arc<KeptResults>,
}

/// Who called which tool.
pub(crate) struct Recipient<'a> {
    pub(crate) caller: &'a Caller,
    pub(crate) view: &'a View,
    pub(crate) group: &'a Group,
    pub(crate) tool: &'a Tool,
}

impl Exit {
    pub(crate) fn new(
        current: Arc<Current>,
        secrets: Arc<Secrets>,
        kept: Arc<KeptResults>,
    ) -> Self {
        Self { current, secrets, kept }
    }

    /// For what comes from `source` from now on, or from no one server.
    pub(crate) fn redaction(&self, source: Option<&Group>) -> Redaction {
        let unredacted = source.and_then(Group::server).filter(|server| !server.entry.redact);
        let spared = unredacted.map(|server| (server.name.clone(), self.current.clone()));
        Redaction::new(self.secrets.clone(), spared)
    }

    /// Makes the answer to a tool's call, or to a request about its task, fit for the agent.
    pub(crate) fn pass_tool_answer(
        &self,
        answer: &mut Answer,
        method: &Method,
        redaction: &Redaction,
        to: &Recipient<'_>,
    ) -> Result<(), Failure> {
        match answer {
            Answer::Complete(result) if *method == Method::CallTool => {
                return self.pass_result(result, redaction, to);
            }
            Answer::Complete(task) => {
                if let Some(mut result) = task.object("result") {
                    let passed = self.pass_result(&mut result, redaction, to);
                    task.set("result", passed.map_or_else(|why| why.to_tool_result(), |()| result));
                }
            }
            Answer::InputRequired(_) | Answer::Task(_) => {}
        }
        redaction.object(answer.payload_mut());
        Ok(())
    }

    fn pass_result(
        &self,
        result: &mut Object,
        redaction: &Redaction,
        to: &Recipient<'_>,
    ) -> Result<(), Failure> {
        let structured = result.get(content::STRUCTURED).cloned();
        if redaction.object(result) {
            keep_to_schema(result, structured.as_ref(), to.tool);
        }
        let limit = match to.group.server() {
            Some(server) => server.entry.max_result_chars,
            // The hub's own tools bound their results, so one is cut only where nothing is lost.
            None if to.tool.own_name != READ_RESULT && kept::can_be_read_by(to.view) => {
                BUILT_IN_LIMIT
            }
            None => return Ok(()),
        };
        cap::apply(result, limit, to.tool, |whole| self.kept.keep(to.caller, to.view, whole))
    }
}

/// A client rejects structured content that breaks the tool's schema, as the marker can where a
/// pattern or a number is wanted. An error is held to no schema, so the result goes out as one.
fn keep_to_schema(result: &mut Object, original: Option<&Json>, tool: &Tool) {
    let (Some(original), Some(redacted)) = (original, result.get(content::STRUCTURED).cloned())
    else {
        return;
    };
    if content::conforms(&redacted, tool) || !content::conforms(original, tool) {
        return;
    }
    let note = "The call succeeded. Its result held a secret, and without that it does not fit the \
                tool's output schema, so here it is as text.";
    result.remove(content::STRUCTURED);
    result.set("content", Json::array([note, redacted.text()].map(content::text_block)));
    result.set("isError", true);
}
