//! What can go wrong in the store.

use std::{
    io,
    path::{Path, PathBuf},
};

const SQLITE_BUSY: u32 = 5;
const SQLITE_CORRUPT: u32 = 11;
const SQLITE_NOTADB: u32 = 26;

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(
        "{} was written by a newer somahub (format {found}; this one reads up to {known}) and was \
         left untouched; upgrade somahub or restore a backup",
        path.display()
    )]
    Newer { path: PathBuf, found: i64, known: i64 },
    #[error("cannot open the database {}: {cause}", path.display())]
    Open { path: PathBuf, cause: sqlx::Error },
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("the home {} was moved, replaced or deleted while the hub ran", .0.display())]
    HomeGone(PathBuf),
    #[error(
        "somahub.db is damaged ({0}); stop the hub, move somahub.db and its -wal and -shm files \
         away, and put a backup's somahub.db there, or none to begin anew"
    )]
    Corrupt(sqlx::Error),
    #[error(
        "somahub.db was emptied or written over while the hub ran; restart the hub, which goes on \
         with the file as it is now, and adds the rows that are still in the journal"
    )]
    Overwritten,
    #[error("the database failed: {0}")]
    Database(sqlx::Error),
    #[error("the login to `{server}` cannot be decrypted with {}; log in again", key.display())]
    Undecryptable { server: String, key: PathBuf },
    #[error("{} is not a key; restore it, or remove it and log in to servers again", .0.display())]
    BadKey(PathBuf),
    #[error("`{agent}` already has {limit} proposals waiting for the operator")]
    TooManyProposals { agent: String, limit: u32 },
    #[error("cannot write the export: {0}")]
    Export(io::Error),
    #[error("the newest rows are missing, as they still wait in the journal; a backup has them")]
    Incomplete,
    #[error("{0} is past this audit's newest row, so it is no cursor from this audit")]
    ForeignCursor(i64),
    #[error("the system's random numbers or ciphers failed")]
    Cryptography,
    #[error("the store is closed")]
    Closed,
}

impl StoreError {
    /// For `map_err` on an operation on `path`.
    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }

    /// Another program holds the database, and has done so for all the time that we wait.
    pub(crate) fn is_busy(&self) -> bool {
        matches!(self, Self::Database(cause) if primary_code(cause) == Some(SQLITE_BUSY))
    }
}

/// The low byte of SQLite's extended code.
fn primary_code(error: &sqlx::Error) -> Option<u32> {
    Some(error.as_database_error()?.code()?.parse::<u32>().ok()? & 0xff)
}

impl From<sqlx::Error> for StoreError {
    fn from(cause: sqlx::Error) -> Self {
        match primary_code(&cause) {
            Some(SQLITE_CORRUPT | SQLITE_NOTADB) => Self::Corrupt(cause),
            _ => Self::Database(cause),
        }
    }
}

impl From<ring::error::Unspecified> for StoreError {
    fn from(_: ring::error::Unspecified) -> Self {
        Self::Cryptography
    }
}
