//! The handle to the store: opening, closing and backing up.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    Audit,
    database::{Database, Lease},
    error::{Result, StoreError},
    tokens::Unsaved,
};

/// The database's name in the home.
pub const DATABASE_FILE: &str = "somahub.db";
/// The key that upstream credentials are encrypted with. It is created with the first one.
pub const KEY_FILE: &str = "somahub.key";
const REVOKED_FILE: &str = "somahub.db-revoked";

/// A home's database and audit. Clones share them.
///
/// Dropping the last clone without [`close`](Self::close) loses nothing: the next
/// [`open`](Self::open) picks up the journal, as it does after a crash.
#[derive(Clone)]
pub struct Store(Arc<Parts>);

struct Parts {
    audit: Audit,
    database: Arc<Database>,
    key_path: PathBuf,
    unsaved: Unsaved,
}

impl Store {
    /// Opens or creates the store in the existing folder `home`. Calls that an earlier run left
    /// unfinished become [`Interrupted`](crate::Outcome::Interrupted).
    pub async fn open(home: impl AsRef<Path>) -> Result<Self> {
        let home = &std::path::absolute(&home).map_err(StoreError::file(home.as_ref()))?;
        let is_new = !home.join(DATABASE_FILE).metadata().is_ok_and(|file| file.len() > 0);
        let is_successor = is_new && home.join(REVOKED_FILE).exists();
        let database = Arc::new(Database::open(home.join(DATABASE_FILE)).await?);
        let store = Self(Arc::new(Parts {
            unsaved: Unsaved::new(home.join(REVOKED_FILE)),
            audit: Audit::open(home, Arc::clone(&database), is_successor).await?,
            key_path: home.join(KEY_FILE),
            database,
        }));
        store.save_revocations().await;
        Ok(store)
    }

    pub fn audit(&self) -> &Audit {
        &self.0.audit
    }

    /// Writes a consistent copy of the database to `destination`, which must not exist, and beside
    /// it the journal if rows still wait there. Calls go on meanwhile. The copy holds no secret
    /// without [`KEY_FILE`].
    pub async fn backup(&self, destination: impl AsRef<Path>) -> Result<()> {
        let destination = destination.as_ref();
        self.save_revocations().await;
        let waiting = self.audit().waiting().await;
        self.0.database.copy_to(destination).await?;
        waiting.copy_beside(destination)
    }

    /// Refuses further calls, empties the journal and closes the database, for every clone.
    pub async fn close(&self) -> Result<()> {
        let moved = self.audit().close().await;
        self.save_revocations().await;
        self.0.database.close().await.and(moved)
    }

    pub(crate) fn unsaved(&self) -> &Unsaved {
        &self.0.unsaved
    }

    pub(crate) async fn writer(&self) -> Result<Lease<'_>> {
        self.0.database.writer().await
    }

    pub(crate) async fn reader(&self) -> Result<Lease<'_>> {
        self.0.database.reader().await
    }

    pub(crate) fn key_path(&self) -> &Path {
        &self.0.key_path
    }

    /// Runs statements that each take `name` as their parameter, all or none.
    pub(crate) async fn forget(&self, name: &str, statements: &[&'static str]) -> Result<()> {
        let mut writer = self.writer().await?;
        let mut transaction = sqlx::Connection::begin(&mut *writer).await?;
        for statement in statements {
            sqlx::query(*statement).bind(name).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}
