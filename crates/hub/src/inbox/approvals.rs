//! The cards of calls that run only if a person allows them.
//!
//! An approval is for one call with its exact arguments. A card outlives a client that gives up:
//! allowing it then runs nothing, but leaves a pass that lets the same call through once.

use std::time::Duration;

use compact_str::CompactString;
use indexmap::IndexMap;
use parking_lot::{Mutex, MutexGuard};
use somahub_api::Approval;
use somahub_identity::Party;
use somahub_kit::runtime;
use somahub_policy::server_in;
use somahub_store::now_ms;
use tokio::{
    sync::oneshot,
    time::{Instant, timeout_at},
};

use super::{MAX_WAITING_PER_AGENT, NoReply};

const PATIENCE: Duration = Duration::from_mins(5);
const PASS_LIFETIME: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Approvals(Mutex<State>);

#[derive(Default)]
struct State {
    /// By id, oldest first.
    cards: IndexMap<CompactString, Card>,
    passes: Vec<Pass>,
    revision: u64,
    is_closed: bool,
}

/// Two calls are the same call when all of this is equal.
#[derive(PartialEq, Eq)]
pub(crate) struct ExactCall {
    pub(crate) party: Party,
    pub(crate) credential: CompactString,
    pub(crate) tool: String,
    pub(crate) arguments: String,
}

/// A call, and what its card says of it.
pub(crate) struct Asked {
    pub(crate) call: ExactCall,
    pub(crate) agent: String,
    pub(crate) reason: String,
    pub(crate) guarded: bool,
    /// Its id in the audit.
    pub(crate) row: i64,
}

#[derive(Clone)]
pub struct Decision {
    pub allow: bool,
    /// The operator's name.
    pub by: String,
    /// For the agent to read, when refused.
    pub reason: Option<String>,
}

struct Card {
    asked: Asked,
    asked_at: i64,
    expires_at: i64,
    deadline: Instant,
    /// `None` once the client has given up.
    waiter: Option<Waiter>,
}

type Waiter = oneshot::Sender<Result<Decision, NoReply>>;

struct Pass {
    call: ExactCall,
    decision: Decision,
    deadline: Instant,
}

impl Approvals {
    /// Waits for a person's decision, unless one was given already. A retry joins its open card.
    pub(crate) async fn ask(&self, asked: Asked) -> Result<Decision, NoReply> {
        let ((waiter, decided), deadline) = (oneshot::channel(), Instant::now() + PATIENCE);
        // Declared first, so that it is dropped after `decided`.
        let _on_leaving = NoteLeavers(self);
        {
            let mut state = self.state();
            if let Some(at) = state.passes.iter().position(|pass| pass.call == asked.call) {
                return Ok(state.passes.swap_remove(at).decision);
            }
            state.open_card(asked, waiter, deadline)?;
        }
        let decided = timeout_at(deadline, decided).await.ok().and_then(Result::ok);
        decided.unwrap_or(Err(NoReply::TimedOut))
    }

    /// Returns the card that was decided. `None` if there is no such card any more.
    pub fn decide(&self, id: &str, decision: Decision) -> Option<Approval> {
        let mut state = self.state();
        let card = state.cards.shift_remove(id)?;
        state.revision += 1;
        let shown = card.shown(id);
        let is_heard = card.waiter.is_some_and(|waiter| waiter.send(Ok(decision.clone())).is_ok());
        if decision.allow && !is_heard {
            let deadline = Instant::now() + PASS_LIFETIME;
            state.passes.push(Pass { call: card.asked.call, decision, deadline });
        }
        Some(Approval { client_left: !is_heard, ..shown })
    }

    pub fn card(&self, id: &str) -> Option<Approval> {
        Some(self.state().cards.get(id)?.shown(id))
    }

    /// Oldest first.
    pub fn cards(&self) -> Vec<Approval> {
        self.state().cards.iter().map(|(id, card)| card.shown(id)).collect()
    }

    pub fn count(&self) -> usize {
        self.state().cards.len()
    }

    pub(super) fn revision(&self) -> u64 {
        self.state().revision
    }

    pub(super) fn close(&self) {
        let mut state = self.state();
        state.is_closed = true;
        state.withdraw(NoReply::HubStopping, |_| true);
    }

    pub(super) fn forget(&self, agent: &Party) {
        self.end_where(NoReply::AgentRemoved, |call| call.party == *agent);
    }

    /// A yes was for that server, and not for whichever has its name next.
    pub(crate) fn forget_server(&self, server: &str) {
        self.end_where(NoReply::ServerRemoved, |call| server_in(&call.tool) == Some(server));
    }

    fn end_where(&self, why: NoReply, is_over: impl Fn(&ExactCall) -> bool) {
        let mut state = self.state();
        state.passes.retain(|pass| !is_over(&pass.call));
        state.withdraw(why, |card| is_over(&card.asked.call));
    }

    /// A card without a client has no task to end it, so what has expired goes at each look.
    fn state(&self) -> MutexGuard<'_, State> {
        let (mut state, now) = (self.0.lock(), Instant::now());
        state.passes.retain(|pass| now < pass.deadline);
        state.withdraw(NoReply::TimedOut, |card| card.deadline <= now);
        state
    }
}

impl State {
    fn open_card(
        &mut self,
        asked: Asked,
        waiter: Waiter,
        deadline: Instant,
    ) -> Result<(), NoReply> {
        if self.is_closed {
            return Err(NoReply::HubStopping);
        }
        let (now, waiter) = (now_ms(), Some(waiter));
        let expires_at = now + PATIENCE.as_millis() as i64;
        if let Some(card) = self.cards.values_mut().find(|card| card.asked.call == asked.call) {
            // A client may give up without a word, so the earlier call is taken for given up.
            card.end_wait(NoReply::Retried);
            *card = Card { asked, asked_at: card.asked_at, expires_at, deadline, waiter };
        } else {
            self.make_room_for(&asked.call.party)?;
            let card = Card { asked, asked_at: now, expires_at, deadline, waiter };
            self.cards.insert(runtime::random_id(), card);
        }
        self.revision += 1;
        Ok(())
    }

    /// At the limit, the oldest card that no client waits for gives way.
    fn make_room_for(&mut self, party: &Party) -> Result<(), NoReply> {
        let theirs =
            || self.cards.values().enumerate().filter(|(_, card)| card.asked.call.party == *party);
        if theirs().count() >= MAX_WAITING_PER_AGENT {
            let (at, _) = theirs().find(|(_, card)| card.waiter.is_none()).ok_or(NoReply::Full)?;
            self.cards.shift_remove_index(at);
        }
        Ok(())
    }

    fn withdraw(&mut self, why: NoReply, goes: impl Fn(&Card) -> bool) {
        for (_, mut card) in self.cards.extract_if(.., |_, card| goes(card)) {
            card.end_wait(why);
            self.revision += 1;
        }
    }
}

impl Card {
    fn end_wait(&mut self, why: NoReply) {
        if let Some(waiter) = self.waiter.take() {
            _ = waiter.send(Err(why));
        }
    }

    fn shown(&self, id: &str) -> Approval {
        let Asked { call, agent, reason, guarded, row } = &self.asked;
        Approval {
            id: id.into(),
            row: row.to_string(),
            agent: agent.clone(),
            tool: call.tool.clone(),
            arguments: call.arguments.clone(),
            reason: reason.clone(),
            guarded: *guarded,
            client_left: self.waiter.is_none(),
            asked_at: self.asked_at,
            expires_at: self.expires_at,
        }
    }
}

/// Marks the cards that nobody waits for any more.
struct NoteLeavers<'a>(&'a Approvals);

impl Drop for NoteLeavers<'_> {
    fn drop(&mut self) {
        let state = &mut *self.0.state();
        for card in state.cards.values_mut() {
            if card.waiter.take_if(|waiter| waiter.is_closed()).is_some() {
                state.revision += 1;
            }
        }
    }
}
