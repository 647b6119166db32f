//! Edits of an agent's files: its lists, its switches, and the agent's creation and removal.

use std::path::PathBuf;

use serde_json::json;
use somahub_policy::{AgentName, Edits, Gates, Kind, List, Policy, SwitchError};

use super::{Change, EditError};
use crate::{
    AgentFile, Home,
    agent::{folder, profile_file, rules_file},
    yaml::{self, render, splice},
};

impl Home {
    /// Writes the lists that `plan` makes of the agent's rules as they are right now, behind `gates`.
    /// What it plans for servers is left to [`Home::join_servers`] and [`Home::leave_servers`].
    pub fn edit_rules(
        &self,
        agent: &AgentName,
        gates: &Gates,
        mut plan: impl FnMut(&Policy) -> Result<Edits, SwitchError>,
    ) -> Result<(Change, Edits), EditError> {
        let mut edits = Edits::default();
        let change = self.edit_own_file(agent, |source, file| {
            edits = plan(&Policy::new(file.rules.clone()).behind(gates.clone()))?;
            let mut source = source.to_owned();
            for edit in edits.lists.values() {
                let path = file.path_of(edit.list);
                source = splice::append(&source, path, &edit.add)?;
                source = withdraw(&source, edit.list, path, &edit.remove)?;
            }
            Ok(source)
        })?;
        Ok((change, edits))
    }

    pub fn set_tool_search(&self, agent: &AgentName, on: bool) -> Result<Change, EditError> {
        self.edit_own_file(agent, |source, file| {
            if file.tool_search == on {
                Ok(source.to_owned())
            } else {
                splice::set(source, &["toolSearch"], on.into())
            }
        })
    }

    /// For an edit that is meant for this agent alone.
    pub(super) fn edit_own_file(
        &self,
        agent: &AgentName,
        mut rewrite: impl FnMut(&str, &AgentFile) -> Result<String, EditError>,
    ) -> Result<Change, EditError> {
        self.edit_agent(agent, |source, file| {
            let edited = rewrite(source, file)?;
            if edited != source {
                refuse_shared(agent, self.shared_rules()?.remove(agent).unwrap_or_default())?;
            }
            Ok(edited)
        })
    }

    /// A broken file is never edited, and no edit leaves one.
    pub(super) fn edit_agent(
        &self,
        agent: &AgentName,
        mut rewrite: impl FnMut(&str, &AgentFile) -> Result<String, EditError>,
    ) -> Result<Change, EditError> {
        let (document, path) = (rules_file(agent), self.agent_file(agent));
        self.require_agent(agent)?;
        if !self.documents.exists(&document)? {
            self.refuse_misnamed_rules(agent)?;
        }
        self.edit(&document, |source| {
            let edited = rewrite(source, &AgentFile::parse(source, &path, self.root())?)?;
            AgentFile::parse(&edited, &path, self.root())?;
            Ok(edited)
        })
    }

    fn require_agent(&self, name: &AgentName) -> Result<(), EditError> {
        if self.may_hold_agent(name) { Ok(()) } else { Err(EditError::NoSuchAgent(name.clone())) }
    }

    pub fn create_agent(
        &self,
        name: &AgentName,
        kind: Kind,
        description: Option<&str>,
    ) -> Result<(), EditError> {
        let rules =
            format!("{}kind: {}\n", include_str!("../../data/starter-agent.yaml"), kind.as_str());
        // The rules come first: with only a profile, a builder would be a chat agent.
        if self.may_hold_agent(name) || !self.create_document(&rules_file(name), &rules)? {
            return Err(EditError::Exists(name.to_string()));
        }
        let front_matter = description.filter(|text| !text.trim().is_empty()).map(|text| {
            format!("---\ndescription: {}\n---\n\n", render::flow(&json!(text.trim())))
        });
        let profile = format!("{}# {name}\n", front_matter.unwrap_or_default());
        self.create_document(&profile_file(name), &profile).map(drop)
    }

    /// Moves the agent's folder into `removed-agents/`, and says where. It may hold another
    /// program's memory and sessions, which are not ours to delete.
    pub fn remove_agent(&self, name: &AgentName) -> Result<PathBuf, EditError> {
        self.require_agent(name)?;
        let mut others = self.agent_names()?;
        others.retain(|it| it != name && self.documents.is_held_in(&rules_file(it), &folder(name)));
        refuse_shared(name, others)?;
        let rules = self.read(&rules_file(name)).ok().flatten().unwrap_or_default();
        self.set_aside(&format!("removed-agents/{name}"), |place| {
            let remove = || self.documents.move_folder(&folder(name), place);
            self.own_edit(&rules_file(name), [Some(&rules), None], remove)
        })
    }
}

fn refuse_shared(agent: &AgentName, others: Vec<AgentName>) -> Result<(), EditError> {
    if others.is_empty() { Ok(()) } else { Err(EditError::Shared { agent: agent.clone(), others }) }
}

/// Removes names from a list. Switches write the `servers` block unasked, so it goes when it is left
/// empty, and hiding and showing a server's last tool gives back the same file.
fn withdraw(
    source: &str,
    list: List,
    path: &[&str],
    names: &[String],
) -> Result<String, EditError> {
    let edited = splice::withdraw(source, path, names)?;
    if list != List::ServersDeny || names.is_empty() {
        return Ok(edited);
    }
    let root = yaml::parse(&edited)?;
    let is_bare = root.entry("servers").is_some_and(|servers| {
        let block = edited.get(servers.key.span.start..servers.value.span.end).unwrap_or_default();
        let rest = edited.get(servers.value.span.end..).unwrap_or_default();
        block.split_whitespace().eq(["servers:", "deny:", "[]"])
            && !rest.trim_start_matches([' ', '\t']).starts_with('#')
    });
    if is_bare { splice::remove(&edited, &["servers"]).or(Ok(edited)) } else { Ok(edited) }
}
