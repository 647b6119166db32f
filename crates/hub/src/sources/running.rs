//! One configured server: its upstream, and the lists that were last taken from it.

use std::{collections::BTreeMap, mem, sync::Arc, time::Duration};

use parking_lot::Mutex;
use somahub_config::{self as config, Env, Instances};
use somahub_gateway::{self as gateway, Health, Hook, OnSecret, State, Target, Upstream};
use somahub_kit::{
    provider::ErrorCategory,
    runtime::{self, Task},
    telemetry::{Kind, Record},
};
use somahub_policy::{AgentName, ServerName};
use somahub_sandbox::Sandbox;
use somahub_store::{Lister, Store};
use tokio::time::Instant;

use super::{
    files::Files,
    launcher::{ChangeSignal, Launcher},
    lists::{Distinct, Lists},
    upstream,
};
use crate::{
    Mode, agent::Agent, credentials::Keyring, server::Server, settings::Settings, snapshot::Entry,
};

/// How long a list waits for a server of which nothing is known yet.
const FIRST_LIST_PATIENCE: Duration = Duration::from_secs(3);

type Agents = BTreeMap<AgentName, Arc<Agent>>;

pub(super) struct Running {
    pub(super) server: Arc<Server>,
    settings: gateway::Settings,
    variables: Vec<Option<String>>,
    /// Agents' instances have it too, also where the shared one cannot start.
    sandbox: Sandbox,
    mode: Mode,
    lists: Lists,
    distinct: Distinct,
    started: Instant,
    _follower: Task,
}

impl Running {
    /// `outgoing` are the servers that are about to be retired. It takes the place of the one with
    /// its name, or with its command.
    pub(super) async fn start(
        Launcher { home, mode, store, logins, secrets, budget, .. }: &Launcher,
        signal: &ChangeSignal,
        files: &Files,
        (name, entry): (&ServerName, &config::Server),
        outgoing: &[Self],
    ) -> Self {
        let Settings { env, sandbox, .. } = &*files.settings;
        let settings = upstream::settings(name, entry, env, sandbox);
        let (secrets, server) = (secrets.clone(), name.clone());
        let on_secret: Hook<OnSecret> = Hook(Arc::new(move |token| secrets.hold(&server, token)));
        let keyring = Keyring::new(store, logins, name, &entry.transport, env, &on_secret)
            .filter(|_| *mode == Mode::Serve);
        let (on_secret, budget) = (Some(on_secret), Some(Hook(Arc::new(budget.clone()))));
        let mut started = gateway::Settings { on_secret, budget, ..settings.clone() };
        match mode {
            Mode::Serve => upstream::add_hooks(&mut started, entry, home, sandbox, keyring.clone()),
            Mode::Offline => started.target = Target::Disabled,
        }
        let predecessors = outgoing.iter().map(|old| &*old.server).filter(|old| {
            old.name == *name || upstream::fingerprint(&old.entry) == upstream::fingerprint(entry)
        });
        let stored = Lists::stored(store, Lister::shared(name), entry).await;
        let upstream =
            Upstream::start_after(predecessors.map(|old| &old.upstream), started, stored);
        let (name, entry, prompt_names) = (name.clone(), entry.clone(), Mutex::default());
        let server = Arc::new(Server { name, entry, upstream, keyring, prompt_names });

        let mut distinct = Distinct::default();
        for agent in files.agents.values() {
            if is_distinct(store, &server, agent).await {
                distinct.insert(agent.name.clone());
            }
        }
        let before = outgoing.iter().find(|old| old.server.name == server.name);
        let running = Self {
            lists: Lists::open(store, &server, &distinct, before.map(|old| &old.lists)).await,
            variables: server.entry.transport.values_in(env),
            mode: *mode,
            started: Instant::now(),
            _follower: runtime::spawn_owned(follow(signal.clone(), server.upstream.clone())),
            server,
            settings,
            sandbox: sandbox.clone(),
            distinct,
        };
        running.distinct.iter().for_each(|agent| running.list_for(agent));
        running
    }

    pub(super) fn needs_restart(&self, entry: &config::Server, settings: &Settings) -> bool {
        let Settings { env, sandbox, .. } = settings;
        self.server.entry.transport != entry.transport
            || self.variables != entry.transport.values_in(env)
            || entry.is_confined() && self.sandbox != *sandbox
            || !self.settings.can_retune_to(&upstream::settings(
                &self.server.name,
                entry,
                env,
                sandbox,
            ))
    }

    /// Takes what changed in the entry and needs no restart, such as a timeout or a result cap.
    pub(super) async fn amend(
        &mut self,
        store: &Store,
        entry: &config::Server,
        settings: &Settings,
    ) {
        let Server { name, upstream, keyring, .. } = &*self.server;
        upstream.retune(&upstream::settings(name, entry, &settings.env, &settings.sandbox));
        self.server = Arc::new(Server {
            name: name.clone(),
            entry: entry.clone(),
            upstream: upstream.clone(),
            keyring: keyring.clone(),
            prompt_names: Mutex::default(),
        });
        self.lists.amend(store, &self.server, &self.distinct).await;
        self.distinct.iter().for_each(|agent| self.list_for(agent));
    }

    /// Catches up with what the upstream has listed, and with pins that were accepted.
    pub(super) async fn catch_up(&mut self, store: &Store, agents: &Agents) {
        let mut news = self.lists.news();
        news.retain(|name| agents.contains_key(name));
        // It may have logged in since.
        for agent in news.iter().filter_map(|name| agents.get(name)) {
            if is_distinct(store, &self.server, agent).await {
                self.distinct.insert(agent.name.clone());
            }
        }
        self.lists.catch_up(store, &news, &self.distinct).await;
    }

    /// Restarts an agent's instances if its variables, which were `before`, differ for this server.
    pub(super) fn follow_variables(&mut self, agent: &Agent, before: &Env) {
        let Server { entry, upstream, .. } = &*self.server;
        let given = |env: &Env| (entry.transport.values_in(env), env.gap().is_some());
        if entry.instances != Instances::Shared && given(&agent.own_env) != given(before) {
            upstream.restart_agent(&agent.name);
            self.distinct.insert(agent.name.clone());
            self.list_for(&agent.name);
        }
    }

    pub(super) fn forget(&mut self, agent: &AgentName) {
        self.server.upstream.retire_agent(agent);
        self.distinct.remove(agent);
        self.lists.forget(agent);
    }

    pub(super) fn entry(&self) -> Entry {
        let serving = self.mode == Mode::Serve;
        let is_listed =
            |health: &Health| if serving { health.listed } else { self.server.entry.enabled };
        let awaited = self.lists.is_awaited().then_some(self.started + FIRST_LIST_PATIENCE);
        Entry { awaited, ..self.lists.entry(is_listed) }
    }

    /// An instance starts with its first call, but no agent calls a tool that was never listed.
    fn list_for(&self, agent: &AgentName) {
        let Server { entry, upstream, .. } = &*self.server;
        let is_given = entry.agents.as_ref().is_none_or(|given| given.contains(agent));
        if self.mode == Mode::Serve && entry.enabled && is_given {
            drop(upstream.start_agent(agent));
        }
    }
}

/// Whether the agent reaches the server with variables or a login of its own.
async fn is_distinct(store: &Store, Server { name, entry, .. }: &Server, agent: &Agent) -> bool {
    let has_variables = || entry.transport.values_in(&agent.own_env).iter().any(Option::is_some);
    entry.instances != Instances::Shared
        && (has_variables()
            || matches!(store.credential(name, Some(&agent.name)).await, Ok(Some(_))))
}

/// Refreshes the snapshot whenever the upstream's health or tools change.
async fn follow(signal: ChangeSignal, upstream: Upstream) {
    let (mut health, mut catalogue, mut agents) =
        (upstream.health(), upstream.catalogue(), upstream.agents());
    let (name, mut state) = (upstream.settings().name.clone(), State::Pending);
    loop {
        signal.raise();
        let now = upstream.best_health();
        let tools = catalogue.borrow().as_ref().map_or(0, |listed| listed.tools.len());
        if let Some(event) = event(&name, mem::replace(&mut state, now.state), now, tools) {
            signal.current.get().settings.telemetry.emit(event);
        }
        tokio::select! {
            _ = health.changed() => {}
            _ = catalogue.changed() => {}
            _ = agents.changed() => {}
        }
    }
}

fn event(server: &str, before: State, now: Health, tools: usize) -> Option<Record> {
    let record = |kind| Record::new(kind, server).data("id", server);
    match (now.state, now.trouble) {
        (state, _) if state == before => None,
        (State::Connected, _) => {
            Some(record(Kind::GatewayConnect).data("remoteToolCount", tools as u64))
        }
        (State::Failed | State::NeedsAuth, Some(trouble)) => {
            Some(record(Kind::GatewayError).error(ErrorCategory::Gateway, trouble.message))
        }
        _ => (before == State::Connected).then(|| record(Kind::GatewayDisconnect)),
    }
}
