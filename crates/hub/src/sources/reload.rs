//! Applies one change of the files or of a server, and publishes the result.

use std::{mem, sync::Arc, time::Duration};

use indexmap::IndexMap;
use somahub_config::{Changed, Config, Instances};
use somahub_identity::Party;
use somahub_kit::runtime;
use somahub_policy::{AgentName, ServerName};
use somahub_store::Retention;
use tokio::sync::mpsc;

use super::{
    files::Files,
    launcher::{ChangeSignal, Launcher},
    running::Running,
};
use crate::{
    Mode,
    agent::Agent,
    builtins::Builtins,
    inbox::Inbox,
    search::ToolSearch,
    snapshot::{Catalogue, Entry},
};

/// The parts that are told of a change to the files.
pub(crate) struct Followers {
    pub(crate) search: Arc<ToolSearch>,
    pub(crate) inbox: Arc<Inbox>,
}

pub(super) struct Reloader {
    files: Files,
    builtins: Builtins,
    servers: IndexMap<ServerName, Running>,
    launcher: Launcher,
    followers: Followers,
    signal: ChangeSignal,
    /// Whether settings or agents have changed since the last snapshot.
    edited: bool,
    stopped: bool,
}

impl Reloader {
    pub(super) fn new(
        files: Files,
        builtins: Builtins,
        launcher: Launcher,
        followers: Followers,
        refresh: mpsc::Sender<()>,
    ) -> Self {
        let signal = ChangeSignal { current: launcher.current.clone(), refresh };
        let servers = IndexMap::new();
        Self { files, builtins, servers, launcher, followers, signal, edited: true, stopped: false }
    }

    pub(super) async fn apply(&mut self, changed: Changed) {
        match changed {
            _ if self.stopped => {}
            Changed::Agent(name) => {
                self.read_agent(&name);
                self.follow_links().await;
            }
            shared => self.read_shared(shared).await,
        }
    }

    pub(super) async fn refresh(&mut self) {
        for running in self.servers.values_mut() {
            running.catch_up(&self.launcher.store).await;
        }
        self.publish();
    }

    pub(super) fn stop(&mut self) -> Vec<impl Future<Output = ()> + use<>> {
        (self.stopped, self.files.watcher) = (true, None);
        self.servers.drain(..).map(|(_, running)| running.server.upstream.retire()).collect()
    }

    /// Brings everything that runs in line with the settings.
    pub(super) async fn configure(&mut self) {
        // Before any server is given a new one.
        self.launcher.secrets.configure(self.files.secrets());
        let (settings, store) = (self.files.settings.clone(), &self.launcher.store);
        self.builtins.configure(&settings).await;
        Arc::make_mut(&mut self.files.settings).toolset_problems = self.builtins.problems();
        let mut previous = mem::take(&mut self.servers);
        let mut replaced = Vec::new();
        for (name, entry) in &settings.config.servers {
            let running = match previous.swap_remove(name) {
                Some(mut running) if running.is_current(entry, &settings) => {
                    if running.server.entry != *entry {
                        running.amend(store, entry).await;
                    }
                    running
                }
                outdated => {
                    replaced.extend(outdated);
                    Running::start(&self.launcher, &self.signal, name, entry, &settings).await
                }
            };
            self.servers.insert(name.clone(), running);
        }
        if self.launcher.mode == Mode::Serve {
            store.audit().set_retention(retention(&settings.config));
            self.followers.search.configure(&settings.config);
            for problem in settings.config.parked.values() {
                tracing::warn!("{problem}");
            }
        }
        self.edited = true;
        self.publish();
        // Only now, when new calls go to their successors. Their calls in flight finish.
        for running in replaced.into_iter().chain(previous.into_values()) {
            runtime::spawn(running.server.upstream.retire());
        }
    }

    fn read_agent(&mut self, name: &AgentName) {
        let previous = self.files.agents.get(name).cloned();
        match (Agent::load(&self.launcher.home, name, previous.as_deref()), previous) {
            (None, None) => return,
            (Some(agent), Some(previous)) if agent.is_same_as(&previous) => return,
            (None, Some(_)) => {
                self.files.agents.remove(name);
                self.servers
                    .values()
                    .for_each(|running| running.server.upstream.retire_agent(name));
            }
            (Some(agent), previous) => {
                let previous_env = previous.map(|previous| previous.own_env.clone());
                let has_new_values = previous_env.unwrap_or_default() != agent.own_env;
                self.files.agents.insert(name.clone(), Arc::new(agent));
                if has_new_values {
                    self.files.edit_settings(|_| {});
                    self.launcher.secrets.configure(self.files.secrets());
                    self.restart_instances_of(name);
                }
            }
        }
        self.edited = true;
        self.publish();
        // Only now, when it can put nothing more there.
        if !self.files.agents.contains_key(name) {
            self.followers.inbox.forget(&Party::of(name));
        }
    }

    /// Restarts the confined servers if there is something else to hide from them.
    async fn follow_links(&mut self) {
        let sandbox = self.files.settings.sandbox_now(&self.launcher.home);
        if sandbox != self.files.settings.sandbox {
            self.files.edit_settings(|settings| settings.sandbox = sandbox);
            self.configure().await;
        }
    }

    async fn read_shared(&mut self, changed: Changed) {
        let (home, settings) = (self.launcher.home.clone(), self.files.settings.clone());
        let reading = tokio::task::spawn_blocking(move || settings.read_again(&home, &changed));
        if let Ok(read) = reading.await {
            self.files.edit_settings(|settings| *settings = read);
            self.configure().await;
        }
    }

    fn restart_instances_of(&self, agent: &AgentName) {
        let servers = self.servers.values().map(|running| &running.server);
        for server in servers.filter(|server| server.entry.instances != Instances::Shared) {
            // Without the shared instance, this agent's may be the only one that can list the tools.
            let is_needed = server.entry.enabled && !server.is_connected();
            if is_needed || server.upstream.has_instance_of(agent) {
                let (upstream, agent) = (server.upstream.clone(), agent.clone());
                runtime::spawn(async move { _ = upstream.reconnect_agent(&agent).await });
            }
        }
    }

    /// Does nothing while the snapshot in effect is still right.
    fn publish(&mut self) {
        let (previous, entries) = (self.launcher.current.get(), self.entries());
        let catalogue = match (previous.catalogue.is_made_of(&entries), mem::take(&mut self.edited))
        {
            _ if self.stopped => return,
            (true, false) => return,
            (true, true) => previous.catalogue.clone(),
            (false, _) => Arc::new(Catalogue::new(previous.catalogue.revision + 1, entries)),
        };
        let snapshot = self.files.snapshot(Some(&previous), catalogue);
        if self.launcher.mode == Mode::Serve {
            self.followers.search.prepare(&snapshot);
        }
        self.launcher.current.publish(snapshot);
    }

    fn entries(&self) -> Vec<Entry> {
        let builtin =
            |group: &Arc<_>| Entry { group: Arc::clone(group), listed: true, awaited: None };
        self.builtins
            .groups()
            .map(builtin)
            .chain(self.servers.values().map(Running::entry))
            .collect()
    }
}

fn retention(config: &Config) -> Retention {
    Retention {
        max_age: Duration::from_hours(24) * config.audit.retention_days.get(),
        max_bytes: u64::from(config.audit.max_size_mb.get()) << 20,
    }
}
