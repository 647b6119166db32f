//! Applies one change of the files or of a server, and publishes the result.

use std::{mem, sync::Arc, time::Duration};

use indexmap::{IndexMap, IndexSet};
use somahub_config::{Changed, Config, Roster};
use somahub_identity::Party;
use somahub_kit::runtime;
use somahub_policy::{AgentName, ServerName};
use somahub_store::Retention;
use tokio::sync::mpsc;

use super::{
    files::Files,
    launcher::{ChangeSignal, Launcher},
    running::Running,
    succession::Succession,
    upstream::fingerprint,
};
use crate::{
    Mode,
    agent::Agent,
    builtins::Builtins,
    inbox::Inbox,
    search::ToolSearch,
    server::Server,
    settings::Settings,
    snapshot::{Catalogue, Entry},
};

/// The parts that are told of a change to the files.
pub(crate) struct Followers {
    pub(crate) search: Arc<ToolSearch>,
    pub(crate) inbox: Arc<Inbox>,
    pub(crate) succession: Succession,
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
            _ if self.stopped => return,
            Changed::Agent(name) => {
                self.read_agent(&name);
                self.follow_links().await;
            }
            shared => self.read_shared(shared).await,
        }
        self.settle().await;
    }

    /// Reads again what the system failed to read. What fails as before changes nothing.
    pub(super) async fn retry(&mut self) {
        let snapshot = self.launcher.current.get();
        let failed: IndexSet<_> = snapshot.failed_reads().map(|(changed, _)| changed).collect();
        for changed in failed {
            let is_shared = !matches!(changed, Changed::Agent(_));
            let read = if is_shared { self.read_settings(changed.clone()).await } else { None };
            if read.is_none_or(|read| !read.failed_reads().eq(self.files.settings.failed_reads())) {
                self.apply(changed).await;
            }
        }
        if !self.stopped {
            self.settle().await;
        }
    }

    pub(super) async fn edit_roster(&mut self, edit: impl FnOnce(&mut Roster)) {
        self.files.edit_roster(edit);
        self.edited = true;
        self.publish();
        self.settle().await;
    }

    /// Does what the roster says is owed.
    pub(super) async fn settle(&mut self) {
        let (before, succession) =
            (self.files.settings.roster.clone(), &mut self.followers.succession);
        self.files.look();
        succession.settle(&mut self.files).await;
        if succession.remove_stale_names(&self.files.settings.roster).await {
            self.read_shared(Changed::Config).await;
        }
        self.edited |= before != self.files.settings.roster;
        self.publish();
    }

    pub(super) async fn refresh(&mut self) {
        for running in self.servers.values_mut() {
            running.catch_up(&self.launcher.store, &self.files.agents).await;
        }
        self.publish();
    }

    pub(super) fn stop(&mut self) -> Vec<impl Future<Output = ()> + use<>> {
        (self.stopped, self.files.watcher) = (true, None);
        self.servers.drain(..).map(|(_, running)| running.server.upstream.retire()).collect()
    }

    /// Brings everything that runs in line with the settings.
    pub(super) async fn configure(&mut self) {
        // Before a server could find the logins of an earlier one.
        self.files.look();
        self.followers.succession.settle(&mut self.files).await;
        // Before any server is given a new one.
        self.launcher.secrets.configure(self.files.secrets());
        let (settings, store) = (self.files.settings.clone(), &self.launcher.store);
        self.builtins.configure(&settings).await;
        Arc::make_mut(&mut self.files.settings).toolset_problems = self.builtins.problems();
        let stays = |(name, running): &(ServerName, Running)| {
            let entry = settings.config.servers.get(name);
            entry.is_some_and(|entry| !running.needs_restart(entry, &settings))
        };
        let (mut kept, outgoing): (IndexMap<_, _>, IndexMap<_, _>) =
            mem::take(&mut self.servers).into_iter().partition(stays);
        let outgoing: Vec<_> = outgoing.into_values().collect();
        for named @ (name, entry) in &settings.config.servers {
            let mut running = match kept.swap_remove(name) {
                Some(running) => running,
                None => {
                    Running::start(&self.launcher, &self.signal, &self.files, named, &outgoing)
                        .await
                }
            };
            if running.server.entry != *entry {
                running.amend(store, entry, &settings).await;
            }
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
        for running in outgoing {
            let Server { name, entry, .. } = &*running.server;
            if settings.config.servers.get(name).map(fingerprint) != Some(fingerprint(entry)) {
                self.followers.inbox.approvals.forget_server(name);
            }
            runtime::spawn(running.server.upstream.retire());
        }
    }

    fn read_agent(&mut self, name: &AgentName) {
        let previous = self.files.agents.get(name).cloned();
        let previous_env = previous.as_ref().map(|agent| agent.own_env.clone()).unwrap_or_default();
        match (Agent::load(&self.launcher.home, name, previous.as_deref()), previous) {
            (None, None) => return,
            (Some(agent), Some(previous)) if agent.is_same_as(&previous) => return,
            (None, Some(_)) => {
                self.files.agents.remove(name);
                self.servers.values_mut().for_each(|running| running.forget(name));
            }
            (Some(agent), _) => {
                let has_new_values = previous_env != agent.own_env;
                self.files.agents.insert(name.clone(), Arc::new(agent));
                if has_new_values {
                    self.files.edit_settings(|_| {});
                    self.launcher.secrets.configure(self.files.secrets());
                }
            }
        }
        self.edited = true;
        self.publish();
        match self.files.agents.get(name) {
            // Only now, when a call that waited at the old instance is judged and sent anew.
            Some(agent) => (self.servers.values_mut())
                .for_each(|running| running.follow_variables(agent, &previous_env)),
            // Only now, when it can put nothing more there.
            None => {
                self.followers.inbox.forget(&Party::of(name));
                self.builtins.forget(name);
            }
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
        if let Some(read) = self.read_settings(changed).await {
            self.files.edit_settings(|settings| *settings = read);
            self.configure().await;
        }
    }

    async fn read_settings(&self, changed: Changed) -> Option<Settings> {
        let (home, settings) = (self.launcher.home.clone(), self.files.settings.clone());
        tokio::task::spawn_blocking(move || settings.read_again(&home, &changed)).await.ok()
    }

    /// Does nothing while the snapshot in effect is still right.
    fn publish(&mut self) {
        if self.edited {
            self.files.look();
        }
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
        let builtin = |group: &Arc<_>| Entry {
            group: Arc::clone(group),
            listed: true,
            awaited: None,
            variants: None,
        };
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
