//! Whether a call that was allowed still is. The rules at the moment of sending decide, however
//! long the call waited in a queue or for a connection.

use std::ptr;

use somahub_gateway::Listing;
use somahub_identity::{Authenticator, Caller};
use somahub_kit::provider::Request;

use super::{
    admission::{Leave, admit},
    target::Target,
};
use crate::{
    inbox::Allowances,
    snapshot::{Current, Snapshot},
};

pub(super) struct Standing<'a> {
    pub(super) current: &'a Current,
    pub(super) authenticator: &'a Authenticator,
    pub(super) allowances: &'a Allowances,
    pub(super) judged_in: &'a Snapshot,
    pub(super) caller: &'a Caller,
    pub(super) leave: Option<&'a Leave>,
    pub(super) target: &'a Target<'a>,
    pub(super) request: &'a Request,
}

/// Why a call must not be sent after all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lapse {
    /// Judging it again tells what becomes of it.
    Outdated,
    /// The server is pinned, and does not list the tool as it was accepted.
    ToolChanged,
}

impl Standing<'_> {
    /// It does no I/O. `listing` is what the connection that is about to carry the call has listed.
    pub(super) fn check(&self, listing: Option<&Listing>) -> Result<(), Lapse> {
        if !self.authenticator.is_current(self.caller.proof()) {
            return Err(Lapse::Outdated);
        }
        if !self.has_new_snapshot() && self.leave.is_none() {
            return check_pin(self.target, listing);
        }
        let snapshot = self.current.peek();
        let target = snapshot.view_for(self.caller).and_then(|view| self.target.within(view));
        let target = target.ok_or(Lapse::Outdated)?;
        let admission = admit(&target, self.request).map_err(|_| Lapse::Outdated)?;
        admission.with_leave(self.leave, self.allowances).map_err(|_| Lapse::Outdated)?;
        check_pin(&target, listing)
    }

    pub(super) fn has_new_snapshot(&self) -> bool {
        !ptr::eq(&**self.current.peek(), self.judged_in)
    }
}

fn check_pin(target: &Target<'_>, listing: Option<&Listing>) -> Result<(), Lapse> {
    let is_pinned = target.group.server().is_some_and(|server| server.entry.pin);
    let (Some(accepted), Some(listing)) = (target.tool.filter(|_| is_pinned), listing) else {
        return Ok(());
    };
    match listing.tool(&accepted.own_name) {
        Some(listed) if listed.definition == accepted.own_definition => Ok(()),
        _ => Err(Lapse::ToolChanged),
    }
}
