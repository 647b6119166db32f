//! Binds an upstream's `requestState` and task ids to the caller that was given them.
//!
//! An upstream sees one caller, the hub, so its own checks cannot tell agents apart.

use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::Mutex;
use rmcp::model::{RequestStateCodec, SealOptions};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use somahub_identity::Caller;
use somahub_kit::{
    provider::{Answer, Request},
    runtime,
};
use somahub_wire::{Json, Object, RpcError};
use tokio::time::Instant;

use super::target::Target;

const STATE: &str = "requestState";
const ROUND_LIFETIME: Duration = Duration::from_secs(3600);

pub(crate) struct Seals {
    codec: RequestStateCodec,
    /// Approvals that are good for one more round. A state can be replayed; these cannot.
    passes: Mutex<HashMap<CompactString, Pass>>,
}

struct Pass {
    arguments: [u8; 32],
    approver: String,
    issued: Instant,
}

#[derive(Serialize, Deserialize)]
struct Round {
    state: Option<Json>,
    pass: Option<CompactString>,
}

/// What a sealed task id stands for.
#[derive(Serialize, Deserialize)]
pub(super) struct Task {
    /// The full name of the tool that started it.
    pub(super) tool: String,
    pub(super) id: String,
}

/// Who was calling what, which a sealed state is good for and nothing else.
struct Binding {
    context: String,
    arguments: [u8; 32],
}

impl Binding {
    fn new(caller: &Caller, target: &Target<'_>, request: &Request) -> Self {
        let arguments = Sha256::digest(request.arguments().map_or("", Json::text)).into();
        let (party, row) = (caller.party(), target.row.name());
        let name = request.envelope.name.as_deref().unwrap_or_default();
        Self { context: format!("round\0{party}\0{row}\0{name}"), arguments }
    }

    fn options(&self) -> SealOptions<'_> {
        SealOptions::new().associated_data(self.context.as_bytes())
    }
}

impl Seals {
    /// Keyed by a secret that lasts, so that a task can be followed across a restart.
    pub(crate) fn new(secret: &str) -> Self {
        let key = Sha256::new_with_prefix("sealed state\0").chain_update(secret).finalize();
        Self { codec: RequestStateCodec::new_unchecked(key.to_vec()), passes: Mutex::default() }
    }

    /// Wraps what a server's answer asks to be given back. An approval carries over to the next round.
    pub(super) fn seal(
        &self,
        answer: &mut Answer,
        caller: &Caller,
        target: &Target<'_>,
        request: &Request,
        approver: Option<&str>,
    ) {
        match answer {
            Answer::InputRequired(result) => {
                self.close_round(result, &Binding::new(caller, target, request), approver);
            }
            Answer::Task(result) => self.close_task(result, caller, target.row.name()),
            Answer::Complete(_) => {}
        }
    }

    /// Gives a later round its server's own state back, and says who approved this very call.
    pub(super) fn resume(
        &self,
        caller: &Caller,
        target: &Target<'_>,
        request: &mut Request,
    ) -> Result<Option<String>, RpcError> {
        if request.params.get(STATE).is_none_or(Json::is_null) {
            return Ok(None);
        }
        let binding = Binding::new(caller, target, request);
        self.open_round(&mut request.params, &binding)
    }

    fn close_round(&self, answer: &mut Object, binding: &Binding, approver: Option<&str>) {
        let pass = approver.map(|approver| {
            let (id, mut passes) = (runtime::random_id(), self.passes.lock());
            passes.retain(|_, pass| pass.issued.elapsed() < ROUND_LIFETIME);
            let (arguments, approver) = (binding.arguments, approver.into());
            passes.insert(id.clone(), Pass { arguments, approver, issued: Instant::now() });
            id
        });
        let round = Round { state: answer.remove(STATE), pass };
        if (round.state.is_some() || round.pass.is_some())
            && let Ok(sealed) =
                self.codec.seal_json_with(&round, &binding.options().ttl(ROUND_LIFETIME))
        {
            answer.set(STATE, sealed);
        }
    }

    fn open_round(
        &self,
        params: &mut Object,
        binding: &Binding,
    ) -> Result<Option<String>, RpcError> {
        let sealed = params.remove(STATE);
        let round: Round = sealed
            .as_ref()
            .and_then(Json::string)
            .and_then(|sealed| self.codec.open_json_with(&sealed, binding.context.as_bytes()).ok())
            .ok_or_else(|| {
                RpcError::invalid_params("`requestState` has expired or is not this call's")
            })?;
        if let Some(state) = round.state {
            params.set(STATE, state);
        }
        let pass = round.pass.and_then(|id| self.passes.lock().remove(&id));
        Ok(pass.filter(|pass| pass.arguments == binding.arguments).map(|pass| pass.approver))
    }

    fn close_task(&self, answer: &mut Object, caller: &Caller, tool: &str) {
        let Some(id) = answer.string("taskId") else { return };
        let (task, context) = (Task { tool: tool.into(), id: id.into() }, task_context(caller));
        let options = SealOptions::new().associated_data(context.as_bytes());
        answer.set("taskId", self.codec.seal_json_with(&task, &options).unwrap_or_default());
    }

    pub(super) fn open_task(&self, sealed: &str, caller: &Caller) -> Option<Task> {
        self.codec.open_json_with(sealed, task_context(caller).as_bytes()).ok()
    }
}

fn task_context(caller: &Caller) -> String {
    format!("task\0{}", caller.party())
}
