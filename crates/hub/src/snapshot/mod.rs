//! Everything a request needs, as one immutable value that is swapped whole.

mod catalogue;
mod current;
mod group;
mod view;

use std::{collections::BTreeMap, sync::Arc};

pub use catalogue::Catalogue;
pub(crate) use catalogue::{Entry, Offer, SearchIndex, Variants};
pub use current::Current;
use foldhash::HashMap;
pub(crate) use group::{Audience, Source};
pub use group::{Group, Needs, Tool};
use somahub_config::{Changed, Problem, Skill};
use somahub_identity::Caller;
use somahub_kit::provider::{ErrorCategory, Failure, Fault, Identity, Request};
use somahub_policy::AgentName;
use somahub_wire::Method;
pub use view::View;

use crate::{agent::Agent, settings::Settings};

pub struct Snapshot {
    /// Grows with every change.
    pub revision: u64,
    pub settings: Arc<Settings>,
    /// The operator's. An agent's is in its view.
    pub catalogue: Arc<Catalogue>,
    /// The view of the operator's own calls, which no rule narrows.
    pub(crate) operator: Arc<View>,
    views: HashMap<AgentName, Arc<View>>,
}

impl Snapshot {
    /// Views that nothing has changed are taken over from `previous`, with their lists.
    pub(crate) fn new(
        previous: Option<&Self>,
        settings: Arc<Settings>,
        agents: &BTreeMap<AgentName, Arc<Agent>>,
        operator: &Arc<Agent>,
        catalogue: Arc<Catalogue>,
    ) -> Self {
        let view = |agent: &Arc<Agent>| {
            let catalogue = catalogue.of_agent(&agent.name);
            let kept = previous.and_then(|previous| previous.view(&agent.name)).filter(|view| {
                Arc::ptr_eq(&view.agent, agent) && Arc::ptr_eq(&view.catalogue, catalogue)
            });
            kept.cloned().unwrap_or_else(|| Arc::new(View::new(agent.clone(), catalogue.clone())))
        };
        Self {
            revision: previous.map_or(1, |previous| previous.revision + 1),
            views: agents.iter().map(|(name, agent)| (name.clone(), view(agent))).collect(),
            operator: Arc::new(View::new(operator.clone(), catalogue.clone())),
            settings,
            catalogue,
        }
    }

    pub fn view(&self, agent: &str) -> Option<&Arc<View>> {
        self.views.get(agent)
    }

    /// `None` for an agent that was removed after its token was checked.
    pub(crate) fn view_for(&self, caller: &Caller) -> Option<&Arc<View>> {
        caller.agent().map_or(Some(&self.operator), |agent| self.view(agent))
    }

    pub(crate) fn view_of(&self, identity: &Identity) -> Result<&Arc<View>, Fault> {
        Caller::of(identity).and_then(|caller| self.view_for(caller)).ok_or_else(|| {
            let message = format!("there is no agent named `{}`", identity.name);
            Failure::new(ErrorCategory::Auth, "no-agent", message).not_sent().into()
        })
    }

    pub(crate) fn skills_of(&self, view: &View) -> impl Iterator<Item = &Skill> {
        let skills = self.settings.skills.skills.iter();
        skills.filter(|skill| view.agent.policy.decide_skill(&skill.name).is_visible())
    }

    /// Whether the request may be meant for a server whose first list is still to come.
    pub(crate) fn may_yet_learn_of(&self, request: &Request) -> bool {
        self.catalogue.awaited.iter().any(|(group, _)| {
            match (&request.caller.scope, &request.envelope.name) {
                (Some(scope), _) => group.name == scope,
                (None, Some(name)) if request.envelope.method == Method::CallTool => {
                    group.could_have(name)
                }
                _ => true,
            }
        })
    }

    /// The files that the system failed to read. They are tried again until it succeeds.
    pub fn failed_reads(&self) -> impl Iterator<Item = (Changed, &Problem)> {
        let agents = self.views.values().flat_map(|view| {
            let failed = view.agent.problems().filter(|problem| problem.is_failed_read());
            failed.map(|problem| (Changed::Agent(view.agent.name.clone()), problem))
        });
        // Rules come before the servers that they are about.
        agents.chain(self.settings.failed_reads())
    }

    /// By the agent's name.
    pub fn views(&self) -> Vec<&Arc<View>> {
        let mut views: Vec<_> = self.views.values().collect();
        views.sort_by_key(|view| &view.agent.name);
        views
    }
}
