//! The instances that belong to one agent, or to one of its sessions.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use compact_str::CompactString;
use parking_lot::Mutex;
use somahub_kit::{provider::Session, runtime};
use tokio::sync::Notify;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{common::Common, instance::Instance, supervisor};
use crate::{context::Owner, error::Error};

/// A further session takes the place of the longest idle one, and waits while all are busy.
const MAX_SESSIONS_AN_AGENT: usize = 16;

pub(super) struct Private {
    common: Arc<Common>,
    state: Mutex<State>,
    /// A session's instance may have become idle, or has gone.
    vacancy: Notify,
}

#[derive(Default)]
struct State {
    agents: HashMap<CompactString, OfAgent>,
    is_retired: bool,
}

#[derive(Default)]
struct OfAgent {
    own: Option<Arc<Instance>>,
    /// One that is being stopped counts until it has ended, or another has taken its place.
    sessions: HashMap<CompactString, Arc<Instance>>,
}

/// A request's hold on an instance, which no other session can take meanwhile.
pub(super) struct Visit<'a> {
    pub(super) instance: Arc<Instance>,
    token: Option<TaskTrackerToken>,
    vacancy: &'a Notify,
}

impl Private {
    pub(super) fn new(common: Arc<Common>) -> Arc<Self> {
        Arc::new(Self { common, state: Mutex::default(), vacancy: Notify::new() })
    }

    /// The instance that an agent has outside any session, which is started if need be.
    pub(super) fn own(&self, agent: &str) -> Result<Arc<Instance>, Error> {
        let mut state = self.state.lock();
        let own = &mut state.of(agent)?.own;
        if let Some(instance) = own.as_ref().filter(|instance| !instance.is_retired()) {
            return Ok(Arc::clone(instance));
        }
        let owner = Owner { agent: Some(agent.into()), ..Owner::default() };
        let instance = supervisor::start(&self.common, owner, own.take());
        self.common
            .update_agent(&instance, |state| state.health = instance.health.borrow().clone());
        Ok(Arc::clone(own.insert(instance)))
    }

    pub(super) async fn visit(
        self: &Arc<Self>,
        agent: &str,
        session: Option<&Arc<Session>>,
    ) -> Result<Visit<'_>, Error> {
        let Some(session) = session else { return Ok(self.hold(self.own(agent)?)) };
        loop {
            let vacancy = self.vacancy.notified();
            if let Some(visit) = self.try_visit(agent, session)? {
                return Ok(visit);
            }
            vacancy.await;
        }
    }

    /// All of them, or those of one agent.
    pub(super) fn all(&self, agent: Option<&str>) -> Vec<Arc<Instance>> {
        let state = self.state.lock();
        let agents =
            state.agents.iter().filter(|(name, _)| agent.is_none_or(|agent| agent == *name));
        agents.flat_map(|(_, of_agent)| of_agent.instances().cloned()).collect()
    }

    pub(super) fn retire_agent(&self, agent: &str) {
        let mut state = self.state.lock();
        state.agents.remove(agent).into_iter().for_each(OfAgent::retire);
        self.common.agents.send_if_modified(|agents| agents.remove(agent).is_some());
        self.vacancy.notify_waiters();
    }

    pub(super) fn retire(&self) {
        let mut state = self.state.lock();
        state.is_retired = true;
        state.agents.drain().for_each(|(_, of_agent)| of_agent.retire());
        self.vacancy.notify_waiters();
    }

    fn try_visit(
        self: &Arc<Self>,
        agent: &str,
        session: &Arc<Session>,
    ) -> Result<Option<Visit<'_>>, Error> {
        if session.ended.is_cancelled() {
            return Err(Error::Retired);
        }
        let mut state = self.state.lock();
        let of_agent = state.of(agent)?;
        let replaces = match of_agent.sessions.get(&session.id).cloned() {
            Some(instance) if !instance.is_retired() => return Ok(Some(self.hold(instance))),
            None if of_agent.sessions.len() >= MAX_SESSIONS_AN_AGENT => {
                let Some(idle) = of_agent.retire_longest_idle() else { return Ok(None) };
                Some(idle)
            }
            retired => retired,
        };
        let working_directory = session.working_directory.as_ref().map(Into::into);
        let owner = Owner {
            agent: Some(agent.into()),
            is_session: true,
            working_directory,
            ..Owner::default()
        };
        let instance = supervisor::start(&self.common, owner, replaces);
        of_agent.sessions.insert(session.id.clone(), Arc::clone(&instance));
        runtime::spawn(Arc::clone(self).end_with(Arc::clone(session), Arc::clone(&instance)));
        Ok(Some(self.hold(instance)))
    }

    fn hold(&self, instance: Arc<Instance>) -> Visit<'_> {
        instance.is_on_standby.store(false, Relaxed);
        Visit { token: Some(instance.requests.token()), instance, vacancy: &self.vacancy }
    }

    async fn end_with(self: Arc<Self>, session: Arc<Session>, instance: Arc<Instance>) {
        session.ended.run_until_cancelled(instance.requests.wait()).await;
        instance.retire();
        instance.ended.cancelled().await;
        let mut state = self.state.lock();
        let of_agent = instance.context.agent().and_then(|agent| state.agents.get_mut(agent));
        if let Some(OfAgent { sessions, .. }) = of_agent {
            sessions.retain(|_, other| !Arc::ptr_eq(other, &instance));
        }
        self.vacancy.notify_waiters();
    }
}

impl State {
    fn of(&mut self, agent: &str) -> Result<&mut OfAgent, Error> {
        if self.is_retired {
            return Err(Error::Retired);
        }
        Ok(self.agents.entry(agent.into()).or_default())
    }
}

impl OfAgent {
    fn instances(&self) -> impl Iterator<Item = &Arc<Instance>> {
        self.own.iter().chain(self.sessions.values())
    }

    fn retire(self) {
        self.instances().for_each(|instance| instance.retire());
    }

    /// One that is on its way out already goes first.
    fn retire_longest_idle(&mut self) -> Option<Arc<Instance>> {
        let idle = self.sessions.iter().filter(|(_, instance)| instance.requests.is_empty());
        let (session, _) =
            idle.min_by_key(|(_, instance)| (!instance.is_retired(), instance.idle_since()))?;
        self.sessions.remove(&session.clone()).inspect(|instance| instance.retire())
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.token = None;
        if self.instance.context.owner.is_session {
            self.vacancy.notify_waiters();
        }
    }
}
