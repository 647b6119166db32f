//! What the operations keep between requests.

use std::{
    collections::VecDeque,
    hash::{BuildHasher, Hash, RandomState},
    path::PathBuf,
    sync::{Arc, OnceLock, atomic::AtomicU64},
};

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use somahub_api::{ApiError, LoggedIn, Revision};
use somahub_store::Store;

use crate::{costs::Costs, undo::Undoable};

pub(crate) struct State {
    pub(crate) costs: Arc<Costs>,
    pub(crate) undoable: Undoable,
    /// How many items the inbox had at one of its revisions.
    pub(crate) inbox_count: Mutex<Option<(Revision, u32)>>,
    /// Held from reading `config.yaml` until the edit that was planned on it is written.
    pub(crate) editing_config: tokio::sync::Mutex<()>,
    /// Where other clients keep their files, if not in the user's home.
    pub(crate) client_folder: OnceLock<PathBuf>,
    /// Where agents reach the hub once it listens, with no final slash.
    pub(crate) url: ArcSwapOption<String>,
    /// How the latest logins to servers ended, by the address that began each. Oldest first.
    pub(crate) login_outcomes: Mutex<VecDeque<(String, Result<LoggedIn, ApiError>)>>,
    /// How many changes operators have made.
    pub(crate) changes: AtomicU64,
    /// Keeps a revision from meaning something else after a restart.
    salt: RandomState,
}

impl State {
    pub(crate) fn new(store: Store) -> Self {
        let (
            undoable,
            inbox_count,
            editing_config,
            client_folder,
            url,
            login_outcomes,
            changes,
            salt,
        ) = Default::default();
        let costs = Arc::new(Costs::new(store));
        Self {
            costs,
            undoable,
            inbox_count,
            editing_config,
            client_folder,
            url,
            login_outcomes,
            changes,
            salt,
        }
    }

    /// Stands for `parts`. It is below 2^53, so that JavaScript reads it exactly.
    pub(crate) fn revision(&self, parts: impl Hash) -> Revision {
        self.salt.hash_one(parts) >> 11
    }
}
