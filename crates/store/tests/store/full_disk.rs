//! A full disk refuses calls, and nothing else. A limit on file size stands in for it.

use std::process::Command;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use somahub_store::*;
use tokio::signal::unix::{SignalKind, signal};

use crate::{call, eventually, export, notes, open, outcomes, record, token};

/// The limit binds a whole process, so the test runs itself again in one of its own.
fn is_run_apart(test: &str) -> bool {
    if std::env::var_os("SOMAHUB_TEST_CHILD").is_some() {
        // Tokio's handler stays for the life of the process.
        drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).unwrap());
        return false;
    }
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &format!("full_disk::{test}")])
        .env("SOMAHUB_TEST_CHILD", "1")
        .output()
        .unwrap();
    let output = String::from_utf8_lossy(&child.stdout);
    assert!(output.contains("1 passed"), "{output}");
    true
}

fn limit_files_to(bytes: Option<u64>) {
    let limit = getrlimit(Resource::Fsize);
    setrlimit(Resource::Fsize, Rlimit { current: bytes.or(limit.maximum), ..limit }).unwrap();
}

/// Makes calls until one is refused, and returns how many were not.
fn fill(store: &Store) -> usize {
    let begun = (0..1000).map_while(|_| store.audit().journal().begin(&call("a", "s", "t")).ok());
    begun
        .map(|ticket| store.audit().journal().finish(ticket, &CallEnd::new(Outcome::Denied)))
        .count()
}

#[tokio::test]
async fn a_full_disk_refuses_calls_and_loses_none() {
    if is_run_apart("a_full_disk_refuses_calls_and_loses_none") {
        return;
    }
    let (_home, store) = open().await;
    let in_flight = store.audit().journal().begin(&call("a", "s", "t")).unwrap();

    limit_files_to(Some(1000));
    let fitted = fill(&store);
    assert!((1..100).contains(&fitted));
    let error = "e".repeat(200);
    store
        .audit()
        .journal()
        .finish(in_flight, &CallEnd { error: &error, ..CallEnd::new(Outcome::Error) });
    assert!(matches!(
        store.audit().journal().begin(&call("a", "s", "t")),
        Err(JournalError::Write(_))
    ));
    assert!(store.audit().flush().await.is_err());
    assert!(matches!(store.audit().troubles()[..], [Trouble::Unwritable(_), Trouble::Behind(_)]));
    store.audit().last_seen().await.expect("summaries are still readable");
    let mut expected = [vec![Outcome::Error], vec![Outcome::Denied; fitted]].concat();
    assert_eq!(outcomes(&store).await, expected, "so are the rows that wait");
    assert_eq!(export(&store, Filter::default(), Format::Ndjson).await.lines().count(), fitted + 1);

    limit_files_to(None);
    eventually("it recovers with no call", async || store.audit().troubles().is_empty()).await;
    record(&store, call("a", "s", "t"), Outcome::Ok);
    expected.push(Outcome::Ok);
    assert_eq!(outcomes(&store).await, expected);
}

#[tokio::test]
async fn on_a_full_disk_a_revocation_holds_through_a_restart() {
    if is_run_apart("on_a_full_disk_a_revocation_holds_through_a_restart") {
        return;
    }
    let (home, store) = open().await;
    let (revoked, _) = store.issue_token(token(Role::Admin, "a")).await.unwrap();
    let (kept, _) = store.issue_token(token(Role::Admin, "b")).await.unwrap();
    store.start_session(revoked.digest, i64::MAX).await.unwrap();
    store.close().await.unwrap();

    limit_files_to(Some(1000));
    let store = Store::open(home.path()).await.unwrap();
    let fitted = fill(&store);
    assert_eq!(store.revoke_token(&revoked.id).await.unwrap(), Some(revoked));
    let change = CallStart { kind: Kind::Change, ..call("operator", "", "token.revoke") };
    record(&store, change, Outcome::Ok);
    let (login, _) = store.start_session(kept.digest, i64::MAX).await.unwrap();
    assert_eq!(store.sessions().await.unwrap(), [login]);
    drop(store);

    for limit in [Some(1000), None, None] {
        limit_files_to(limit);
        let store = Store::open(home.path()).await.unwrap();
        assert_eq!(store.tokens().await.unwrap(), std::slice::from_ref(&kept));
        assert_eq!(store.sessions().await.unwrap(), []);
        assert_eq!(outcomes(&store).await, vec![Outcome::Denied; fitted]);
        assert_eq!(notes(&store, "token.revoke").await.len(), 1);
        store.close().await.ok();
    }
}
