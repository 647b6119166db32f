//! Lists, adds and removes agents, and says how each connects and what a builder is working on.

use std::collections::HashMap;

use somahub_api::{Agent, AgentKind, Connect, Connections, Millis, NewAgent, Removed, Work};
use somahub_config::Changed;
use somahub_hub::snapshot::View;
use somahub_identity::OPERATOR;
use somahub_policy::{AgentName, Kind};
use somahub_store::{Role, now_ms};

use crate::{
    error::{Error, Result},
    operations::{Deed, Operations, view_of},
    snippets::{self, Address},
};

/// What the store knows about agents.
pub(crate) struct Presence {
    last_seen: HashMap<String, Millis>,
    live_tokens: HashMap<String, u32>,
}

impl Presence {
    pub(crate) fn agent(&self, view: &View) -> Agent {
        let (name, profile) = (view.agent.name.as_str(), view.agent.profile.clone());
        Agent {
            name: name.into(),
            description: profile.description.unwrap_or_default(),
            icon: profile.icon,
            color: profile.color,
            role: profile.role,
            kind: kind_of(view),
            steering: view.agent.file.steering,
            tool_search: view.agent.file.tool_search,
            token_count: self.live_tokens.get(name).copied().unwrap_or_default(),
            last_seen_at: self.last_seen.get(name).copied(),
        }
    }
}

pub(crate) fn kind_of(view: &View) -> AgentKind {
    match view.agent.policy.kind() {
        Kind::Chat => AgentKind::Chat,
        Kind::Builder => AgentKind::Builder,
    }
}

impl Operations {
    pub(crate) async fn agents(&self) -> Result<Vec<Agent>> {
        let presence = self.presence().await?;
        Ok(self.hub.snapshot().views().into_iter().map(|view| presence.agent(view)).collect())
    }

    pub(crate) async fn add_agent(&self, new: NewAgent) -> Result<Agent> {
        let name = AgentName::parse(new.name.trim())?;
        if name.eq_ignore_ascii_case(OPERATOR) {
            return Err(Error::invalid(format!(
                "`{OPERATOR}` is the name of your own calls in the audit; choose another"
            )));
        }
        let kind = match new.kind {
            AgentKind::Chat => Kind::Chat,
            AgentKind::Builder => Kind::Builder,
        };
        let created = name.clone();
        // An earlier agent of this name may have lost its files by hand, even a moment ago.
        self.hub.sources().apply(Changed::Agent(name.clone())).await;
        if self.hub.snapshot().view(&name).is_none() {
            let (config, name) = (self.hub.config(), name.clone());
            self.hub.sources().edit_roster(move |roster| roster.remove_agent(&config, &name)).await;
        }
        self.edit(Changed::Agent(name.clone()), move |home| {
            home.create_agent(&created, kind, None)
        })
        .await?;
        let summary = &format!("Added the {} agent {name}", new.kind);
        self.record(Deed { action: "agent.add", summary, ..Deed::default() });
        Ok(self.presence().await?.agent(view_of(&self.hub.snapshot(), &name)?))
    }

    pub(crate) async fn remove_agent(&self, agent: &str) -> Result<Removed> {
        let name = view_of(&self.hub.snapshot(), agent)?.agent.name.clone();
        let place =
            self.edit(Changed::Agent(name.clone()), move |home| home.remove_agent(&name)).await?;
        self.record(Deed {
            action: "agent.remove",
            summary: &format!("Removed the agent {agent}"),
            ..Deed::default()
        });
        Ok(Removed { moved_to: place.display().to_string() })
    }

    pub(crate) async fn connect(
        &self,
        agent: &str,
        Connect { token }: Connect,
    ) -> Result<Connections> {
        view_of(&self.hub.snapshot(), agent)?;
        let url = format!("{}/mcp", self.url());
        // Desktop apps start with a short PATH, and in a folder of their own.
        let program = std::env::current_exe().ok().filter(|program| program.exists());
        let mut snippets = snippets::for_every_client(&Address {
            url: &url,
            token: token.as_deref(),
            program: program
                .as_deref()
                .and_then(|program| program.to_str())
                .unwrap_or(somahub_hub::NAME),
            home: &std::path::absolute(self.hub.home().root())?.to_string_lossy(),
            agent,
        });
        let of_bridge = self.bridge_token(agent).await?;
        for snippet in &mut snippets {
            let token = if snippet.needs_token { &token } else { &of_bridge };
            snippet.in_use =
                token.as_ref().is_some_and(|token| self.hub.authenticator().was_shown(token));
        }
        let last_seen_at = self.hub.audit().last_seen().await?.remove(agent);
        Ok(Connections { url, snippets, last_seen_at, now: now_ms() })
    }

    pub(crate) async fn work(&self, agent: &str) -> Result<Work> {
        view_of(&self.hub.snapshot(), agent)?;
        let saved = self.hub.store().builder_state(agent).await?;
        Ok(Work {
            tasks: serde_json::from_str(saved.tasks.as_deref().unwrap_or("[]"))?,
            plan: saved.plan,
        })
    }

    pub(crate) async fn presence(&self) -> Result<Presence> {
        let (mut live_tokens, now) = (HashMap::new(), now_ms());
        for token in self.hub.store().tokens().await? {
            if token.role == Role::Agent && !token.is_expired(now) {
                *live_tokens.entry(token.owner).or_default() += 1;
            }
        }
        Ok(Presence { last_seen: self.hub.audit().last_seen().await?, live_tokens })
    }
}
