//! One process has a home open, and `hub.lock` names its URL.
//!
//! The lock that counts is on the folder itself, so deleting a file cannot lift it. The file is
//! locked too, which says that its URL is not left over. Both locks are the kernel's, and end with
//! their process.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use super::{Home, HomeError};
use crate::documents::identity;

const LOCK_FILE: &str = "hub.lock";
/// A process that only looks takes a lock for an instant, which must not pass for a second hub.
const GLANCES: usize = 20;
const PAUSE: Duration = Duration::from_millis(5);

/// Holds the home until it is dropped.
#[derive(Debug)]
pub struct HomeLock {
    root: PathBuf,
    folder: Locked,
    /// None where it cannot be made, as on a full disk.
    file: Option<Locked>,
    url: String,
    is_announced: bool,
}

impl Home {
    pub fn lock(&self) -> Result<HomeLock, HomeError> {
        let (root, in_use) = (self.root(), || HomeError::InUse { url: self.announced_url() });
        let folder = File::open(root).and_then(Locked::take).map_err(HomeError::at(root))?;
        let folder = folder.ok_or_else(in_use)?;
        let file = take_file(root).ok().map(|file| file.ok_or_else(in_use)).transpose()?;
        let url = String::new();
        let mut lock = HomeLock { root: root.to_owned(), folder, file, url, is_announced: false };
        _ = lock.write_url();
        Ok(lock)
    }

    /// The URL of the process that has the home open, if one does and has announced it.
    pub fn running_url(&self) -> Option<String> {
        // A hub whose file was deleted writes it again in a moment.
        let deadline = 10 * HomeLock::UPKEEP.as_millis() / PAUSE.as_millis();
        for _ in 0..deadline {
            let url = self.announced_url();
            let is_lost = self.path(LOCK_FILE).metadata().map_or(true, |file| file.len() == 0);
            if url.is_some() || !is_lost || locked_by_another(self.root()).is_none() {
                return url.or_else(|| self.announced_url());
            }
            thread::sleep(PAUSE);
        }
        None
    }

    fn announced_url(&self) -> Option<String> {
        let content = io::read_to_string(locked_by_another(&self.path(LOCK_FILE))?).ok()?;
        content.split_once('\n').map(|(url, _)| url.to_owned()).filter(|url| !url.is_empty())
    }
}

impl HomeLock {
    /// How often a hub should call [`HomeLock::keep_up`].
    pub const UPKEEP: Duration = Duration::from_millis(200);

    /// Tells other processes where this one listens. If that fails, upkeep tries again.
    pub fn announce(&mut self, url: &str) -> Result<(), HomeError> {
        url.clone_into(&mut self.url);
        self.write_url().map_err(HomeError::at(&self.root.join(LOCK_FILE)))
    }

    /// Writes `hub.lock` again if it was deleted or emptied. Fails once the path leads to another
    /// folder or to none, which this lock does not keep others out of.
    pub fn keep_up(&mut self) -> Result<(), HomeError> {
        if !self.folder.is_at(&self.root) {
            return Err(HomeError::Gone(self.root.clone()));
        }
        let path = self.root.join(LOCK_FILE);
        self.file.take_if(|file| !file.is_at(&path));
        if self.file.is_none() {
            (self.file, self.is_announced) = (take_file(&self.root).ok().flatten(), false);
        }
        if !self.is_announced || path.metadata().is_ok_and(|file| file.len() == 0) {
            _ = self.write_url();
        }
        Ok(())
    }

    /// The file is never emptied, so it keeps its block and can be written on a full disk.
    fn write_url(&mut self) -> io::Result<()> {
        self.is_announced = false;
        let Locked(file) = self.file.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let line = format!("{}\n", self.url);
        file.write_all_at(line.as_bytes(), 0)?;
        file.set_len(line.len() as u64)?;
        self.is_announced = true;
        Ok(())
    }
}

impl Drop for HomeLock {
    fn drop(&mut self) {
        self.url.clear();
        _ = self.write_url();
        // Whoever gets the folder next must find the file free.
        self.file = None;
    }
}

#[derive(Debug)]
struct Locked(File);

impl Locked {
    /// None if another process has it.
    fn take(file: File) -> io::Result<Option<Self>> {
        for _ in 0..GLANCES {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(file))),
                Err(TryLockError::WouldBlock) => thread::sleep(PAUSE),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Ok(None)
    }

    /// Only what is known to be otherwise counts, not a look that failed.
    fn is_at(&self, path: &Path) -> bool {
        match (fs::metadata(path), self.0.metadata()) {
            (Ok(there), Ok(ours)) => identity(&there) == identity(&ours),
            (Err(error), _) | (_, Err(error)) => error.kind() != io::ErrorKind::NotFound,
        }
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // A child that is being spawned shares the descriptor, so closing ours is not enough.
        _ = self.0.unlock();
    }
}

fn take_file(root: &Path) -> io::Result<Option<Locked>> {
    File::options()
        .create(true)
        .truncate(false)
        .write(true)
        .mode(0o600)
        .open(root.join(LOCK_FILE))
        .and_then(Locked::take)
}

fn locked_by_another(path: &Path) -> Option<File> {
    let file = File::open(path).ok()?;
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)).then_some(file)
}
