//! An agent as the hub runs it: its last good rules, compiled.

use std::sync::Arc;

use somahub_config::{AgentFile, Env, Home, Problem, Profile};
use somahub_identity::OPERATOR;
use somahub_policy::{AgentName, Gates, Patterns, Policy};

use crate::rate::RecentCalls;

#[derive(Clone)]
pub struct Agent {
    pub name: AgentName,
    pub profile: Profile,
    /// The file in effect, which is an earlier one while there is a `problem`.
    pub file: AgentFile,
    /// Why the file on disk is not in effect.
    pub problem: Option<Problem>,
    /// Why its profile is an earlier one.
    profile_problem: Option<Problem>,
    pub policy: Arc<Policy>,
    pub(crate) keep_listed: Patterns,
    /// What its own env file sets, and nothing of the shared ones.
    pub(crate) own_env: Env,
    pub(crate) recent_calls: Arc<RecentCalls>,
}

impl Agent {
    /// A broken file never opens anything: the rules of `previous` stay, or else nothing is allowed.
    pub(crate) fn load(home: &Home, name: &AgentName, previous: Option<&Self>) -> Option<Self> {
        let somahub_config::Agent { name, profile, file } = home.agent(name)?;
        let (policy, file, problem) = match (file, previous) {
            (Ok(file), _) => (Arc::new(Policy::new(file.rules.clone())), file, None),
            (Err(problem), Some(last)) => (last.policy.clone(), last.file.clone(), Some(problem)),
            (Err(problem), None) => {
                (Arc::new(Policy::closed()), AgentFile::default(), Some(problem))
            }
        };
        if let Some(problem) = problem
            .as_ref()
            .filter(|it| previous.is_none_or(|last| last.problem.as_ref() != Some(it)))
        {
            tracing::warn!(agent = %name, "{problem}");
        }
        let own_env = home.agent_env(&Env::default(), &name);
        Some(Self {
            keep_listed: Patterns::new(&file.keep_listed),
            own_env: previous
                .into_iter()
                .fold(own_env, |env, last| env.or_last_good(&last.own_env)),
            recent_calls: previous.map(|last| last.recent_calls.clone()).unwrap_or_default(),
            name,
            profile_problem: profile.as_ref().err().cloned(),
            profile: profile.ok().or(previous.map(|last| last.profile.clone())).unwrap_or_default(),
            file,
            problem,
            policy,
        })
    }

    /// Stands behind the operator's own calls: no rules, and nothing of its own.
    pub(crate) fn operator() -> Self {
        let file = AgentFile::default();
        Self {
            name: AgentName::parse(OPERATOR).expect("a constant, valid name"),
            profile: Profile::default(),
            problem: None,
            profile_problem: None,
            policy: Arc::new(Policy::new(file.rules.clone())),
            keep_listed: Patterns::new(&file.keep_listed),
            own_env: Env::default(),
            recent_calls: Arc::default(),
            file,
        }
    }

    pub(crate) fn behind(&self, gates: Gates) -> Self {
        Self { policy: Arc::new(Policy::clone(&self.policy).behind(gates)), ..self.clone() }
    }

    /// What is wrong with any of its files.
    pub(crate) fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.problem.iter().chain(&self.profile_problem).chain(self.own_env.problems())
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (&self.profile, &self.file, &self.own_env) == (&other.profile, &other.file, &other.own_env)
            && self.problems().eq(other.problems())
    }
}
