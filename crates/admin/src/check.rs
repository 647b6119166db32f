//! What is wrong with the home's files, with the rules held against the tools that are known.

use somahub_api as api;
use somahub_config::{Home, Problem};
use somahub_hub::snapshot::{Snapshot, View};
use somahub_policy::{Known, Tool as Row};

use crate::{error::Result, operations::Operations, text::count};

impl Operations {
    pub(crate) async fn check(&self) -> Result<Vec<api::Problem>> {
        let (snapshot, audit_problems) = (self.hub.snapshot(), self.audit_problems());
        self.with_home(move |home| {
            let mut problems = home.check();
            let inventory = Inventory::of(&snapshot);
            // The rules in effect for a broken file are those of a text that is gone.
            for view in snapshot.views().into_iter().filter(|view| view.agent.problem.is_none()) {
                problems.extend(inventory.idle_rules(view));
            }
            problems.sort_by_cached_key(|problem| {
                (problem.file.clone(), problem.line, problem.message())
            });
            problems.dedup();
            let toolsets = snapshot.settings.toolset_problems.iter().map(|message| api::Problem {
                severity: api::Severity::Warning,
                file: "config.yaml".into(),
                line: None,
                message: message.clone(),
            });
            Ok(problems
                .iter()
                .map(|problem| shown(problem, home, &snapshot))
                .chain(toolsets)
                .chain(audit_problems)
                .collect())
        })
        .await
    }
}

/// Everything that a rule could name. A server that is down still counts with the tools it last had.
pub(crate) struct Inventory<'s> {
    tools: Vec<&'s Row>,
    skills: Vec<&'s str>,
    servers: Vec<&'s str>,
}

impl<'s> Inventory<'s> {
    pub(crate) fn of(snapshot: &'s Snapshot) -> Self {
        Self {
            tools: snapshot.catalogue.groups().flat_map(|group| group.rows()).collect(),
            skills: snapshot
                .settings
                .skills
                .skills
                .iter()
                .map(|skill| skill.name.as_str())
                .collect(),
            servers: snapshot.settings.config.server_names().collect(),
        }
    }

    /// The agent's rules that match nothing, or that another rule overrides.
    pub(crate) fn idle_rules(&self, view: &View) -> Vec<Problem> {
        let known = Known { tools: &self.tools, skills: &self.skills, servers: &self.servers };
        view.agent.policy.lint(&known).iter().map(|lint| view.agent.file.explain(lint)).collect()
    }
}

pub(crate) fn shown(problem: &Problem, home: &Home, snapshot: &Snapshot) -> api::Problem {
    api::Problem {
        severity: if problem.is_error() { api::Severity::Error } else { api::Severity::Warning },
        file: problem.file.strip_prefix(home.root()).unwrap_or(&problem.file).display().to_string(),
        line: problem.line.map(count),
        message: snapshot.settings.redactor.text(&problem.message()).into_owned(),
    }
}
