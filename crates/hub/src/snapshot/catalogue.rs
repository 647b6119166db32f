//! All groups in their order, and the table that routes a name to its tool.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use somahub_dialects::Dialect;
use somahub_policy::{AgentName, Tool as Row, bare_name};
use somahub_search::Index;
use tokio::time::Instant;

use super::{Group, Tool};
use crate::server::Server;

#[derive(Default)]
pub struct Catalogue {
    /// Grows whenever a tool appears, changes or goes.
    pub revision: u64,
    /// Toolsets first, then servers as the config lists them.
    entries: Vec<Entry>,
    /// The servers that have no catalogue yet and are still on their first attempt, each with
    /// the end of the time for which it is worth waiting for.
    pub(super) awaited: Vec<(Arc<Group>, Instant)>,
    pub(crate) family: Arc<Family>,
    /// Where agents' instances list different tools: for those that have listed none of their own.
    common: Option<Arc<Catalogue>>,
    /// And for those that have.
    own: HashMap<AgentName, Arc<Catalogue>>,
    by_name: HashMap<CompactString, Place>,
    servers: HashMap<CompactString, ServerTable>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) group: Arc<Group>,
    /// A withdrawn server's tools are not listed, but a call to one is still told why it fails.
    pub(crate) listed: bool,
    pub(crate) awaited: Option<Instant>,
    /// What agents get in place of `group`, which is then for the operator and has all their tools.
    pub(crate) variants: Option<Variants>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Variants {
    /// The shared instance's.
    pub(crate) common: Offer,
    pub(crate) own: BTreeMap<AgentName, Offer>,
}

/// What one instance of a server has listed.
#[derive(Clone)]
pub(crate) struct Offer {
    pub(crate) group: Arc<Group>,
    pub(crate) listed: bool,
}

/// What the operator's catalogue and the agents' have between them.
#[derive(Default)]
pub(crate) struct Family {
    offers: Vec<Offer>,
    pub(crate) search_index: OnceLock<SearchIndex>,
}

pub(crate) struct SearchIndex {
    pub(crate) index: Index,
    /// For each position in the index: the group, and the tool's place in it.
    pub(crate) places: Vec<(Arc<Group>, usize)>,
}

struct ServerTable {
    group: usize,
    by_own_name: HashMap<CompactString, usize>,
}

#[derive(Clone, Copy)]
struct Place {
    group: usize,
    tool: usize,
}

impl Catalogue {
    /// The operator's, which holds the agents'.
    pub(crate) fn new(revision: u64, entries: Vec<Entry>) -> Self {
        let family = Arc::new(Family::of(&entries));
        let of_agent = |agent: Option<&AgentName>| {
            let entries = entries.iter().map(|entry| entry.of_agent(agent)).collect();
            Arc::new(Self::with_tables(revision, entries, family.clone()))
        };
        let variants = || entries.iter().filter_map(|entry| entry.variants.as_ref());
        let agents: HashSet<_> = variants().flat_map(|variants| variants.own.keys()).collect();
        let own = agents.into_iter().map(|agent| (agent.clone(), of_agent(Some(agent)))).collect();
        let common = variants().next().map(|_| of_agent(None));
        Self { common, own, ..Self::with_tables(revision, entries, family) }
    }

    pub(super) fn of_agent<'c>(self: &'c Arc<Self>, agent: &AgentName) -> &'c Arc<Self> {
        self.own.get(agent).or(self.common.as_ref()).unwrap_or(self)
    }

    fn with_tables(revision: u64, entries: Vec<Entry>, family: Arc<Family>) -> Self {
        let mut catalogue = Self { revision, family, ..Self::default() };
        for (group, entry) in entries.iter().enumerate() {
            let tools = entry.group.tools.iter().enumerate();
            for (tool, Tool { row, .. }) in tools.clone() {
                for name in [row.listed(), bare_name(row.name())] {
                    catalogue.by_name.insert(name.into(), Place { group, tool });
                }
            }
            if entry.group.server().is_some() {
                let by_own_name = tools.map(|(at, tool)| (tool.own_name.clone(), at)).collect();
                catalogue
                    .servers
                    .insert(entry.group.name.clone(), ServerTable { group, by_own_name });
            }
        }
        let awaited =
            entries.iter().filter_map(|entry| Some((entry.group.clone(), entry.awaited?)));
        Self { awaited: awaited.collect(), entries, ..catalogue }
    }

    pub(crate) fn is_made_of(&self, entries: &[Entry]) -> bool {
        let same = |(ours, theirs): (&Entry, &Entry)| {
            Arc::ptr_eq(&ours.group, &theirs.group)
                && (ours.listed, ours.awaited, &ours.variants)
                    == (theirs.listed, theirs.awaited, &theirs.variants)
        };
        self.entries.len() == entries.len() && self.entries.iter().zip(entries).all(same)
    }

    /// Until when a list should wait for a server's first catalogue, if it still should.
    pub(super) fn awaited_until(&self) -> Option<Instant> {
        self.awaited.iter().map(|(_, until)| *until).max().filter(|until| Instant::now() < *until)
    }

    pub fn servers(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.groups().filter_map(|group| group.server())
    }

    /// Every group, withdrawn servers too.
    pub fn groups(&self) -> impl Iterator<Item = &Arc<Group>> {
        self.entries.iter().map(|entry| &entry.group)
    }

    pub fn listed(&self) -> impl Iterator<Item = &Arc<Group>> {
        self.entries.iter().filter(|entry| entry.listed).map(|entry| &entry.group)
    }

    pub fn server(&self, name: &str) -> Option<&Arc<Group>> {
        Some(&self.entries[self.servers.get(name)?.group].group)
    }

    /// Every definition that any agent may have, some of them more than once.
    pub fn tools_of_all(&self) -> impl Iterator<Item = &Tool> {
        self.family.offers.iter().flat_map(|offer| &offer.group.tools)
    }

    /// This catalogue's own copy of a tool of its family, if it lists that very definition.
    pub(crate) fn listed_copy(&self, tool: &Tool) -> Option<(&Group, &Tool)> {
        let place = *self.by_name.get(tool.row.listed())?;
        let found = self.at(place);
        (self.entries[place.group].listed && found.1.fingerprint == tool.fingerprint)
            .then_some(found)
    }

    /// Whether it has a row of the operator's `group`, which another agent's instance may have listed.
    pub fn has_row(&self, group: &Arc<Group>, row: &Row) -> bool {
        self.server(&group.name).filter(|_| group.server().is_some()).is_none_or(|own| {
            Arc::ptr_eq(own, group)
                || self.tool(row.name()).is_some()
                || own.resources.iter().chain(&own.prompts).any(|own| own == row)
        })
    }

    /// By its listed or its full name.
    pub fn tool(&self, name: &str) -> Option<(&Group, &Tool)> {
        let bare = bare_name(name);
        let found = self.at(*self.by_name.get(bare)?);
        (bare.len() == name.len() || found.0.server().is_some()).then_some(found)
    }

    pub fn tool_of(&self, server: &str, own_name: &str) -> Option<(&Group, &Tool)> {
        let table = self.servers.get(server)?;
        Some(self.at(Place { group: table.group, tool: *table.by_own_name.get(own_name)? }))
    }

    /// A pinned server's tool that waits to be accepted, by the name that a call in `scope` gives.
    pub(crate) fn withheld(&self, scope: Option<&str>, name: &str) -> Option<&Row> {
        let groups = self.groups().filter(|group| scope.is_none_or(|server| group.name == server));
        let is_it = |(row, own_name): &&(Row, CompactString)| match scope {
            Some(_) => own_name == name,
            None => row.name() == name || row.listed() == name,
        };
        groups.flat_map(|group| &group.withheld).find(is_it).map(|(row, _)| row)
    }

    /// By the name it has for a model provider, which differs only where that one would refuse ours.
    pub(crate) fn function(&self, dialect: Dialect, name: &str) -> Option<&Tool> {
        let renamed = || {
            let mut tools = self.groups().flat_map(|group| &group.tools);
            tools.find(|tool| dialect.function_name(tool.row.name()) == name)
        };
        self.tool(name).map(|(_, tool)| tool).or_else(renamed)
    }

    fn at(&self, place: Place) -> (&Group, &Tool) {
        let group = &*self.entries[place.group].group;
        (group, &group.tools[place.tool])
    }
}

impl Entry {
    fn offer(&self) -> Offer {
        Offer { group: self.group.clone(), listed: self.listed }
    }

    fn of_agent(&self, agent: Option<&AgentName>) -> Self {
        let Some(Variants { common, own }) = &self.variants else { return self.clone() };
        let Offer { group, listed } =
            agent.and_then(|agent| own.get(agent)).unwrap_or(common).clone();
        Self { group, listed, awaited: self.awaited, variants: None }
    }
}

impl PartialEq for Offer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.group, &other.group) && self.listed == other.listed
    }
}

impl Family {
    fn of(entries: &[Entry]) -> Self {
        let variants = entries.iter().filter_map(|entry| entry.variants.as_ref());
        let variants = variants.flat_map(|it| it.own.values().chain([&it.common])).cloned();
        let offers = entries.iter().map(Entry::offer).chain(variants).collect();
        Self { offers, search_index: OnceLock::new() }
    }

    /// The groups that are listed to anyone.
    pub(crate) fn listed(&self) -> impl Iterator<Item = &Arc<Group>> {
        self.offers.iter().filter(|offer| offer.listed).map(|offer| &offer.group)
    }
}
