//! Holds a file by a descriptor, so that another process cannot swap a link in for it.

use std::{
    fs::{self, File, FileType, OpenOptions},
    io,
    os::{
        fd::{AsFd, AsRawFd as _, BorrowedFd},
        unix::fs::OpenOptionsExt as _,
    },
    path::{Path, PathBuf},
};

use nix::libc::{O_NOFOLLOW, O_PATH};

pub(super) struct Handle {
    file: File,
    pub(super) kind: FileType,
}

impl Handle {
    /// A link is held itself. It is an error if there is one further up.
    pub(super) fn open(real: &Path) -> io::Result<Self> {
        Self::open_through(real, real)
    }

    /// Opens `real` by another path, which still leads there.
    pub(super) fn open_through(path: &Path, real: &Path) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).custom_flags(O_PATH | O_NOFOLLOW).open(path)?;
        let handle = Self { kind: file.metadata()?.file_type(), file };
        if fs::read_link(handle.path())? != real {
            return Err(io::Error::other("it has moved"));
        }
        Ok(handle)
    }

    /// Leads to this very file, also once something is mounted over it.
    pub(super) fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.file.as_raw_fd()).into()
    }
}

impl AsFd for Handle {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}
