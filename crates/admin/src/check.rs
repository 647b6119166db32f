//! What is wrong with the home's files, with the rules held against the tools that are known.

use std::{collections::HashSet, path::Path};

use somahub_api as api;
use somahub_config::{Cause, Home, Problem, somora};
use somahub_hub::snapshot::{Snapshot, View};
use somahub_policy::{Known, List};

use crate::{error::Result, operations::Operations, text::count};

impl Operations {
    pub(crate) async fn check(&self) -> Result<Vec<api::Problem>> {
        let (snapshot, audit_problems) = (self.hub.snapshot(), self.audit_problems());
        self.with_home(move |home| {
            let mut problems = home.check();
            problems.extend(snapshot.failed_reads().map(|(_, problem)| problem.clone()));
            let inventory = Inventory::of(&snapshot);
            let mut idle_rules = Vec::new();
            // The rules in effect for a broken file are those of a text that is gone.
            for view in snapshot.views().into_iter().filter(|view| view.agent.problem.is_none()) {
                idle_rules.extend(inventory.idle_rules(view));
            }
            // What is said of a rule with the tools in view replaces what is said without them.
            let judged: HashSet<_> = idle_rules.iter().filter_map(rule_of).collect();
            problems.retain(|problem| rule_of(problem).is_none_or(|rule| !judged.contains(&rule)));
            problems.extend(idle_rules);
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

fn rule_of(problem: &Problem) -> Option<(&Path, Option<List>, &str)> {
    let Cause::Rule(lint) = &problem.cause else { return None };
    Some((&problem.file, lint.list, &lint.entry))
}

/// Everything that a rule could name. A server that is down still counts with the tools it last had.
pub(crate) struct Inventory<'s>(Known<'s>);

impl<'s> Inventory<'s> {
    pub(crate) fn of(snapshot: &'s Snapshot) -> Self {
        let (settings, groups) = (&snapshot.settings, snapshot.catalogue.groups());
        let skills = settings.skills.skills.iter().map(|skill| skill.name.as_str());
        let tools = groups.flat_map(|group| group.rows());
        Self(
            Known::new(tools, skills, settings.config.server_names())
                .and_elsewhere(somora::tools()),
        )
    }

    /// The agent's rules that match nothing, or that another rule overrides.
    pub(crate) fn idle_rules(&self, view: &View) -> Vec<Problem> {
        view.agent.policy.lint(&self.0).iter().map(|lint| view.agent.file.explain(lint)).collect()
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
