//! What the store needs of the file system: private files, their identity, and room.

use std::{
    fs::{self, File, Metadata, OpenOptions},
    io,
    os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

/// Creates a file that only its owner can read; fails if it exists.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path)
}

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// Makes a file's new name outlast a power cut.
pub(crate) fn sync_folder_of(file: &Path) -> io::Result<()> {
    File::open(folder_of(file))?.sync_all()
}

/// Fails as a file in `folder` would that grew from `length` by `more` bytes.
pub(crate) fn try_room(folder: &Path, length: u64, more: usize) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all_at(&vec![0; more], length)
}

/// Tells a file from any other for as long as it is open.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub(crate) fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().map(Self::from)
    }
}

impl From<Metadata> for FileId {
    fn from(metadata: Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// Whether `path` still leads to the open file.
pub(crate) fn is_at(file: &File, path: &Path) -> bool {
    file.metadata().is_ok_and(|open| FileId::at(path) == Some(open.into()))
}

/// A small file that takes its room early, and is written in place once the disk is full.
///
/// It holds a length, that many bytes, and filler.
pub(crate) struct Reserve(PathBuf);

impl Reserve {
    const BYTES: u64 = 32 << 10;

    /// If there is no room now, the next start tries again.
    pub(crate) fn set_aside(path: PathBuf) -> Self {
        let reserve = Self(path);
        let fill = |file: File| {
            let length = file.metadata()?.len();
            file.write_all_at(&vec![0; Self::BYTES.saturating_sub(length) as usize], length)
        };
        if let Err(error) = reserve.open().and_then(fill) {
            tracing::warn!(%error, "cannot set room aside in {}", reserve.0.display());
        }
        reserve
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn read(&self) -> io::Result<Vec<u8>> {
        let whole = match fs::read(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let Some((length, rest)) = whole.split_first_chunk() else { return Ok(Vec::new()) };
        Ok(rest.iter().copied().take(u32::from_le_bytes(*length) as usize).collect())
    }

    /// Replaces what it holds. Returns the file, for a caller that wants it synced.
    pub(crate) fn write(&self, bytes: &[u8]) -> io::Result<File> {
        let length = u32::try_from(bytes.len()).map_err(io::Error::other)?.to_le_bytes();
        let file = self.open()?;
        // The length goes last, so what was there still counts if more does not fit.
        file.write_all_at(bytes, length.len() as u64)?;
        file.write_all_at(&length, 0)?;
        Ok(file)
    }

    fn open(&self) -> io::Result<File> {
        OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(&self.0)
    }
}
