//! The one path that every call takes, whichever way it came in:
//!
//! locate → audit → policy and guards → limit → approval → send → exit → audit.
//!
//! "Call" means any request that reaches a tool, a resource, a prompt, a skill or a task.

mod admission;
mod approval;
mod audit;
mod channel;
mod error;
mod locate;
mod seal;
mod send;
mod standing;
mod target;
mod unknown_names;
mod wrapper;

use std::sync::Arc;

pub(crate) use audit::CallAudit;
pub use channel::Channel;
pub(crate) use seal::Seals;
use somahub_identity::{Authenticator, Caller};
use somahub_kit::{
    provider::{Answer, Fault, Request},
    telemetry::Span,
};
pub(crate) use wrapper::CALL_TOOL;

use self::{
    admission::{Admission, Leave},
    audit::AuditRow,
    error::CallError,
    locate::Locator,
    send::Sent,
    standing::Standing,
    target::Target,
};
use crate::{
    exit::{Exit, Recipient, Redaction},
    inbox::Inbox,
    resources::Links,
    snapshot::{Current, Snapshot, View},
};

pub struct CallPath {
    pub(crate) current: Arc<Current>,
    pub(crate) authenticator: Arc<Authenticator>,
    pub(crate) audit: CallAudit,
    pub(crate) inbox: Arc<Inbox>,
    pub(crate) links: Arc<Links>,
    pub(crate) exit: Arc<Exit>,
    pub(crate) seals: Seals,
}

/// What stays with one call from its audit row's beginning to its end.
struct Call<'a> {
    caller: &'a Caller,
    channel: Channel,
    /// Whether a model certainly wrote it: inside `call_tool`, or in a list of function calls.
    is_wrapped: bool,
    row: AuditRow<'a>,
    /// What answers a rule that asks, once there is an answer.
    leave: Option<Leave>,
}

impl Call<'_> {
    fn accept(&mut self, leave: Leave) -> Result<(), Fault> {
        self.row.approve(self.leave.insert(leave))
    }
}

impl CallPath {
    pub async fn call(&self, channel: Channel, mut request: Request) -> Result<Answer, Fault> {
        let identity = request.caller.clone();
        let caller = Caller::of(&identity).ok_or_else(error::unauthenticated)?;
        let mut snapshot = self.current.get();
        let via = wrapper::unwrap(&snapshot, &mut request);
        if snapshot.may_yet_learn_of(&request) {
            snapshot = Box::pin(self.current.settled()).await;
        }
        let is_wrapped = via.is_some() || channel == Channel::Functions;
        let target = self.locate(&snapshot, caller, &request, is_wrapped).await;

        let found = target.as_ref().ok();
        let row = self.audit.begin(&snapshot, caller, channel, via, &request, found)?;
        let mut call = Call { caller, channel, is_wrapped, row, leave: None };
        let mut span = span(&snapshot, found, &mut request);
        let redaction = self.exit.redaction(found.map(|target| target.group));
        request.peer = redaction.peer(request.peer);

        let mut outcome = match target {
            Ok(target) => self.run(&snapshot, &target, request, &redaction, &mut call).await,
            Err(error) => Err(error),
        };
        if let Err(CallError::Failed(fault)) = &mut outcome {
            redaction.fault(fault);
        }
        call.row.finish(&outcome);
        // What the agent is told does not show a denial for what it is.
        if let (Some(span), Err(error)) = (&mut span, &outcome) {
            let (outcome, reason) = error.classify();
            span.data("outcome", outcome.as_str());
            span.data("reason", reason);
        }

        // The rules may have changed meanwhile, and a hint must name nothing that they now hide.
        let outcome = outcome
            .map_err(|error| error.into_fault(self.current.peek().view_for(caller), is_wrapped));
        if let Some(span) = span {
            span.end(&outcome);
        }
        outcome
    }

    async fn run(
        &self,
        snapshot: &Snapshot,
        target: &Target<'_>,
        mut request: Request,
        redaction: &Redaction,
        call: &mut Call<'_>,
    ) -> Result<Answer, CallError> {
        let admission = admission::admit(target, &request)?;
        admission::check_form(target, &request)?;
        if let Some(approver) = self.seals.resume(call.caller, target, &mut request)? {
            call.accept(Leave::Given(approver))?;
        }
        admission::count_against_limit(target.view, &request)?;

        let mut sent = self.attempt(snapshot, target, admission, &request, call).await?;
        let mut answer = loop {
            match sent {
                Sent::Answered(answer) => break answer,
                Sent::NotYet => sent = Box::pin(self.attempt_anew(&request, call)).await?,
            }
        };
        match target.tool {
            Some(tool) => {
                let to =
                    Recipient { caller: call.caller, view: target.view, group: target.group, tool };
                let passed = self.exit.pass_tool_answer(
                    &mut answer,
                    &request.envelope.method,
                    redaction,
                    &to,
                );
                passed.map_err(Fault::from)?;
            }
            None => _ = redaction.object(answer.payload_mut()),
        }
        Ok(answer)
    }

    /// Gets the approval that the call lacks, or else sends it.
    async fn attempt(
        &self,
        snapshot: &Snapshot,
        target: &Target<'_>,
        admission: Admission<'_>,
        request: &Request,
        call: &mut Call<'_>,
    ) -> Result<Sent, CallError> {
        let allowed = match admission.with_leave(call.leave.as_ref(), &self.inbox.allowances) {
            Ok(allowed) => allowed,
            Err(held) => {
                let asking = approval::obtain(
                    &self.inbox,
                    &self.authenticator,
                    &held,
                    call.caller,
                    request,
                    &mut call.row,
                );
                let leave = Box::pin(asking).await?;
                call.accept(leave)?;
                return Ok(Sent::NotYet);
            }
        };
        let standing = Standing {
            current: &self.current,
            authenticator: &self.authenticator,
            allowances: &self.inbox.allowances,
            judged_in: snapshot,
            caller: call.caller,
            leave: call.leave.as_ref(),
            target,
            request,
        };
        let mut sent = send::send(allowed, &standing, call.channel, &mut call.row).await?;
        if let Sent::Answered(answer) = &mut sent {
            let approver = call.leave.as_ref().and_then(Leave::approver);
            self.seals.seal(answer, call.caller, target, request, approver);
            send::readdress_answer(answer, call.caller, target, request, &self.links);
        }
        Ok(sent)
    }

    /// Rules and tools may have changed while the call waited, so it is located and judged again.
    async fn attempt_anew(
        &self,
        request: &Request,
        call: &mut Call<'_>,
    ) -> Result<Sent, CallError> {
        if !self.authenticator.is_current(call.caller.proof()) {
            return Err(CallError::TokenRevoked);
        }
        let snapshot = self.current.get();
        let target = self.locate(&snapshot, call.caller, request, call.is_wrapped).await?;
        let admission = admission::admit(&target, request)?;
        self.attempt(&snapshot, &target, admission, request, call).await
    }

    async fn locate<'s>(
        &self,
        snapshot: &'s Snapshot,
        caller: &Caller,
        request: &Request,
        is_wrapped: bool,
    ) -> Result<Target<'s>, CallError> {
        let view: &View = snapshot.view_for(caller).ok_or(CallError::AgentRemoved)?;
        let locator = Locator { view, caller, links: &self.links, seals: &self.seals };
        let target = locator.locate(request).await?;
        if is_wrapped && target.tool.is_some_and(|tool| tool.is_for_apps_only) {
            return Err(CallError::unknown(request, Some("for apps only".into())));
        }
        Ok(target)
    }
}

/// The call's telemetry record, if any is wanted. It may add a `traceparent` to the request.
fn span(
    snapshot: &Snapshot,
    target: Option<&Target<'_>>,
    request: &mut Request,
) -> Option<Box<Span>> {
    let telemetry = &snapshot.settings.telemetry;
    let tool = target.and_then(|target| target.tool);
    let mut span = Box::new(match tool {
        Some(tool) => telemetry.begin_as(tool.row.name(), request)?,
        None => telemetry.begin(request)?,
    });
    if let Some(server) = target.and_then(|target| target.row.server()) {
        span.data("gateway", server.as_str());
        tool.inspect(|tool| span.data("remoteTool", tool.own_name.as_str()));
    }
    Some(span)
}
