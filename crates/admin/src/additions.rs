//! Adds servers. The agents that were ticked go into each entry, so no other has it for a moment.

use indexmap::IndexSet;
use serde_json::json;
use somahub_api::{AddServers, Added};
use somahub_config::{Changed, import::NewServer};
use somahub_policy::{AgentName, Gates, Kind, Reason, ServerName, Tool as Row, server_in};

use crate::{
    drafts,
    error::Result,
    holds::holds_on,
    operations::{Deed, Operations, view_of},
};

impl Operations {
    pub(crate) async fn add_servers(
        &self,
        AddServers { source, only, agents }: AddServers,
    ) -> Result<Added> {
        let _editing = self.state.editing_config.lock().await;
        // A server of the same name may have been deleted by hand a moment ago.
        self.hub.sources().apply(Changed::Config).await;
        let (url, file, snapshot) = (self.url(), source.file.clone(), self.hub.snapshot());
        let ticked = |names: Vec<String>| {
            let views = names.iter().map(|name| view_of(&snapshot, name));
            views.map(|view| Ok(view?.agent.name.clone())).collect::<Result<IndexSet<_>>>()
        };
        let ticked = agents.map(ticked).transpose()?.map(Vec::from_iter);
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

        let names: Vec<_> = servers.iter().map(|new| new.name.clone()).collect();
        let outcome = self.write_entries(servers, ticked.as_deref()).await;
        self.apply_servers().await;
        outcome?;
        for server in &names {
            added.notes.extend(self.drop_inherited_grants(server).await);
            for agent in ticked.iter().flatten() {
                added.notes.extend(self.open_to(agent, server).await);
            }
            added
                .notes
                .extend(holds_on(&self.hub.snapshot(), server).iter().map(|it| it.explain()));
        }
        Ok(added)
    }

    async fn write_entries(
        &self,
        servers: Vec<NewServer>,
        ticked: Option<&[AgentName]>,
    ) -> Result<()> {
        for mut new in servers {
            new.entry.agents = ticked.map(Vec::from).or(new.entry.agents);
            let (server, details) = (&new.name.clone(), json!({"agents": new.entry.agents}));
            // An earlier server of this name may have had the same address. Its logins are not this one's.
            self.hub.store().forget_server(server).await?;
            self.with_home(move |home| Ok(home.add_server(&new)?)).await?;
            let summary = &format!("Added {server}");
            self.record(Deed { action: "server.add", summary, server, details, ..Deed::default() });
        }
        Ok(())
    }

    /// Removes what switches allowed builders of an earlier server of this name, and says so.
    async fn drop_inherited_grants(&self, server: &ServerName) -> Vec<String> {
        let (snapshot, mut notes) = (self.hub.snapshot(), Vec::new());
        for hold in holds_on(&snapshot, server).into_iter().filter(|hold| hold.was.is_none()) {
            for agent in &hold.agents {
                let kind = snapshot.view(agent).map(|view| view.agent.policy.kind());
                if kind == Some(Kind::Builder)
                    && self.settle_for(&snapshot, agent, hold, true).await.is_ok()
                {
                    notes.push(format!(
                        "{agent}'s allow rules for the earlier {server} were removed."
                    ));
                }
            }
        }
        notes
    }

    /// Undoes the hiding of an earlier server of this name. Says so if the agent's rules still hide it.
    async fn open_to(&self, agent: &AgentName, server: &ServerName) -> Option<String> {
        let (name, reopened) = (agent.clone(), server.clone());
        let reopening = self.edit(Changed::Agent(agent.clone()), move |home| {
            home.edit_rules(&name, &Gates::default(), |policy| Ok(policy.plan_reopening(&reopened)))
        });
        let refusal = reopening.await.err().map(|error| format!(" ({error})")).unwrap_or_default();
        let policy = self.hub.snapshot().view(agent)?.agent.policy.clone();
        let decision = policy.decide(&Row::resources(server));
        let is_chosen_by_name =
            policy.rules().tools.allow.iter().any(|it| server_in(it) == Some(server));
        let is_hidden = match decision.reason {
            Reason::NotIn(_) => !is_chosen_by_name,
            _ => !decision.is_visible(),
        };
        is_hidden
            .then(|| format!("{agent} does not get {server} yet: {}{refusal}.", decision.reason))
    }
}
