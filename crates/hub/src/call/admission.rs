//! Asks the agent's rules about one call.

use std::{fmt, sync::LazyLock};

use memchr::memmem::Finder;
use somahub_kit::{provider::Request, redact::replace_scalars};
use somahub_policy::{Allowed, Held, Policy, Rules, Verdict};
use somahub_wire::Json;

use super::{
    error::CallError,
    target::{Target, is_follow_up, judged_part},
};
use crate::{
    inbox::{Allowance, Allowances},
    secrets::MARKER,
    snapshot::{Needs, View},
};

/// For the few calls that an agent's rules do not judge.
static NO_RULES: LazyLock<Policy> = LazyLock::new(|| Policy::new(Rules::default()));
static MARKER_FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(MARKER));
static ASCII_ESCAPE: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(r"\u00"));

pub(super) enum Admission<'t> {
    Now(Allowed<'t>),
    OnceApproved(Held<'t>),
}

/// A yes to a rule that asks.
pub(super) enum Leave {
    /// By this person, for this call with these arguments.
    Given(String),
    Standing(Allowance),
}

impl<'t> Admission<'t> {
    /// Fails with what a person still has to approve.
    pub(super) fn with_leave(
        self,
        leave: Option<&Leave>,
        allowances: &Allowances,
    ) -> Result<Allowed<'t>, Held<'t>> {
        match (self, leave) {
            (Self::Now(allowed), _) => Ok(allowed),
            (Self::OnceApproved(held), Some(Leave::Given(_))) => Ok(held.approve()),
            (Self::OnceApproved(held), Some(Leave::Standing(allowance)))
                if !held.is_guard() && allowances.still_holds(allowance) =>
            {
                Ok(held.approve())
            }
            (Self::OnceApproved(held), _) => Err(held),
        }
    }
}

impl Leave {
    /// The person who saw this very call. An allowance is looked up anew for each round.
    pub(super) fn approver(&self) -> Option<&str> {
        match self {
            Self::Given(person) => Some(person),
            Self::Standing(_) => None,
        }
    }
}

/// As the audit says who approved.
impl fmt::Display for Leave {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Given(person) => person.fmt(formatter),
            Self::Standing(allowance) => allowance.fmt(formatter),
        }
    }
}

pub(super) fn admit<'t>(
    target: &Target<'t>,
    request: &Request,
) -> Result<Admission<'t>, CallError> {
    // The search tools stand for an agent's list, and no rule hides them.
    let is_waived = target.group.needs() == Needs::ToolSearch
        || is_follow_up(request) && target.view.sees(target.row);
    let policy = if is_waived { &NO_RULES } else { &*target.view.agent.policy };
    match policy.admit(target.row, judged_part(request).as_ref().map_or("", Json::text)) {
        Verdict::Allow(allowed) => Ok(Admission::Now(allowed)),
        Verdict::Ask(held) => Ok(Admission::OnceApproved(held)),
        Verdict::Hidden(rule) => Err(CallError::unknown(request, Some(rule.to_string()))),
        Verdict::Refuse(violation) => Err(CallError::Guarded(violation.to_string())),
    }
}

/// Only for a tool that the agent sees, since a refusal here shows that it exists.
pub(super) fn check_form(target: &Target<'_>, request: &Request) -> Result<(), CallError> {
    if let Some(tool) = target.tool {
        request.verify_param_headers(&tool.marks)?;
    }
    // An agent that reads a file and writes it back would put the marker in the place of a key.
    if request.params.iter().any(|(_, value)| holds_marker(value)) {
        return Err(CallError::HoldsMarker);
    }
    Ok(())
}

fn holds_marker(value: &Json) -> bool {
    let is_in_a_string = || replace_scalars(value, |text| text.contains(MARKER).then(String::new));
    MARKER_FINDER.find(value.as_bytes()).is_some()
        || ASCII_ESCAPE.find(value.as_bytes()).is_some() && is_in_a_string().is_some()
}

pub(super) fn count_against_limit(view: &View, request: &Request) -> Result<(), CallError> {
    let Some(limit) = view.agent.file.calls_per_minute.filter(|_| !is_follow_up(request)) else {
        return Ok(());
    };
    view.agent.recent_calls.admit(limit).map_err(|wait| CallError::Limited { limit, wait })
}
