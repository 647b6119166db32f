//! Edits that a form makes: whole keys of an agent's file, or of a server's entry as it is being typed.

use serde_json::Value as Json;
use somahub_policy::AgentName;

use super::{Change, EditError};
use crate::{
    AgentFile, Home,
    agent::rules_file,
    yaml::{self, splice},
};

/// A dotted path, and its new value. Null removes the key.
pub type KeyEdit<'a> = (&'a str, Json);

impl Home {
    /// All of an agent's file, as it is written.
    pub fn agent_keys(&self, agent: &AgentName) -> Result<Json, EditError> {
        let source = self.read(&rules_file(agent))?.unwrap_or_default();
        AgentFile::parse(&source, &self.agent_file(agent), self.root())?;
        keys_of(&source)
    }

    /// `plan` is given the file's keys as they are right now, and gives `None` if they have moved on.
    pub fn set_agent_keys<'a>(
        &self,
        agent: &AgentName,
        plan: impl Fn(&Json) -> Option<Vec<KeyEdit<'a>>>,
    ) -> Result<Change, EditError> {
        self.edit_own_file(agent, |source, _| Ok(self.planned(agent, source, &plan)?.0))
    }

    /// What [`Home::set_agent_keys`] would make of the file. It writes nothing.
    pub fn try_agent_keys<'a>(
        &self,
        agent: &AgentName,
        plan: impl Fn(&Json) -> Option<Vec<KeyEdit<'a>>>,
    ) -> Result<AgentFile, EditError> {
        Ok(self.planned(agent, &self.read(&rules_file(agent))?.unwrap_or_default(), &plan)?.1)
    }

    fn planned<'a>(
        &self,
        agent: &AgentName,
        source: &str,
        plan: &impl Fn(&Json) -> Option<Vec<KeyEdit<'a>>>,
    ) -> Result<(String, AgentFile), EditError> {
        let edits = plan(&keys_of(source)?).ok_or_else(|| self.stale(&rules_file(agent)))?;
        let edited = with_keys(source, &edits)?;
        let file = AgentFile::parse(&edited, &self.agent_file(agent), self.root())?;
        // A guard that does not compile leaves the file whole, and would deny all that it covers.
        match file.warnings.iter().find(|problem| problem.is_error()) {
            Some(problem) => Err(problem.clone().into()),
            None => Ok((edited, file)),
        }
    }
}

pub fn keys_of(yaml: &str) -> Result<Json, EditError> {
    Ok(yaml::parse(yaml)?.to_json())
}

/// Changes only what differs, so comments and layout stay.
pub fn with_keys(yaml: &str, edits: &[KeyEdit<'_>]) -> Result<String, EditError> {
    edits.iter().try_fold(yaml.to_owned(), |source, (path, new)| {
        let path: Vec<_> = path.split('.').collect();
        match yaml::parse(&source)?.at(&path) {
            _ if new.is_null() => splice::remove(&source, &path),
            Some(old) => splice::reconcile(&source, &path, &old.to_json(), new),
            None => splice::set(&source, &path, new.clone()),
        }
    })
}
