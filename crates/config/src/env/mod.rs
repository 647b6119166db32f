//! The values behind `${VAR}`, and their expansion.

pub(crate) mod file;

use std::{collections::BTreeMap, fmt, sync::LazyLock};

use regex::{Captures, Regex};
use somahub_policy::AgentName;

use crate::{
    Cause, Home, Problem, agent,
    secret::{self, Place},
    somora,
};

/// The env files of a folder, in the order in which they are read. We write to the last.
pub(crate) const FILES: [&str; 2] = [somora::ENV_FILE, OWN_FILE];
pub(crate) const OWN_FILE: &str = "somahub.env";

/// `${NAME}` or `${NAME:-default}`.
pub(crate) static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| crate::text::regex(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}"));

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Env {
    values: BTreeMap<String, String>,
    /// The secrets in the values from env files.
    secrets: Vec<String>,
    problems: Vec<Problem>,
}

/// A value with its variables filled in, and the secrets that are now in it.
#[derive(Clone, PartialEq, Eq)]
pub struct Expanded<T> {
    pub value: T,
    /// For the redactor.
    pub secrets: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExpandError {
    #[error("the variable `{0}` is not set; add it to somahub.env")]
    Missing(String),
}

impl Home {
    /// The real environment, over the home's env files.
    pub fn env(&self) -> Env {
        let real = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let mut env = Env::default().with_files(self, "");
        env.values.extend(real);
        env
    }

    /// `shared`, under the agent's own env file. No other agent's file is ever read.
    pub fn agent_env(&self, shared: &Env, agent: &AgentName) -> Env {
        Env { problems: Vec::new(), ..shared.clone() }
            .with_files(self, &format!("{}/", agent::folder(agent)))
    }
}

impl Env {
    /// An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// These values, with `more` on top.
    #[must_use]
    pub fn with(&self, more: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut env = self.clone();
        for (name, value) in more {
            env.secrets.extend(secret::values(Place::Setting(&name), &value));
            env.values.insert(name, value);
        }
        env
    }

    /// These values, with those of `own` on top. None if it has none.
    pub fn under(&self, own: &Self) -> Option<Self> {
        (!own.values.is_empty()).then(|| self.with(own.values.clone()))
    }

    /// The secrets that the env files hold, whether or not a server uses them.
    pub fn secrets(&self) -> Vec<String> {
        self.secrets.clone()
    }

    /// Lines that were skipped, and files that could not be read.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// This, unless a whole file could not be read. Then the values of `last` stay.
    #[must_use]
    pub fn or_last_good(self, last: &Self) -> Self {
        let is_whole = !self.problems.iter().any(Problem::is_error);
        if is_whole { self } else { Self { problems: self.problems, ..last.clone() } }
    }

    /// The first problem that may have cost a value.
    pub fn gap(&self) -> Option<&Problem> {
        self.problems
            .iter()
            .find(|problem| !matches!(problem.cause, Cause::Exposed | Cause::RepeatedKey { .. }))
    }

    /// Fills in `${VAR}` and `${VAR:-default}`. A value is never expanded again.
    pub fn expand(&self, template: &str) -> Result<String, ExpandError> {
        let mut references = REFERENCE.captures_iter(template);
        match references.find(|reference| self.value_of(reference).is_none()) {
            Some(unset) => Err(ExpandError::Missing(unset[1].into())),
            None => Ok(self.fill(template)),
        }
    }

    /// Like [`Env::expand`], but a variable that is not set stays as it is written.
    pub(crate) fn fill(&self, template: &str) -> String {
        let value = |found: &Captures<'_>| self.value_of(found).unwrap_or(&found[0]).to_owned();
        REFERENCE.replace_all(template, value).into_owned()
    }

    /// The secrets that `template` holds at its place, and those that its variables are by name.
    pub(crate) fn secrets_in(&self, place: Place<'_>, template: &str) -> Vec<String> {
        let mut found = secret::values(place, &self.fill(template));
        for reference in REFERENCE.captures_iter(template) {
            let value = self.value_of(&reference).unwrap_or_default();
            found.extend(secret::values(Place::Setting(&reference[1]), value));
        }
        found
    }

    fn value_of<'a>(&'a self, reference: &Captures<'a>) -> Option<&'a str> {
        self.get(&reference[1]).or(reference.get(2).map(|default| default.as_str()))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    fn with_files(self, home: &Home, folder: &str) -> Self {
        FILES.iter().fold(self, |env, name| {
            let (values, problems) = file::load(home, &format!("{folder}{name}"));
            let mut env = env.with(values);
            env.problems.extend(problems);
            env
        })
    }
}

impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.values.keys()).finish()
    }
}

impl<T> fmt::Debug for Expanded<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Expanded").finish_non_exhaustive()
    }
}
