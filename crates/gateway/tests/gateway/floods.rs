//! A server that sends too much is read more slowly, and what it sends takes bounded memory.

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt as _, StreamExt as _, future::join_all};
use serde_json::{Value, json};
use somahub_gateway::{Flood, Hook, Settings, State, Target, Upstream};
use somahub_kit::{
    memory::Budget,
    provider::{Notice, Provider as _},
};
use somahub_testkit::{Era, Mock, Wire, eventually, http_reply};
use tokio::time::Instant;

use crate::{changes::subscription, processes::wrapped, support::*};

fn notification(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "method": format!("notifications/{method}"), "params": params})
        .to_string()
}

#[tokio::test(start_paused = true)]
async fn what_answers_no_request_is_read_at_a_bounded_rate_and_the_health_says_what_it_is() {
    let cases = [
        (Flood::Output, "y".to_owned()),
        (Flood::Output, json!({"jsonrpc": "2.0", "id": 9999, "result": {}}).to_string()),
        (Flood::Progress, notification("progress", json!({"progressToken": 0, "progress": 1}))),
        (Flood::Logs, notification("message", json!({"level": "info", "data": "again"}))),
        (Flood::Messages, notification("prompts/list_changed", json!({}))),
    ];
    for (flood, line) in cases {
        let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
        let upstream = connect(piped(&mock)).await;
        let start = Instant::now();
        (0..21_000).for_each(|_| mock.emit(&line));
        assert_works(&upstream).await;
        // The clock is paused, so this is the sum of the pauses. The first 10,000 need none.
        assert_eq!((start.elapsed().as_secs(), health(&upstream).flood), (1, Some(flood)));
        until(&upstream, |health| health.flood.is_none()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_busy_server_that_logs_each_call_is_not_slowed() {
    let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
    let upstream = connect(piped(&mock)).await;
    let start = Instant::now();
    for _ in 0..1000 {
        (0..15).for_each(|_| mock.emit("working"));
        assert_works(&upstream).await;
    }
    assert_eq!((start.elapsed(), health(&upstream).flood), (Duration::ZERO, None));
}

#[tokio::test]
async fn a_program_that_only_floods_fails_with_that_as_its_cause() {
    let mut settings = Settings::new("yes", Target::command("yes", ["y"; 1]));
    settings.connect_timeout = Duration::from_secs(3);
    let upstream = Upstream::start(settings, None);
    let trouble = until(&upstream, |health| health.state == State::Failed).await.trouble.unwrap();
    assert!(trouble.message.contains("a flood of output that is not MCP"), "{trouble:?}");
    upstream.retire().await;
}

#[tokio::test]
async fn a_child_that_floods_stderr_goes_on_working() {
    let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
    let program = wrapped(&mock, "{ yes >&2 & }");
    let upstream = connect(Settings::new("mock", Target::Stdio(program))).await;
    until(&upstream, |health| health.flood == Some(Flood::Stderr)).await;
    assert_works(&upstream).await;
    upstream.retire().await;
}

#[tokio::test]
async fn the_stream_of_one_call_is_held_to_the_same_rate() {
    let progress = notification("progress", json!({"progressToken": 0, "progress": 1}));
    let events =
        [(Flood::Progress, format!("data: {progress}\n\n")), (Flood::Output, ":\n".into())];
    for (flood, event) in events {
        let (mock, upstream) = start(Era::Modern, Wire::Streamed).await;
        let stream = event.repeat(100_000);
        mock.intercept(move |_| {
            Some(http_reply(200, &[("content-type", "text/event-stream")], &stream).left_open())
        });
        let call = spawn(&upstream, call_by("ada", "echo", json!({})));
        until(&upstream, |health| health.flood == Some(flood)).await;
        call.abort();
    }
}

#[tokio::test]
async fn large_replies_are_not_read_until_there_is_room_for_them() {
    const SHARE: usize = 1 << 20;
    for (wire, payer) in
        [(Wire::Json, "ada"), (Wire::Streamed, "ada"), (Wire::Stdio, "(server) mock")]
    {
        let (mock, budget) = (Mock::start(Era::Modern, wire).await, Budget::new(SHARE));
        let shared = Some(Hook(Arc::new(budget.clone())));
        let upstream =
            connect(Settings { parallel: true, budget: shared, ..settings(&mock) }).await;
        let mut unread = budget.charge(payer);
        unread.try_stretch(2 * SHARE).unwrap();

        let large = || spawn(&upstream, call_by("ada", "large", json!({"bytes": SHARE / 4})));
        let calls = [(); 12].map(|()| large());
        eventually("all have run", || mock.calls("large") == calls.len()).await;
        pass(1).await;
        assert!(calls.iter().all(|call| !call.is_finished()), "{wire:?}");

        drop(unread);
        join_all(calls).await.into_iter().for_each(|call| _ = call.unwrap().unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn a_listener_that_lags_is_kept_only_what_has_changed_and_each_thing_once() {
    let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
    let upstream = connect(piped(&mock)).await;
    let mut notices = upstream.listen(agent("ada"), subscription("mock://"));
    let text = "x".repeat(10_000);
    for uri in ["mock://a"; 1100].into_iter().chain(["mock://b"]) {
        mock.emit(&notification("resources/updated", json!({"uri": uri, "text": text})));
    }
    assert_works(&upstream).await;

    assert!(next_notice(&mut notices).await.params.contains("text"));
    let rest: Vec<_> = std::iter::from_fn(|| notices.next().now_or_never().flatten()).collect();
    assert_eq!(rest, ["mock://a", "mock://b"].map(Notice::resource_updated));
}
