//! Sends an allowed call to its toolset or server, under the names that this one knows.

use std::sync::OnceLock;

use somahub_gateway::{Listing, Terms};
use somahub_identity::Caller;
use somahub_kit::provider::{Answer, ErrorCategory, Failure, Fault, Provider as _, Request};
use somahub_policy::Allowed;
use somahub_wire::Method;

use super::{
    Channel,
    audit::AuditRow,
    error::CallError,
    standing::{Lapse, Standing},
    target::Target,
};
use crate::{
    resources::{Links, uris},
    snapshot::Source,
};

pub(super) enum Sent {
    Answered(Answer),
    /// Nothing was sent, and the call has to be judged again.
    NotYet,
}

/// The one way to a tool. Only policy makes the [`Allowed`] that it takes.
pub(super) async fn send(
    _: Allowed<'_>,
    standing: &Standing<'_>,
    channel: Channel,
    row: &mut AuditRow<'_>,
) -> Result<Sent, CallError> {
    let lapse = OnceLock::new();
    let permit = |listing: Option<&Listing>| {
        standing.check(listing).map_err(|found| {
            lapse.get_or_init(|| found);
            Failure::new(ErrorCategory::Auth, "lapsed", "the call is no longer allowed")
                .not_sent()
                .into()
        })
    };
    let request = readdressed(standing.request, standing.target);
    let answer = match &standing.target.group.source {
        Source::Toolset { server, .. } => match permit(None) {
            Ok(()) => server.serve(request).await,
            Err(fault) => Err(fault),
        },
        Source::Server { server, .. } => {
            let terms = Terms {
                timeout: channel.timeout(),
                permit: Some(&|listing| permit(Some(listing))),
                needs_current_list: server.entry.pin,
            };
            let dispatched = server.upstream.dispatch(&request, terms).await;
            row.queued += dispatched.queued;
            row.question += dispatched.asking;
            dispatched.answer
        }
    };
    let was_retired =
        matches!(&answer, Err(Fault::Failure(failure)) if failure.reason == "retired");
    match lapse.get() {
        // Its entry was edited, and the call goes to the server that took its place.
        None if was_retired && standing.has_new_snapshot() => Ok(Sent::NotYet),
        None => Ok(Sent::Answered(answer?)),
        Some(Lapse::Outdated) => Ok(Sent::NotYet),
        Some(Lapse::ToolChanged) => Err(CallError::Withheld),
    }
}

/// With the name that the server knows in place of the one that the agent used.
fn readdressed(request: &Request, target: &Target<'_>) -> Request {
    let (mut request, tool_name) = (request.clone(), target.tool.map(|tool| &tool.own_name));
    let Some(own_name) = target.own_name.as_ref().or(tool_name) else { return request };
    match request.params.object("ref").filter(|_| request.envelope.method == Method::Complete) {
        Some(reference) => {
            let key = if reference.contains("uri") { "uri" } else { "name" };
            request.params.set("ref", reference.with(key, own_name.as_str()));
        }
        None => request.rename(own_name),
    }
    request
}

/// Gives a server's answer the names that the agent knows, and notes the links in it.
pub(super) fn readdress_answer(
    answer: &mut Answer,
    caller: &Caller,
    target: &Target<'_>,
    request: &Request,
    links: &Links,
) {
    let Some(server) = target.group.server() else { return };
    match (&mut *answer, target.tool, &target.own_name, request.envelope.name.as_deref()) {
        (Answer::Complete(task), Some(_), Some(_), Some(id)) if task.contains("taskId") => {
            task.set("taskId", id);
        }
        (Answer::Complete(result), None, Some(_), _) => uris::qualify_within(result, &server.name),
        _ => {}
    }
    if request.caller.scope.is_none() && target.group.resources.is_some() {
        links.learn(caller, &server.name, answer.payload());
    }
}
