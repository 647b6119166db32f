//! Tells from a confined process's last words whether its sandbox is why it ended.

use std::path::PathBuf;

use crate::{
    Mechanism,
    launcher::{FAILED, NAME},
    plan::Plan,
    trail::Trail,
};

/// What programs print when the system refuses them, in lower case.
const REFUSALS: [&str; 14] = [
    "eacces",
    "permission denied",
    "eperm",
    "not permitted",
    "erofs",
    "read-only file system",
    "exdev",
    "cross-device link",
    "ebusy",
    "resource busy",
    "no new privileges",
    "setuid",
    "namespace",
    "snap-confine",
];

/// What was done to one process.
#[derive(Debug)]
pub struct Witness {
    mechanism: Mechanism,
    hidden: Vec<PathBuf>,
    /// The first path that it was given and cannot reach.
    withheld: Option<PathBuf>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Blame {
    /// The program was never reached, for this reason.
    #[error("{0}")]
    NotRun(String),
    #[error("its sandbox hides {}", .0.display())]
    Hidden(PathBuf),
    #[error("it was refused something, perhaps by its sandbox ({})", .0.as_str())]
    Refused(Mechanism),
}

impl Witness {
    pub(crate) fn new(plan: &Plan, named: &[PathBuf]) -> Self {
        Self {
            mechanism: plan.mechanism,
            hidden: plan.hidden.places.iter().cloned().collect(),
            withheld: named.iter().find(|path| plan.hides(&Trail::of(path).end)).cloned(),
        }
    }

    /// `log` has the last lines of its standard error.
    pub fn blame(&self, exit_code: Option<i32>, log: &[String]) -> Option<Blame> {
        let own_words = log.last().and_then(|line| line.strip_prefix(NAME)?.strip_prefix(": "));
        let own_words = own_words.filter(|_| exit_code == Some(FAILED));
        if let Some(path) = &self.withheld {
            return Some(Blame::Hidden(path.clone()));
        }
        if let Some(why) = own_words {
            return Some(Blame::NotRun(why.to_owned()));
        }
        let log = log.join("\n");
        if let Some(path) = self.hidden.iter().find(|path| log.contains(&*path.to_string_lossy())) {
            return Some(Blame::Hidden(path.clone()));
        }
        let log = log.to_lowercase();
        REFUSALS.iter().any(|words| log.contains(words)).then_some(Blame::Refused(self.mechanism))
    }
}
