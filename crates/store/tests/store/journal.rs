//! No call loses its row: through batches and crashes.

use std::{fs, time::Duration};

use somahub_store::*;

use crate::{
    call, calls, connect, eventually, leave_segment, open, outcomes, record, rows, segments,
};

#[tokio::test]
async fn a_row_has_all_that_was_said_whether_or_not_a_batch_falls_in_between() {
    let (_home, store) = open().await;
    let start = CallStart {
        via: "call_tool",
        arguments: "{\"q\":\n\"é\0\"}",
        person: "ana@example.com",
        credential: "0a1b",
        address: "2001:db8::1".parse().ok(),
        parent: Some(4),
        ..call("a", "s", "t")
    };
    let end = CallEnd {
        outcome: Outcome::Timeout,
        reason: "no-answer",
        rule: "allow: t",
        error: "too\nslow",
        result_bytes: 7,
        duration: Duration::from_millis(3),
        queued: Duration::from_millis(2),
        approval: Duration::from_millis(1),
        question: Duration::from_micros(5),
        approved_by: "bo",
    };
    for split in [false, true] {
        let before = now_ms();
        let ticket = store.audit().journal().begin(&start).unwrap();
        let id = ticket.id();
        if split {
            assert_eq!(store.audit().entry(id).await.unwrap().unwrap().outcome, Outcome::Running);
        }
        store.audit().journal().finish(ticket, &end);
        let entry = store.audit().entry(id).await.unwrap().unwrap();
        let expected = Entry {
            id,
            cursor: entry.cursor,
            time_ms: entry.time_ms,
            person: "ana@example.com".into(),
            credential: "0a1b".into(),
            address: "2001:db8::1".into(),
            parent: Some(4),
            approved_by: "bo".into(),
            kind: Kind::Call,
            agent: "a".into(),
            door: "mcp".into(),
            via: "call_tool".into(),
            method: "tools/call".into(),
            server: "s".into(),
            tool: "t".into(),
            outcome: Outcome::Timeout,
            reason: "no-answer".into(),
            rule: "allow: t".into(),
            arguments: start.arguments.into(),
            error: "too\nslow".into(),
            result_bytes: 7,
            duration_us: 3000,
            queue_us: 2000,
            approval_us: 1000,
            question_us: 5,
        };
        assert_eq!(entry, expected);
        assert!(entry.cursor.is_some() && (before..=now_ms()).contains(&entry.time_ms));
    }
    assert_eq!(outcomes(&store).await.len(), 2);
}

#[tokio::test]
async fn every_outcome_keeps_its_name() {
    let (_home, store) = open().await;
    for outcome in Outcome::ALL {
        assert_eq!(outcome.as_str().parse(), Ok(outcome));
        record(&store, call("a", "s", "t"), outcome);
        let only = Filter { outcomes: vec![outcome], ..Filter::default() };
        assert_eq!(rows(&store, &only).await.len(), 1, "{outcome}");
    }
}

#[tokio::test]
async fn rows_reach_the_database_with_nobody_asking() {
    let (home, store) = open().await;
    let (mut db, idle) = (connect(home.path()).await, store.audit().journal().revision());
    for expected in 1..=2 {
        record(&store, call("a", "s", "t"), Outcome::Ok);
        assert_eq!(store.audit().journal().revision(), idle + expected as u64);
        eventually("the row is moved", async || {
            let count = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM audit");
            count.fetch_one(&mut db).await.unwrap() == expected
        })
        .await;
    }
}

#[tokio::test]
async fn after_a_crash_unfinished_calls_are_interrupted_and_nothing_is_doubled() {
    let (home, store) = open().await;
    let _moved_while_running = store.audit().journal().begin(&call("a", "s", "t")).unwrap();
    let finished_late = store.audit().journal().begin(&call("a", "s", "t")).unwrap();
    store.audit().flush().await.unwrap();
    store.audit().journal().finish(finished_late, &CallEnd::new(Outcome::Ok));
    let _never_moved = store.audit().journal().begin(&call("a", "s", "t")).unwrap();
    drop(store);
    let segment = segments(home.path()).remove(0);
    let journal = fs::read(&segment).unwrap();

    // The second round is a crash between committing the segment and deleting it.
    for _ in 0..2 {
        fs::write(&segment, &journal).unwrap();
        let store = Store::open(home.path()).await.unwrap();
        let expected = [Outcome::Interrupted, Outcome::Ok, Outcome::Interrupted];
        assert_eq!(outcomes(&store).await, expected);
        let plot =
            store.audit().plot(None, Window::last(Duration::from_secs(3600), 60)).await.unwrap();
        assert_eq!(plot.iter().map(|point| point.calls).sum::<u64>(), 3);
        assert!(!segment.exists());
    }
}

#[tokio::test]
async fn after_a_crash_a_call_that_waited_for_approval_reads_as_never_sent() {
    for is_moved_meanwhile in [false, true] {
        let (home, store) = open().await;
        let journal = store.audit().journal();
        let [waiting, approved, done] =
            [(); 3].map(|()| journal.begin(&call("a", "s", "t")).unwrap());
        for ticket in [&waiting, &approved, &done] {
            journal.await_approval(ticket, "ask: t");
        }
        if is_moved_meanwhile {
            assert_eq!(outcomes(&store).await, [Outcome::Waiting; 3]);
        }
        journal.approve(&approved, "", "ana").unwrap();
        journal.approve(&done, "", "bo").unwrap();
        journal.finish(done, &CallEnd::new(Outcome::Ok));
        drop(store);

        let rows = calls(&Store::open(home.path()).await.unwrap()).await;
        let found = rows.iter().map(|it| (it.outcome, &*it.reason, &*it.rule, &*it.approved_by));
        let expected = [
            (Outcome::Interrupted, "never-sent", "ask: t", ""),
            (Outcome::Interrupted, "hub-stopped", "ask: t", "ana"),
            (Outcome::Ok, "", "ask: t", "bo"),
        ];
        assert_eq!(Vec::from_iter(found), expected);
    }
}

#[tokio::test]
async fn a_torn_last_record_costs_only_itself() {
    let (source, store) = open().await;
    let segment = segments(source.path()).remove(0);
    record(&store, call("a", "s", "t"), Outcome::Ok);
    let first = fs::read(&segment).unwrap();
    record(&store, call("a", "s", "t"), Outcome::Denied);
    let both = fs::read(&segment).unwrap();

    let torn = [first.len() + 1, first.len() + 20, both.len() - 1].map(|at| &both[..at]);
    for journal in torn {
        let home = tempfile::tempdir().unwrap();
        leave_segment(home.path(), "0000000001.v2", journal);
        let store = Store::open(home.path()).await.unwrap();
        record(&store, call("a", "s", "t"), Outcome::Error);
        assert_eq!(outcomes(&store).await, [Outcome::Ok, Outcome::Error]);
        assert!(store.audit().troubles().is_empty(), "its call was never sent, so nothing is lost");
    }
}

#[tokio::test]
async fn concurrent_calls_all_arrive_while_the_journal_is_rotated() {
    let (home, store) = open().await;
    let callers = ["a", "b", "c"].map(|agent| {
        let store = store.clone();
        std::thread::spawn(move || {
            let arguments = "x".repeat(10_000);
            for _ in 0..400 {
                let start = CallStart { arguments: &arguments, ..call(agent, "s", "t") };
                let ticket = store.audit().journal().begin(&start).unwrap();
                store.audit().journal().finish(ticket, &CallEnd::new(Outcome::Ok));
            }
        })
    });
    while !callers.iter().all(|caller| caller.is_finished()) {
        store.audit().flush().await.unwrap();
    }
    assert_eq!(outcomes(&store).await, [Outcome::Ok; 1200]);
    let left: u64 = segments(home.path()).iter().map(|path| path.metadata().unwrap().len()).sum();
    assert!(left <= 4 << 20, "{left} bytes of journal are left");
}

#[tokio::test]
async fn oversized_text_is_cut_and_blocks_nothing() {
    let (_home, store) = open().await;
    let huge = "€".repeat(400_000);
    let start = CallStart {
        arguments: &huge,
        person: &huge,
        credential: &huge,
        door: &huge,
        via: &huge,
        method: &huge,
        ..call(&huge, &huge, &huge)
    };
    let end = CallEnd {
        error: &huge,
        rule: &huge,
        reason: &huge,
        approved_by: &huge,
        duration: Duration::MAX,
        ..CallEnd::default()
    };
    store.audit().journal().record(&start, &end).unwrap();
    record(&store, call("a", "s", "t"), Outcome::Denied);
    assert_eq!(outcomes(&store).await, [Outcome::Ok, Outcome::Denied]);
}

#[tokio::test]
async fn closing_refuses_calls_and_leaves_one_file() {
    let (home, store) = open().await;
    record(&store, call("a", "s", "t"), Outcome::Ok);
    store.close().await.unwrap();
    store.close().await.unwrap();
    assert!(matches!(
        store.audit().journal().begin(&call("a", "s", "t")),
        Err(JournalError::Closed)
    ));
    assert!(matches!(store.tokens().await, Err(StoreError::Closed)));
    assert!(segments(home.path()).is_empty());
    assert!(!home.path().join("somahub.db-wal").exists());
    assert_eq!(outcomes(&Store::open(home.path()).await.unwrap()).await, [Outcome::Ok]);
}

/// A hub that is killed and then upgraded leaves its journal to the next version.
#[tokio::test]
async fn a_journal_from_the_first_version_is_still_read() {
    let start = b"\x00\x01a\x03mcp\x00\x0atools/call\x01s\x01t\x02{}";
    let end =
        |outcome: u8| [&[outcome], &b"\x01r\x01u\x01e\x07\x02\x00\x00\x00\x00\x00"[..]].concat();
    let mut journal = [&b"\x00\x02\x02"[..], start, b"\x01\x02", &end(0)].concat();
    for outcome in 1..12 {
        journal.extend([&[2, 2 * outcome + 2, 2][..], start, &end(outcome)].concat());
    }
    journal.extend(b"\x03\x01b\x04");
    let home = tempfile::tempdir().unwrap();
    leave_segment(home.path(), "0000000001", &journal);

    let store = Store::open(home.path()).await.unwrap();
    let names: Vec<_> = outcomes(&store).await.into_iter().map(Outcome::as_str).collect();
    let expected = "ok error denied unknown-tool invalid limited refused timeout unavailable \
                    cancelled input-required interrupted";
    assert_eq!(names.join(" "), expected);
    let Entry { agent, tool, reason, rule, error, duration_us, .. } =
        store.audit().entry(1).await.unwrap().unwrap();
    assert_eq!(
        ([agent, tool, reason, rule, error].concat(), duration_us),
        ("atrue".into(), 2_000_000)
    );
    assert_eq!(store.audit().last_seen().await.unwrap()["b"], 2);
}
