//! Reading the audit: pages, exports, plots, last use and retention.

use std::time::Duration;

use serde_json::{Value, json};
use somahub_store::*;

use crate::{call, calls, connect, eventually, export, notes, open, outcomes, record, rows};

#[tokio::test]
async fn pages_and_exports_hold_exactly_the_rows_that_match() {
    let (_home, store) = open().await;
    for n in 0..1300 {
        let start = call(["a", "b"][n % 2], ["s", "u", "v"][n % 3], ["Read", "write"][n / 7 % 2]);
        let kind = if n % 100 == 0 { Kind::Change } else { Kind::Call };
        record(&store, CallStart { kind, ..start }, Outcome::ALL[n % 5]);
    }
    let all = rows(&store, &Filter::default()).await;
    assert_eq!(all.len(), 1300);
    let (middle, some, any) = (all[650].time_ms, |name: &str| Some(name.into()), Filter::default);
    let two = vec![Outcome::Error, Outcome::Denied];

    type Matches<'a> = &'a dyn Fn(&Entry) -> bool;
    let cases: [(Filter, Matches<'_>); 8] = [
        (any(), &|_| true),
        (Filter { agent: some("a"), ..any() }, &|e| e.agent == "a"),
        (Filter { agent: some("' OR 1 --"), ..any() }, &|_| false),
        (Filter { kind: Some(Kind::Change), ..any() }, &|e| e.kind == Kind::Change),
        (Filter { tool_contains: some("rEA"), ..any() }, &|e| e.tool == "Read"),
        (Filter { server: some("u"), tool: some("write"), outcomes: two.clone(), ..any() }, &|e| {
            e.server == "u" && e.tool == "write" && two.contains(&e.outcome)
        }),
        (Filter { since_ms: Some(middle), ..any() }, &|e| e.time_ms >= middle),
        (Filter { until_ms: Some(middle), door: some("mcp"), ..any() }, &|e| e.time_ms < middle),
    ];
    for (filter, matches) in cases {
        let expected: Vec<_> = all.iter().filter(|entry| matches(entry)).cloned().collect();
        assert_eq!(rows(&store, &filter).await, expected, "{filter:?}");
        let text = export(&store, filter, Format::Ndjson).await;
        let ids = text.lines().map(|line| line.parse::<Value>().unwrap()["id"].as_i64().unwrap());
        assert!(ids.eq(expected.iter().map(|entry| entry.id)));
    }
}

#[tokio::test]
async fn ndjson_has_one_line_a_call_with_arguments_as_they_were_sent() {
    let (_home, store) = open().await;
    for arguments in ["{\r\n \"n\": 12345678901234567890123 }", "{\"cut\": \"sho", ""] {
        let end = CallEnd { duration: Duration::from_micros(1500), ..CallEnd::default() };
        store
            .audit()
            .journal()
            .record(&CallStart { arguments, ..call("a", "s", "t") }, &end)
            .unwrap();
    }
    let text = export(&store, Filter::default(), Format::Ndjson).await;
    assert!(text.contains("\"n\": 12345678901234567890123"));
    let lines: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(lines[1]["arguments"], "{\"cut\": \"sho");
    assert_eq!(lines[2]["arguments"], Value::Null);
    assert_eq!((&lines[0]["durationMs"], &lines[0]["outcome"]), (&json!(1.5), &json!("ok")));
    lines[0]["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
}

#[tokio::test]
async fn csv_has_the_columns_of_ndjson_and_no_formula() {
    let (_home, store) = open().await;
    let cases = [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("\t-2", "\t'-2"),
        ("a;+b", "a;'+b"),
        ("a-b, \"c\"\nd", "a-b, \"c\"\nd"),
    ];
    for (text, _) in cases {
        let start = CallStart { arguments: text, person: text, ..call(text, "s", text) };
        store
            .audit()
            .journal()
            .record(&start, &CallEnd { error: text, approved_by: text, ..CallEnd::default() })
            .unwrap();
    }
    let ndjson = export(&store, Filter::default(), Format::Ndjson).await;
    let line: Value = ndjson.lines().next().unwrap().parse().unwrap();
    let text = export(&store, Filter::default(), Format::Csv).await;
    let mut csv = csv::Reader::from_reader(text.as_bytes());
    assert!(csv.headers().unwrap().iter().eq(line.as_object().unwrap().keys()));
    let cells: Vec<std::collections::HashMap<String, String>> =
        csv.deserialize().map(Result::unwrap).collect();
    for column in ["agent", "tool", "arguments", "error", "person", "approvedBy"] {
        let found: Vec<_> = cells.iter().map(|row| row[column].as_str()).collect();
        assert_eq!(found, cases.map(|(_, inert)| inert), "{column}");
    }
}

#[tokio::test]
async fn plots_count_calls_and_leave_refusals_and_waits_for_people_out_of_latency() {
    let (_home, store) = open().await;
    let calls = [
        ("s", Outcome::Ok, 10, 18),
        ("s", Outcome::Error, 1000, 2),
        ("s", Outcome::Denied, 0, 30),
        ("u", Outcome::Ok, 10, 5),
    ];
    for (server, outcome, millis, count) in calls {
        let (approval, question) = (Duration::from_secs(60), Duration::from_secs(7));
        let duration = approval + question + Duration::from_millis(millis);
        for _ in 0..count {
            let end = CallEnd { duration, approval, question, ..CallEnd::new(outcome) };
            store.audit().journal().record(&call("a", server, "t"), &end).unwrap();
        }
    }
    record(&store, CallStart { kind: Kind::Change, ..call("operator", "s", "t") }, Outcome::Ok);

    let one_step = Window { since_ms: 0, until_ms: now_ms(), step_ms: now_ms() * 2 };
    let [point] = store.audit().plot(Some("s"), one_step).await.unwrap()[..] else { panic!() };
    assert_eq!((point.calls, point.errors, point.refusals), (50, 2, 30));
    assert_eq!(point.latency, Some(Latency { mean_ms: 109.0, p50_ms: 10.0, p95_ms: 1000.0 }));

    for (hours, points) in [(1, 60), (24, 48), (24 * 30, 30)] {
        let window = Window::last(Duration::from_secs(hours * 3600), points);
        let plot = store.audit().plot(None, window).await.unwrap();
        assert_eq!(plot.len(), points as usize);
        assert_eq!(plot.iter().map(|point| point.calls).sum::<u64>(), 55);
        assert_eq!(plot[0].latency, None);
    }
}

#[tokio::test]
async fn a_refusal_shows_an_agent_was_here_but_is_no_use_of_the_tool() {
    let (_home, store) = open().await;
    record(&store, call("a", "s", "used"), Outcome::Error);
    record(&store, call("b", "s", "hidden"), Outcome::Denied);
    store.audit().journal().seen("c");
    let uses = store.audit().last_uses(None).await.unwrap();
    assert_eq!(uses.iter().map(|u| (&*u.agent, &*u.tool)).collect::<Vec<_>>(), [("a", "used")]);
    assert_eq!(store.audit().last_uses(Some("b")).await.unwrap(), []);
    let mut seen: Vec<_> = store.audit().last_seen().await.unwrap().into_keys().collect();
    seen.sort();
    assert_eq!(seen, ["a", "b", "c"]);
    assert_eq!(outcomes(&store).await.len(), 2);
}

#[tokio::test]
async fn retention_by_size_keeps_the_newest_rows_and_shrinks_the_file() {
    let (home, store) = open().await;
    let arguments = "x".repeat(10_000);
    record(&store, call("a", "s", "first"), Outcome::Ok);
    store.audit().flush().await.unwrap();
    for _ in 0..1000 {
        record(&store, CallStart { arguments: &arguments, ..call("a", "s", "t") }, Outcome::Ok);
    }
    record(&store, call("a", "s", "last"), Outcome::Ok);
    store.audit().flush().await.unwrap();
    store.audit().set_retention(Retention { max_bytes: 105_000, ..Retention::default() });
    eventually("the sweep ends", async || notes(&store, "audit.retention").await.len() == 1).await;
    let (kept, said) = (calls(&store).await, &notes(&store, "audit.retention").await[0]);
    assert_eq!((kept.len(), &*kept[9].tool), (10, "last"));
    assert_eq!((&said["bySize"], &said["byAge"]), (&json!(992), &json!(0)));
    assert_eq!(store.audit().last_uses(None).await.unwrap().len(), 3, "last use outlives the rows");

    let mut db = connect(home.path()).await;
    eventually("the file shrinks", async || {
        let pages = sqlx::query_scalar::<_, i64>("PRAGMA page_count");
        pages.fetch_one(&mut db).await.unwrap() < 500
    })
    .await;

    for _ in 0..2 {
        record(&store, CallStart { arguments: &arguments, ..call("a", "s", "t") }, Outcome::Ok);
    }
    eventually("growth is noticed", async || outcomes(&store).await.len() == 10).await;
}

#[tokio::test]
async fn a_flood_of_failures_is_counted_whole_in_few_rows() {
    let (home, store) = open().await;
    let address = |n: u32| Some(std::net::Ipv4Addr::from(n).into());
    store.audit().count_failure(AuthFailure::Login, address(1));
    let [first] = &rows(&store, &Filter::default()).await[..] else { panic!() };
    assert_eq!((&*first.tool, &*first.address), ("auth.login-failed", "0.0.0.1"));
    for n in 0..50_000 {
        store.audit().count_failure(AuthFailure::Token, address(n));
        store.audit().count_failure(AuthFailure::Login, address(1));
        if n % 500 == 0 {
            store.audit().flush().await.unwrap();
        }
    }
    store.close().await.unwrap();

    let store = Store::open(home.path()).await.unwrap();
    for (action, expected) in [("auth.bad-token", 50_000), ("auth.login-failed", 50_001)] {
        let counts = notes(&store, action).await;
        assert_eq!(counts.iter().map(|it| it["count"].as_u64().unwrap()).sum::<u64>(), expected);
        assert!(counts.len() < 45, "{} rows", counts.len());
    }
}
