//! Outages, retries, the breaker, pings and retirement.

use std::time::Duration;

use serde_json::json;
use somahub_gateway::{Catalogue, Settings, Stage, State, Target, Upstream};
use somahub_kit::provider::{Delivery, Provider as _};
use somahub_testkit::{Era, Mock, Wire, eventually, http_reply, tool};
use somahub_wire::Method;

use crate::support::*;

#[tokio::test]
async fn a_call_that_may_have_run_is_not_sent_again_and_the_next_one_recovers() {
    for (era, wire) in KINDS {
        let (mock, upstream) = start(era, wire).await;
        let failure = failing(&upstream, "crash", json!({})).await;
        assert_eq!((failure.reason, failure.delivery), ("connection-lost", Delivery::Sent));
        assert!(failure.message.contains("outcome is unknown"), "{failure}");
        assert_works(&upstream).await;
        assert_eq!(mock.calls("crash"), 1);
    }
}

#[tokio::test]
async fn a_call_to_a_stopped_server_says_that_it_was_not_sent() {
    for (era, wire) in KINDS {
        let (mock, upstream) = start(era, wire).await;
        mock.stop().await;
        until(&upstream, |health| health.state != State::Connected).await;
        let failure = failing(&upstream, "echo", json!({})).await;
        assert_eq!((failure.reason, failure.delivery), ("unavailable", Delivery::NotSent));
        assert!(health(&upstream).listed);

        mock.restart().await;
        let health = upstream.reconnect().await;
        assert_eq!((health.state, health.failures, health.trouble), (State::Connected, 0, None));
        assert_works(&upstream).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_server_is_retried_for_ever_and_its_tools_outlast_five_minutes_of_it() {
    let mock = Mock::start(Era::Modern, Wire::Stdio).await;
    let upstream = connect(piped(&mock)).await;
    mock.stop().await;
    pass(299).await;
    let failed = health(&upstream);
    assert!(
        failed.state == State::Failed && failed.listed && failed.next_try.is_some(),
        "{failed:?}"
    );
    assert!((6..=7).contains(&(mock.connections() - 1)), "{} tries", mock.connections() - 1);
    pass(2).await;
    assert!(!health(&upstream).listed);
    assert_eq!(
        result(&upstream, request(Method::ListTools, json!({}))).await,
        json!({"tools": []})
    );

    pass(86_400).await;
    assert_eq!(health(&upstream).since, failed.since);
    mock.restart().await;
    pass(73).await;
    assert!(health(&upstream).state == State::Connected && health(&upstream).listed);
}

#[tokio::test(start_paused = true)]
async fn an_open_breaker_lets_a_call_through_within_five_seconds() {
    let mock = Mock::start(Era::Modern, Wire::Stdio).await;
    mock.stop().await;
    let upstream = Upstream::start(piped(&mock), None);
    until(&upstream, |health| health.failures == 3).await;
    for _ in 0..20 {
        failing(&upstream, "echo", json!({})).await;
    }
    assert_eq!(mock.connections(), 3);
    pass(4).await;
    for _ in 0..20 {
        failing(&upstream, "echo", json!({})).await;
    }
    assert_eq!(mock.connections(), 4);
    mock.restart().await;
    pass(4).await;
    assert_works(&upstream).await;
}

#[tokio::test]
async fn the_breaker_counts_the_servers_faults_and_not_the_agents() {
    let (mock, upstream) = start(Era::Modern, Wire::Json).await;
    for _ in 0..5 {
        call(&upstream, "fail", json!({})).await;
        upstream.serve(call_by("ada", "error", json!({"code": -32602}))).await.unwrap_err();
    }
    assert_eq!((health(&upstream).state, health(&upstream).failures), (State::Connected, 0));

    mock.intercept(|request| (request.params["name"] == "set").then(|| http_reply(502, &[], "")));
    for _ in 0..2 {
        failing(&upstream, "set", json!({})).await;
    }
    until(&upstream, |health| health.failures == 2).await;
    assert_works(&upstream).await;
    until(&upstream, |health| health.failures == 0).await;
    for _ in 0..3 {
        failing(&upstream, "set", json!({})).await;
    }
    let open = until(&upstream, |health| health.state == State::Failed).await;
    assert_eq!((open.failures, open.trouble.unwrap().http_status), (3, Some(502)));
}

#[tokio::test(start_paused = true)]
async fn an_idle_connection_is_pinged_and_a_silent_one_is_replaced() {
    for (era, ping) in [(Era::Legacy, "ping"), (Era::Modern, "server/discover")] {
        let mock = Mock::start(era, Wire::Stdio).await;
        let upstream = connect(piped(&mock)).await;
        let before = mock.count(ping);
        pass(170).await;
        assert_works(&upstream).await;
        pass(170).await;
        assert_eq!(mock.count(ping), before);
        pass(20).await;
        assert_eq!(mock.count(ping), before + 1);

        mock.hang();
        pass(170).await;
        let lost = until(&upstream, |health| health.state == State::Pending).await;
        assert_eq!(lost.trouble.unwrap().stage, Stage::Keepalive);
        mock.resume();
        assert_works(&upstream).await;
        assert_eq!(mock.connections(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_hangs_is_found_by_the_call_that_times_out() {
    let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
    let upstream = connect(Settings { timeout: Duration::from_secs(5), ..piped(&mock) }).await;
    mock.hang();
    assert_eq!(failing(&upstream, "echo", json!({})).await.reason, "timeout");
    until(&upstream, |health| health.state != State::Connected).await;
}

#[tokio::test(start_paused = true)]
async fn a_stored_catalogue_is_served_until_the_server_lists() {
    let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
    let stored = serde_json::to_string(&catalogue(&connect(piped(&mock)).await)).unwrap();
    let stored: Catalogue = serde_json::from_str(&stored).unwrap();
    mock.hang();
    mock.set_tools(vec![tool("new")]);
    let mut settings = piped(&mock);
    settings.tools.include = vec!["echo".into(), "new".into()];
    let upstream = Upstream::start(settings, Some(stored));
    pass(3).await;
    assert_eq!((tool_names(&upstream), health(&upstream).listed), (vec!["echo".into()], true));

    mock.resume();
    eventually("the late server is listed", || tool_names(&upstream) == ["new"]).await;
}

#[tokio::test(start_paused = true)]
async fn an_unused_server_is_stopped_and_the_next_call_starts_it() {
    let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
    let upstream =
        connect(Settings { idle_stop: Some(Duration::from_secs(30)), ..piped(&mock) }).await;
    call(&upstream, "sleep", json!({"ms": 45_000})).await;
    pass(29).await;
    assert!(!health(&upstream).idle);
    pass(3600).await;
    let idle = health(&upstream);
    assert!(idle.idle && idle.listed && idle.state == State::Connected, "{idle:?}");
    assert_eq!((mock.listeners(), mock.connections()), (0, 1));
    assert_works(&upstream).await;
    assert_eq!((health(&upstream).idle, mock.connections()), (false, 2));
}

#[tokio::test(start_paused = true)]
async fn retiring_lets_a_running_call_finish_and_sends_none_that_waits() {
    let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
    let upstream = connect(piped(&mock)).await;
    let running = spawn(&upstream, call_by("ada", "sleep", json!({"ms": 5000})));
    pass(1).await;
    let retire = async { upstream.retire().await };
    let (waiting, ()) = tokio::join!(biased; failing(&upstream, "echo", json!({})), retire);
    assert_eq!((waiting.reason, waiting.delivery), ("retired", Delivery::NotSent));
    assert_eq!(failing(&upstream, "echo", json!({})).await.reason, "retired");
    running.await.unwrap().unwrap();
    assert_eq!(mock.calls("echo"), 0);
    eventually("the pipe is closed", || mock.listeners() == 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_disabled_server_is_never_started_and_a_parked_one_waits() {
    let disabled = Upstream::start(Settings::new("mock", Target::Disabled), None);
    let health = disabled.reconnect().await;
    assert_eq!((health.state, health.listed), (State::Disabled, false));
    assert_eq!(failing(&disabled, "echo", json!({})).await.reason, "disabled");
    disabled.retire().await;

    let parked =
        Upstream::start(Settings::new("mock", Target::Unusable("`KEY` is not set".into())), None);
    assert!(failing(&parked, "echo", json!({})).await.message.contains("`KEY` is not set"));
    for (wait, failures) in [(299, 1), (2, 2)] {
        pass(wait).await;
        assert_eq!(parked.health().borrow().failures, failures);
    }
}
