//! What it takes to start a server.

use std::sync::Arc;

use somahub_config::Home;
use somahub_kit::memory::Budget;
use somahub_store::Store;
use tokio::sync::mpsc;

use crate::{Mode, credentials::ServerLogins, secrets::Secrets, snapshot::Current};

pub(crate) struct Launcher {
    pub(crate) home: Home,
    pub(crate) mode: Mode,
    pub(crate) store: Store,
    pub(crate) logins: Arc<ServerLogins>,
    pub(crate) secrets: Arc<Secrets>,
    pub(crate) budget: Budget,
    pub(crate) current: Arc<Current>,
}

/// How a server says that its health or its tools have changed.
#[derive(Clone)]
pub(super) struct ChangeSignal {
    pub(super) current: Arc<Current>,
    pub(super) refresh: mpsc::Sender<()>,
}

impl ChangeSignal {
    pub(super) fn raise(&self) {
        self.current.note_health_change();
        // If one waits already, it stands for this one too.
        _ = self.refresh.try_send(());
    }
}
