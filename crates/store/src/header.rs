//! Tells whether the database's file has been written over in place, as `cp` does.
//!
//! Each batch of rows raises SQLite's `user_version`, which reaches the file's header at the next
//! checkpoint. So the number there only rises, and never past the last one given. An older copy,
//! another home's file or an emptied one breaks that, and a fresh backup is not in WAL mode.

use std::{fs::File, io, os::unix::fs::FileExt, path::Path};

/// Offsets in the header.
const WRITE_FORMAT: usize = 18;
const USER_VERSION: usize = 60;
const WAL_FORMAT: u8 = 2;

/// Keep it until the connections are closed: closing any descriptor of a file drops all of this
/// process's locks on it, SQLite's included.
pub(crate) struct Header {
    file: File,
    on_disk: i32,
    given: i32,
}

impl Header {
    /// `given` is the `user_version` that a connection reads.
    pub(crate) fn watch(path: &Path, given: i32) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { on_disk: version_in(&file)?.unwrap_or(given), file, given })
    }

    pub(crate) fn next_version(&mut self) -> i32 {
        self.given = self.given.wrapping_add(1);
        self.given
    }

    pub(crate) fn is_ours(&mut self) -> io::Result<bool> {
        let since = |version: i32| version.wrapping_sub(self.on_disk).cast_unsigned();
        let found = version_in(&self.file)?.filter(|found| since(*found) <= since(self.given));
        self.on_disk = found.unwrap_or(self.on_disk);
        Ok(found.is_some())
    }
}

/// `None` unless it is a database in WAL mode.
fn version_in(file: &File) -> io::Result<Option<i32>> {
    let mut header = [0; USER_VERSION + 4];
    let is_whole = file.read_at(&mut header, 0)? == header.len();
    let version = header.last_chunk().copied().map(i32::from_be_bytes);
    Ok(version.filter(|_| is_whole && header[WRITE_FORMAT] == WAL_FORMAT))
}
