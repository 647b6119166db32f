//! What one agent sees of the catalogue.
//!
//! A call needs only the agent's policy. The list is worked out when first asked for, so a change
//! costs nothing for the agents that are not connected.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use somahub_policy::Tool as Row;
use somahub_wire::{Era, Payload};

use super::{Audience, Catalogue, Group, Needs, Tool};
use crate::agent::Agent;

pub struct View {
    pub agent: Arc<Agent>,
    pub catalogue: Arc<Catalogue>,
    /// By whether the client is modern, and whether it shows apps.
    lists: [[OnceLock<Arc<[Bytes]>>; 2]; 2],
    fingerprint: OnceLock<u64>,
}

impl View {
    pub(crate) fn new(agent: Arc<Agent>, catalogue: Arc<Catalogue>) -> Self {
        let (lists, fingerprint) = Default::default();
        Self { agent, catalogue, lists, fingerprint }
    }

    /// The groups that this agent could use, whatever its rules say. These are its matrix.
    pub fn groups(&self) -> impl Iterator<Item = &Arc<Group>> {
        self.catalogue
            .listed()
            .filter(|group| group.needs() != Needs::ToolSearch && self.has(group))
    }

    pub fn has(&self, group: &Group) -> bool {
        group.needs().met_by(&self.agent.file)
    }

    pub fn sees(&self, row: &Row) -> bool {
        self.agent.policy.decide(row).is_visible()
    }

    /// The tools it may call, whether they are listed or have to be searched for.
    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.groups().flat_map(|group| &group.tools).filter(|tool| self.sees(&tool.row))
    }

    /// The servers of which it sees anything, or only the one that `scope` names.
    pub(crate) fn servers(&self, scope: Option<&str>) -> impl Iterator<Item = &Arc<Group>> {
        self.groups().filter(move |group| {
            group.server().is_some()
                && scope.is_none_or(|name| group.name == name)
                && group.rows().any(|row| self.sees(row))
        })
    }

    pub(crate) fn servers_with_resources(
        &self,
        scope: Option<&str>,
    ) -> impl Iterator<Item = &Arc<Group>> {
        self.servers(scope)
            .filter(|group| group.resources.as_ref().is_some_and(|row| self.sees(row)))
    }

    /// A server that the agent may address on its own. One that is wholly hidden does not exist.
    pub fn reachable_server(&self, name: &str) -> Option<&Arc<Group>> {
        let group = self.catalogue.server(name)?;
        let is_reachable = match group.rows().next() {
            Some(_) => group.rows().any(|row| self.sees(row)),
            None => !self.agent.policy.denies_server(&group.server()?.name),
        };
        is_reachable.then_some(group)
    }

    /// The answer to `tools/list`: the whole view, or one server under its own names.
    pub(crate) fn list(&self, scope: Option<&str>, audience: Audience) -> Payload {
        let Audience { era, shows_apps } = audience;
        let runs = if scope.is_some() {
            let tools = self.listed(scope).filter(|tool| audience.is_offered(tool));
            tools.map(|tool| tool.for_era(&tool.own_definition, era)).collect()
        } else {
            let kept = &self.lists[usize::from(era == Era::Modern)][usize::from(shows_apps)];
            kept.get_or_init(|| self.runs(audience)).clone()
        };
        Payload::list("tools", runs)
    }

    /// Changes exactly when that answer does.
    pub(crate) fn fingerprint(&self, scope: Option<&str>) -> u64 {
        let sum =
            || self.listed(scope).fold(0, |sum: u64, tool| sum.wrapping_add(tool.fingerprint));
        if scope.is_some() { sum() } else { *self.fingerprint.get_or_init(sum) }
    }

    /// The tools in that answer.
    pub fn listed(&self, scope: Option<&str>) -> impl Iterator<Item = &Tool> {
        let groups = self.catalogue.listed().filter(move |group| {
            scope.is_none_or(|name| group.name == name && group.server().is_some())
        });
        groups.flat_map(move |group| {
            group.tools.iter().filter(move |tool| match scope {
                Some(_) => self.sees(&tool.row),
                None => self.lists(group, tool),
            })
        })
    }

    fn lists(&self, group: &Group, tool: &Tool) -> bool {
        let searched_for =
            self.agent.file.tool_search && !self.agent.keep_listed.matches(&tool.row);
        self.has(group)
            && (group.needs() == Needs::ToolSearch || !searched_for && self.sees(&tool.row))
    }

    fn runs(&self, audience: Audience) -> Arc<[Bytes]> {
        let mut runs = Vec::new();
        for group in self.catalogue.listed() {
            let is_listed = |tool: &Tool| audience.is_offered(tool) && self.lists(group, tool);
            group.slice_into(&mut runs, audience.era, is_listed);
        }
        runs.into()
    }
}
