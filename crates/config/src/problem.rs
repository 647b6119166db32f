//! What is wrong with a file: where, why, and what to try. No problem quotes a possible secret.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use somahub_policy::{Lint, NameError, ServerName};

use crate::ExpandError;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub file: PathBuf,
    /// Counted from 1.
    pub line: Option<usize>,
    pub severity: Severity,
    pub cause: Cause,
    pub suggestion: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Something is not in force because of this.
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// The system refused or failed, which may pass without any change to the file.
    #[error("cannot be read: {0}")]
    Unreadable(String),
    #[error("cannot be read: {0}")]
    Unusable(String),
    #[error("is not UTF-8 text")]
    Encoding,
    #[error("is larger than the limit of 4 MiB, with aliases expanded")]
    TooLarge,
    #[error("is nested deeper than the limit of 128")]
    TooDeep,
    #[error("{0}")]
    Syntax(String),
    #[error("`{key}` is repeated; it is first set on line {first_line}")]
    RepeatedKey { key: String, first_line: usize },
    #[error("unknown key `{0}`")]
    UnknownKey(String),
    /// `key` is a dotted path, and `reason` continues the sentence.
    #[error("`{key}` {reason}")]
    Invalid { key: String, reason: String },
    #[error(transparent)]
    Name(#[from] NameError),
    #[error(transparent)]
    Variable(#[from] ExpandError),
    #[error("{0}")]
    Rule(Box<Lint>),
    #[error("this guard does not compile, so it denies every call it covers: {0}")]
    Guard(String),
    #[error("server `{server}` is given `{argument}`, which covers the hub's home and its secrets")]
    CoversHome { server: ServerName, argument: String },
    #[error("holds secrets, and other users of this machine can read it")]
    Exposed,
}

impl Cause {
    pub(crate) fn invalid(key: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Invalid { key: key.into(), reason: reason.into() }
    }

    /// An error with no place yet.
    pub(crate) fn into_problem(self) -> Problem {
        let severity = Severity::Error;
        Problem { file: PathBuf::new(), line: None, severity, cause: self, suggestion: None }
    }

    pub(crate) fn at(self, line: usize) -> Problem {
        self.into_problem().or_line(line)
    }
}

impl Problem {
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Whether reading the same file again may succeed.
    pub fn is_failed_read(&self) -> bool {
        matches!(self.cause, Cause::Unreadable(_))
    }

    /// The cause and the suggestion, without the place.
    pub fn message(&self) -> String {
        match &self.suggestion {
            Some(suggestion) => format!("{}; {suggestion}", self.cause),
            None => self.cause.to_string(),
        }
    }

    pub fn unreadable(file: &Path, error: &io::Error) -> Self {
        Cause::Unreadable(error.to_string()).into_problem().in_file(file)
    }

    pub(crate) fn in_file(self, file: &Path) -> Self {
        Self { file: file.to_owned(), ..self }
    }

    pub(crate) fn or_line(self, line: usize) -> Self {
        Self { line: self.line.or(Some(line)), ..self }
    }

    pub(crate) fn suggest(self, suggestion: impl Into<String>) -> Self {
        Self { suggestion: Some(suggestion.into()), ..self }
    }

    pub(crate) fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        write!(f, ": {}", self.message())
    }
}

impl std::error::Error for Problem {}
