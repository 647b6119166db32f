//! The home's files as named, versioned texts, changed by compare-and-swap.
//!
//! The parsers and editors know only this interface. A name is a path from the home, such as
//! `agents/ada/agent.yaml`.

mod folder;

use std::{fmt, io, path::PathBuf};

pub(crate) use folder::{Folder, create_folder, identity, subfolders};

use crate::Problem;

#[derive(Clone)]
pub struct Document {
    pub text: String,
    pub version: Version,
}

/// Differs whenever the text does. Only the store that made it knows what it means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version(pub Vec<u8>);

/// Where a home's documents are held. All calls block.
///
/// What cannot be read is an error, never a missing document: missing rules would grant everything.
pub trait Documents: fmt::Debug + Send + Sync {
    fn read(&self, name: &str) -> Result<Option<Document>, Problem>;

    /// Writes `text` whole if the document is still at `expected`, or for `None` still missing.
    /// Says whether it was.
    fn swap(&self, name: &str, expected: Option<&Version>, text: &str) -> Result<bool, WriteError>;

    /// Also true of a document that is there but cannot be read.
    fn exists(&self, name: &str) -> Result<bool, Problem>;

    /// The sorted names of the folders in `parent`.
    fn folders(&self, parent: &str) -> Result<Vec<String>, Problem>;

    /// Moves a folder with all that is in it, unless `to` is taken. Says whether it did.
    fn move_folder(&self, from: &str, to: &str) -> Result<bool, WriteError>;

    /// For a store that others write to directly: waits until the document is surely whole.
    fn read_to_edit(&self, name: &str) -> Result<Option<Document>, WriteError> {
        Ok(self.read(name)?)
    }

    /// Equal for two names of one document, which a store with links can have.
    fn identity(&self, _name: &str) -> Option<(u64, u64)> {
        None
    }

    /// Whether moving `folder` away would take the document `name` of another folder along.
    fn is_held_in(&self, _name: &str, _folder: &str) -> bool {
        false
    }

    /// Whether other users of the machine can read it.
    fn is_exposed(&self, _name: &str) -> bool {
        false
    }
}

/// After any of these, the document is as it was.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error(transparent)]
    Unreadable(Box<Problem>),
    #[error("{} was changed in the meantime; nothing was written", .0.display())]
    Stale(PathBuf),
    #[error("{} is read-only", .0.display())]
    ReadOnly(PathBuf),
    #[error("cannot write {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

impl From<Problem> for WriteError {
    fn from(problem: Problem) -> Self {
        Self::Unreadable(problem.into())
    }
}
