//! Adds servers for the agents that were ticked. The others are denied first, so that none has a server for a moment.

use std::sync::Arc;

use serde_json::json;
use somahub_api::{AddServers, Added};
use somahub_config::{Change, Changed, import::NewServer};
use somahub_hub::{Mode, snapshot::View};
use somahub_policy::{AgentName, Kind, ServerName, Switch, Tool as Row};
use tokio::time::timeout;

use crate::{
    drafts,
    error::Result,
    operations::{Deed, Operations, view_of},
};

impl Operations {
    pub(crate) async fn add_servers(
        &self,
        AddServers { source, only, agents }: AddServers,
    ) -> Result<Added> {
        let editing = self.state.editing_config.lock().await;
        let (url, file) = (self.url(), source.file.clone());
        let plan = self.with_home(move |home| drafts::plan(&source, home, &url)).await?;
        let servers = match &only {
            Some(names) => names
                .iter()
                .map(|name| drafts::named(&plan, name).cloned())
                .collect::<Result<_>>()?,
            None => plan.servers.clone(),
        };
        let mut added = Added {
            servers: drafts::names(&servers),
            secrets: servers.iter().flat_map(|new| new.secrets.keys().cloned()).collect(),
            notes: drafts::left_out(&plan),
        };
        if servers.is_empty() {
            return Ok(added);
        }
        added.notes.extend(servers.iter().flat_map(|new| &new.notes).cloned());
        added.notes.extend(file.map(|file| {
            format!("{file} is unchanged. Entries left there bypass the hub, so remove them there.")
        }));

        let snapshot = self.hub.snapshot();
        let (mut ticked, mut others) = (Vec::new(), Vec::new());
        if let Some(agents) = &agents {
            agents.iter().try_for_each(|agent| view_of(&snapshot, agent).map(drop))?;
            for view in snapshot.views() {
                let name = &view.agent.name;
                match view.agent.policy.tools_lock() {
                    Some(_) => {
                        added.notes.extend(servers.iter().map(|new| by_hand(view, &new.name)))
                    }
                    None if agents.iter().any(|agent| agent == name.as_str()) => {
                        ticked.push(view.clone())
                    }
                    None => others.push(name.clone()),
                }
            }
        }
        let names: Vec<_> = servers.iter().map(|new| new.name.clone()).collect();
        let mut denials = Vec::new();
        if let Err(error) = self.deny_then_add(&others, servers, &mut denials).await {
            self.withdraw_unused(denials, &names).await;
            return Err(error);
        }
        drop(editing);

        for view in ticked {
            for server in names.iter().filter(|server| needs_switching_on(&view, server)) {
                added.notes.extend(self.switch_on(&view.agent.name, server).await);
            }
        }
        Ok(added)
    }

    async fn deny_then_add(
        &self,
        denied: &[AgentName],
        servers: Vec<NewServer>,
        denials: &mut Vec<(AgentName, Change)>,
    ) -> Result<()> {
        let names: Arc<[ServerName]> = servers.iter().map(|new| new.name.clone()).collect();
        for agent in denied {
            let (name, names) = (agent.clone(), names.clone());
            let denying = self.edit(Changed::Agent(agent.clone()), move |home| {
                home.click(&name, |policy| {
                    let edits: Result<Vec<_>, _> =
                        names.iter().map(|server| policy.deny_server(server)).collect();
                    Ok(edits?.concat())
                })
            });
            denials.push((agent.clone(), denying.await?));
        }
        let mut outcome = Ok(());
        for new in servers {
            outcome = self.add(new, denied).await;
            if outcome.is_err() {
                break;
            }
        }
        self.apply_servers().await;
        outcome
    }

    async fn add(&self, new: NewServer, denied: &[AgentName]) -> Result<()> {
        let server = &new.name.clone();
        // An earlier server of this name may have been deleted by hand. Its logins are not this one's.
        self.hub.store().forget_server(server).await?;
        self.with_home(move |home| Ok(home.add_server(&new)?)).await?;
        let (summary, details) = (&format!("Added {server}"), json!({"deniedTo": denied}));
        self.record(Deed { action: "server.add", summary, server, details, ..Deed::default() });
        Ok(())
    }

    /// Takes the denials back, unless one of the servers was added after all.
    async fn withdraw_unused(&self, denials: Vec<(AgentName, Change)>, servers: &[ServerName]) {
        let config = self.hub.snapshot().settings.config.clone();
        if !servers.iter().any(|server| config.servers.contains_key(server)) {
            for (agent, change) in denials {
                // A denial that stays grants nothing.
                _ = self.edit(Changed::Agent(agent), move |home| home.undo(&change)).await;
            }
        }
    }

    /// Shows all of a new server's tools to an agent, once they are known. Says so if it cannot.
    async fn switch_on(&self, agent: &str, server: &str) -> Option<String> {
        let group = self.hub.snapshot().catalogue.server(server).cloned();
        if let Some(running) = group
            .as_ref()
            .and_then(|group| group.server())
            .filter(|_| self.hub.mode() == Mode::Serve)
        {
            let mut health = running.upstream.health();
            _ = timeout(
                running.entry.connect_timeout,
                health.wait_for(|health| !health.first_attempt),
            )
            .await;
            self.hub.sources().refresh().await;
        }
        let view = self.hub.snapshot().view(agent)?.clone();
        let rows = view.catalogue.server(server).into_iter().flat_map(|group| group.rows());
        let names: Vec<_> = rows.map(|row| row.name().to_owned()).collect();
        let cause = match names.is_empty() {
            true => "its tools are not known yet".into(),
            false => self.switch_tools(view, names, Switch::Show).await.err()?.to_string(),
        };
        Some(format!(
            "{server} is still off for {agent}, because {cause}. Switch it on under Abilities."
        ))
    }
}

/// What rules that may not be edited make of a new server.
fn by_hand(view: &View, server: &ServerName) -> String {
    let (agent, any_row) = (&view.agent.name, Row::resources(server));
    let verdict = if view.sees(&any_row) { "gets" } else { "does not get" };
    format!(
        "{agent} has hand-written rules, by which it {verdict} {server}. Edit them to change that."
    )
}

/// A chat agent has a new server at once, unless an earlier one of that name was denied to it.
fn needs_switching_on(view: &View, server: &ServerName) -> bool {
    view.agent.policy.kind() == Kind::Builder || view.agent.policy.denies_server(server)
}
