//! Files that are deleted, replaced or damaged: no row goes without a word.

use std::{fs, path::Path, process::Command};

use somahub_store::*;

use crate::{
    call, calls, connect, eventually, leave_segment, notes, old_record, open, outcomes, record,
    segments, token,
};

fn remove(home: &Path, names: &[&str]) {
    names.iter().for_each(|name| fs::remove_file(home.join(name)).unwrap());
}

fn replace(path: &Path) {
    let other = path.with_file_name("other");
    fs::write(&other, "another file").unwrap();
    fs::rename(other, path).unwrap();
}

#[tokio::test]
async fn files_that_go_under_a_running_hub_are_written_anew() {
    type Harm = fn(&Path);
    let cases: [(&str, Harm); 8] = [
        ("journal", |home| fs::remove_file(&segments(home)[0]).unwrap()),
        ("journal", |home| fs::remove_dir_all(home.join(JOURNAL_DIR)).unwrap()),
        ("journal", |home| replace(&segments(home)[0])),
        ("database", |home| remove(home, &["somahub.db"])),
        ("database", |home| remove(home, &["somahub.db-wal"])),
        ("database", |home| remove(home, &["somahub.db-shm"])),
        ("database", |home| remove(home, &["somahub.db", "somahub.db-wal", "somahub.db-shm"])),
        ("database", |home| replace(&home.join(DATABASE_FILE))),
    ];
    for (case, (file, harm)) in cases.into_iter().enumerate() {
        let (home, store) = open().await;
        let (issued, _) = store.issue_token(token(Role::Agent, "a")).await.unwrap();
        record(&store, call("a", "s", "moved"), Outcome::Ok);
        store.audit().flush().await.unwrap();
        let in_flight = store.audit().journal().begin(&call("a", "s", "in flight")).unwrap();
        harm(home.path());
        record(&store, call("a", "s", "unnoticed"), Outcome::Ok);
        store.audit().flush().await.unwrap();
        store.audit().journal().finish(in_flight, &CallEnd::new(Outcome::Ok));
        assert!(store.audit().troubles().is_empty(), "{case}: {:?}", store.audit().troubles());
        drop(store);

        let store = Store::open(home.path()).await.unwrap();
        assert_eq!(outcomes(&store).await, [Outcome::Ok; 3], "{case}");
        assert_eq!(store.tokens().await.unwrap(), [issued], "{case}");
        let said = &notes(&store, "audit.restore").await[0];
        assert_eq!(said["file"], file, "{case}");
        let found = said["found"].as_str().map(|path| fs::read_to_string(path).unwrap());
        assert_eq!(found.as_deref(), (case == 7).then_some("another file"), "{case}");
    }
}

/// What the next start would find. This process keeps a hold on a file that was written over.
async fn reopen_copy(home: &Path) -> (tempfile::TempDir, Store) {
    let copy = tempfile::tempdir().unwrap();
    let copied = Command::new("cp").arg("-R").arg(home.join(".")).arg(copy.path()).status();
    assert!(copied.unwrap().success());
    let store = Store::open(copy.path()).await.unwrap();
    (copy, store)
}

#[tokio::test]
async fn a_database_that_is_written_over_stops_calls_and_is_left_as_it_was_put_there() {
    for (source, rows_after) in [("backup", 2), ("older copy", 2), ("nothing", 1)] {
        let (home, store) = open().await;
        let (database, saved) = (home.path().join(DATABASE_FILE), home.path().join("saved"));
        record(&store, call("a", "s", "saved"), Outcome::Ok);
        store.backup(&saved).await.unwrap();
        store.close().await.unwrap();
        let bytes = match source {
            "backup" => fs::read(&saved).unwrap(),
            "older copy" => fs::read(&database).unwrap(),
            _ => Vec::new(),
        };
        let store = Store::open(home.path()).await.unwrap();
        record(&store, call("a", "s", "gone"), Outcome::Ok);
        store.close().await.unwrap();

        let store = Store::open(home.path()).await.unwrap();
        record(&store, call("a", "s", "still in the journal"), Outcome::Ok);
        store.audit().flush().await.unwrap();
        fs::write(&database, &bytes).unwrap();
        assert!(matches!(store.audit().flush().await, Err(StoreError::Overwritten)), "{source}");
        assert!(store.audit().journal().begin(&call("a", "s", "t")).is_err());
        store.close().await.unwrap_err();
        assert!(fs::read(&database).unwrap() == bytes, "{source}");

        let (_copy, store) = reopen_copy(home.path()).await;
        assert_eq!(calls(&store).await.len(), rows_after, "{source}");
        assert!(!notes(&store, "audit.loss").await.is_empty(), "{source}");
        assert!(matches!(store.audit().troubles()[..], [Trouble::Lost(_)]), "{source}");
    }
}

#[tokio::test]
async fn another_programs_checkpoint_is_no_harm() {
    let (home, store) = open().await;
    let mut other = connect(home.path()).await;
    for _ in 0..3 {
        record(&store, call("a", "s", "t"), Outcome::Ok);
        store.audit().flush().await.unwrap();
        sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(&mut other).await.unwrap();
    }
    store.audit().flush().await.unwrap();
}

#[tokio::test]
async fn a_database_that_is_missing_at_a_start_is_said_to_be_lost() {
    let (home, store) = open().await;
    store.close().await.unwrap();
    remove(home.path(), &[DATABASE_FILE]);
    Store::open(home.path()).await.unwrap().close().await.unwrap();

    let store = Store::open(home.path()).await.unwrap();
    assert_eq!(notes(&store, "audit.loss").await.len(), 1);
    let [Trouble::Lost(marker)] = &store.audit().troubles()[..] else { panic!() };
    fs::remove_file(marker).unwrap();
    store.audit().flush().await.unwrap();
    assert!(store.audit().troubles().is_empty());
}

#[tokio::test]
async fn an_idle_hub_notices_too() {
    let (home, _store) = open().await;
    remove(home.path(), &[DATABASE_FILE]);
    eventually("it is back", async || home.path().join(DATABASE_FILE).exists()).await;
}

#[tokio::test]
async fn calls_are_refused_while_the_home_is_gone_and_its_successor_is_left_alone() {
    let parent = tempfile::tempdir().unwrap();
    let (home, elsewhere) = (parent.path().join("home"), parent.path().join("elsewhere"));
    fs::create_dir(&home).unwrap();
    let store = Store::open(&home).await.unwrap();
    record(&store, call("a", "s", "t"), Outcome::Ok);
    fs::rename(&home, &elsewhere).unwrap();
    fs::create_dir(&home).unwrap();

    assert!(matches!(store.audit().flush().await, Err(StoreError::HomeGone(_))));
    assert!(matches!(
        store.audit().journal().begin(&call("a", "s", "t")),
        Err(JournalError::Displaced)
    ));
    assert!(matches!(store.audit().troubles()[0], Trouble::Unwritable(_)));
    let copy = tempfile::tempdir().unwrap();
    store.backup(copy.path().join(DATABASE_FILE)).await.unwrap();
    assert_eq!(outcomes(&Store::open(copy.path()).await.unwrap()).await, [Outcome::Ok]);

    fs::remove_dir(&home).expect("nothing was written there");
    fs::rename(&elsewhere, &home).unwrap();
    eventually("it recovers", async || store.audit().troubles().is_empty()).await;
    assert_eq!(outcomes(&store).await, [Outcome::Ok]);
}

#[tokio::test]
async fn damage_costs_only_the_records_that_it_touches_and_is_shown() {
    let (source, store) = open().await;
    for _ in 0..6000 {
        record(&store, call("a", "s", "t"), Outcome::Ok);
    }
    let framed = fs::read(&segments(source.path())[0]).unwrap();
    let now = now_ms();
    let unframed: Vec<_> =
        (now..now + 6000).flat_map(|ms| old_record(ms * 1000, ms, "a")).collect();

    for (name, whole) in [("0000000001.v2", framed), ("0000000001", unframed)] {
        // Early, across the end of the first stretch that is read, and last.
        for (at, byte) in [(1000, 0), (2000, 0xff), (278_500, 0), (whole.len() - 64, 0)] {
            let mut journal = whole.clone();
            journal[at..at + 64].fill(byte);
            let home = tempfile::tempdir().unwrap();
            leave_segment(home.path(), name, &journal);
            let store = Store::open(home.path()).await.unwrap();
            let recovered = calls(&store).await.len();
            assert!((5997..6000).contains(&recovered), "{name} at {at}: {recovered}");
            assert_eq!(notes(&store, "audit.damage").await.len(), 1, "{name} at {at}");
            store.close().await.unwrap();

            let store = Store::open(home.path()).await.unwrap();
            let [Trouble::Damaged(copy)] = &store.audit().troubles()[..] else {
                panic!("{name} at {at}")
            };
            assert!(fs::read(copy).unwrap() == journal);
            fs::remove_file(copy).unwrap();
            store.audit().flush().await.unwrap();
            assert!(store.audit().troubles().is_empty());
        }
    }
}

#[tokio::test]
async fn a_journal_that_is_emptied_under_a_running_hub_goes_on() {
    let (home, store) = open().await;
    record(&store, call("a", "s", "emptied"), Outcome::Ok);
    fs::write(&segments(home.path())[0], "").unwrap();
    record(&store, call("a", "s", "t"), Outcome::Denied);
    // Unless the mover got there first, the row is lost and the audit says so.
    let said = notes(&store, "audit.damage").await.len();
    assert_eq!(outcomes(&store).await, [Outcome::Ok, Outcome::Denied][said..]);
}
