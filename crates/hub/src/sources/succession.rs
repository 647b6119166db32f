//! Clears what a server or an agent that has gone left under its name, so that none inherits it.
//!
//! The roster says what is owed, and is saved with that. So what fails here is tried again, also
//! after a restart.

use std::sync::Arc;

use somahub_config::{Home, Roster};
use somahub_identity::Authenticator;
use somahub_policy::{AgentName, ServerName, server_in};
use somahub_store::{Role, Store, StoreError};
use tokio::task::spawn_blocking;

use super::files::Files;
use crate::inbox::Inbox;

pub(crate) struct Succession {
    home: Home,
    store: Store,
    authenticator: Arc<Authenticator>,
    inbox: Arc<Inbox>,
    /// As the home has it.
    saved: Arc<Roster>,
}

impl Succession {
    pub(crate) async fn open(
        home: Home,
        store: Store,
        authenticator: Arc<Authenticator>,
        inbox: Arc<Inbox>,
        files: &mut Files,
    ) -> Result<Self, StoreError> {
        let saved = files.settings.roster.clone();
        // The roster may be newer than the tokens, or lost.
        let tokens = store.tokens().await?.into_iter().filter(|token| token.role == Role::Agent);
        let holders = tokens.filter_map(|token| AgentName::parse(&token.owner).ok());
        files.edit_roster(|roster| roster.remember_agents(holders));
        Ok(Self { home, store, authenticator, inbox, saved })
    }

    pub(super) fn is_settled(roster: &Roster) -> bool {
        roster.agents_to_forget.is_empty() && roster.servers_to_forget.is_empty()
    }

    pub(super) async fn settle(&mut self, files: &mut Files) {
        let owed = files.settings.roster.clone();
        for agent in &owed.agents_to_forget {
            match self.forget_agent(agent).await {
                Ok(()) => files.edit_roster(|roster| _ = roster.agents_to_forget.remove(agent)),
                Err(error) => {
                    tracing::error!(%error, %agent, "cannot clear what a removed agent left")
                }
            }
        }
        for server in &owed.servers_to_forget {
            match self.forget_server(server).await {
                Ok(()) => files.edit_roster(|roster| _ = roster.servers_to_forget.remove(server)),
                Err(error) => {
                    tracing::error!(%error, %server, "cannot clear what a removed server left")
                }
            }
        }
        let (home, roster) = (self.home.clone(), files.settings.roster.clone());
        if roster != self.saved {
            match spawn_blocking(move || home.save_roster(&roster).map(|()| roster)).await {
                Ok(Ok(saved)) => self.saved = saved,
                Ok(Err(error)) => tracing::warn!(%error, "the roster is not saved"),
                Err(_stopping) => {}
            }
        }
    }

    /// Takes the agents that have gone out of the servers' `agents`. Says whether `config.yaml` has
    /// changed. Where it cannot be edited, such a name still grants nothing, and `check` says so.
    pub(super) async fn remove_stale_names(&self, roster: &Roster) -> bool {
        let mut has_changed = false;
        for (agent, servers) in roster.stale_names().clone() {
            let (home, servers) = (self.home.clone(), Vec::from_iter(servers));
            let left = spawn_blocking(move || home.leave_servers(&agent, &servers).is_ok());
            has_changed |= left.await.unwrap_or_default();
        }
        has_changed
    }

    async fn forget_agent(&self, agent: &AgentName) -> Result<(), StoreError> {
        // One by one first, which works even on a full disk.
        for token in self.store.tokens().await? {
            if token.role == Role::Agent && token.owner == agent.as_str() {
                self.authenticator.revoke(&token.id).await?;
            }
        }
        self.store.forget_agent(agent).await?;
        self.inbox.touch();
        self.store.audit().forget_agent(agent).await
    }

    async fn forget_server(&self, server: &ServerName) -> Result<(), StoreError> {
        for allowance in self.store.allowances().await? {
            if server_in(&allowance.tool) == Some(server) {
                self.inbox.allowances.withdraw(&allowance.agent, &allowance.tool).await?;
            }
        }
        self.inbox.touch();
        self.store.forget_server(server).await
    }
}
