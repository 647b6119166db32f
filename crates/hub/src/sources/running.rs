//! One configured server: its upstream, and the group of tools that was last made from it.

use std::{mem, sync::Arc, time::Duration};

use foldhash::HashSet;
use parking_lot::Mutex;
use somahub_config as config;
use somahub_gateway::{self as gateway, Health, Hook, State, Target, Upstream};
use somahub_kit::{
    provider::ErrorCategory,
    runtime::{self, Task},
    telemetry::{Kind, Record},
};
use somahub_policy::ServerName;
use somahub_sandbox::Sandbox;
use somahub_store::{Store, StoreError};
use tokio::time::Instant;

use super::{
    launcher::{ChangeSignal, Launcher},
    scout::Scout,
    upstream,
};
use crate::{
    Mode,
    credentials::Keyring,
    server::Server,
    settings::Settings,
    snapshot::{Entry, Group},
};

/// How long a list waits for a server of which nothing is known yet.
const FIRST_LIST_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Running {
    pub(super) server: Arc<Server>,
    settings: gateway::Settings,
    variables: Vec<Option<String>>,
    /// Agents' instances have it too, also where the shared one cannot start.
    sandbox: Sandbox,
    mode: Mode,
    group: Arc<Group>,
    withheld: HashSet<String>,
    started: Instant,
    scout: Scout,
    _follower: Task,
}

impl Running {
    pub(super) async fn start(
        Launcher { home, mode, store, logins, secrets, .. }: &Launcher,
        signal: &ChangeSignal,
        name: &ServerName,
        entry: &config::Server,
        Settings { env, sandbox, .. }: &Settings,
    ) -> Self {
        let settings = upstream::settings(name, entry, env, sandbox);
        let stored = stored_catalogue(store, name, entry).await;
        let mut started = settings.clone();
        let keyring = Keyring::new(store, logins, name, &entry.transport, env)
            .filter(|_| *mode == Mode::Serve);
        match mode {
            Mode::Serve => upstream::add_hooks(&mut started, entry, home, sandbox, keyring.clone()),
            Mode::Offline => started.target = Target::Disabled,
        }
        let (secrets, server) = (secrets.clone(), name.clone());
        started.on_secret = Some(Hook(Arc::new(move |token| secrets.hold(&server, token))));
        let upstream = Upstream::start(started, stored.clone());
        let follower = runtime::spawn_owned(follow(signal.clone(), &upstream));
        let scout = Scout::send(&upstream, home, store, signal);
        let server = Server {
            name: name.clone(),
            entry: entry.clone(),
            upstream,
            keyring,
            prompt_names: Mutex::default(),
        };
        let server = Arc::new(server);
        let mut running = Self {
            group: Arc::new(Group::of_server(server.clone(), None, |_| false)),
            withheld: HashSet::default(),
            mode: *mode,
            started: Instant::now(),
            scout,
            server,
            settings,
            sandbox: sandbox.clone(),
            variables: entry.transport.values_in(env),
            _follower: follower,
        };
        if let Some(stored) = stored {
            running.adopt(store, Arc::new(stored)).await;
        }
        running
    }

    /// Whether it would be started the same now, and so is left alone.
    pub(super) fn is_current(&self, entry: &config::Server, settings: &Settings) -> bool {
        let Settings { env, sandbox, .. } = settings;
        self.server.entry.transport == entry.transport
            && self.variables == entry.transport.values_in(env)
            && self.settings == upstream::settings(&self.server.name, entry, env, sandbox)
            && (self.sandbox == *sandbox || !entry.is_confined())
    }

    /// Takes what changed in the entry without touching the upstream, such as a result cap.
    pub(super) async fn amend(&mut self, store: &Store, entry: &config::Server) {
        let Server { name, upstream, keyring, .. } = &*self.server;
        self.server = Arc::new(Server {
            name: name.clone(),
            entry: entry.clone(),
            upstream: upstream.clone(),
            keyring: keyring.clone(),
            prompt_names: Mutex::default(),
        });
        let known = self.group.discovered().cloned();
        self.group = Arc::new(Group::of_server(self.server.clone(), None, |_| false));
        if let Some(known) = known {
            self.adopt(store, known).await;
        }
    }

    /// Catches up with what the upstream has listed, and with pins that were accepted.
    pub(super) async fn catch_up(&mut self, store: &Store) {
        let listed = self.server.upstream.catalogue().borrow().clone();
        match (listed, self.group.discovered().cloned()) {
            (Some(listed), known) if known.as_ref() != Some(&listed) => {
                if let Err(error) = save_catalogue(store, &self.server, &listed).await {
                    tracing::warn!(server = %self.server.name, %error, "its tools were not stored");
                }
                self.adopt(store, listed).await;
            }
            (_, Some(known)) if !self.withheld.is_empty() => {
                if let Ok(withheld) = store.withheld_tools(&self.server.name).await
                    && withheld.len() != self.withheld.len()
                {
                    self.adopt(store, known).await;
                }
            }
            _ => {}
        }
    }

    pub(super) fn entry(&self) -> Entry {
        let health = self.server.upstream.health();
        let (health, serving) = (health.borrow(), self.mode == Mode::Serve);
        let is_awaited = serving
            && (health.first_attempt || self.scout.is_trying())
            && self.group.discovered().is_none();
        Entry {
            group: self.group.clone(),
            listed: if serving { health.listed } else { self.server.entry.enabled },
            awaited: is_awaited.then_some(self.started + FIRST_LIST_PATIENCE),
        }
    }

    async fn adopt(&mut self, store: &Store, catalogue: Arc<gateway::Catalogue>) {
        let Server { name, entry, .. } = &*self.server;
        let definitions =
            catalogue.tools.iter().map(|tool| (tool.name.as_str(), tool.definition.text()));
        match store.observe_definitions(name, entry.pin, &definitions.collect::<Vec<_>>()).await {
            Ok(observed) => self.withheld = observed.withheld.into_iter().collect(),
            Err(error) => {
                tracing::warn!(server = %name, %error, "its definitions could not be compared");
                // Nothing new gets past a pin unchecked.
                if entry.pin {
                    return;
                }
                self.withheld.clear();
            }
        }
        let withheld = |tool: &str| self.withheld.contains(tool);
        self.group = Arc::new(Group::of_server(self.server.clone(), Some(catalogue), withheld));
    }
}

/// Refreshes the snapshot whenever the upstream's health or tools change.
fn follow(signal: ChangeSignal, upstream: &Upstream) -> impl Future<Output = ()> + use<> {
    let (mut health, mut catalogue) = (upstream.health(), upstream.catalogue());
    let (name, mut state) = (upstream.settings().name.clone(), State::Pending);
    health.mark_changed();
    async move {
        loop {
            let changed = tokio::select! {
                changed = health.changed() => changed,
                changed = catalogue.changed() => changed,
            };
            if changed.is_err() {
                return;
            }
            signal.raise();
            let now = health.borrow().clone();
            let tools = catalogue.borrow().as_ref().map_or(0, |listed| listed.tools.len());
            if let Some(event) = event(&name, mem::replace(&mut state, now.state), now, tools) {
                signal.current.get().settings.telemetry.emit(event);
            }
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

/// A catalogue that cannot be read is only a cache miss: the server is asked anyway.
async fn stored_catalogue(
    store: &Store,
    name: &str,
    entry: &config::Server,
) -> Option<gateway::Catalogue> {
    let body = store.catalogue(name, upstream::fingerprint(entry)).await.ok()??;
    serde_json::from_slice(&body).ok()
}

async fn save_catalogue(
    store: &Store,
    server: &Server,
    catalogue: &gateway::Catalogue,
) -> Result<(), StoreError> {
    let body = serde_json::to_vec(catalogue).unwrap_or_default();
    store.save_catalogue(&server.name, upstream::fingerprint(&server.entry), &body).await
}
