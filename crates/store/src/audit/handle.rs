//! The handle to the audit: opening and closing it, and what it says of its own health.

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    AuthFailure, Journal, JournalError, Retention,
    journal::Waiting,
    mover::Mover,
    upkeep::{Shared, Upkeep},
};
use crate::{database::Database, error::Result};

/// A home's audit. Clones share it.
#[derive(Clone)]
pub struct Audit(Arc<Parts>);

struct Parts {
    mover: Mover,
    shared: Arc<Shared>,
}

/// Something about the audit that the operator must hear of.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Trouble {
    #[error("calls are refused, as {0}")]
    Unwritable(JournalError),
    /// Calls go on for as long as the journal takes them.
    #[error("audit rows are waiting in the journal, as {0}")]
    Behind(String),
    /// It is reported for as long as this copy of the file exists.
    #[error(
        "a part of the audit journal was damaged, and the rows in that part are lost; delete {} \
         once you have looked at it",
        .0.display()
    )]
    Damaged(PathBuf),
    /// It is reported for as long as this file exists.
    #[error(
        "the database was deleted, emptied or written over, so rows, tokens and logins may be \
         lost; delete {} to end this warning",
        .0.display()
    )]
    Lost(PathBuf),
}

impl Audit {
    /// `is_successor` says that the database is new, though the home has had one.
    pub(crate) async fn open(
        home: &Path,
        database: Arc<Database>,
        is_successor: bool,
    ) -> Result<Self> {
        let mut upkeep = Upkeep::open(home, database).await?;
        if is_successor {
            upkeep.report_lost_database("The database was missing or empty, and was begun anew");
        }
        // On a full disk the hub still starts; the mover goes on trying.
        upkeep.pass().await.ok();
        let shared = upkeep.shared();
        Ok(Self(Arc::new(Parts { mover: Mover::start(upkeep)?, shared })))
    }

    pub fn journal(&self) -> &Journal {
        &self.0.shared.journal
    }

    /// Gives a failed attempt its row. Repeats share rows, ever fewer, and cost the caller no I/O.
    pub fn count_failure(&self, failure: AuthFailure, address: Option<IpAddr>) {
        self.0.shared.failures.count(failure, address);
    }

    /// What is wrong, the worst first. It is at most a second old, and costs no I/O.
    pub fn troubles(&self) -> Vec<Trouble> {
        let findings = self.0.shared.findings.lock().clone();
        let unwritable = self.journal().check().err().map(Trouble::Unwritable);
        (unwritable.into_iter())
            .chain(findings.behind.map(Trouble::Behind))
            .chain(findings.damaged.into_iter().map(Trouble::Damaged))
            .chain(findings.lost.map(Trouble::Lost))
            .collect()
    }

    /// Starts deleting old audit rows. Until this is called, all are kept.
    pub fn set_retention(&self, retention: Retention) {
        self.0.mover.set_retention(retention);
    }

    /// Waits until everything journalled so far is in the database and on the disk.
    pub async fn flush(&self) -> Result<()> {
        self.0.mover.flush().await
    }

    /// Flushes for a summary, which is better a little stale than missing when the disk is full.
    /// The cause is among the [`troubles`](Self::troubles).
    pub(super) async fn catch_up(&self) {
        self.flush().await.ok();
    }

    /// Flushes, and returns the part of the journal that a copy of the database would still lack.
    pub(crate) async fn waiting(&self) -> Waiting {
        match self.flush().await {
            Ok(()) => Waiting::default(),
            Err(_) => self.journal().waiting(),
        }
    }

    /// Refuses further calls, and empties the journal. Closing twice is harmless.
    pub(crate) async fn close(&self) -> Result<()> {
        self.0.mover.close().await
    }

    pub(super) fn database(&self) -> &Database {
        &self.0.shared.database
    }
}

impl std::fmt::Debug for Audit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Audit").finish_non_exhaustive()
    }
}
