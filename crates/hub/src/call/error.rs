//! Why a call got no answer: what the audit says of it, and what the agent is told.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use compact_str::CompactString;
use somahub_kit::provider::{Delivery, ErrorCategory, Failure, Fault, Request};
use somahub_policy::bare_name;
use somahub_store::Outcome;
use somahub_wire::{Method, RpcError, code};

use crate::{
    inbox::{MAX_WAITING_PER_AGENT, NoReply},
    secrets::MARKER,
    snapshot::{Tool, View},
};

#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    /// What is hidden gets this answer too. Only the audit row, by `hidden_by`, tells them apart.
    #[error("there is no {} `{name}`", noun(method))]
    Unknown {
        method: Method,
        name: CompactString,
        scope: Option<CompactString>,
        hidden_by: Option<String>,
    },
    #[error("{0}")]
    Invalid(#[from] RpcError),
    #[error("{0}")]
    Guarded(String),
    #[error("the limit of {limit} calls a minute is reached; wait {} s", wait.as_secs() + 1)]
    Limited { limit: NonZeroU32, wait: Duration },
    #[error("the arguments hold `{MARKER}`, which stands in for a secret")]
    HoldsMarker,
    #[error("this tool is new or has changed, and waits for the operator to accept it")]
    Withheld,
    #[error("{by} refused this call{}", reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default())]
    Refused { by: String, reason: Option<String> },
    #[error("this call needs approval, and {}", why_undecided(*.0))]
    Undecided(NoReply),
    #[error("the token was revoked or expired before this call was sent")]
    TokenRevoked,
    #[error("the agent was removed before this call was sent")]
    AgentRemoved,
    /// From the tool, its server, or the way there.
    #[error(transparent)]
    Failed(#[from] Fault),
}

impl CallError {
    pub(super) fn unknown(request: &Request, hidden_by: Option<String>) -> Self {
        let name = request.envelope.name.as_deref().unwrap_or_default().chars().take(256).collect();
        let (method, scope) = (request.envelope.method.clone(), request.caller.scope.clone());
        Self::Unknown { method, name, scope, hidden_by }
    }

    /// The audit's outcome, and its code for the cause.
    pub(super) fn classify(&self) -> (Outcome, &'static str) {
        match self {
            Self::Unknown { hidden_by: Some(_), .. } => (Outcome::Denied, "hidden"),
            Self::Unknown { .. } => (Outcome::UnknownTool, "unknown"),
            Self::Invalid(_) => (Outcome::Invalid, "invalid-request"),
            Self::Guarded(_) => (Outcome::Denied, "guard"),
            Self::Limited { .. } => (Outcome::Limited, "calls-per-minute"),
            Self::HoldsMarker => (Outcome::Invalid, "redacted-argument"),
            Self::Withheld => (Outcome::Denied, "withheld"),
            Self::Refused { .. } => (Outcome::Refused, "refused"),
            Self::Undecided(NoReply::TimedOut) => (Outcome::Refused, "unanswered"),
            Self::Undecided(NoReply::Full) => (Outcome::Limited, "inbox-full"),
            Self::Undecided(NoReply::HubStopping) => (Outcome::Unavailable, "hub-stopping"),
            Self::Undecided(NoReply::ClientLeft) => (Outcome::Cancelled, "cancelled"),
            Self::Undecided(NoReply::Retried) => (Outcome::Cancelled, "retried"),
            Self::Undecided(NoReply::ServerRemoved) => (Outcome::Unavailable, "retired"),
            Self::TokenRevoked => (Outcome::Denied, "token-revoked"),
            Self::AgentRemoved | Self::Undecided(NoReply::AgentRemoved) => {
                (Outcome::Denied, "no-agent")
            }
            Self::Failed(Fault::Rpc(_)) => (Outcome::Error, "protocol-error"),
            Self::Failed(Fault::Failure(failure)) => (outcome_of(failure), failure.reason),
        }
    }

    /// A `wrapped` call came inside `call_tool` or a list of function calls, where the model reads
    /// every failure as a result.
    pub(super) fn into_fault(self, view: Option<&Arc<View>>, wrapped: bool) -> Fault {
        let refusal =
            |category| Failure::new(category, self.classify().1, self.to_string()).not_sent();
        let failure = match &self {
            Self::Unknown { method: Method::CallTool, name, scope, .. } => {
                let advice = match view.and_then(|view| nearest_tool(view, name, scope.as_deref())) {
                    Some(near) => format!("Did you mean `{near}`?"),
                    None if view.is_some_and(|view| view.agent.file.tool_search) => "Look for one with find_tools.".into(),
                    None => "List the tools again.".into(),
                };
                if !wrapped {
                    return RpcError::invalid_params(format!("{self}. {advice}")).into();
                }
                refusal(ErrorCategory::NotFound).suggest(advice)
            }
            Self::Unknown { method: Method::ReadResource, name, .. } => {
                let error = RpcError::new(code::RESOURCE_NOT_FOUND, self.to_string());
                return error.with_data(serde_json::json!({"uri": name})).into();
            }
            Self::Unknown { .. } => return RpcError::invalid_params(self.to_string()).into(),
            Self::Invalid(error) if !wrapped => return error.clone().into(),
            Self::Failed(fault) => return fault.clone(),
            Self::Invalid(_) => refusal(ErrorCategory::Validation),
            Self::Guarded(_) => refusal(ErrorCategory::Validation)
                .suggest("The operator limits this tool's arguments. Stay within the limit named."),
            Self::Limited { .. } => refusal(ErrorCategory::Gateway)
                .suggest("Nothing ran. Wait that long, then try again."),
            Self::HoldsMarker => refusal(ErrorCategory::Validation).suggest(
                "Nothing ran. Writing this text would destroy the secret. Leave that part as it is, \
                 and change only what lies round it.",
            ),
            Self::Withheld | Self::Refused { .. } | Self::Undecided(_) => refusal(ErrorCategory::Auth)
                .suggest("Nothing ran. Ask the user before trying this call again."),
            Self::TokenRevoked | Self::AgentRemoved => refusal(ErrorCategory::Auth),
        };
        failure.into()
    }
}

/// For a request whose identity the hub did not make.
pub(super) fn unauthenticated() -> Failure {
    Failure::new(ErrorCategory::Auth, "no-agent", "the caller is not authenticated").not_sent()
}

fn why_undecided(why: NoReply) -> String {
    match why {
        NoReply::Full => format!("the limit of {MAX_WAITING_PER_AGENT} waiting calls is reached"),
        NoReply::TimedOut => "nobody gave it in time".into(),
        NoReply::HubStopping => "the hub is stopping".into(),
        NoReply::AgentRemoved => "its agent was removed".into(),
        NoReply::ServerRemoved => "its server was removed".into(),
        NoReply::ClientLeft => "its client left".into(),
        NoReply::Retried => "the same call came again, which now waits in its place".into(),
    }
}

fn outcome_of(failure: &Failure) -> Outcome {
    match (failure.category, failure.delivery) {
        _ if failure.reason == "queue-full" => Outcome::Limited,
        (ErrorCategory::Timeout, _) => Outcome::Timeout,
        (ErrorCategory::Gateway | ErrorCategory::Auth, Delivery::NotSent) => Outcome::Unavailable,
        _ => Outcome::Error,
    }
}

/// Only among the tools that the agent may see, so the hint gives nothing away.
fn nearest_tool<'v>(view: &'v View, name: &str, scope: Option<&str>) -> Option<&'v str> {
    let for_models = |tool: &&Tool| !tool.is_for_apps_only;
    match scope {
        Some(_) => somahub_policy::nearest(
            name,
            view.listed(scope).filter(for_models).map(|tool| &*tool.own_name),
        ),
        None => {
            let name = bare_name(name);
            somahub_policy::nearest(
                name,
                view.tools().filter(for_models).map(|tool| tool.row.listed()),
            )
        }
    }
}

fn noun(method: &Method) -> &'static str {
    match method {
        Method::CallTool => "tool named",
        Method::GetPrompt => "prompt named",
        Method::GetSkill => "skill at",
        Method::GetTask | Method::UpdateTask | Method::CancelTask => "task",
        Method::Complete => "prompt or resource",
        _ => "resource at",
    }
}
