//! What all agents share: the config, the secrets, the skills and the telemetry.

mod sandbox;
mod telemetry;

use std::sync::Arc;

use somahub_config::{Changed, Config, Env, Home, Problem, Roster, Skills};
use somahub_kit::{
    redact::Redactor,
    telemetry::{Composite, Telemetry},
};
use somahub_sandbox::Sandbox;

use crate::Mode;

#[derive(Clone)]
pub struct Settings {
    /// The last one that could be read.
    pub config: Arc<Config>,
    /// Why the file on disk is not in effect.
    pub config_problem: Option<Problem>,
    pub env: Env,
    pub skills: Arc<Skills>,
    pub sandbox: Sandbox,
    pub roster: Arc<Roster>,
    /// Why a toolset that the config asks for is not offered.
    pub toolset_problems: Vec<String>,
    pub(crate) secrets: Vec<String>,
    /// The operator may have written one that does not look like ours.
    admin_token: Option<String>,
    /// Knows those secrets.
    pub redactor: Redactor,
    pub(crate) telemetry: Telemetry,
    sinks: Composite,
}

impl Settings {
    pub(crate) fn read(home: &Home, mode: Mode) -> Result<Self, Problem> {
        let (config, env) = (Arc::new(home.config()?), home.env());
        Ok(Self {
            skills: Arc::new(home.skills(&config, &env)),
            sandbox: sandbox::survey(home, &config)
                .map_err(|error| Problem::unreadable(home.root(), &error))?,
            sinks: match mode {
                Mode::Serve => telemetry::sinks(&config.telemetry, &env),
                Mode::Offline => Composite::new(),
            },
            roster: Arc::new(home.roster()?),
            redactor: Redactor::credentials(),
            telemetry: Telemetry::default(),
            config_problem: None,
            toolset_problems: Vec::new(),
            secrets: Vec::new(),
            admin_token: home.admin_token().ok(),
            config,
            env,
        })
    }

    /// May block for a while, since checking a skill's requirements runs programs.
    pub(crate) fn read_again(&self, home: &Home, changed: &Changed) -> Self {
        let mut read = self.clone();
        match changed {
            Changed::Config => match home.config() {
                Ok(config) => (read.config, read.config_problem) = (Arc::new(config), None),
                Err(problem) if self.config_problem.as_ref() == Some(&problem) => {}
                Err(problem) => {
                    tracing::warn!("{problem}; the last good config stays in effect");
                    read.config_problem = Some(problem);
                }
            },
            Changed::Env => {
                read.env = home.env().or_last_good(&self.env);
                read.admin_token = home.admin_token().ok().or(read.admin_token);
            }
            Changed::Skills | Changed::Agent(_) => {}
        }
        read.skills = Arc::new(home.skills(&read.config, &read.env));
        if read.config.telemetry != self.config.telemetry || read.env != self.env {
            read.sinks = telemetry::sinks(&read.config.telemetry, &read.env);
        }
        read.sandbox = read.sandbox_now(home);
        read
    }

    /// The shared files that the system failed to read, so that an earlier version is in effect.
    pub(crate) fn failed_reads(&self) -> impl Iterator<Item = (Changed, &Problem)> {
        let config = self.config_problem.iter().map(|problem| (Changed::Config, problem));
        let env = self.env.problems().iter().map(|problem| (Changed::Env, problem));
        let skills = self.skills.problems.iter().map(|problem| (Changed::Skills, problem));
        env.chain(config).chain(skills).filter(|(_, problem)| problem.is_failed_read())
    }

    /// What is to be hidden now, which differs once a link is added to the home.
    pub(crate) fn sandbox_now(&self, home: &Home) -> Sandbox {
        sandbox::survey(home, &self.config).unwrap_or_else(|error| {
            tracing::warn!(%error, "the home's links cannot be listed");
            self.sandbox.clone()
        })
    }

    /// `agents` gives each agent's own variables.
    pub(crate) fn learn_secrets<'a>(&mut self, agents: impl Iterator<Item = &'a Env>) {
        self.secrets = self.config.secrets(&self.env);
        self.secrets.extend(self.admin_token.clone());
        for env in agents.filter_map(|own| self.env.under(own)) {
            self.secrets.extend(self.config.secrets(&env));
        }
        self.secrets.sort_unstable();
        self.secrets.dedup();
        self.redactor = Redactor::credentials().with_secrets(&self.secrets);
        self.telemetry =
            telemetry::over(self.sinks.clone(), &self.config.telemetry, self.redactor.clone());
    }
}
