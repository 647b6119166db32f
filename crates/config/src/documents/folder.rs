//! Documents as the files of a folder. No writer loses another's change, and no reader sees half.
//!
//! A writer locks the real file, which also covers other processes and homes that link to it. An
//! editor takes no lock, so the file is compared once more just before the rename.

use std::{
    collections::HashMap,
    fs::{self, DirBuilder, File, Metadata},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    thread,
    time::SystemTime,
};

use atomic_write_file::AtomicWriteFile;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::{Document, Documents, Version, WriteError};
use crate::{Cause, MAX_FILE_BYTES, Problem, SETTLE, text};

const BOM: &str = "\u{feff}";
/// How often a file that keeps changing is waited for.
const PATIENCE: usize = 5;

#[derive(Debug)]
pub(crate) struct Folder {
    root: PathBuf,
    /// When this process last wrote each document. Such a file is whole, however young.
    own_writes: Mutex<HashMap<String, SystemTime>>,
}

impl Folder {
    pub(crate) fn at(root: PathBuf) -> Self {
        Self { root, own_writes: Mutex::default() }
    }

    /// Waits out a write by someone else. Half a file may parse, and saving it would lose the rest.
    fn is_settled(&self, name: &str) -> bool {
        let modified = || fs::metadata(self.root.join(name)).and_then(|file| file.modified()).ok();
        let Some(time) = modified() else { return true };
        if self.own_writes.lock().get(name) != Some(&time) {
            thread::sleep(SETTLE.saturating_sub(time.elapsed().unwrap_or(SETTLE)));
        }
        modified() == Some(time)
    }

    fn fill(&self, name: &str, mut file: &File, content: &str) -> io::Result<()> {
        file.write_all(content.as_bytes())?;
        file.sync_all()?;
        self.own_writes.lock().insert(name.to_owned(), file.metadata()?.modified()?);
        Ok(())
    }

    /// The file is for its owner only.
    fn create(&self, name: &str, path: &Path, text: &str) -> io::Result<bool> {
        let folder = path.parent().unwrap_or(path);
        create_folder(folder)?;
        let staged = NamedTempFile::new_in(folder)?;
        self.fill(name, staged.as_file(), text)?;
        match staged.persist_noclobber(path) {
            Ok(_) => File::open(folder)?.sync_all().map(|()| true),
            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(refused) => Err(refused.error),
        }
    }

    /// The file keeps its mode, its owner and its byte order mark, and a link to it stays a link.
    fn replace(&self, name: &str, path: &Path, expected: &Version, text: &str) -> io::Result<bool> {
        let target = path.canonicalize()?;
        let locked = File::open(&target)?;
        locked.lock()?;
        // Whoever had the lock before may have put another file in its place.
        if identity(&locked.metadata()?) != identity(&target.metadata()?) {
            return Ok(false);
        }
        let old = io::read_to_string(&locked)?;
        let staged = AtomicWriteFile::open(&target)?;
        let bom = if old.starts_with(BOM) { BOM } else { "" };
        self.fill(name, staged.as_file(), &format!("{bom}{text}"))?;
        let is_current = version_of(&fs::read(&target)?) == *expected;
        if is_current { staged.commit().map(|()| true) } else { Ok(false) }
    }
}

impl Documents for Folder {
    fn read(&self, name: &str) -> Result<Option<Document>, Problem> {
        let path = self.root.join(name);
        text::read_bytes(&path, MAX_FILE_BYTES)?.map(|bytes| document(&path, &bytes)).transpose()
    }

    fn read_to_edit(&self, name: &str) -> Result<Option<Document>, WriteError> {
        let path = self.root.join(name);
        if !(0..PATIENCE).any(|_| self.is_settled(name)) {
            return Err(WriteError::Stale(path));
        }
        match text::read_bytes(&path, MAX_FILE_BYTES)? {
            Some(bytes) if str::from_utf8(&bytes).is_err() => Err(Cause::Encoding
                .into_problem()
                .in_file(&path)
                .suggest("save it as UTF-8")
                .into()),
            bytes => Ok(bytes.map(|bytes| document(&path, &bytes)).transpose()?),
        }
    }

    fn swap(&self, name: &str, expected: Option<&Version>, text: &str) -> Result<bool, WriteError> {
        let path = self.root.join(name);
        let swapped = match expected {
            None => self.create(name, &path, text),
            Some(_) if path.metadata().is_ok_and(|file| file.permissions().readonly()) => {
                return Err(WriteError::ReadOnly(path));
            }
            Some(expected) => self.replace(name, &path, expected, text),
        };
        swapped.map_err(|cause| WriteError::Io { path, cause })
    }

    fn exists(&self, name: &str) -> Result<bool, Problem> {
        let path = self.root.join(name);
        match path.symlink_metadata() {
            Ok(_) => Ok(true),
            Err(error) if is_absence(&error) => Ok(false),
            Err(error) => Err(Problem::unreadable(&path, &error)),
        }
    }

    fn folders(&self, parent: &str) -> Result<Vec<String>, Problem> {
        subfolders(&self.root.join(parent))
    }

    fn move_folder(&self, from: &str, to: &str) -> Result<bool, WriteError> {
        if self.exists(to)? {
            return Ok(false);
        }
        let (path, to) = (self.root.join(from), self.root.join(to));
        let moved = create_folder(to.parent().unwrap_or(&to)).and_then(|()| fs::rename(&path, &to));
        moved.map(|()| true).map_err(|cause| WriteError::Io { path, cause })
    }

    fn identity(&self, name: &str) -> Option<(u64, u64)> {
        self.root.join(name).metadata().ok().as_ref().map(identity)
    }

    fn is_held_in(&self, name: &str, folder: &str) -> bool {
        let real = |name| self.root.join(name).canonicalize().ok();
        !self.root.join(folder).is_symlink()
            && real(name).zip(real(folder)).is_some_and(|(file, folder)| file.starts_with(folder))
    }

    fn is_exposed(&self, name: &str) -> bool {
        let has =
            |path: &Path, bits| path.metadata().is_ok_and(|it| it.permissions().mode() & bits != 0);
        let path = self.root.join(name);
        has(&path, 0o044) && path.ancestors().skip(1).all(|folder| has(folder, 0o011))
    }
}

fn document(path: &Path, bytes: &[u8]) -> Result<Document, Problem> {
    Ok(Document { text: text::decode(path, bytes)?, version: version_of(bytes) })
}

fn version_of(bytes: &[u8]) -> Version {
    Version(Sha256::digest(bytes).to_vec())
}

pub(crate) fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Makes a folder and its parents, for their owner only.
pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// The sorted names of the folders in `parent`, but for hidden ones. A missing `parent` has none.
pub(crate) fn subfolders(parent: &Path) -> Result<Vec<String>, Problem> {
    let entries = match fs::read_dir(parent).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        entries => entries.map_err(|error| Problem::unreadable(parent, &error))?,
    };
    // One that cannot be looked at may be a folder, and reading it will say what is wrong.
    let folders = entries.iter().filter(|entry| {
        entry.path().metadata().map_or_else(|error| !is_absence(&error), |file| file.is_dir())
    });
    let names = folders.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let mut names: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
    names.sort();
    Ok(names)
}
