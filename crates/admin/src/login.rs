//! OAuth logins to servers: beginning, finishing and dropping them.

use std::sync::Arc;

use serde_json::json;
use somahub_api::{Done, ErrorKind, LoggedIn, Login, LoginRedirect, LoginStarted};
use somahub_config::{Auth, Instances, Transport};
use somahub_gateway::{
    Health, State,
    auth::{self, Callback, LoginError},
};
use somahub_hub::{
    Hub,
    credentials::{Account, Begun},
    server::Server,
    snapshot::{Group, Snapshot},
};
use somahub_identity::Operator;

use crate::{
    error::{Error, Result},
    operations::{Deed, Operations, view_of},
    servers::no_such_server,
};

const KEPT_OUTCOMES: usize = 64;

impl Operations {
    pub(crate) async fn start_login(&self, name: &str, login: Login) -> Result<LoginStarted> {
        self.require_running()?;
        let (snapshot, agent) = (self.hub.snapshot(), login.agent.as_deref());
        let server = server_of(&snapshot, name, agent)?;
        if !server.entry.enabled {
            return Err(Error::invalid(format!("`{name}` is disabled; enable it first")));
        }
        let login = self.login_of(&snapshot, server, agent).ok_or_else(|| no_login(server))?;
        let attempt = login.begin(&format!("{}/oauth/callback", self.url())).await;
        let attempt = attempt.map_err(|error| failure(name, error))?;
        let url = attempt.url().into();
        let (account, operator) = (account(name, agent), self.operator.clone());
        self.hub.logins().begin(Begun { attempt, account, operator });
        Ok(LoginStarted { url })
    }

    pub(crate) async fn finish_login(&self, redirect: LoginRedirect) -> Result<LoggedIn> {
        self.require_running()?;
        let address = redirect.url.trim().split('#').next().unwrap_or_default();
        let Some((_, query)) = address.split_once('?') else {
            return Err(Error::invalid("give the whole address, with its `code` and `state`"));
        };
        let Self { hub, state, .. } = self;
        finish(hub, query, |operator| Self { hub: hub.clone(), state: state.clone(), operator })
            .await
    }

    pub(crate) async fn login_outcome(&self, started: LoginStarted) -> Result<Option<LoggedIn>> {
        let outcomes = self.state.login_outcomes.lock();
        let ended = outcomes.iter().find(|(url, _)| *url == started.url);
        Ok(ended.map(|(_, outcome)| outcome.clone()).transpose()?)
    }

    pub(crate) async fn drop_login(&self, name: &str, login: Login) -> Result<Done> {
        let (snapshot, agent) = (self.hub.snapshot(), login.agent.as_deref());
        // An agent's login can still be dropped once its server has become a shared one.
        let server = server_of(&snapshot, name, None)?;
        agent.map(|agent| view_of(&snapshot, agent)).transpose()?;
        if let Transport::Stdio(_) = server.entry.transport {
            return Err(no_login(server));
        }
        self.hub.logins().abandon(&account(name, agent));
        match self.login_of(&snapshot, server, agent) {
            Some(login) => login.forget().await.map_err(|error| failure(name, error.into()))?,
            None => _ = self.hub.store().drop_credential(name, agent).await?,
        }
        self.record_login("server.logout", "Logged out of", name, agent);
        self.reconnect_as(server, agent).await;
        Ok(Done::OK)
    }

    /// The logins that are stored for a server as it is now configured.
    pub(crate) async fn logins(&self, snapshot: &Snapshot, name: &str) -> Result<Vec<Login>> {
        let agents = snapshot.views().into_iter().map(|view| Some(view.agent.name.as_str()));
        let holders: Vec<_> = [None].into_iter().chain(agents).collect();
        let mut logins = Vec::new();
        for agent in holders {
            let server = server_of(snapshot, name, agent).ok();
            let Some(login) = server.and_then(|server| self.login_of(snapshot, server, agent))
            else {
                continue;
            };
            if login.exists().await {
                logins.push(Login { agent: agent.map(Into::into) });
            }
        }
        Ok(logins)
    }

    fn login_of(
        &self,
        snapshot: &Snapshot,
        server: &Server,
        agent: Option<&str>,
    ) -> Option<auth::Login> {
        let keyring = server.keyring.as_ref()?;
        if let Some(agent) = agent {
            let name = &snapshot.view(agent)?.agent.name;
            keyring.fit(agent, &self.hub.home().agent_env(&snapshot.settings.env, name));
        }
        keyring.login(agent)
    }

    /// Keeps the outcome for whoever began the login, who is not the one that the browser tells.
    async fn complete(self, begun: Begun, query: String) -> Result<LoggedIn> {
        let url = begun.attempt.url().to_owned();
        let outcome = self.redeem(begun, query).await;
        let outcome =
            outcome.map_err(|error| error.into_api(&self.hub.snapshot().settings.redactor));
        let mut outcomes = self.state.login_outcomes.lock();
        if outcomes.len() == KEPT_OUTCOMES {
            outcomes.pop_front();
        }
        outcomes.push_back((url, outcome.clone()));
        Ok(outcome?)
    }

    async fn redeem(&self, begun: Begun, query: String) -> Result<LoggedIn> {
        let (name, agent) = (begun.account.server.as_str(), begun.account.agent.as_deref());
        // The server or the agent may have been removed while the person was away.
        server_of(&self.hub.snapshot(), name, agent)?;
        begun.attempt.finish(&Callback(&query)).await.map_err(|error| failure(name, error))?;
        self.record_login("server.login", "Logged in to", name, agent);
        let snapshot = self.hub.snapshot();
        self.reconnect_as(server_of(&snapshot, name, agent)?, agent).await;
        Ok(LoggedIn { server: name.into(), agent: agent.map(Into::into) })
    }

    /// A session belongs to the login that it was opened with.
    async fn reconnect_as(&self, server: &Server, agent: Option<&str>) {
        match agent {
            _ if !server.entry.enabled || server.keyring.is_none() => return,
            Some(agent) => server.upstream.reconnect_agent(agent).await,
            None => server.upstream.reconnect().await,
        };
        self.hub.current().note_health_change();
        self.hub.sources().refresh().await;
    }

    fn record_login(&self, action: &str, verb: &str, server: &str, agent: Option<&str>) {
        let (summary, details) = match agent {
            Some(agent) => (format!("{verb} {server} for {agent}"), json!({"agent": agent})),
            None => (format!("{verb} {server}"), json!(null)),
        };
        self.record(Deed { action, summary: &summary, server, details, ..Deed::default() });
    }
}

/// Ends a login with the query that the browser was sent back with, as the operator who began it.
pub(crate) async fn finish(
    hub: &Hub,
    query: &str,
    operations_of: impl FnOnce(Operator) -> Operations,
) -> Result<LoggedIn> {
    let begun = hub.logins().take(&Callback(query));
    let begun = begun
        .ok_or_else(|| Error::invalid("no login is waiting for this `state`; begin it again"))?;
    // On a task of its own, since the code is good once and the browser may not wait.
    tokio::spawn(operations_of(begun.operator.clone()).complete(begun, query.into())).await?
}

/// Whether the shared login lacks scopes or has stopped working, whatever the server's 401 said.
pub(crate) fn would_help(server: &Server, health: &Health) -> bool {
    let login = server.keyring.as_ref().and_then(|keyring| keyring.login(None));
    login.is_some_and(|login| {
        !login.lacking_scopes().is_empty() || health.state == State::NeedsAuth && login.is_in_use()
    })
}

pub(crate) fn scope_warnings(group: &Group) -> Vec<String> {
    let Some(keyring) = group.server().and_then(|server| server.keyring.as_ref()) else {
        return Vec::new();
    };
    let holders = [None].into_iter().chain(keyring.agents().into_iter().map(Some));
    let warnings = holders.filter_map(|agent| {
        let scopes = keyring.login(agent.as_deref())?.lacking_scopes().join(" ");
        let whose = agent.map_or("The login".into(), |agent| format!("The login of {agent}"));
        let advice = "Log in again to grant that.";
        (!scopes.is_empty()).then(|| format!("{whose} lacks `{scopes}` for a call. {advice}"))
    });
    warnings.collect()
}

/// Fails unless there is such a server, with a login of its own for `agent` if one is named.
fn server_of<'s>(
    snapshot: &'s Snapshot,
    name: &str,
    agent: Option<&str>,
) -> Result<&'s Arc<Server>> {
    let server = snapshot.catalogue.server(name).and_then(|group| group.server());
    let server = server.ok_or_else(|| Error::not_found(no_such_server(snapshot, name)))?;
    if let Some(agent) = agent {
        view_of(snapshot, agent)?;
        if server.entry.instances == Instances::Shared {
            return Err(Error::invalid(format!(
                "all agents share one login to `{name}`; set `instances: per-agent` for one each"
            )));
        }
    }
    Ok(server)
}

fn account(server: &str, agent: Option<&str>) -> Account {
    Account { server: server.into(), agent: agent.map(Into::into) }
}

fn no_login(Server { name, entry, .. }: &Server) -> Error {
    let cause = match &entry.transport {
        Transport::Stdio(_) => "is a program, which gets its secrets from `env`",
        Transport::Http(http) if matches!(http.auth, Some(Auth::OauthRefresh(_))) => {
            "takes its token from a credential file; log in with the program that writes it"
        }
        Transport::Http(_) => "has a variable that is not set, or a URL that is not valid",
    };
    Error::invalid(format!("`{name}` {cause}"))
}

fn failure(server: &str, error: LoginError) -> Error {
    let kind = match error {
        LoginError::Unsupported(_) | LoginError::Late | LoginError::Denied(_) => ErrorKind::Invalid,
        LoginError::Remote(_) => ErrorKind::Upstream,
        LoginError::NotStored(_) => ErrorKind::Internal,
    };
    kind.because(format!("`{server}`: {error}")).into()
}
