//! Why a program is not started in a sandbox.

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this system offers no sandbox, and {} covers {}", given.display(), hidden.display())]
    Exposed { given: PathBuf, hidden: PathBuf },
    #[error("its sandbox cannot be set up: {0}")]
    Io(#[from] io::Error),
}
