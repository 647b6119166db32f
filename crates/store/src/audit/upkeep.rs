//! One pass of the mover: see that the files are in place, move the journal, and say what is wrong.
//!
//! Nothing is kept between passes that the database does not have, so a failed pass is simply
//! repeated, and recovery after a crash is an ordinary pass.

use std::{
    collections::BTreeMap,
    fs::File,
    mem,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::json;
use sqlx::Connection;

use super::{
    batch::{self, Progress},
    call::Outcome,
    failures::Failures,
    journal::{Journal, JournalError, Note, Place},
};
use crate::{
    database::Database,
    error::{Result, StoreError},
    files::{create_private, is_at},
};

const LOST_FILE: &str = "somahub.db-lost";

/// What the mover's thread shares with the audit's users.
pub(super) struct Shared {
    pub journal: Journal,
    pub database: Arc<Database>,
    pub failures: Failures,
    pub findings: Mutex<Findings>,
}

/// What the last pass found.
#[derive(Clone, Default)]
pub(super) struct Findings {
    /// Why rows do not reach the database.
    pub behind: Option<String>,
    /// The kept copies of damaged segments.
    pub damaged: Vec<PathBuf>,
    /// The file that stands for a lost database, until the operator deletes it.
    pub lost: Option<PathBuf>,
}

pub(super) struct Upkeep {
    shared: Arc<Shared>,
    home_path: PathBuf,
    home: File,
    /// Spares an idle pass its query.
    moved: Place,
    /// What all rows came to, if the last pass added any.
    row_bytes: Option<i64>,
    was_refusing: bool,
    has_reported_overwrite: bool,
}

impl Upkeep {
    pub(super) async fn open(home: &Path, database: Arc<Database>) -> Result<Self> {
        let Progress { moved, last_id, .. } =
            Progress::read(&mut *database.reader().await?).await?;
        let journal = Journal::open(home, moved, last_id)?;
        let lost = Some(home.join(LOST_FILE));
        let findings = Findings { behind: None, damaged: journal.damaged_copies(), lost }.into();
        Ok(Self {
            shared: Arc::new(Shared { journal, database, failures: Failures::default(), findings }),
            home_path: home.into(),
            home: File::open(home).map_err(StoreError::file(home))?,
            moved,
            row_bytes: None,
            was_refusing: false,
            has_reported_overwrite: false,
        })
    }

    pub(super) fn shared(&self) -> Arc<Shared> {
        Arc::clone(&self.shared)
    }

    pub(super) fn home(&self) -> &Path {
        &self.home_path
    }

    pub(super) fn row_bytes(&self) -> Option<i64> {
        self.row_bytes
    }

    /// Moves all that has been recorded so far, and logs when that stops or starts working.
    pub(super) async fn pass(&mut self) -> Result<()> {
        let Shared { journal, failures, findings, .. } = &*self.shared();
        failures.write_due(journal);
        self.row_bytes = None;
        let mut result = self.restore_files().await;
        journal.set_displaced(result.is_err());
        if result.is_ok() {
            result = self.move_all().await;
            journal.probe(result.is_err());
        }

        let readiness = journal.check();
        match (&readiness, mem::replace(&mut self.was_refusing, readiness.is_err())) {
            (Err(JournalError::Closed), _) | (Err(_), true) | (Ok(()), false) => {}
            (Err(error), false) => tracing::error!(%error, "calls are refused"),
            (Ok(()), true) => tracing::info!("calls are audited, and so made, again"),
        }
        let mut findings = findings.lock();
        match (&result, &findings.behind) {
            (Err(error), None) => tracing::error!(%error, "audit rows are waiting in the journal"),
            (Ok(()), Some(_)) => tracing::info!("audit rows reach the database again"),
            _ => {}
        }
        findings.behind = result.as_ref().err().map(StoreError::to_string);
        findings.damaged.retain(|copy| copy.exists());
        findings.lost.take_if(|marker| !marker.exists());
        result
    }

    /// Refuses further calls, and leaves no journal unless it has rows that the database lacks.
    pub(super) async fn last_pass(&mut self) -> Result<()> {
        let Shared { journal, failures, .. } = &*self.shared();
        failures.write_all(journal);
        // What this pass has to say of the files must still get its row.
        self.pass().await.ok();
        journal.close();
        self.pass().await?;
        journal.remove()
    }

    /// Writes anew, from what is still open, the files that were deleted or replaced.
    async fn restore_files(&mut self) -> Result<()> {
        let Shared { journal, database, .. } = &*self.shared();
        // Another hub may have the folder that now has its name.
        if !is_at(&self.home, &self.home_path) {
            return Err(StoreError::HomeGone(self.home_path.clone()));
        }
        let note = |what: &str, found: Option<PathBuf>| {
            let found = found.map(|path| path.display().to_string());
            let aside = found.iter().map(|path| format!("; the file found there is now {path}"));
            let aside: String = aside.collect();
            let summary = &format!("Wrote the {what} anew, as it was deleted or replaced{aside}");
            tracing::warn!("{summary}");
            let details = json!({"file": what, "found": found});
            journal.note(Note { action: "audit.restore", summary, details, ..Note::default() });
        };
        if journal.restore()? {
            note("journal", None);
        }
        if let Err(error) = database.check_bytes().await {
            if matches!(error, StoreError::Overwritten) && !self.has_reported_overwrite {
                self.has_reported_overwrite = true;
                self.report_lost_database(
                    "The database was emptied or written over while the hub ran",
                );
            }
            return Err(error);
        }
        if !database.is_in_place() {
            note("database", database.restore().await?);
        }
        Ok(())
    }

    async fn move_all(&mut self) -> Result<()> {
        let journal = &self.shared().journal;
        loop {
            let mut losses = BTreeMap::new();
            let end = journal.end();
            let moved = self.move_until(end, &mut losses).await;
            losses.iter().for_each(|(copy, bytes)| self.report_damage(copy, *bytes));
            moved?;
            journal.release(end)?;
            // Damage makes a row, and a new segment leaves the last records of the old one.
            if losses.is_empty() && journal.end().segment == end.segment {
                return Ok(());
            }
        }
    }

    /// Moves every record before `end`. Adds up the bytes lost, by the copy that was kept of them.
    async fn move_until(
        &mut self,
        end: Place,
        losses: &mut BTreeMap<PathBuf, usize>,
    ) -> Result<()> {
        if self.moved == end {
            return Ok(());
        }
        let Shared { journal, database, .. } = &*self.shared;
        let mut from = Progress::read(&mut *database.writer().await?).await?.moved;
        while let Some(stretch) = journal.read(from, end)? {
            let (decoded, next) = stretch.decode();
            let copy = if decoded.lost_bytes > 0 { stretch.keep_as_damaged()? } else { None };
            let mut writer = database.writer().await?;
            let mut transaction = writer.begin_with("BEGIN IMMEDIATE").await?;
            let progress = batch::apply(&mut transaction, &decoded.records, next).await?;
            database.raise_version(&mut transaction).await?;
            transaction.commit().await?;
            (from, self.row_bytes) = (next, Some(progress.row_bytes));
            if let Some(copy) = copy {
                *losses.entry(copy).or_default() += decoded.lost_bytes;
            }
        }
        self.moved = end;
        Ok(())
    }

    pub(super) fn report_lost_database(&self, how: &str) {
        let summary = &format!("{how}, so rows, tokens and logins may be lost");
        tracing::error!("{summary}");
        let outcome = Outcome::Error;
        self.shared.journal.note(Note {
            action: "audit.loss",
            summary,
            outcome,
            ..Note::default()
        });
        let marker = self.home_path.join(LOST_FILE);
        // It may be there from an earlier loss.
        create_private(&marker).ok();
        self.shared.findings.lock().lost = Some(marker);
    }

    fn report_damage(&self, copy: &Path, bytes: usize) {
        let file = copy.display().to_string();
        let summary = &format!(
            "Lost what was in {bytes} damaged bytes of the journal; the file is kept as {file}"
        );
        tracing::error!("{summary}");
        self.shared.journal.note(Note {
            action: "audit.damage",
            summary,
            details: json!({"bytes": bytes, "file": file}),
            outcome: Outcome::Error,
            address: None,
        });
        self.shared.findings.lock().damaged = self.shared.journal.damaged_copies();
    }
}
