//! Servers that are held back from agents whose rules were written for another name or server.

use serde_json::json;
use somahub_api::{Done, HeldBack, SettleRules};
use somahub_config::{Changed, Hold};
use somahub_hub::snapshot::Snapshot;
use somahub_policy::{AgentName, Renaming};

use crate::{
    error::{Error, Result},
    operations::{Deed, Operations},
    servers::no_such_server,
};

impl Operations {
    pub(crate) async fn settle_rules(
        &self,
        server: &str,
        SettleRules { drop }: SettleRules,
    ) -> Result<Done> {
        let _editing = self.state.editing_config.lock().await;
        // The entry may have been renamed a moment ago.
        self.apply_servers().await;
        let snapshot = self.hub.snapshot();
        if !snapshot.settings.config.server_names().any(|name| name == server) {
            return Err(Error::not_found(no_such_server(&snapshot, server)));
        }
        let mut holds = holds_on(&snapshot, server);
        let Some(is_renamed) = holds.first().map(|hold| hold.was.is_some()) else {
            return Err(Error::conflict(format!("`{server}` is not held back from any agent")));
        };
        // Keeping an earlier server's grants is another decision than following a new name.
        holds.retain(|hold| hold.was.is_some() == is_renamed);
        for hold in holds.into_iter().cloned() {
            let views = snapshot.views().into_iter().filter(|view| {
                // An agent that is not held may have allow rules to carry.
                hold.agents.contains(&view.agent.name) || (!drop && view.agent.problem.is_none())
            });
            let mut outcome = Ok(());
            for view in views {
                outcome =
                    outcome.and(self.settle_for(&snapshot, &view.agent.name, &hold, drop).await);
            }
            outcome?;

            let was = hold.was.as_ref().unwrap_or(&hold.server);
            let (action, summary) = match drop {
                true => ("rules.drop", &format!("Dropped the rules for the earlier {was}")),
                false => ("rules.carry", &format!("Gave {server} the rules for the earlier {was}")),
            };
            let details = json!({"agents": hold.agents});
            self.record(Deed { action, summary, server, details, ..Deed::default() });
            self.hub.sources().edit_roster(move |roster| roster.release(&hold)).await;
        }
        Ok(Done::OK)
    }

    pub(crate) async fn settle_for(
        &self,
        snapshot: &Snapshot,
        agent: &AgentName,
        hold: &Hold,
        drop: bool,
    ) -> Result<()> {
        let (agent, Hold { server, was, .. }) = (agent.clone(), hold.clone());
        // Rules with a name that is in use again are that other server's too.
        let is_taken = snapshot.settings.config.server_names().any(|it| was.as_deref() == Some(it));
        self.edit(Changed::Agent(agent.clone()), move |home| {
            match (&was, drop) {
                (Some(from), false) => {
                    home.carry_rules(&agent, Renaming { from, to: &server }, is_taken)?
                }
                (Some(was), true) if !is_taken => home.drop_restrictions(&agent, was)?,
                (None, true) => home.drop_grants(&agent, &server)?,
                _ => return Ok(()),
            };
            Ok(())
        })
        .await
    }
}

pub(crate) fn holds_on<'s>(snapshot: &'s Snapshot, server: &str) -> Vec<&'s Hold> {
    snapshot.settings.roster.holds_on(&snapshot.settings.config, server)
}

pub(crate) fn held_back(snapshot: &Snapshot, server: &str) -> Option<HeldBack> {
    holds_on(snapshot, server).first().map(|hold| HeldBack {
        was: hold.was.as_ref().unwrap_or(&hold.server).to_string(),
        renamed: hold.was.is_some(),
        agents: hold.agents.iter().map(ToString::to_string).collect(),
        message: hold.explain(),
    })
}
