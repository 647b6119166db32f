//! A configured server, as requests reach it.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::Mutex;
use somahub_config as config;
use somahub_gateway::{Health, State, Upstream};
use somahub_policy::ServerName;

use crate::credentials::Keyring;

pub struct Server {
    pub name: ServerName,
    pub entry: config::Server,
    pub upstream: Upstream,
    /// For an HTTP server of a running hub.
    pub keyring: Option<Arc<Keyring>>,
    /// Listed names to the server's own, as of the last list of its prompts.
    pub(crate) prompt_names: Mutex<HashMap<CompactString, CompactString>>,
}

impl Server {
    /// That of the agent's own instance, or until it has one of the shared one.
    pub(crate) fn health_for(&self, agent: &str) -> Health {
        let own = self.upstream.agents().borrow().get(agent).map(|own| own.health.clone());
        own.unwrap_or_else(|| self.upstream.health().borrow().clone())
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.upstream.best_health().state == State::Connected
    }
}
