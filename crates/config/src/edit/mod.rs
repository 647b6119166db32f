//! Edits a document: reads it, rewrites it, and swaps it, or starts over if it changed meanwhile.

mod agent;
mod entry;
mod keys;
mod renaming;
mod servers;
mod skills;
mod undo;

use std::{fmt, path::PathBuf};

pub use entry::EntryText;
pub use keys::{KeyEdit, keys_of, with_keys};
use somahub_policy::{AgentName, SwitchError};

use crate::{Cause, Home, MAX_FILE_BYTES, Problem, WriteError, import::ImportError};

/// Each failed attempt means that another writer succeeded.
const ATTEMPTS: usize = 32;

/// What an edit did to one document. Pass it to [`Home::undo`].
#[derive(Clone, PartialEq, Eq)]
pub struct Change {
    document: String,
    before: String,
    after: String,
}

impl Change {
    /// Whether the document already was as asked.
    pub fn is_empty(&self) -> bool {
        self.before == self.after
    }
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Change").field("document", &self.document).finish_non_exhaustive()
    }
}

/// After any of these, the file is as it was.
#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error(transparent)]
    Switch(#[from] SwitchError),
    /// The file does not load, or would not after the edit.
    #[error(transparent)]
    Broken(#[from] Problem),
    /// What a person typed does not load. Its lines count from the start of their text.
    #[error(transparent)]
    Typed(Box<ImportError>),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("there is no agent `{0}`")]
    NoSuchAgent(AgentName),
    #[error("there is no server `{0}` in config.yaml")]
    NoSuchServer(String),
    #[error("`{0}` is no name for a skill, which {rule}", rule = crate::skill::NAME_RULE)]
    SkillName(String),
    #[error("`{0}` exists already")]
    Exists(String),
    #[error(
        "{agent}'s agent.yaml is also that of {}, through a link, so this would change them all; \
         edit the file by hand, or give {agent} a file of its own",
        others.join(", ")
    )]
    Shared { agent: AgentName, others: Vec<AgentName> },
    #[error("{0}; edit the file by hand")]
    Unsupported(String),
}

impl Home {
    fn stale(&self, document: &str) -> EditError {
        WriteError::Stale(self.path(document)).into()
    }

    /// Replaces the text of a document, which is empty if it is missing, by `rewrite`'s.
    pub(crate) fn edit(
        &self,
        name: &str,
        mut rewrite: impl FnMut(&str) -> Result<String, EditError>,
    ) -> Result<Change, EditError> {
        let _turn = self.editing.lock();
        for _ in 0..ATTEMPTS {
            let read = self.documents.read_to_edit(name)?;
            let (before, version) = read.map(|it| (it.text, it.version)).unzip();
            let before = before.unwrap_or_default();
            let change = Change { document: name.to_owned(), after: rewrite(&before)?, before };
            if change.after.len() > MAX_FILE_BYTES {
                return Err(Cause::TooLarge.into_problem().in_file(&self.path(name)).into());
            }
            let swap = || self.documents.swap(name, version.as_ref(), &change.after);
            if change.is_empty()
                || self.own_edit(name, [Some(&change.before), Some(&change.after)], swap)?
            {
                return Ok(change);
            }
        }
        Err(self.stale(name))
    }

    /// Moves a folder to `place`, or if that is taken to one with a number, and says where.
    fn set_aside(
        &self,
        place: &str,
        move_to: impl Fn(&str) -> Result<bool, WriteError>,
    ) -> Result<PathBuf, EditError> {
        let mut numbered = place.to_owned();
        for number in 2.. {
            if move_to(&numbered)? {
                break;
            }
            numbered = format!("{place}-{number}");
        }
        Ok(self.path(numbered))
    }

    /// Says whether the document was missing. One that is there costs no write.
    pub(crate) fn create_document(&self, name: &str, text: &str) -> Result<bool, EditError> {
        let create = || self.documents.swap(name, None, text);
        Ok(!self.documents.exists(name)? && self.own_edit(name, [None, Some(text)], create)?)
    }
}
