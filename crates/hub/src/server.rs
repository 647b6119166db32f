//! A configured server, as requests reach it.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::Mutex;
use somahub_config as config;
use somahub_gateway::{State, Upstream};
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
    pub(crate) fn is_connected(&self) -> bool {
        self.upstream.health().borrow().state == State::Connected
    }
}
