//! A copy of the home that is consistent though the hub runs, and that opens as a home itself.

use std::{
    fs,
    io::{self, ErrorKind::NotFound},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use somahub_api::{BackedUp, Backup};
use somahub_store::{DATABASE_FILE, JOURNAL_DIR};
use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use crate::{
    error::{Error, Result},
    operations::{Deed, Operations},
};

impl Operations {
    pub(crate) async fn backup(&self, Backup { to }: Backup) -> Result<BackedUp> {
        let destination = PathBuf::from(&to);
        let staging = self.with_home({
            let destination = destination.clone();
            move |home| stage(home.root(), &destination)
        });
        let staging = staging.await?;
        // The database comes first, so that the copy has the key to every credential in it.
        let database = staging.path().join(DATABASE_FILE);
        self.hub.store().backup(&database).await?;
        let copy = BackedUp { path: to, files: 1, bytes: fs::metadata(&database)?.len() };
        let copy = self.with_home(move |home| {
            let copy = copy_files(home.root(), staging.path(), copy)?;
            fs::rename(staging.path(), destination)?;
            Ok(copy)
        });
        let copy = copy.await?;
        let summary = &format!("Copied the home to {}", copy.path);
        self.record(Deed { action: "home.backup", summary, ..Deed::default() });
        Ok(copy)
    }
}

/// A private folder beside the destination. Only a whole copy gets the destination's name.
fn stage(home: &Path, destination: &Path) -> Result<TempDir> {
    let refuse =
        |why: &str| Error::invalid(format!("cannot back up to {}: {why}", destination.display()));
    let parent = destination.parent().filter(|_| destination.is_absolute());
    let parent = parent.ok_or_else(|| refuse("the path must be absolute"))?;
    let parent = parent.canonicalize().map_err(|error| refuse(&error.to_string()))?;
    if destination.symlink_metadata().is_ok() {
        return Err(refuse("it exists already"));
    }
    if parent.starts_with(home.canonicalize()?) {
        return Err(refuse("it is inside the home"));
    }
    let mut folder = tempfile::Builder::new();
    folder.prefix(".somahub-backup-").permissions(fs::Permissions::from_mode(0o700));
    folder.tempdir_in(parent).map_err(|error| refuse(&error.to_string()))
}

/// Links are followed, so that the copy stands alone.
fn copy_files(home: &Path, folder: &Path, mut copy: BackedUp) -> io::Result<BackedUp> {
    // A link may lead to a folder above the copy.
    let is_wanted =
        |entry: &DirEntry| belongs_in_copy(entry) && Some(entry.file_name()) != folder.file_name();
    for entry in
        WalkDir::new(home).min_depth(1).follow_links(true).into_iter().filter_entry(is_wanted)
    {
        let entry = match entry {
            Ok(entry) => entry,
            // A link to nothing or to a folder above it holds nothing more to copy.
            Err(error) if error.io_error().is_none_or(|error| error.kind() == NotFound) => continue,
            Err(error) => return Err(error.into()),
        };
        let target = folder.join(entry.path().strip_prefix(home).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            fs::create_dir(target)?;
        } else if entry.file_type().is_file() {
            match fs::copy(entry.path(), target) {
                Ok(bytes) => (copy.files, copy.bytes) = (copy.files + 1, copy.bytes + bytes),
                // An editor's temporary file.
                Err(error) if error.kind() == NotFound => {}
                Err(error) => {
                    return Err(io::Error::other(format!(
                        "cannot copy {}: {error}",
                        entry.path().display()
                    )));
                }
            }
        }
    }
    Ok(copy)
}

/// The store copies its own files, the lock and the certificate's link are this process's, and
/// models can be downloaded again.
fn belongs_in_copy(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_database =
        name.strip_prefix(DATABASE_FILE).is_some_and(|rest| matches!(rest, "" | "-wal" | "-shm"));
    entry.depth() > 1
        || !(is_database || matches!(&*name, JOURNAL_DIR | "hub.lock" | "hub.cert" | "models"))
}
