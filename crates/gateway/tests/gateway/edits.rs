//! New settings for a server that is running.

use std::time::Duration;

use serde_json::json;
use somahub_gateway::{Program, Settings, Target, Upstream};
use somahub_testkit::{Era, Mock, Wire, eventually};

use crate::{processes::wrapped, support::*};

#[tokio::test(start_paused = true)]
async fn timeouts_and_the_filter_change_with_no_restart_and_no_call_lost() {
    let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
    let mut settings = piped(&mock);
    settings.tools.include = vec!["sleep".into()];
    let upstream = connect(settings.clone()).await;
    let calls = [(); 2].map(|()| spawn(&upstream, call_by("ada", "sleep", json!({"ms": 5000}))));
    pass(1).await;

    settings.timeout = Duration::from_secs(2);
    settings.tools.include.push("echo".into());
    assert!(upstream.settings().can_retune_to(&settings));
    upstream.retune(&settings);

    for call in calls {
        call.await.unwrap().unwrap();
    }
    assert_eq!(failing(&upstream, "sleep", json!({"ms": 5000})).await.reason, "timeout");
    assert_eq!(
        (tool_names(&upstream), mock.connections()),
        (vec!["echo".into(), "sleep".into()], 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_new_idle_limit_applies_at_once_and_a_new_filter_wakes_the_server_to_list() {
    let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
    let mut settings = piped(&mock);
    settings.tools.include = vec!["echo".into()];
    let upstream = connect(settings.clone()).await;
    settings.idle_stop = Some(Duration::from_secs(5));
    upstream.retune(&settings);
    until(&upstream, |health| health.idle).await;

    settings.tools.include.push("get".into());
    upstream.retune(&settings);
    eventually("it is listed", || tool_names(&upstream) == ["echo", "get"]).await;
    assert!(!settings.can_retune_to(&Settings { parallel: true, ..settings.clone() }));
}

#[tokio::test]
async fn the_old_process_ends_before_the_new_one_starts_and_calls_wait() {
    let (mock, folder) =
        (Mock::start(Era::Legacy, Wire::Stdio).await, tempfile::tempdir().unwrap());
    // Each refuses to start beside the one before it, as if that held its port.
    let script = r#"[ -s pid ] && kill -0 "$(cat pid)" && exit 9; echo $$ > pid"#;
    let program = Program { cwd: Some(folder.path().into()), ..wrapped(&mock, script) };
    let settings = Settings::new("mock", Target::Stdio(program));
    let old = connect(settings.clone()).await;
    let running = spawn(&old, call_by("ada", "sleep", json!({"ms": 1500})));
    eventually("the call runs", || mock.calls("sleep") == 1).await;

    let disabled = Upstream::start_after([&old], Settings::new("mock", Target::Disabled), None);
    let new = Upstream::start_after([&disabled], settings, None);
    drop((old.retire(), disabled.retire()));

    assert_works(&new).await;
    running.await.unwrap().unwrap();
    assert_eq!((mock.children().len(), health(&new).failures), (2, 0));
}
