//! Gets leave for a call that a rule asks about: from a standing allowance, or from a person.

use std::{convert::Infallible, time::Duration};

use serde_json::json;
use somahub_identity::{Authenticator, Caller};
use somahub_kit::provider::{Notice, Request};
use somahub_policy::Held;
use somahub_wire::{Json, Method, Object};
use tokio::time;

use super::{admission::Leave, audit::AuditRow, error::CallError, target::judged_part};
use crate::inbox::{Asked, Decision, ExactCall, Inbox, NoReply};

const SIGN_OF_LIFE: Duration = Duration::from_secs(10);

pub(super) async fn obtain(
    inbox: &Inbox,
    authenticator: &Authenticator,
    held: &Held<'_>,
    caller: &Caller,
    request: &Request,
    row: &mut AuditRow<'_>,
) -> Result<Leave, CallError> {
    let tool = held.tool().name();
    row.rule = held.cause();
    if let Some(agent) = caller.agent().filter(|_| !held.is_guard())
        && let Some(allowance) = inbox.allowances.find(agent, tool).await
    {
        return Ok(Leave::Standing(allowance));
    }
    let call = ExactCall {
        party: caller.party(),
        credential: caller.proof().credential().into(),
        tool: tool.into(),
        arguments: judged_part(request).unwrap_or(Json::EMPTY_OBJECT).to_string(),
    };
    let agent = request.caller.name.to_string();
    let asked =
        Asked { call, agent, reason: held.cause(), guarded: held.is_guard(), row: row.id() };

    row.begin_waiting();
    let decision = tokio::select! {
        // A decision that meets a client's leaving runs nothing.
        biased;
        () = request.peer.left() => Err(NoReply::ClientLeft),
        () = authenticator.end_of(caller.proof()) => return Err(CallError::TokenRevoked),
        decision = inbox.approvals.ask(asked) => decision,
        never = keep_client_waiting(request) => match never {},
    };
    row.end_waiting();
    match decision.map_err(CallError::Undecided)? {
        Decision { allow: true, by, .. } => Ok(Leave::Given(by)),
        Decision { allow: false, by, reason } => Err(CallError::Refused { by, reason }),
    }
}

/// Clients give up on a silent call, and most renew their timeout on progress.
async fn keep_client_waiting(request: &Request) -> Infallible {
    // Progress must rise, and must leave room below the tool's own.
    let mut progress = 0.0;
    loop {
        progress += 1e-6;
        let params =
            Object::new().with("progress", json!(progress)).with("message", "Waiting for approval");
        if request.envelope.wants_progress {
            request.peer.notify(Notice { method: Method::Progress, params });
        }
        time::sleep(SIGN_OF_LIFE).await;
    }
}
