//! One call at a time, fairly, and within bounds.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use somahub_gateway::{Settings, Terms, Upstream};
use somahub_kit::provider::{Delivery, Fault};
use somahub_testkit::{Era, Mock, Reply, Wire};
use somahub_wire::Method;

use crate::support::*;

/// A serial server that is busy for the next nine seconds.
async fn busy() -> (Mock, Upstream) {
    let mock = Mock::start(Era::Modern, Wire::Stdio).await;
    let upstream = connect(piped(&mock)).await;
    spawn(&upstream, call_by("first", "sleep", json!({"ms": 10_000})));
    pass(1).await;
    (mock, upstream)
}

#[tokio::test(start_paused = true)]
async fn calls_overlap_only_when_that_is_allowed() {
    for (parallel, most) in [(false, 1), (true, 20)] {
        let mock = Mock::start(Era::Modern, Wire::Stdio).await;
        let upstream = connect(Settings { parallel, ..piped(&mock) }).await;
        join_all((0..20).map(|_| call(&upstream, "sleep", json!({"ms": 100})))).await;
        assert_eq!(mock.running(), (0, most));
    }
}

#[tokio::test(start_paused = true)]
async fn agents_take_turns() {
    let (mock, upstream) = busy().await;
    let calls = ["a", "a", "a", "b", "b", "c"]
        .map(|by| spawn(&upstream, call_by(by, "echo", json!({"by": by}))));
    join_all(calls).await;
    let order: String = mock.runs("echo").iter().map(|run| run["by"].as_str().unwrap()).collect();
    assert_eq!(order, "abcaba");
}

#[tokio::test(start_paused = true)]
async fn a_flood_is_refused_at_the_limit_and_shuts_nobody_else_out() {
    let (mock, upstream) = busy().await;
    let flood: Vec<_> =
        (0..1000).map(|_| spawn(&upstream, call_by("ada", "echo", json!({})))).collect();
    pass(1).await;
    let refused = failing(&upstream, "echo", json!({})).await;
    assert_eq!((refused.reason, refused.delivery), ("queue-full", Delivery::NotSent));
    assert!(refused.message.contains("1000"), "{refused}");

    result(&upstream, call_by("bob", "get", json!({}))).await;
    let answered = join_all(flood).await.into_iter().filter(|call| matches!(call, Ok(Ok(_))));
    assert_eq!((answered.count(), mock.calls("echo")), (999, 999));
}

#[tokio::test(start_paused = true)]
async fn callers_that_leave_give_up_their_places() {
    let (mock, upstream) = busy().await;
    let flood: Vec<_> =
        (0..1000).map(|_| spawn(&upstream, call_by("ada", "set", json!({})))).collect();
    pass(1).await;
    flood.iter().for_each(|call| call.abort());
    pass(1).await;
    assert_works(&upstream).await;
    assert_eq!(mock.calls("set"), 0);
}

#[tokio::test(start_paused = true)]
async fn the_timeout_includes_the_queue_and_the_wait_is_reported() {
    let (mock, upstream) = busy().await;
    let echo = || call_by("ada", "echo", json!({}));
    let hurried = upstream
        .dispatch(&echo(), Terms { timeout: Some(Duration::from_secs(2)), ..Terms::default() })
        .await;
    let message = hurried.answer.unwrap_err().to_string();
    assert!(message.contains("busy") && message.contains("not sent"), "{message}");

    result(&upstream, request(Method::ListPrompts, json!({}))).await;
    let patient = upstream.dispatch(&echo(), Terms::default()).await;
    assert_eq!((hurried.queued.as_secs(), patient.queued.as_secs_f32().round()), (2, 7.0));
    assert_eq!(mock.calls("echo"), 1);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_to_a_server_that_is_still_at_a_call_that_was_given_up() {
    for is_cancelled in [false, true] {
        let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
        let upstream = connect(Settings { timeout: Duration::from_secs(6), ..piped(&mock) }).await;
        let blocked = mock.clone();
        mock.script("tools/call", move |call| {
            (call.params["name"] == "slow").then(|| blocked.hang()).map(|()| Reply::Silence)
        });
        let mut calls = Vec::new();
        for tool in ["slow", "set", "set", "set", "set", "set"] {
            calls.push(spawn(&upstream, call_by("ada", tool, json!({}))));
            pass(1).await;
            if is_cancelled {
                calls[0].abort();
            }
        }
        for waited in join_all(calls).await.into_iter().skip(1) {
            let Err(Fault::Failure(failure)) = waited.unwrap() else { panic!("it was answered") };
            assert_eq!((failure.reason, failure.delivery), ("timeout", Delivery::NotSent));
        }
        mock.resume();
        assert_works(&upstream).await;
        assert_eq!((mock.count("tools/call"), mock.connections()), (2, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_waited_behind_one_that_timed_out_has_its_whole_time() {
    let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
    let upstream = connect(Settings { timeout: Duration::from_secs(6), ..piped(&mock) }).await;
    spawn(&upstream, call_by("first", "sleep", json!({"ms": 60_000})));
    pass(1).await;
    assert_eq!(call(&upstream, "sleep", json!({"ms": 5000})).await["content"][0]["text"], "slept");
}
