//! The store, through its public API, on real files.

#![allow(clippy::unwrap_used)]

mod activity;
mod clocks;
mod definitions;
mod files;
mod follow;
mod full_disk;
mod journal;
mod losses;
mod records;

use std::{
    fs,
    path::{Path, PathBuf},
};

use somahub_store::*;
use sqlx::{ConnectOptions, SqliteConnection, sqlite::SqliteConnectOptions};
use tempfile::TempDir;

async fn open() -> (TempDir, Store) {
    let home = tempfile::tempdir().unwrap();
    let store = Store::open(home.path()).await.unwrap();
    (home, store)
}

fn call<'a>(agent: &'a str, server: &'a str, tool: &'a str) -> CallStart<'a> {
    let (door, method, arguments) = ("mcp", "tools/call", "{}");
    CallStart { agent, server, tool, door, method, arguments, ..CallStart::default() }
}

fn record(store: &Store, start: CallStart<'_>, outcome: Outcome) {
    store.audit().journal().record(&start, &CallEnd::new(outcome)).unwrap();
}

/// Every matching row, oldest first, gathered through small pages.
async fn rows(store: &Store, filter: &Filter) -> Vec<Entry> {
    let (mut entries, mut before) = (Vec::new(), None);
    loop {
        let page = store.audit().activity(filter, before, 97).await.unwrap();
        entries.extend(page.entries);
        before = page.next;
        if before.is_none() {
            entries.reverse();
            return entries;
        }
    }
}

async fn calls(store: &Store) -> Vec<Entry> {
    rows(store, &Filter { kind: Some(Kind::Call), ..Filter::default() }).await
}

async fn outcomes(store: &Store) -> Vec<Outcome> {
    calls(store).await.iter().map(|entry| entry.outcome).collect()
}

/// The details of the rows that the audit wrote under this name.
async fn notes(store: &Store, action: &str) -> Vec<serde_json::Value> {
    let rows = rows(store, &Filter { tool: Some(action.into()), ..Filter::default() }).await;
    let details =
        |row: &Entry| row.arguments.parse::<serde_json::Value>().unwrap()["details"].take();
    rows.iter().map(details).collect()
}

fn segments(home: &Path) -> Vec<PathBuf> {
    fs::read_dir(home.join(JOURNAL_DIR)).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Leaves a segment in the home, as a hub that was killed does.
fn leave_segment(home: &Path, name: &str, bytes: &[u8]) {
    fs::create_dir_all(home.join(JOURNAL_DIR)).unwrap();
    fs::write(home.join(JOURNAL_DIR).join(name), bytes).unwrap();
}

/// A finished call of the tool `t` as somahub 0.1 journalled it. Tests set its time freely.
fn old_record(id: i64, time_ms: i64, agent: &str) -> Vec<u8> {
    let start = (Kind::Call, [agent, "mcp", "", "tools/call", "s", "t", "{}"]);
    let end = (Outcome::Ok, ["", "", ""], 0_u64, [std::time::Duration::ZERO; 3]);
    postcard::to_allocvec(&(2_u8, id, time_ms, start, end)).unwrap()
}

/// Another program's connection.
async fn connect(home: &Path) -> SqliteConnection {
    let options = SqliteConnectOptions::new().filename(home.join(DATABASE_FILE));
    options.create_if_missing(true).connect().await.unwrap()
}

fn token(role: Role, owner: &str) -> NewToken<'_> {
    NewToken { role, owner, label: "laptop", expires_ms: Some(5000) }
}

async fn export(store: &Store, filter: Filter, format: Format) -> String {
    let (mut text, mut remaining) = (String::new(), None);
    loop {
        let (part, rest) = store.audit().export_part(&filter, format, remaining).await.unwrap();
        text += &part;
        remaining = rest;
        if remaining.is_none() {
            return text;
        }
    }
}

/// Waits for something that the mover does in its own time.
async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    for _ in 0..1200 {
        if condition().await {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    panic!("never happened: {what}");
}
