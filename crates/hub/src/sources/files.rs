//! The home's files as they were last read well.

use std::{collections::BTreeMap, sync::Arc};

use somahub_config::{Changed, Home, Instances, Problem, Roster, Watcher};
use somahub_policy::AgentName;
use tokio::sync::mpsc;

use crate::{
    Mode,
    agent::Agent,
    secrets::Secret,
    settings::Settings,
    snapshot::{Catalogue, Snapshot},
};

pub(crate) struct Files {
    home: Home,
    pub(super) settings: Arc<Settings>,
    pub(super) agents: BTreeMap<AgentName, Arc<Agent>>,
    operator: Arc<Agent>,
    pub(super) watcher: Option<Watcher>,
}

/// The files that have changed on disk, once they are still.
pub(crate) type FileChanges = mpsc::UnboundedReceiver<Changed>;

impl Files {
    pub(crate) fn read(home: &Home, mode: Mode) -> Result<(Self, FileChanges), Box<Problem>> {
        // The watch comes first, so that no edit falls between it and the reading.
        let (report, changes) = mpsc::unbounded_channel();
        let watcher =
            (mode == Mode::Serve).then(|| home.watch(move |changed| _ = report.send(changed)));
        let watcher = watcher.transpose().unwrap_or_else(|error| {
            tracing::error!(%error, "cannot watch the home; edits by hand will need a restart");
            None
        });

        let settings = Arc::new(Settings::read(home, mode)?);
        let names = home.agent_names()?;
        let agents = names.iter().filter_map(|name| Agent::load(home, name, None));
        let agents = agents.map(|agent| (agent.name.clone(), Arc::new(agent))).collect();
        let operator = Arc::new(Agent::operator());
        let mut files = Self { home: home.clone(), settings, agents, operator, watcher };
        files.edit_settings(|_| {});
        Ok((files, changes))
    }

    /// It has no tools yet.
    pub(crate) fn first_snapshot(&self) -> Snapshot {
        self.snapshot(None, Arc::default())
    }

    pub(super) fn snapshot(
        &self,
        previous: Option<&Snapshot>,
        catalogue: Arc<Catalogue>,
    ) -> Snapshot {
        Snapshot::new(previous, self.settings.clone(), &self.agents, &self.operator, catalogue)
    }

    /// The redactor is made anew, since any edit may have added a secret.
    pub(super) fn edit_settings(&mut self, edit: impl FnOnce(&mut Settings)) {
        let settings = Arc::make_mut(&mut self.settings);
        edit(settings);
        settings.learn_secrets(self.agents.values().map(|agent| &agent.own_env));
    }

    /// Compares the servers and agents with the last look, and puts each agent behind its gates.
    pub(super) fn look(&mut self) {
        let rulebooks = self
            .agents
            .iter()
            .map(|(name, agent)| (name, agent.problem.is_none().then(|| agent.policy.rules())));
        let (mut roster, config) = (Roster::clone(&self.settings.roster), &self.settings.config);
        roster.look(&self.home, config, &rulebooks.collect());
        for (name, agent) in &mut self.agents {
            let gates = roster.gates(config, name);
            if gates != *agent.policy.gates() {
                *agent = Arc::new(agent.behind(gates));
            }
        }
        self.edit_roster(|known| *known = roster);
    }

    pub(super) fn edit_roster(&mut self, edit: impl FnOnce(&mut Roster)) {
        let mut roster = Roster::clone(&self.settings.roster);
        edit(&mut roster);
        if roster != *self.settings.roster {
            Arc::make_mut(&mut self.settings).roster = Arc::new(roster);
        }
    }

    /// Every secret in these files, each with the servers that are given it.
    pub(super) fn secrets(&self) -> Vec<Secret> {
        let Settings { config, env, secrets, .. } = &*self.settings;
        let agents: Vec<_> = self.agents.values().filter_map(|it| env.under(&it.own_env)).collect();
        let given = config.servers.iter().flat_map(|(name, server)| {
            let agents = agents.iter().filter(|_| server.instances != Instances::Shared);
            let values = agents.chain([env]).flat_map(|env| server.secrets(env));
            values.map(|value| Secret { value, server: Some(name.clone()) })
        });
        let all = secrets.iter().map(|value| Secret { value: value.clone(), server: None });
        all.chain(given).collect()
    }
}
