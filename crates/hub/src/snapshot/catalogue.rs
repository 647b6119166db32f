//! All groups in their order, and the table that routes a name to its tool.

use std::sync::{Arc, OnceLock};

use compact_str::CompactString;
use foldhash::HashMap;
use somahub_dialects::Dialect;
use somahub_policy::Tool as Row;
use somahub_search::Index;
use tokio::time::Instant;

use super::{Group, Tool};
use crate::server::Server;

const FULL_NAME_PREFIX: &str = "mcp__";

#[derive(Default)]
pub struct Catalogue {
    /// Grows whenever a tool appears, changes or goes.
    pub revision: u64,
    /// Toolsets first, then servers as the config lists them.
    entries: Vec<Entry>,
    /// The servers that have no catalogue yet and are still on their first attempt, each with
    /// the end of the time for which it is worth waiting for.
    pub(super) awaited: Vec<(Arc<Group>, Instant)>,
    pub(crate) search_index: OnceLock<SearchIndex>,
    by_name: HashMap<CompactString, Place>,
    servers: HashMap<CompactString, ServerTable>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) group: Arc<Group>,
    /// A withdrawn server's tools are not listed, but a call to one is still told why it fails.
    pub(crate) listed: bool,
    pub(crate) awaited: Option<Instant>,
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
    pub(crate) fn new(revision: u64, entries: Vec<Entry>) -> Self {
        let mut catalogue = Self { revision, ..Self::default() };
        for (group, entry) in entries.iter().enumerate() {
            let tools = entry.group.tools.iter().enumerate();
            for (tool, Tool { row, .. }) in tools.clone() {
                for name in
                    [row.listed(), row.name().strip_prefix(FULL_NAME_PREFIX).unwrap_or(row.name())]
                {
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
                && (ours.listed, ours.awaited) == (theirs.listed, theirs.awaited)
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

    /// By its listed or its full name.
    pub fn tool(&self, name: &str) -> Option<(&Group, &Tool)> {
        let external = name.strip_prefix(FULL_NAME_PREFIX);
        let found = self.at(*self.by_name.get(external.unwrap_or(name))?);
        (external.is_none() || found.0.server().is_some()).then_some(found)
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
