//! The snapshot that is in effect, and word of the next one.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use arc_swap::{ArcSwap, Guard};
use tokio::{sync::watch, time::timeout_at};

use super::Snapshot;

/// Reading takes no lock, whatever is being reloaded.
pub struct Current {
    snapshot: ArcSwap<Snapshot>,
    published: watch::Sender<()>,
    health_revision: AtomicU64,
}

impl Current {
    pub(crate) fn new(first: Snapshot) -> Self {
        let (snapshot, published) = (ArcSwap::from_pointee(first), watch::Sender::new(()));
        Self { snapshot, published, health_revision: AtomicU64::new(0) }
    }

    pub fn get(&self) -> Arc<Snapshot> {
        self.snapshot.load_full()
    }

    /// Cheaper than [`get`](Self::get), for a look that does not outlast an `await`.
    pub(crate) fn peek(&self) -> Guard<Arc<Snapshot>> {
        self.snapshot.load()
    }

    /// The snapshot once new servers have had their few seconds to say what they have.
    ///
    /// Some clients list once and never again, so their first list is worth a short wait.
    pub async fn settled(&self) -> Arc<Snapshot> {
        let mut published = self.subscribe();
        loop {
            let snapshot = self.get();
            let Some(until) = snapshot.catalogue.awaited_until() else { return snapshot };
            _ = timeout_at(until, published.changed()).await;
        }
    }

    /// Fires after each new snapshot.
    pub(crate) fn subscribe(&self) -> watch::Receiver<()> {
        self.published.subscribe()
    }

    pub(crate) fn publish(&self, snapshot: Snapshot) {
        self.snapshot.store(Arc::new(snapshot));
        self.published.send_replace(());
    }

    /// Grows whenever a server's health changes, which need not change the snapshot.
    pub fn health_revision(&self) -> u64 {
        self.health_revision.load(Relaxed)
    }

    pub fn note_health_change(&self) {
        self.health_revision.fetch_add(1, Relaxed);
    }
}
