//! What would outlive a server's entry, and removing that along with it.

use somahub_api::{Leftovers, Purged};
use somahub_config::Changed;
use somahub_policy::{Rules, ServerName, server_in};

use crate::{
    error::Result,
    operations::{Deed, Operations, view_of},
};

impl Operations {
    pub(crate) async fn server_leftovers(&self, server: &str) -> Result<Leftovers> {
        let (snapshot, name) = (self.hub.snapshot(), server.to_owned());
        let mut variables = self.with_home(move |home| Ok(home.variables_only_of(&name)?)).await?;
        let skills = &snapshot.settings.skills.skills;
        variables.retain(|name| !skills.iter().any(|skill| skill.requires.env_vars.contains(name)));
        let naming =
            snapshot.views().into_iter().filter(|view| names(&view.agent.file.rules, server));
        Ok(Leftovers {
            agents: naming.map(|view| view.agent.name.to_string()).collect(),
            variables,
        })
    }

    /// The entry goes first, so that no rule leaves while the server can still be called.
    pub(crate) async fn purge_server(&self, server: &str, wanted: Leftovers) -> Result<Purged> {
        let Leftovers { agents, variables } = self.server_leftovers(server).await?;
        self.remove_server(server).await?;
        let mut notes = Vec::new();
        for agent in agents.iter().filter(|agent| wanted.agents.contains(agent)) {
            let dropped = self.drop_rules(agent, server).await;
            notes.extend(dropped.err().map(|error| format!("Rules of {agent} stay: {error}")));
        }
        for variable in variables.into_iter().filter(|variable| wanted.variables.contains(variable))
        {
            let summary = &format!("Removed {variable}");
            match self.edit(Changed::Env, move |home| home.unset_env(&variable)).await {
                Ok(_) => self.record(Deed {
                    action: "secret.remove",
                    summary,
                    server,
                    ..Deed::default()
                }),
                Err(error) => notes.push(format!("A variable stays: {error}")),
            }
        }
        Ok(Purged { notes })
    }

    async fn drop_rules(&self, agent: &str, server: &str) -> Result<()> {
        let (agent, name) =
            (view_of(&self.hub.snapshot(), agent)?.agent.name.clone(), ServerName::parse(server)?);
        let summary = &format!("Dropped {agent}'s rules for {server}");
        self.edit(Changed::Agent(agent.clone()), move |home| {
            home.drop_grants(&agent, &name)?;
            home.drop_restrictions(&agent, &name)
        })
        .await?;
        self.record(Deed { action: "rules.drop", summary, server, ..Deed::default() });
        Ok(())
    }
}

fn names(rules: &Rules, server: &str) -> bool {
    let guarded = rules.guards.iter().flat_map(|guard| &guard.tools);
    let mut tools =
        rules.tools.deny.iter().chain(&rules.tools.allow).chain(&rules.ask).chain(guarded);
    tools.any(|entry| server_in(entry) == Some(server))
        || rules.denied_servers.iter().any(|it| it == server)
}
