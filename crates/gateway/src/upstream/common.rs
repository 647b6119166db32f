//! What the instances of one server have in common, and where they publish what they learn.

use std::{collections::BTreeMap, sync::Arc};

use compact_str::CompactString;
use somahub_kit::provider::Notice;
use somahub_wire::Method;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use super::{health::Health, instance::Instance};
use crate::{Catalogue, Settings, context::Server, listeners::Listeners};

pub(super) struct Common {
    pub(super) server: Arc<Server>,
    /// The shared instance's.
    pub(super) catalogue: watch::Sender<Option<Arc<Catalogue>>>,
    pub(super) agents: watch::Sender<BTreeMap<CompactString, AgentState>>,
    pub(super) listeners: Arc<Listeners>,
    pub(super) supervisors: TaskTracker,
    /// The supervisors of the servers that have to end before this one starts.
    pub(super) predecessors: Vec<TaskTracker>,
}

/// What is known of the instances that one agent has to itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentState {
    /// From the one that last listed something new.
    pub catalogue: Option<Arc<Catalogue>>,
    pub health: Health,
}

impl Common {
    pub(super) fn settings(&self) -> Arc<Settings> {
        self.server.settings.load_full()
    }

    pub(super) fn agent(&self, agent: &str) -> Option<AgentState> {
        self.agents.borrow().get(agent).cloned()
    }

    /// An agent's own, or until it has one the shared instance's. Never another agent's.
    pub(super) fn catalogue_for(&self, agent: Option<&str>) -> Option<Arc<Catalogue>> {
        let own = agent.and_then(|agent| self.agents.borrow().get(agent)?.catalogue.clone());
        own.or_else(|| self.catalogue.borrow().clone())
    }

    pub(super) fn publish(&self, catalogue: Arc<Catalogue>, from: &Instance) {
        let agent = from.context.agent();
        let old = self.catalogue_for(agent);
        let is_new = old.as_ref() != Some(&catalogue);
        let tools_changed = is_new && old.as_ref().is_none_or(|old| old.tools != catalogue.tools);
        if is_new {
            self.log(&catalogue, agent, tools_changed && old.is_some());
        }
        match agent {
            Some(_) => self.update_agent(from, |state| state.catalogue = Some(catalogue)),
            None if is_new => _ = self.catalogue.send_replace(Some(catalogue)),
            None => {}
        }
        if tools_changed {
            self.announce_tools(agent);
        }
    }

    pub(super) fn announce_tools(&self, only: Option<&str>) {
        self.listeners.tell(only, &Notice::new(Method::ToolsChanged));
    }

    /// The shared instance speaks for no agent, and a retired one for nobody.
    pub(super) fn update_agent(&self, from: &Instance, change: impl FnOnce(&mut AgentState)) {
        let Some(agent) = from.context.agent() else { return };
        let first = AgentState { catalogue: None, health: from.health.borrow().clone() };
        self.agents.send_if_modified(|agents| {
            if from.is_retired() {
                return false;
            }
            let before = agents.get(agent).cloned();
            let state = agents.entry(agent.into()).or_insert(first);
            change(state);
            before.as_ref() != Some(state)
        });
    }

    fn log(&self, catalogue: &Catalogue, agent: Option<&str>, has_changed: bool) {
        let server = &self.settings().name;
        for tool in &catalogue.skipped {
            let (tool, reason) = (&tool.name, &tool.reason);
            tracing::warn!(%server, agent, ?tool, ?reason, "mcp.hub.tool_skipped");
        }
        for warning in &catalogue.warnings {
            tracing::warn!(%server, agent, warning, "mcp.hub.list_incomplete");
        }
        if has_changed {
            tracing::info!(%server, agent, tools = catalogue.tools.len(), "mcp.hub.relist_changed");
        }
    }
}
