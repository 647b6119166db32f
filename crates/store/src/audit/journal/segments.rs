//! The journal on disk: numbered files, each a run of records.
//!
//! A segment stays open until it has been moved, so deleting its file loses nothing.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, FileExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;

use super::records::{Decoded, Encoding, MAX_RECORD_BYTES};
use crate::{
    error::{Result, StoreError},
    files::{create_private, folder_of, is_at, with_suffix},
};

/// The folder of audit records that have not reached the database yet.
pub const JOURNAL_DIR: &str = "somahub.journal";
/// The name tells the encoding, as damage could reach a header.
const FRAMED_SUFFIX: &str = ".v2";
const DAMAGED_SUFFIX: &str = ".damaged";
/// How much is read, and so committed, at once.
const STRETCH_BYTES: u64 = 2 * MAX_RECORD_BYTES as u64;

/// A place in the journal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, sqlx::FromRow)]
pub(in crate::audit) struct Place {
    pub segment: i64,
    pub position: u64,
}

#[derive(Clone)]
struct Segment {
    number: i64,
    encoding: Encoding,
    path: PathBuf,
    file: Arc<File>,
}

/// The journal's folder. Only the mover changes it.
pub(super) struct Segments {
    folder: PathBuf,
    /// Oldest first.
    open: Mutex<Vec<Segment>>,
}

impl Segments {
    pub(super) fn open(folder: PathBuf) -> Result<Self> {
        make_folder(&folder)?;
        let mut open = Vec::new();
        for entry in fs::read_dir(&folder).map_err(StoreError::file(&folder))? {
            let path = entry.map_err(StoreError::file(&folder))?.path();
            open.extend(Segment::open(&path).map_err(StoreError::file(&path))?);
        }
        open.sort_by_key(|segment| segment.number);
        Ok(Self { folder, open: Mutex::new(open) })
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn make_folder(&self) -> Result<()> {
        make_folder(&self.folder)
    }

    /// Makes a segment that follows `after` and all the others. Returns it and its start.
    pub(super) fn add(&self, after: Place) -> Result<(Arc<File>, Place)> {
        let mut open = self.open.lock();
        let number = open.last().map_or(0, |last| last.number).max(after.segment) + 1;
        let path = self.folder.join(format!("{number:010}{FRAMED_SUFFIX}"));
        let file = Arc::new(create_private(&path).map_err(StoreError::file(&path))?);
        open.push(Segment { number, encoding: Encoding::Framed, path, file: Arc::clone(&file) });
        Ok((file, Place { segment: number, position: 0 }))
    }

    pub(super) fn remove_before(&self, number: i64) -> Result<()> {
        let mut open = self.open.lock();
        while let Some(oldest) = open.first().filter(|oldest| oldest.number < number) {
            if oldest.is_in_place() {
                fs::remove_file(&oldest.path).map_err(StoreError::file(&oldest.path))?;
            }
            open.remove(0);
        }
        Ok(())
    }

    pub(super) fn read(&self, from: Place, end: Place) -> Result<Option<Stretch>> {
        let open = self.open.lock().clone();
        for segment in open.iter().filter(|it| (from.segment..=end.segment).contains(&it.number)) {
            let position = if segment.number == from.segment { from.position } else { 0 };
            let limit = (segment.number == end.segment).then_some(end.position);
            let stretch = segment.read(position, limit).map_err(StoreError::file(&segment.path))?;
            if !stretch.bytes.is_empty() {
                return Ok(Some(stretch));
            }
        }
        Ok(None)
    }

    pub(super) fn are_in_place(&self) -> bool {
        self.open.lock().iter().all(Segment::is_in_place)
    }

    pub(super) fn is_newest_in_place(&self) -> bool {
        self.open.lock().last().is_some_and(Segment::is_in_place)
    }

    /// Gives each segment that has lost its file a new one.
    pub(super) fn restore(&self) -> Result<()> {
        for segment in self.open.lock().iter_mut().filter(|segment| !segment.is_in_place()) {
            segment.file = segment.copy_to(&segment.path)?.into();
        }
        Ok(())
    }

    pub(super) fn damaged_copies(&self) -> Vec<PathBuf> {
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|it| it.path());
        let is_copy = |path: &PathBuf| path.to_string_lossy().ends_with(DAMAGED_SUFFIX);
        let mut copies: Vec<_> = paths.filter(is_copy).collect();
        copies.sort();
        copies
    }

    pub(super) fn waiting(&self) -> Waiting {
        Waiting(self.open.lock().clone())
    }
}

/// Never the home too: if that has gone, it is not ours to make again.
fn make_folder(folder: &Path) -> Result<()> {
    match DirBuilder::new().mode(0o700).create(folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        made => made.map_err(StoreError::file(folder)),
    }
}

impl Segment {
    /// `None` for a file that is no segment.
    fn open(path: &Path) -> io::Result<Option<Self>> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let (digits, encoding) = match name.strip_suffix(FRAMED_SUFFIX) {
            Some(digits) => (digits, Encoding::Framed),
            None => (&*name, Encoding::Unframed),
        };
        let Ok(number) = digits.parse() else { return Ok(None) };
        let file = File::open(path)?;
        // Each start on a full disk leaves an empty one.
        if file.metadata()?.len() == 0 {
            return fs::remove_file(path).map(|()| None);
        }
        Ok(Some(Self { number, encoding, path: path.into(), file: file.into() }))
    }

    fn is_in_place(&self) -> bool {
        is_at(&self.file, &self.path)
    }

    /// Reads from `position` on, and no further than `limit` or else the end of the file.
    fn read(&self, position: u64, limit: Option<u64>) -> io::Result<Stretch> {
        let length = self.file.metadata()?.len();
        let left = limit.unwrap_or(length).saturating_sub(position);
        let mut bytes = vec![0; left.min(STRETCH_BYTES) as usize];
        // What somebody has cut off the file stays zeros, and so counts as damage.
        let present = length.saturating_sub(position).min(bytes.len() as u64);
        self.file.read_exact_at(&mut bytes[..present as usize], position)?;
        Ok(Stretch {
            start: Place { segment: self.number, position },
            is_last: left <= STRETCH_BYTES,
            source: Some(self.clone()),
            bytes,
        })
    }

    /// Replaces `path` with a copy, all at once.
    fn copy_to(&self, path: &Path) -> Result<File> {
        let write = || {
            let copy = tempfile::NamedTempFile::new_in(folder_of(path))?;
            for position in (0..self.file.metadata()?.len()).step_by(STRETCH_BYTES as usize) {
                copy.as_file().write_all_at(&self.read(position, None)?.bytes, position)?;
            }
            copy.as_file().sync_all()?;
            Ok(copy.persist(path)?)
        };
        write().map_err(StoreError::file(path))
    }
}

/// Some bytes of the journal.
pub(in crate::audit) struct Stretch {
    start: Place,
    bytes: Vec<u8>,
    is_last: bool,
    source: Option<Segment>,
}

impl Stretch {
    /// Records that are to be written at `start`.
    pub(super) fn unwritten(bytes: Vec<u8>, start: Place) -> Self {
        Self { start, bytes, is_last: true, source: None }
    }

    pub(in crate::audit) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Its records, and where to read on.
    pub(in crate::audit) fn decode(&self) -> (Decoded<'_>, Place) {
        let encoding = self.source.as_ref().map_or(Encoding::Framed, |source| source.encoding);
        let decoded = encoding.decode(&self.bytes, self.is_last);
        let position = self.start.position + decoded.length as u64;
        (decoded, Place { position, ..self.start })
    }

    /// Makes sure of a copy of its segment that will not be deleted, and returns its path.
    pub(in crate::audit) fn keep_as_damaged(&self) -> Result<Option<PathBuf>> {
        let Some(source) = &self.source else { return Ok(None) };
        let path = with_suffix(&source.path, DAMAGED_SUFFIX);
        let end = self.start.position + self.bytes.len() as u64;
        if !path.metadata().is_ok_and(|copy| copy.len() >= end) {
            source.copy_to(&path)?;
        }
        Ok(Some(path))
    }
}

/// The segments at one moment. They stay readable though the mover deletes them.
#[derive(Default)]
pub(crate) struct Waiting(Vec<Segment>);

impl Waiting {
    /// Makes them the journal of a copy of the database, which knows how far it has moved them.
    pub(crate) fn copy_beside(&self, database: &Path) -> Result<()> {
        let folder = database.with_file_name(JOURNAL_DIR);
        for segment in &self.0 {
            make_folder(&folder)?;
            segment.copy_to(&folder.join(segment.path.file_name().unwrap_or_default()))?;
        }
        Ok(())
    }
}
