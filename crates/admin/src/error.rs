//! Why an operation failed, and which kind of answer that earns.

use std::io;

use somahub_api::{ApiError, ErrorKind};
use somahub_config::{EditError, Problem, WriteError, import::ImportError};
use somahub_kit::redact::Redactor;
use somahub_policy::{NameError, SwitchError, nearest};
use somahub_store::StoreError;
use tokio::task::JoinError;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Stated(#[from] ApiError),
    #[error(transparent)]
    Edit(Box<EditError>),
    #[error(transparent)]
    Import(Box<ImportError>),
    #[error(transparent)]
    Name(#[from] NameError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("the operation did not finish: {0}")]
    Stopped(#[from] JoinError),
}

impl Error {
    pub(crate) fn invalid(cause: impl ToString) -> Self {
        ErrorKind::Invalid.because(cause).into()
    }

    pub(crate) fn conflict(cause: impl ToString) -> Self {
        ErrorKind::Conflict.because(cause).into()
    }

    pub(crate) fn not_found(cause: impl ToString) -> Self {
        ErrorKind::NotFound.because(cause).into()
    }

    pub(crate) fn into_api(self, redactor: &Redactor) -> ApiError {
        self.kind().because(redactor.text(&self.to_string()))
    }

    fn kind(&self) -> ErrorKind {
        match self {
            Self::Stated(error) => error.kind,
            Self::Edit(error) => match **error {
                EditError::Switch(
                    SwitchError::Unknown { .. } | SwitchError::BuilderOnly { .. },
                )
                | EditError::Typed(_)
                | EditError::SkillName(_) => ErrorKind::Invalid,
                EditError::NoSuchAgent(_) | EditError::NoSuchServer(_) => ErrorKind::NotFound,
                EditError::Write(WriteError::Io { .. }) => ErrorKind::Internal,
                _ => ErrorKind::Conflict,
            },
            Self::Import(error) if matches!(**error, ImportError::TooLarge) => ErrorKind::TooLarge,
            Self::Import(_) | Self::Name(_) => ErrorKind::Invalid,
            Self::Store(StoreError::ForeignCursor(_)) => ErrorKind::Invalid,
            Self::Store(StoreError::Closed) => ErrorKind::Offline,
            Self::Store(_) | Self::Io(_) | Self::Json(_) | Self::Stopped(_) => ErrorKind::Internal,
        }
    }
}

impl From<EditError> for Error {
    fn from(error: EditError) -> Self {
        Self::Edit(Box::new(error))
    }
}

impl From<ImportError> for Error {
    fn from(error: ImportError) -> Self {
        Self::Import(Box::new(error))
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        EditError::from(problem).into()
    }
}

/// Says that there is no `noun` of this name, and offers the nearest of those that there are.
pub(crate) fn no_such<'a>(
    noun: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    match nearest(name, known) {
        Some(near) => format!("there is no {noun} `{name}`; did you mean `{near}`?"),
        None => format!("there is no {noun} `{name}`"),
    }
}
