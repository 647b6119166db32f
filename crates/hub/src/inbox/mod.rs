//! What waits for a person right now: calls to approve and builders' questions.

mod allowances;
mod approvals;
mod questions;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) use allowances::Allowance;
pub use allowances::Allowances;
pub use approvals::{Approvals, Decision};
pub(crate) use approvals::{Asked, ExactCall};
pub use questions::Questions;
use somahub_identity::Party;
use somahub_store::Store;

/// Each holds a call's arguments, and a person's attention.
pub(crate) const MAX_WAITING_PER_AGENT: usize = 100;

pub struct Inbox {
    pub approvals: Approvals,
    pub allowances: Allowances,
    pub questions: Questions,
    stored_revision: AtomicU64,
}

/// Why something left the inbox without a person's word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NoReply {
    Full,
    TimedOut,
    HubStopping,
    AgentRemoved,
    /// Or its name now stands for another address or program.
    ServerRemoved,
    ClientLeft,
    /// The same call came again, and waits in this one's place.
    Retried,
}

impl Inbox {
    pub(crate) fn new(store: Store) -> Self {
        Self {
            approvals: Approvals::default(),
            allowances: Allowances::new(store),
            questions: Questions::default(),
            stored_revision: AtomicU64::new(0),
        }
    }

    /// Notes a change to what the store keeps for the operator: a proposal, tasks, a plan.
    pub(crate) fn touch(&self) {
        self.stored_revision.fetch_add(1, Relaxed);
    }

    /// Grows whenever anything comes, changes or goes.
    pub fn revision(&self) -> u64 {
        self.approvals.revision() + self.questions.revision() + self.stored_revision.load(Relaxed)
    }

    /// Ends the calls that wait, and those that would, since they would hold up a shutdown.
    pub fn close(&self) {
        self.approvals.close();
        self.questions.close();
    }

    /// Clears all that a removed agent left, so that a later one of its name inherits none of it.
    pub(crate) fn forget(&self, agent: &Party) {
        self.approvals.forget(agent);
        self.questions.forget(agent);
    }
}
