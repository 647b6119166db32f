//! What one server has listed, compared with its pins and made into groups.
//!
//! Where agents have instances of their own, each has a list of its own. Until it has, it gets the
//! shared instance's, and never another agent's.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashSet;
use somahub_gateway::{AgentState, Catalogue, Health};
use somahub_policy::AgentName;
use somahub_store::{Lister, Store};

use super::upstream::fingerprint;
use crate::{
    server::Server,
    snapshot::{Entry, Group, Offer, Variants},
};

pub(super) struct Lists {
    server: Arc<Server>,
    shared: List,
    own: BTreeMap<AgentName, List>,
    /// For the operator: each tool that is in any of the lists.
    overview: Arc<Group>,
}

#[derive(Clone)]
struct List {
    group: Arc<Group>,
    withheld: HashSet<String>,
    /// It is from before an edit. Nobody is shown it, but a call finds its way by it, and waits.
    is_left_over: bool,
}

/// The agents that reach the server with a login or variables of their own.
pub(super) type Distinct = HashSet<AgentName>;

impl Lists {
    /// What cannot be read is only a cache miss: the server is asked anyway.
    pub(super) async fn stored(
        store: &Store,
        lister: Lister<'_>,
        entry: &somahub_config::Server,
    ) -> Option<Catalogue> {
        serde_json::from_slice(&store.catalogue(lister, fingerprint(entry)).await.ok()??).ok()
    }

    /// Begins with what is stored, or else with what the server listed `before` it was edited.
    pub(super) async fn open(
        store: &Store,
        server: &Arc<Server>,
        distinct: &Distinct,
        before: Option<&Self>,
    ) -> Self {
        let shared = List::new(server, None, HashSet::default());
        let (overview, own) = (shared.group.clone(), BTreeMap::new());
        let mut lists = Self { server: server.clone(), shared, own, overview };
        for agent in [None].into_iter().chain(distinct.iter().map(Some)) {
            let stored = match agent {
                None => server.upstream.catalogue().borrow().clone(),
                Some(_) => {
                    Self::stored(store, lists.lister(agent), &server.entry).await.map(Arc::new)
                }
            };
            match (stored, before.and_then(|before| before.get(agent))) {
                (Some(stored), _) => lists.adopt(store, agent, stored, distinct).await,
                (None, Some(old)) if old.catalogue().is_some() => {
                    lists.set(agent, List { is_left_over: true, ..old.of(server) });
                }
                (None, _) => {}
            }
        }
        lists.survey();
        lists
    }

    /// The same lists, under an entry that may have another filter or pin.
    pub(super) async fn amend(&mut self, store: &Store, server: &Arc<Server>, distinct: &Distinct) {
        self.server = server.clone();
        for agent in self.listers() {
            let Some(list) = self.get(agent.as_ref()).map(|list| list.of(server)) else { continue };
            let known = list.catalogue().filter(|_| !list.is_left_over).cloned();
            self.set(agent.as_ref(), list);
            if let Some(known) = known {
                self.adopt(store, agent.as_ref(), known, distinct).await;
            }
        }
        self.survey();
    }

    /// The agents whose instances have listed something that is not taken in yet.
    pub(super) fn news(&self) -> Vec<AgentName> {
        let agents = self.server.upstream.agents();
        let agents = agents.borrow();
        let news = agents.iter().filter_map(|(agent, state)| {
            let (agent, listed) = (AgentName::parse(agent).ok()?, state.catalogue.as_ref()?);
            self.own.get(&agent).is_none_or(|own| !own.is_made_of(listed)).then_some(agent)
        });
        news.collect()
    }

    /// Takes in the shared instance's list, those of the agents with `news`, and accepted pins.
    pub(super) async fn catch_up(
        &mut self,
        store: &Store,
        news: &[AgentName],
        distinct: &Distinct,
    ) {
        let mut listers = self.listers();
        listers
            .extend(news.iter().filter(|agent| !self.own.contains_key(*agent)).cloned().map(Some));
        let mut has_changed = false;
        for agent in listers {
            has_changed |= self.catch_up_with(store, agent.as_ref(), distinct).await;
        }
        if has_changed {
            self.survey();
        }
    }

    pub(super) fn forget(&mut self, agent: &AgentName) {
        if self.own.remove(agent).is_some() {
            self.survey();
        }
    }

    /// Whether an instance of which no list is known is still on its first attempt.
    pub(super) fn is_awaited(&self) -> bool {
        let is_unknown = |list: Option<&List>| list.is_none_or(|list| list.current().is_none());
        let upstream = &self.server.upstream;
        upstream.health().borrow().first_attempt && is_unknown(Some(&self.shared))
            || upstream.agents().borrow().iter().any(|(agent, state)| {
                state.health.first_attempt && is_unknown(self.own.get(agent.as_str()))
            })
    }

    /// `is_listed` says whether the tools of an instance in this health are to be listed.
    pub(super) fn entry(&self, is_listed: impl Fn(&Health) -> bool) -> Entry {
        let offer = |agent: Option<&AgentName>, list: &List| {
            let listed = !list.is_left_over && is_listed(&self.state(agent).health);
            Offer { group: list.group.clone(), listed }
        };
        let common = offer(None, &self.shared);
        let own = self.own.iter().map(|(agent, list)| (agent, offer(Some(agent), list)));
        let own: BTreeMap<_, _> = own
            .filter(|(_, own)| *own != common)
            .map(|(agent, own)| (agent.clone(), own))
            .collect();
        Entry {
            group: self.overview.clone(),
            listed: common.listed || own.values().any(|own| own.listed),
            awaited: None,
            variants: (!own.is_empty()).then_some(Variants { common, own }),
        }
    }

    /// Returns whether anything has changed.
    async fn catch_up_with(
        &mut self,
        store: &Store,
        agent: Option<&AgentName>,
        distinct: &Distinct,
    ) -> bool {
        let (AgentState { catalogue, health }, list) =
            (self.state(agent), self.get(agent).cloned());
        let catalogue = match (catalogue, list) {
            (Some(listed), list) if list.as_ref().is_none_or(|list| !list.is_made_of(&listed)) => {
                // Any other agent's is as good as the shared one, which is kept fresher.
                if agent.is_none_or(|agent| distinct.contains(agent)) {
                    self.save(store, agent, &listed).await;
                }
                listed
            }
            (_, Some(list)) if list.is_left_over && !health.first_attempt => {
                self.clear(agent);
                return true;
            }
            (_, Some(list)) if !list.withheld.is_empty() => {
                let withheld = store.withheld_tools(self.lister(agent)).await;
                let is_decided = withheld.is_ok_and(|now| now.len() != list.withheld.len());
                let Some(known) = list.current().filter(|_| is_decided) else { return false };
                known.clone()
            }
            _ => return false,
        };
        self.adopt(store, agent, catalogue, distinct).await;
        true
    }

    async fn adopt(
        &mut self,
        store: &Store,
        agent: Option<&AgentName>,
        catalogue: Arc<Catalogue>,
        distinct: &Distinct,
    ) {
        let (lister, pin) = (self.lister(agent), self.server.entry.pin);
        let definitions: Vec<_> = catalogue
            .tools
            .iter()
            .map(|tool| (tool.name.as_str(), tool.definition.text()))
            .collect();
        let observed = async {
            if agent.is_some_and(|agent| !distinct.contains(agent)) {
                store.inherit_definitions(lister).await?;
            }
            store.observe_definitions(lister, pin, &definitions).await
        };
        let withheld = match observed.await {
            Ok(observed) => observed.withheld.into_iter().collect(),
            Err(error) => {
                let server = &self.server.name;
                tracing::warn!(%server, %error, "its definitions could not be compared");
                // Nothing new gets past a pin unchecked.
                if pin {
                    return;
                }
                HashSet::default()
            }
        };
        let is_like_shared = agent.is_some()
            && self.shared.is_made_of(&catalogue)
            && self.shared.withheld == withheld;
        let list = match is_like_shared {
            true => self.shared.clone(),
            false => List::new(&self.server, Some(catalogue), withheld),
        };
        self.set(agent, list);
    }

    async fn save(&self, store: &Store, agent: Option<&AgentName>, catalogue: &Catalogue) {
        let (body, Server { name, entry, .. }) = (serde_json::to_vec(catalogue), &*self.server);
        let (lister, body) = (self.lister(agent), body.unwrap_or_default());
        if let Err(error) = store.save_catalogue(lister, fingerprint(entry), &body).await {
            tracing::warn!(server = %name, %error, "its tools were not stored");
        }
    }

    /// Makes the overview anew. Of tools with one name, it has the first.
    fn survey(&mut self) {
        let others = self.own.values().filter(|own| !Arc::ptr_eq(&own.group, &self.shared.group));
        let lists: Vec<_> = [&self.shared].into_iter().chain(others).collect();
        let first = lists.iter().find_map(|list| list.catalogue());
        let (Some(first), [_, _, ..]) = (first, &*lists) else {
            self.overview = self.shared.group.clone();
            return;
        };
        let mut all = Catalogue { tools: Vec::new(), ..Catalogue::clone(first) };
        let (mut names, mut withheld) = (HashSet::default(), HashSet::default());
        for list in &lists {
            let tools = list.catalogue().into_iter().flat_map(|catalogue| &catalogue.tools);
            for tool in tools.filter(|tool| names.insert(&tool.name)) {
                withheld.extend(list.withheld.get(&tool.name).cloned());
                all.tools.push(tool.clone());
            }
        }
        self.overview = List::new(&self.server, Some(Arc::new(all)), withheld).group;
    }

    /// An agent that has no instance yet fares as the shared one does.
    fn state(&self, agent: Option<&AgentName>) -> AgentState {
        let upstream = &self.server.upstream;
        let own = agent.and_then(|agent| upstream.agents().borrow().get(agent.as_str()).cloned());
        own.unwrap_or_else(|| {
            // In this order, since the list is there before the health says so.
            let health = upstream.health().borrow().clone();
            let catalogue = upstream.catalogue().borrow().clone().filter(|_| agent.is_none());
            AgentState { catalogue, health }
        })
    }

    /// The shared one first, so that the others can share its group.
    fn listers(&self) -> Vec<Option<AgentName>> {
        [None].into_iter().chain(self.own.keys().cloned().map(Some)).collect()
    }

    fn lister<'a>(&'a self, agent: Option<&'a AgentName>) -> Lister<'a> {
        Lister { server: &self.server.name, agent: agent.map(AgentName::as_str) }
    }

    fn get(&self, agent: Option<&AgentName>) -> Option<&List> {
        agent.map_or(Some(&self.shared), |agent| self.own.get(agent))
    }

    fn set(&mut self, agent: Option<&AgentName>, list: List) {
        match agent {
            None => self.shared = list,
            Some(agent) => _ = self.own.insert(agent.clone(), list),
        }
    }

    fn clear(&mut self, agent: Option<&AgentName>) {
        match agent {
            None => self.shared = List::new(&self.server, None, HashSet::default()),
            Some(agent) => _ = self.own.remove(agent),
        }
    }
}

impl List {
    fn new(
        server: &Arc<Server>,
        catalogue: Option<Arc<Catalogue>>,
        withheld: HashSet<String>,
    ) -> Self {
        let group = Group::of_server(server.clone(), catalogue, |tool| withheld.contains(tool));
        Self { group: Arc::new(group), withheld, is_left_over: false }
    }

    /// The same list, whose calls go to `server`.
    fn of(&self, server: &Arc<Server>) -> Self {
        let list = Self::new(server, self.catalogue().cloned(), self.withheld.clone());
        Self { is_left_over: self.is_left_over, ..list }
    }

    fn catalogue(&self) -> Option<&Arc<Catalogue>> {
        self.group.discovered()
    }

    fn current(&self) -> Option<&Arc<Catalogue>> {
        self.catalogue().filter(|_| !self.is_left_over)
    }

    fn is_made_of(&self, listed: &Arc<Catalogue>) -> bool {
        self.current() == Some(listed)
    }
}
