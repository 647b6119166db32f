//! Reaches a server through an agent's instance, where only agents have the login or the variables.
//!
//! An agent's instance starts with its first call, and no agent calls a tool that was never listed.

use somahub_config::{Env, Home};
use somahub_gateway::{Instances, State, Upstream};
use somahub_kit::runtime::{self, Task};
use somahub_store::Store;
use tokio::sync::watch;

use super::launcher::ChangeSignal;

pub(super) struct Scout {
    /// Closes when it is done.
    trying: watch::Receiver<()>,
    _task: Option<Task>,
}

impl Scout {
    pub(super) fn send(
        upstream: &Upstream,
        home: &Home,
        store: &Store,
        signal: &ChangeSignal,
    ) -> Self {
        let ((until_done, trying), signal) = (watch::channel(()), signal.clone());
        let attempts = try_agents(upstream.clone(), home.clone(), store.clone());
        let task = async move {
            attempts.await;
            drop(until_done);
            signal.raise();
        };
        let is_needed = upstream.settings().instances != Instances::Shared;
        Self { trying, _task: is_needed.then(|| runtime::spawn_owned(task)) }
    }

    pub(super) fn is_trying(&self) -> bool {
        self.trying.has_changed().is_ok()
    }
}

/// Starts the instances of agents that have something of their own, until one connects.
async fn try_agents(upstream: Upstream, home: Home, store: Store) {
    let mut shared = upstream.health();
    _ = shared.wait_for(|health| !health.first_attempt).await;
    // Any trouble counts, since a program that lacks a variable may simply exit.
    if shared.borrow().trouble.is_none() {
        return;
    }
    for agent in home.agent_names().unwrap_or_default() {
        let has_variables = home.agent_env(&Env::default(), &agent) != Env::default();
        let login = store.credential(&upstream.settings().name, Some(agent.as_str())).await;
        let health = match upstream.agent_health(&agent) {
            Some(health) => health,
            None if has_variables || matches!(login, Ok(Some(_))) => {
                upstream.reconnect_agent(&agent).await
            }
            None => continue,
        };
        if health.state == State::Connected {
            return;
        }
    }
}
