//! Every secret that the hub knows, so that the exit can keep each from agents.
//!
//! Only exact values are looked for. A pattern would change results that hold no secret.

mod spellings;
mod table;

use std::{collections::VecDeque, sync::Arc};

use arc_swap::ArcSwap;
use foldhash::HashMap;
use parking_lot::Mutex;
use somahub_identity::Authenticator;
use somahub_policy::ServerName;
pub(crate) use table::{MARKER, Secret, Table};

/// For each server. A token that was replaced may still be good, and a server may still quote it.
const MAX_HELD: usize = 4096;

pub(crate) struct Secrets {
    authenticator: Arc<Authenticator>,
    known: Mutex<Known>,
    table: ArcSwap<Table>,
}

#[derive(Default)]
struct Known {
    configured: Vec<Secret>,
    /// The tokens of logins, the longest unused first.
    held: HashMap<ServerName, VecDeque<String>>,
    revision: u64,
}

impl Secrets {
    pub(crate) fn new(authenticator: Arc<Authenticator>) -> Self {
        let table = ArcSwap::from_pointee(Table::new(1, [], authenticator.clone()));
        Self { authenticator, known: Mutex::default(), table }
    }

    pub(crate) fn table(&self) -> Arc<Table> {
        self.table.load_full()
    }

    /// Replaces what the home's files hold.
    pub(crate) fn configure(&self, configured: Vec<Secret>) {
        let mut known = self.known.lock();
        if known.configured != configured {
            known.configured = configured;
            self.compile(&mut known);
        }
    }

    /// Adds a token of a login to this server. Call it before the token is first sent.
    pub(crate) fn hold(&self, server: &ServerName, token: &str) {
        let mut known = self.known.lock();
        let held = known.held.entry(server.clone()).or_default();
        let earlier = held.iter().rposition(|known| known == token).and_then(|at| held.remove(at));
        let is_new = earlier.is_none();
        held.drain(..(held.len() + 1).saturating_sub(MAX_HELD));
        held.push_back(earlier.unwrap_or_else(|| token.into()));
        if is_new {
            self.compile(&mut known);
        }
    }

    fn compile(&self, known: &mut Known) {
        known.revision += 1;
        let held = known.held.iter().flat_map(|(server, tokens)| {
            tokens.iter().map(|token| Secret { value: token.clone(), server: Some(server.clone()) })
        });
        let all = known.configured.iter().cloned().chain(held);
        self.table.store(Arc::new(Table::new(known.revision + 1, all, self.authenticator.clone())));
    }
}
