//! The instances that belong to one agent, or to one of its sessions.

use std::{collections::HashMap, sync::Arc};

use compact_str::CompactString;
use parking_lot::Mutex;
use somahub_kit::{provider::Session, runtime};

use super::{Common, instance::Instance};
use crate::{context::Owner, error::Error};

/// Clients often leave without ending their session. Past this, the longest idle one is stopped.
const MAX_SESSIONS_AN_AGENT: usize = 16;

/// By session id, with `None` for the agent's own.
type OfAgent = HashMap<Option<CompactString>, Arc<Instance>>;

#[derive(Default)]
pub(super) struct Private(Mutex<State>);

#[derive(Default)]
struct State {
    agents: HashMap<CompactString, OfAgent>,
    is_retired: bool,
}

impl Private {
    pub(super) fn get(&self, agent: &str) -> Option<Arc<Instance>> {
        self.0.lock().agents.get(agent)?.get(&None).cloned()
    }

    pub(super) fn get_or_start(
        self: &Arc<Self>,
        common: &Arc<Common>,
        agent: &str,
        session: Option<&Arc<Session>>,
    ) -> Result<Arc<Instance>, Error> {
        let mut state = self.0.lock();
        if state.is_retired {
            return Err(Error::Retired);
        }
        let own = state.agents.entry(agent.into()).or_default();
        let key = session.map(|session| session.id.clone());
        if let Some(instance) = own.get(&key) {
            return Ok(Arc::clone(instance));
        }
        if own.len() >= MAX_SESSIONS_AN_AGENT {
            stop_longest_idle(own);
        }
        let directory = session.and_then(|session| session.working_directory.as_ref());
        let owner =
            Owner { agent: Some(agent.into()), working_directory: directory.map(Into::into) };
        let instance = Instance::start(common, owner);
        own.insert(key, Arc::clone(&instance));
        if let Some(session) = session {
            runtime::spawn(Arc::clone(self).end_with(Arc::clone(session), Arc::clone(&instance)));
        }
        Ok(instance)
    }

    /// All of them, or those of one agent.
    pub(super) fn all(&self, agent: Option<&str>) -> Vec<Arc<Instance>> {
        let state = self.0.lock();
        let agents =
            state.agents.iter().filter(|(name, _)| agent.is_none_or(|agent| agent == *name));
        agents.flat_map(|(_, own)| own.values().cloned()).collect()
    }

    pub(super) fn retire_agent(&self, agent: &str) {
        self.0.lock().agents.remove(agent).into_iter().for_each(retire);
    }

    pub(super) fn retire(&self) {
        let mut state = self.0.lock();
        state.is_retired = true;
        state.agents.drain().for_each(|(_, own)| retire(own));
    }

    async fn end_with(self: Arc<Self>, session: Arc<Session>, instance: Arc<Instance>) {
        session.ended.run_until_cancelled(instance.requests.wait()).await;
        let mut state = self.0.lock();
        if let Some(own) = instance.context.agent().and_then(|agent| state.agents.get_mut(agent)) {
            own.retain(|_, other| !Arc::ptr_eq(other, &instance));
        }
        instance.retire();
    }
}

fn retire(own: OfAgent) {
    own.values().for_each(|instance| instance.retire());
}

fn stop_longest_idle(own: &mut OfAgent) {
    let idle = own.iter().filter_map(|(key, instance)| {
        let since = instance.idle_since().filter(|_| instance.requests.is_empty())?;
        Some((since, key.clone()?))
    });
    if let Some(instance) = idle.min().and_then(|(_, session)| own.remove(&Some(session))) {
        instance.retire();
    }
}
