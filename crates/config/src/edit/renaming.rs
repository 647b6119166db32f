//! Edits of the rules that name a server by a name that it no longer has.

use serde_json::Value as Json;
use somahub_policy::{AgentName, Kind, List, Renaming, ServerName, bare_name, server_in};

use super::{Change, EditError};
use crate::{
    AgentFile, Home,
    yaml::{self, Node, splice},
};

/// What the entries of a list do.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Grant,
    Restrict,
    DenyServer,
}

// A file that agents share is edited too: the server's name is the same for all of them.
impl Home {
    /// Makes the rules say of the new name what they said of the old. While another server has the
    /// old name, the restrictions are copied, and nothing is granted.
    pub fn carry_rules(
        &self,
        agent: &AgentName,
        renaming: Renaming<'_>,
        is_old_name_taken: bool,
    ) -> Result<Change, EditError> {
        self.rewrite_lists(agent, |effect, old| {
            let mut new = Vec::new();
            for entry in old {
                let carried = match effect {
                    Effect::Grant => renaming.grant(entry).filter(|_| !is_old_name_taken),
                    Effect::Restrict => renaming.restriction(entry),
                    Effect::DenyServer => renaming.server(entry),
                };
                let stays = carried.is_none()
                    || is_old_name_taken
                    || !is_about(effect, entry, renaming.from);
                new.extend(stays.then(|| entry.clone()));
                new.extend(
                    carried.filter(|it| old.iter().all(|old| bare_name(old) != bare_name(it))),
                );
            }
            new
        })
    }

    /// Removes what denies, asks about or guards this server alone.
    pub fn drop_restrictions(
        &self,
        agent: &AgentName,
        server: &ServerName,
    ) -> Result<Change, EditError> {
        self.rewrite_lists(agent, |effect, old| {
            let stays =
                |entry: &&String| effect == Effect::Grant || !is_about(effect, entry, server);
            old.iter().filter(stays).cloned().collect()
        })
    }

    /// Removes what allows this server's tools alone.
    pub fn drop_grants(&self, agent: &AgentName, server: &ServerName) -> Result<Change, EditError> {
        self.edit_agent(agent, |source, file| {
            let allowed = file.rules.tools.allow.iter().cloned();
            let (about, others): (Vec<_>, Vec<_>) =
                allowed.partition(|it| server_in(it) == Some(server));
            if file.rules.kind == Kind::Chat && others.is_empty() && !about.is_empty() {
                let cause = format!("with an empty `tools.allow`, {agent} would have every tool");
                return Err(EditError::Unsupported(cause));
            }
            splice::withdraw(source, List::ToolsAllow.path(), &about)
        })
    }

    fn rewrite_lists(
        &self,
        agent: &AgentName,
        rewrite: impl Fn(Effect, &[String]) -> Vec<String>,
    ) -> Result<Change, EditError> {
        self.edit_agent(agent, |source, file| {
            let (root, mut source) = (yaml::parse(source)?, source.to_owned());
            for (effect, path) in lists_of(file) {
                let path: Vec<_> = path.split('.').collect();
                let items = root.at(&path).and_then(Node::items).unwrap_or_default();
                let old: Vec<_> = items.iter().filter_map(Node::text).map(String::from).collect();
                let new = rewrite(effect, &old);
                if new != old {
                    source = splice::set_items(
                        &source,
                        &path,
                        &Vec::from_iter(new.into_iter().map(Json::from)),
                    )?;
                }
            }
            Ok(source)
        })
    }
}

/// Each list that can name a server or its tools, by its dotted path.
fn lists_of(file: &AgentFile) -> impl Iterator<Item = (Effect, String)> {
    let lists = [
        (Effect::Grant, List::ToolsAllow.to_string()),
        (Effect::Grant, "keepListed".to_owned()),
        (Effect::Restrict, List::ToolsDeny.to_string()),
        (Effect::Restrict, List::Ask.to_string()),
        (Effect::DenyServer, List::ServersDeny.to_string()),
    ];
    let guards =
        (0..file.rules.guards.len()).map(|at| (Effect::Restrict, format!("guards.{at}.tools")));
    lists.into_iter().chain(guards)
}

/// Unlike a glob that covers other servers too.
fn is_about(effect: Effect, entry: &str, server: &ServerName) -> bool {
    match effect {
        Effect::DenyServer => entry.eq_ignore_ascii_case(server),
        Effect::Grant | Effect::Restrict => server_in(entry) == Some(server),
    }
}
