//! Following the audit: each row once, when it has ended.

use serde_json::Value;
use somahub_store::*;

use crate::{call, open, record};

/// All that has ended after the cursor, and where to go on.
pub(crate) async fn all(
    store: &Store,
    filter: &Filter,
    mut after: Option<i64>,
) -> (Vec<Value>, i64) {
    store.audit().flush().await.unwrap();
    let mut rows = Vec::new();
    loop {
        let (text, next) = store.audit().follow(filter, Format::Ndjson, after).await.unwrap();
        if text.is_empty() {
            return (rows, next);
        }
        rows.extend(text.lines().map(|line| line.parse::<Value>().unwrap()));
        after = Some(next);
    }
}

fn cursor_of(row: &Value) -> Option<i64> {
    Some(row["cursor"].as_str().unwrap().parse().unwrap())
}

#[tokio::test]
async fn a_follower_gets_each_row_once_however_late_it_ends() {
    let (home, store) = open().await;
    let any = &Filter::default();
    let slow = store.audit().journal().begin(&call("slow", "s", "t")).unwrap();
    let _never_finished = store.audit().journal().begin(&call("killed", "s", "t")).unwrap();
    for n in 0..5000 {
        record(&store, call(["a", "b"][n % 2], "s", "t"), Outcome::Ok);
        if n % 700 == 0 {
            store.audit().flush().await.unwrap();
        }
    }
    let (mut seen, next) = all(&store, any, None).await;
    assert_eq!(seen.len(), 5000);
    store.audit().journal().finish(slow, &CallEnd::new(Outcome::Error));
    drop(store);

    let store = Store::open(home.path()).await.unwrap();
    let (late, _) = all(&store, any, Some(next)).await;
    assert_eq!(Vec::from_iter(late.iter().map(|row| &row["outcome"])), ["error", "interrupted"]);
    seen.extend(late);
    assert!(seen.iter().map(cursor_of).is_sorted_by(|a, b| a < b));
    for start in [0, 2047, 4999, 5001] {
        assert!(all(&store, any, cursor_of(&seen[start])).await.0 == seen[start + 1..], "{start}");
    }
    let one = Filter { agent: Some("slow".into()), ..Filter::default() };
    assert_eq!(all(&store, &one, None).await.0, seen[5000..5001]);
}

#[tokio::test]
async fn a_cursor_from_another_audit_is_refused_rather_than_waited_for() {
    let (_home, store) = open().await;
    let followed = store.audit().follow(&Filter::default(), Format::Ndjson, Some(7)).await;
    assert!(matches!(followed, Err(StoreError::ForeignCursor(7))));
}

#[tokio::test]
async fn followed_csv_has_its_header_once_and_a_cursor_in_each_line() {
    let (_home, store) = open().await;
    let any = &Filter::default();
    let (header, next) = store.audit().follow(any, Format::Csv, None).await.unwrap();
    record(&store, call("a", "s", "t"), Outcome::Ok);
    store.audit().flush().await.unwrap();
    let (line, next) = store.audit().follow(any, Format::Csv, Some(next)).await.unwrap();
    let text = header + &line;
    let rows: Result<Vec<std::collections::HashMap<String, String>>, _> =
        csv::Reader::from_reader(text.as_bytes()).deserialize().collect();
    let [row] = &rows.unwrap()[..] else { panic!("{text}") };
    assert_eq!(row["cursor"], next.to_string());
}
