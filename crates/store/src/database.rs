//! Opens and migrates the SQLite file, and lends out its two connections.
//!
//! SQLite allows one writer, and every read of ours is short, so there is no pool: callers queue
//! for a connection in order, and memory stays at two small page caches.

use std::{
    fs, io, mem,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, QueryBuilder, Sqlite, SqliteConnection,
    migrate::Migrator,
    query_builder::Separated,
    sqlite::{SqliteAutoVacuum, SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use crate::{
    error::{Result, StoreError},
    files::{FileId, create_private, folder_of, sync_folder_of, try_room, with_suffix},
    header::Header,
    now_ms,
};

static MIGRATOR: Migrator = sqlx::migrate!("../../migrations");

const WRITER_CACHE_KIB: u32 = 512;
const READER_CACHE_KIB: u32 = 256;
/// What SQLite's index of its write-ahead log starts out at.
const LOG_INDEX_BYTES: usize = 32 << 10;
const SIDE_FILES: [&str; 2] = ["-wal", "-shm"];

/// A connection on loan.
pub(crate) type Lease<'a> = MappedMutexGuard<'a, SqliteConnection>;

pub(crate) struct Database {
    location: Location,
    writer: Mutex<Option<SqliteConnection>>,
    reader: Mutex<Option<SqliteConnection>>,
    /// The files that the connections have open.
    held: parking_lot::Mutex<Files>,
    /// `None` once closed.
    header: parking_lot::Mutex<Option<Header>>,
    is_overwritten: AtomicBool,
}

/// The main file and its side files.
type Files = [Option<FileId>; 3];

impl Database {
    pub(crate) async fn open(path: PathBuf) -> Result<Self> {
        let is_cramped = try_room(folder_of(&path), 0, LOG_INDEX_BYTES).is_err();
        let location = Location { path: path.clone(), is_cramped };
        // SQLite gives its side files the mode of the main one.
        match create_private(&path) {
            Ok(_) => {}
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                let found = format_of(&location).await.map_err(|cause| location.failure(cause))?;
                let known = MIGRATOR.iter().map(|step| step.version).max().unwrap_or(0);
                if found > known {
                    return Err(StoreError::Newer { path, found, known });
                }
            }
            Err(cause) => return Err(StoreError::File { path, cause }),
        }
        let (writer, reader, header) = location.connect().await?;
        Ok(Self {
            header: Some(header).into(),
            is_overwritten: false.into(),
            writer: Mutex::new(Some(writer)),
            reader: Mutex::new(Some(reader)),
            held: location.files().into(),
            location,
        })
    }

    pub(crate) async fn writer(&self) -> Result<Lease<'_>> {
        let writer = lease(&self.writer).await;
        if self.is_overwritten.load(SeqCst) { Err(StoreError::Overwritten) } else { writer }
    }

    pub(crate) async fn reader(&self) -> Result<Lease<'_>> {
        lease(&self.reader).await
    }

    /// Whether the next start would find the files that are being written to.
    pub(crate) fn is_in_place(&self) -> bool {
        *self.held.lock() == self.location.files()
    }

    /// Marks the transaction's state as newer than any copy, for [`Self::check_bytes`].
    pub(crate) async fn raise_version(&self, transaction: &mut SqliteConnection) -> Result<()> {
        let version = self.header.lock().as_mut().ok_or(StoreError::Closed)?.next_version();
        let pragma = AssertSqlSafe(format!("PRAGMA user_version = {version}"));
        sqlx::query(pragma).persistent(false).execute(transaction).await?;
        Ok(())
    }

    /// Fails for good once the main file has been written over. What it had is gone, so all that is
    /// left to do is to keep our log out of the file that is there now.
    pub(crate) async fn check_bytes(&self) -> Result<()> {
        if !self.is_overwritten.load(SeqCst) {
            let is_ours = self.header.lock().as_mut().map_or(Ok(true), Header::is_ours);
            if is_ours.map_err(StoreError::file(&self.location.path))? {
                return Ok(());
            }
            self.is_overwritten.store(true, SeqCst);
            // Closing it would fold the log into the file.
            mem::forget(self.writer.lock().await.take());
        }
        self.location.remove_side_files().map_err(StoreError::file(&self.location.path))?;
        Err(StoreError::Overwritten)
    }

    /// Writes the database anew from the files that are open, which have lost their names. Another
    /// file that has taken its place is moved aside, and returned.
    pub(crate) async fn restore(&self) -> Result<Option<PathBuf>> {
        let path = &self.location.path;
        let mut writer = self.writer().await?;
        // With the log empty, the main file is whole by itself at each step below.
        sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(&mut *writer).await?;
        let copy = tempfile::NamedTempFile::new_in(folder_of(path));
        let copy = copy.map_err(StoreError::file(path))?;
        write_copy(&mut writer, copy.path()).await?;

        let is_foreign = FileId::at(path).is_some_and(|found| self.held.lock()[0] != Some(found));
        let aside = is_foreign.then(|| with_suffix(path, &format!(".found-{}", now_ms())));
        let put_in_place = || {
            copy.as_file().sync_all()?;
            aside.iter().try_for_each(|aside| fs::rename(path, aside))?;
            self.location.remove_side_files()?;
            copy.persist(path)?;
            sync_folder_of(path)
        };
        put_in_place().map_err(StoreError::file(path))?;

        let (new_writer, new_reader, header) = self.location.connect().await?;
        *self.held.lock() = self.location.files();
        *self.header.lock() = Some(header);
        let old_reader = mem::replace(&mut *self.reader().await?, new_reader);
        let old_writer = mem::replace(&mut *writer, new_writer);
        // SQLite sees that their main file has moved, and leaves the new side files alone.
        old_reader.close().await?;
        old_writer.close().await?;
        Ok(aside)
    }

    /// Writes a snapshot to a new file, on a connection of its own so that nobody waits for it.
    pub(crate) async fn copy_to(&self, destination: &Path) -> Result<()> {
        self.check_bytes().await?;
        let copy = create_private(destination).map_err(StoreError::file(destination))?;
        let written = async {
            if self.is_in_place() {
                let mut connection = self.location.reading().connect().await?;
                write_copy(&mut connection, destination).await?;
                connection.close().await?;
            } else {
                write_copy(&mut *self.reader().await?, destination).await?;
            }
            copy.sync_all().map_err(StoreError::file(destination))
        };
        // Half a backup must not be mistaken for one.
        written.await.inspect_err(|_| drop(fs::remove_file(destination)))
    }

    /// The writer goes last, since only it can fold the write-ahead log into the main file.
    pub(crate) async fn close(&self) -> Result<()> {
        for slot in [&self.reader, &self.writer] {
            let connection = slot.lock().await.take();
            if let Some(connection) = connection {
                connection.close().await?;
            }
        }
        *self.header.lock() = None;
        Ok(())
    }
}

async fn lease(slot: &Mutex<Option<SqliteConnection>>) -> Result<Lease<'_>> {
    MutexGuard::try_map(slot.lock().await, Option::as_mut).map_err(|_| StoreError::Closed)
}

/// `destination` must be an empty file.
async fn write_copy(connection: &mut SqliteConnection, destination: &Path) -> Result<()> {
    let absolute = std::path::absolute(destination).map_err(StoreError::file(destination))?;
    let name = absolute.as_os_str().as_encoded_bytes();
    sqlx::query("VACUUM INTO CAST(? AS TEXT)").bind(name).execute(connection).await?;
    Ok(())
}

/// Where the database is, and how it is opened there.
struct Location {
    path: PathBuf,
    /// There is no room for the log's index. It is then kept in memory, which shuts other programs
    /// out of the database until the next start.
    is_cramped: bool,
}

impl Location {
    fn files(&self) -> Files {
        let [log, index] = SIDE_FILES;
        ["", log, index].map(|suffix| FileId::at(&with_suffix(&self.path, suffix)))
    }

    fn remove_side_files(&self) -> io::Result<()> {
        let side_files = SIDE_FILES.map(|suffix| with_suffix(&self.path, suffix));
        side_files.iter().filter(|file| file.exists()).try_for_each(fs::remove_file)
    }

    fn failure(&self, cause: sqlx::Error) -> StoreError {
        let path = self.path.clone();
        match (cause.into(), try_room(folder_of(&path), 0, LOG_INDEX_BYTES)) {
            // SQLite does not say that it lacks room for a side file.
            (StoreError::Database(_), Err(cause)) => StoreError::File { path, cause },
            (StoreError::Database(cause), Ok(())) => StoreError::Open { path, cause },
            (other, _) => other,
        }
    }

    /// The writer, the reader, and the header that they begin with.
    async fn connect(&self) -> Result<(SqliteConnection, SqliteConnection, Header)> {
        let both = async { Ok((self.migrated_writer().await?, self.reading().connect().await?)) };
        let (writer, mut reader) = both.await.map_err(|cause| self.failure(cause))?;
        let version = sqlx::query_scalar("PRAGMA user_version").fetch_one(&mut reader).await?;
        let header = Header::watch(&self.path, version).map_err(StoreError::file(&self.path))?;
        Ok((writer, reader, header))
    }

    fn options(&self, cache_kib: u32) -> SqliteConnectOptions {
        SqliteConnectOptions::new()
            .filename(&self.path)
            .vfs(if self.is_cramped { "unix-excl" } else { "unix" })
            .busy_timeout(Duration::from_secs(5))
            .statement_cache_capacity(40)
            .pragma("cache_size", format!("-{cache_kib}"))
            .disable_statement_logging()
    }

    /// `unix-excl` has its effect only on a connection that may write.
    fn reading(&self) -> SqliteConnectOptions {
        self.options(READER_CACHE_KIB).read_only(!self.is_cramped)
    }

    async fn migrated_writer(&self) -> sqlx::Result<SqliteConnection> {
        let mut options = self
            .options(WRITER_CACHE_KIB)
            .journal_mode(SqliteJournalMode::Wal)
            // A revoked token stays revoked after a power cut, and moved journal files can go.
            .synchronous(SqliteSynchronous::Full)
            .pragma("temp_store", "MEMORY")
            .pragma("journal_size_limit", (32 << 20).to_string());
        // Setting this writes to the file, which an existing one on a full disk would not survive.
        if self.path.metadata()?.len() == 0 {
            options = options.auto_vacuum(SqliteAutoVacuum::Incremental);
        }
        let mut writer = options.connect().await?;
        MIGRATOR.run_direct(None, &mut writer, false).await?;
        // A transaction then needs no room until it commits, which reading on a full disk relies on.
        sqlx::query("PRAGMA cache_spill = OFF").execute(&mut writer).await?;
        Ok(writer)
    }
}

/// The newest migration applied to the file, found without writing to it.
async fn format_of(location: &Location) -> sqlx::Result<i64> {
    let mut connection = location.reading().connect().await?;
    let migrated = "SELECT count(*) FROM sqlite_schema WHERE name = '_sqlx_migrations'";
    let newest = "SELECT coalesce(max(version), 0) FROM _sqlx_migrations";
    let format = match sqlx::query_scalar(migrated).fetch_one(&mut connection).await? {
        true => sqlx::query_scalar(newest).fetch_one(&mut connection).await?,
        false => 0,
    };
    connection.close().await?;
    Ok(format)
}

/// Runs `head VALUES (…), (…) tail` over all `rows`.
///
/// Each statement is a round trip to SQLite's thread, so rows go many at a time; only a few
/// lengths are used, so that every statement is prepared once.
pub(crate) async fn write_rows<T: Sync>(
    connection: &mut SqliteConnection,
    (head, tail): (&'static str, &'static str),
    mut rows: &[T],
    bind: impl Fn(&mut Separated<'_, Sqlite, &'static str>, &T),
) -> Result<()> {
    for length in [64, 8, 1] {
        while let Some((group, rest)) = rows.split_at_checked(length) {
            let mut statement = QueryBuilder::new(head);
            statement.push_values(group, |mut values, row| bind(&mut values, row)).push(tail);
            statement.build().execute(&mut *connection).await?;
            rows = rest;
        }
    }
    Ok(())
}

/// A list as one parameter, to be read with `json_each`.
pub(crate) fn json_list<T: Into<serde_json::Value>>(items: impl IntoIterator<Item = T>) -> String {
    serde_json::Value::from_iter(items).to_string()
}

/// Reads a list that `json_group_array` packed into one value, as each row fetched is a message
/// from SQLite's thread.
pub(crate) fn unpack<T: serde::de::DeserializeOwned>(list: &str) -> Result<Vec<T>> {
    Ok(serde_json::from_str(list).map_err(|error| sqlx::Error::Decode(error.into()))?)
}
