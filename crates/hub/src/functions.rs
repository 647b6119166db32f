//! The function API: an agent's tools and calls in the shapes that model providers use.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::join_all;
use parking_lot::Mutex;
use somahub_dialects::{BadRequest, Call, Dialect};
use somahub_kit::memory::Budget;
use somahub_kit::provider::{Answer, ErrorCategory, Failure, Fault, Identity, Request};
use somahub_store::Audit;
use somahub_wire::{Json, Object};

use crate::{
    call::{CallPath, Channel},
    exit::Exit,
    snapshot::{Current, Snapshot},
};

/// Of one request, in bytes. No model takes as much.
const MAX_RESULTS: usize = 64 << 20;
/// Rewriting this much for a model would hold up other callers, so it is done on another thread.
const LARGE_RESULTS: usize = 1 << 20;

pub(crate) struct FunctionApi {
    pub(crate) current: Arc<Current>,
    pub(crate) audit: Audit,
    pub(crate) calls: Arc<CallPath>,
    pub(crate) exit: Arc<Exit>,
    pub(crate) budget: Budget,
}

impl FunctionApi {
    pub(crate) async fn tools(&self, caller: &Identity, dialect: Dialect) -> Json {
        let snapshot = self.current.settled().await;
        self.audit.journal().seen(&caller.name);
        let (view, redaction) = (snapshot.view_of(caller).ok(), self.exit.redaction(None));
        let tools =
            view.iter().flat_map(|view| view.listed(None)).filter(|tool| !tool.is_for_apps_only);
        let mut list =
            dialect.tool_list(tools.map(|tool| tool.function(dialect).definition.clone()));
        if !view.is_some_and(|view| redaction.clears_tools_of(view)) {
            redaction.json(&mut list);
        }
        list
    }

    pub(crate) async fn calls(
        &self,
        caller: &Arc<Identity>,
        dialect: Dialect,
        body: Bytes,
    ) -> Result<Json, BadRequest> {
        let calls = dialect.parse_calls(body)?;
        let snapshot = self.current.get();
        // Results wait here for the slowest call, and count against their caller meanwhile.
        let held = Mutex::new((0, self.budget.charge(&caller.name)));
        let run = async |call: Call| {
            let result = self.call(&snapshot, caller, dialect, &call).await;
            let result = result.and_then(|result| {
                let (size, charge) = &mut *held.lock();
                if *size >= MAX_RESULTS || charge.try_stretch(*size + result.size()).is_err() {
                    return Err(results_too_large());
                }
                *size += result.size();
                Ok(result)
            });
            (call, result.unwrap_or_else(|failure| failure.to_tool_result()))
        };
        let results = join_all(calls.into_iter().map(run)).await;
        if held.lock().0 < LARGE_RESULTS {
            return Ok(dialect.results(&results));
        }
        let writing = tokio::task::spawn_blocking(move || dialect.results(&results));
        Ok(writing.await.expect("writing results does not panic"))
    }

    async fn call(
        &self,
        snapshot: &Snapshot,
        caller: &Arc<Identity>,
        dialect: Dialect,
        call: &Call,
    ) -> Result<Object, Failure> {
        // A hidden tool keeps the name it was called by, as one that does not exist would.
        let view = snapshot.view_of(caller).ok();
        let tool = snapshot
            .catalogue
            .function(dialect, &call.name)
            .filter(|tool| view.is_some_and(|view| view.sees(&tool.row)));
        let name = tool.map_or(call.name.as_str(), |tool| tool.row.name());
        let arguments = match (&call.arguments, tool) {
            (Ok(arguments), Some(tool)) => tool.function(dialect).restore(arguments.clone()),
            (Ok(arguments), None) => arguments.clone(),
            (Err(problem), _) => {
                return Err(self.calls.audit.refuse_function_arguments(
                    snapshot,
                    caller,
                    name,
                    problem.to_string(),
                ));
            }
        };
        match self
            .calls
            .call(Channel::Functions, Request::call_tool(name, arguments, caller.clone()))
            .await
        {
            Ok(Answer::Complete(result)) => Ok(result.into_object()),
            Ok(Answer::InputRequired(_) | Answer::Task(_)) => {
                let message = "this tool needs a conversation that function calls cannot hold";
                Err(Failure::new(ErrorCategory::Gateway, "needs-mcp", message)
                    .suggest("Use an MCP client for it."))
            }
            Err(Fault::Failure(failure)) => Err(failure),
            Err(Fault::Rpc(error)) => {
                Err(Failure::new(ErrorCategory::Validation, "protocol-error", error.to_string()))
            }
        }
    }
}

fn results_too_large() -> Failure {
    let limit = MAX_RESULTS >> 20;
    let message = format!(
        "the call ran, but these calls' results are over {limit} MiB, or over your share of memory"
    );
    Failure::new(ErrorCategory::Gateway, "too-large", message).suggest("Make fewer calls at once.")
}
