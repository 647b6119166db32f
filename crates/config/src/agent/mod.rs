//! Finds a home's agents, and loads each one's files.

pub(crate) mod file;

use std::collections::HashMap;

use somahub_policy::AgentName;

pub use file::AgentFile;

use crate::{Cause, Home, Problem, yaml};

pub(crate) const AGENTS: &str = "agents";
pub(crate) const RULES_FILE: &str = "agent.yaml";
pub(crate) const PROFILE_FILE: &str = "AGENTS.md";

#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    pub name: AgentName,
    /// An error only if the system failed to read it.
    pub profile: Result<Profile, Problem>,
    /// An agent whose file is broken must keep its last good rules, or get nothing.
    pub file: Result<AgentFile, Problem>,
}

/// What the front matter of `AGENTS.md` says about an agent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    pub description: Option<String>,
    pub icon: Option<String>,
    pub color: Option<String>,
    pub role: Option<String>,
}

impl Profile {
    /// This only decorates an agent, so a broken file just says nothing.
    fn parse(source: &str) -> Option<Self> {
        let (front, _) = yaml::front_matter(source).ok()?;
        let field = |key| {
            let value = front.at(&[key]).filter(|value| !value.is_null())?;
            Some(value.text()?.trim().to_owned())
        };
        let [description, icon, color, role] = ["description", "icon", "color", "role"].map(field);
        Some(Self { description, icon, color, role })
    }
}

pub(crate) fn folder(agent: &str) -> String {
    format!("{AGENTS}/{agent}")
}

pub(crate) fn rules_file(agent: &str) -> String {
    format!("{}/{RULES_FILE}", folder(agent))
}

pub(crate) fn profile_file(agent: &str) -> String {
    format!("{}/{PROFILE_FILE}", folder(agent))
}

impl Home {
    /// In alphabetical order.
    pub fn agent_names(&self) -> Result<Vec<AgentName>, Problem> {
        let names = self.documents.folders(AGENTS)?.into_iter();
        let names = names.filter_map(|name| AgentName::parse(&name).ok());
        Ok(names.filter(|name| self.may_hold_agent(name)).collect())
    }

    pub fn agent(&self, name: &AgentName) -> Option<Agent> {
        self.may_hold_agent(name).then(|| Agent {
            name: name.clone(),
            profile: match self.read(&profile_file(name)) {
                Err(problem) if problem.is_failed_read() => Err(problem),
                read => {
                    Ok(read.ok().flatten().and_then(|it| Profile::parse(&it)).unwrap_or_default())
                }
            },
            file: self
                .agent_source(name)
                .and_then(|source| AgentFile::parse(&source, &self.agent_file(name), self.root())),
        })
    }

    fn agent_source(&self, name: &AgentName) -> Result<String, Problem> {
        match self.read(&rules_file(name))? {
            Some(source) => Ok(source),
            None => self.refuse_misnamed_rules(name).map(|()| String::new()),
        }
    }

    /// A folder that cannot be looked into has not lost its agent.
    pub(crate) fn may_hold_agent(&self, name: &str) -> bool {
        [rules_file(name), profile_file(name)]
            .iter()
            .any(|it| self.documents.exists(it) != Ok(false))
    }

    /// Rules under a name that is nearly right must not pass for an agent without rules.
    pub(crate) fn refuse_misnamed_rules(&self, agent: &str) -> Result<(), Problem> {
        for name in ["agent.yml", "agents.yaml", "Agent.yaml", "agent.yaml.txt"] {
            let misnamed = format!("{}/{name}", folder(agent));
            if self.documents.exists(&misnamed)? {
                let problem = Cause::Syntax("is not read under this name".into()).into_problem();
                return Err(problem
                    .in_file(&self.path(misnamed))
                    .suggest("rename it to agent.yaml"));
            }
        }
        Ok(())
    }

    /// For each agent that shares its `agent.yaml` through a link, the others that have it.
    pub fn shared_rules(&self) -> Result<HashMap<AgentName, Vec<AgentName>>, Problem> {
        let mut by_file = HashMap::<_, Vec<_>>::new();
        for name in self.agent_names()? {
            if let Some(file) = self.documents.identity(&rules_file(&name)) {
                by_file.entry(file).or_default().push(name);
            }
        }
        let sharing = by_file.values().filter(|all| all.len() > 1).flat_map(|all| {
            let others = |name| all.iter().filter(move |other| *other != name).cloned().collect();
            all.iter().map(move |name| (name.clone(), others(name)))
        });
        Ok(sharing.collect())
    }
}
