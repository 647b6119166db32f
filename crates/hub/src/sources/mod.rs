//! Follows what the snapshot is compiled from: the home's files and the running servers.
//!
//! A change is read, applied to what it touches and nothing else, and published as a new snapshot.
//! Whatever cannot be read leaves the last good version running.

mod edit_log;
mod files;
mod launcher;
mod lists;
mod reload;
mod running;
mod succession;
pub mod upstream;

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

pub(crate) use edit_log::EditLog;
pub(crate) use files::{FileChanges, Files};
pub(crate) use launcher::Launcher;
pub(crate) use reload::Followers;
use somahub_config::{Changed, Roster};
use somahub_kit::runtime;
pub(crate) use succession::Succession;
use tokio::sync::{Mutex, mpsc};

use self::reload::Reloader;
use crate::{Mode, builtins::Builtins, snapshot::Current};

/// How soon a read or a write that failed is tried again.
const RETRY: Duration = Duration::from_secs(1);

/// No call ever takes its locks.
pub struct Sources {
    reloader: Mutex<Reloader>,
    edit_log: Mutex<EditLog>,
}

impl Sources {
    /// Starts the servers, and follows them and the files from now on.
    pub(crate) async fn start(
        (files, edits): (Files, FileChanges),
        edit_log: EditLog,
        builtins: Builtins,
        launcher: Launcher,
        followers: Followers,
    ) -> Arc<Self> {
        let (refresh, refreshes) = mpsc::channel(1);
        let (mode, current) = (launcher.mode, Arc::downgrade(&launcher.current));
        let mut reloader = Reloader::new(files, builtins, launcher, followers, refresh);
        reloader.configure().await;
        // A verb that only reads must leave `config.yaml` as it is.
        if mode == Mode::Serve {
            reloader.settle().await;
        }
        let sources = Arc::new(Self { reloader: reloader.into(), edit_log: edit_log.into() });
        runtime::spawn(follow(Arc::downgrade(&sources), edits, refreshes));
        tokio::spawn(retry(Arc::downgrade(&sources), current));
        sources
    }

    /// Reads that part of the home again. Requests that come after this returns obey it.
    pub async fn apply(self: &Arc<Self>, changed: Changed) {
        // On a task of its own, so that a caller who goes away cannot leave it half done.
        let sources = self.clone();
        _ = tokio::spawn(async move { sources.reloader.lock().await.apply(changed).await }).await;
    }

    /// Tells the roster what no file shows. Requests that come after this returns obey it.
    pub async fn edit_roster(self: &Arc<Self>, edit: impl FnOnce(&mut Roster) + Send + 'static) {
        let sources = self.clone();
        _ = tokio::spawn(async move { sources.reloader.lock().await.edit_roster(edit).await })
            .await;
    }

    /// Catches up with the servers' tools and health, and with pins that were accepted.
    pub async fn refresh(&self) {
        self.reloader.lock().await.refresh().await;
    }

    /// Stops following the files and retires every server. Await the futures to see them gone.
    pub(crate) async fn stop(&self) -> Vec<impl Future<Output = ()> + use<>> {
        self.edit_log.lock().await.close().await;
        self.reloader.lock().await.stop()
    }
}

async fn follow(sources: Weak<Sources>, mut edits: FileChanges, mut refreshes: mpsc::Receiver<()>) {
    loop {
        let edit = tokio::select! {
            Some(changed) = edits.recv() => Some(changed),
            Some(()) = refreshes.recv() => None,
            else => return,
        };
        let Some(sources) = sources.upgrade() else { return };
        match edit {
            Some(changed) => {
                sources.apply(changed.clone()).await;
                // Only now, when the secrets that it brought are known.
                sources.edit_log.lock().await.notice(&changed).await;
            }
            None => sources.refresh().await,
        }
    }
}

/// A failure need not be followed by any event, so a timer runs for as long as one lasts.
async fn retry(sources: Weak<Sources>, current: Weak<Current>) -> Option<()> {
    let mut published = current.upgrade()?.subscribe();
    loop {
        let snapshot = current.upgrade()?.get();
        let is_whole = snapshot.failed_reads().next().is_none()
            && Succession::is_settled(&snapshot.settings.roster);
        drop(snapshot);
        if is_whole {
            published.changed().await.ok()?;
        } else {
            tokio::time::sleep(RETRY).await;
            sources.upgrade()?.reloader.lock().await.retry().await;
        }
    }
}
