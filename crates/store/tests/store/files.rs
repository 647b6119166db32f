//! The store's files: their modes, what they give away, backups and other versions.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use somahub_store::*;
use sqlx::Connection;

use crate::{call, calls, connect, open, outcomes, record, rows};

async fn alter(home: &Path, statement: &'static str) {
    let mut db = connect(home).await;
    sqlx::query(statement).execute(&mut db).await.unwrap();
    db.close().await.unwrap();
}

#[tokio::test]
async fn every_file_is_for_its_owner_only() {
    let (home, store) = open().await;
    store.save_credential("s", None, b"secret").await.unwrap();
    store.backup(home.path().join("copy")).await.unwrap();
    let folders = [home.path().to_owned(), home.path().join(JOURNAL_DIR)];
    let entries: Vec<_> = folders.iter().flat_map(|dir| fs::read_dir(dir).unwrap()).collect();
    assert_eq!(entries.len(), 9, "{entries:?}");
    for entry in entries.into_iter().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
    }
}

#[tokio::test]
async fn a_backup_is_whole_and_holds_no_secret_without_the_key() {
    let (home, store) = open().await;
    let new = NewToken { role: Role::Agent, owner: "a", label: "", expires_ms: None };
    let (_, secret) = store.issue_token(new).await.unwrap();
    store.save_credential("s", None, b"marker-credential").await.unwrap();
    record(&store, call("a", "s", "t"), Outcome::Ok);
    let elsewhere = tempfile::tempdir().unwrap();
    let copy = elsewhere.path().join(DATABASE_FILE);
    store.backup(&copy).await.unwrap();
    assert!(store.backup(&copy).await.is_err(), "an existing file is never replaced");
    let text = String::from_utf8_lossy(&fs::read(&copy).unwrap()).into_owned();
    assert!(!text.contains(&secret) && !text.contains("marker-credential"));

    let restored = Store::open(elsewhere.path()).await.unwrap();
    record(&restored, call("a", "s", "t"), Outcome::Denied);
    assert_eq!(outcomes(&restored).await, [Outcome::Ok, Outcome::Denied]);
    let locked = restored.credential("s", None).await;
    assert!(matches!(locked, Err(StoreError::Undecryptable { .. })));
    fs::copy(home.path().join(KEY_FILE), elsewhere.path().join(KEY_FILE)).unwrap();
    assert_eq!(restored.credential("s", None).await.unwrap().unwrap(), b"marker-credential");
}

#[tokio::test]
async fn a_credential_moved_to_another_agent_does_not_decrypt() {
    let (home, store) = open().await;
    store.save_credential("s", Some("a"), b"own").await.unwrap();
    alter(home.path(), "UPDATE credentials SET agent = 'b'").await;
    let moved = store.credential("s", Some("b")).await;
    assert!(matches!(moved, Err(StoreError::Undecryptable { .. })));
}

#[tokio::test]
async fn rows_from_the_first_format_are_found_by_time_and_followed() {
    let home = tempfile::tempdir().unwrap();
    let mut db = connect(home.path()).await;
    sqlx::migrate!("../../migrations").run_to(1, &mut db).await.unwrap();
    // The clock was ahead for row 2,500, and row 10 never ended.
    let fill = "INSERT INTO audit_series VALUES
                    (1, 'call', 'a', 'mcp', '', 'tools/call', 's', 't', 'ok', 0),
                    (2, 'call', 'a', 'mcp', '', 'tools/call', 's', 't', 'running', 0);
                WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 5000)
                INSERT INTO audit_rows SELECT id, iif(id = 10, 2, 1), iif(id = 2500, 90000, id),
                                              0, 0, 0, 0, NULL, NULL, NULL, '{}' FROM ids";
    sqlx::query(fill).execute(&mut db).await.unwrap();
    db.close().await.unwrap();

    let store = Store::open(home.path()).await.unwrap();
    assert_eq!(calls(&store).await.len(), 5000);
    let late = rows(&store, &Filter { since_ms: Some(4999), ..Filter::default() }).await;
    assert_eq!(Vec::from_iter(late.iter().map(|row| row.id)), [2500, 4999, 5000]);
    let (followed, _) = crate::follow::all(&store, &Filter::default(), None).await;
    let ids = followed.iter().map(|row| row["id"].as_i64().unwrap());
    assert!(ids.eq((1..=5000).filter(|id| *id != 10).chain([10])));
    assert_eq!(followed[4999]["outcome"], "interrupted");
}

#[tokio::test]
async fn a_newer_database_is_refused_untouched() {
    let (home, store) = open().await;
    store.close().await.unwrap();
    let future = "INSERT INTO _sqlx_migrations VALUES (9999, 'future', 0, true, x'', 0)";
    alter(home.path(), future).await;
    let before = fs::read(home.path().join(DATABASE_FILE)).unwrap();
    let refused = Store::open(home.path()).await;
    assert!(matches!(refused, Err(StoreError::Newer { found: 9999, .. })), "{refused:?}");
    assert!(fs::read(home.path().join(DATABASE_FILE)).unwrap() == before);
}

#[tokio::test]
async fn a_file_that_is_no_database_is_named_and_left_alone() {
    let home = tempfile::tempdir().unwrap();
    let (path, text) = (home.path().join(DATABASE_FILE), "notes\n".repeat(200));
    fs::write(&path, &text).unwrap();
    let message = Store::open(home.path()).await.unwrap_err().to_string();
    assert!(message.contains(DATABASE_FILE) && message.contains("not a database"), "{message}");
    assert_eq!(fs::read_to_string(path).unwrap(), text);
}

#[tokio::test(start_paused = true)]
async fn the_store_works_in_a_spawned_task_under_a_paused_clock() {
    let task = tokio::spawn(async {
        let (home, store) = open().await;
        store.observe_definitions(Lister::shared("s"), true, &[("t", "{}"), ("u", "{}")]).await?;
        store.accept_definition(1).await?;
        store.save_embeddings("m", &[]).await?;
        store.embeddings("m", &[Digest::of("")]).await?;
        store.save_credential("s", None, b"").await?;
        store.credential("s", None).await?;
        store.audit().plot(None, Window { since_ms: 0, until_ms: 0, step_ms: 0 }).await?;
        store.audit().activity(&Filter::default(), None, 1).await?;
        store.forget_agent("a").await?;
        store.backup(home.path().join("copy")).await?;
        store.close().await
    });
    task.await.unwrap().unwrap();
}
