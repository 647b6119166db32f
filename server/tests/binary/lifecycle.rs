//! Starting, stopping and being killed.

use std::{collections::HashSet, net::TcpListener, process::Command};

use rustix::process::Signal;
use serde_json::json;
use somahub_testkit::{Era, Mock, Wire, eventually};
use tokio::task::JoinSet;

use crate::support::{Agent, ERAS, Home, assert_mentions};

#[tokio::test]
async fn a_second_hub_and_a_taken_port_are_said_plainly() {
    let home = Home::new();
    let hub = home.serve().await;
    assert_mentions(&home.read("hub.lock"), &hub.url);
    let second = home.fails(&["serve", "--port", "0"]).await;
    assert_mentions(&second, "a hub is already running");
    assert_mentions(&second, &hub.url);

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    assert_mentions(&Home::new().fails(&["serve", "--port", &port]).await, "already in use");
}

#[tokio::test]
async fn a_config_that_cannot_be_served_stops_the_start() {
    let cases = [
        ("server:\n  port: many\n", "config.yaml:2"),
        ("server:\n  host: 0.0.0.0\n", "server.tls"),
        ("server:\n  tls: {cert: absent.pem, key: absent.pem}\n", "absent.pem"),
    ];
    for (config, cause) in cases {
        let home = Home::new();
        home.write("config.yaml", config);
        assert_mentions(&home.fails(&["serve", "--port", "0"]).await, cause);
    }
}

#[tokio::test]
async fn sigterm_lets_a_call_finish() {
    let (home, mock) = Home::with_mock().await;
    let token = home.agent("ada", "{}").await;
    let mut hub = home.serve().await;
    hub.server_becomes("mock", "connected").await;
    // A legacy agent also holds a stream open, which must not hold up the exit.
    let agent = Agent::over_http(&format!("{}/mcp", hub.url), &token, ERAS[0]).await;

    let (result, ()) = tokio::join!(agent.call("mock__sleep", json!({"ms": 1500})), async {
        eventually("the call", || mock.calls("sleep") == 1).await;
        hub.signal(Signal::TERM);
        eventually("the stop", || hub.log().contains("stopping")).await;
        // A command waits for the home, and does not fail at the closed port.
        home.ok(&["agent", "revoke", "ada"]).await;
        assert!(hub.exit().await.success());
    });
    result.unwrap();
    assert_eq!(home.audit(&[]).await[0]["outcome"], "ok");
    assert_mentions(&home.fails(&["status"]).await, "no hub is running");
}

#[tokio::test]
async fn kill_9_under_load_loses_no_row_and_leaves_no_child() {
    let (home, mock) = (Home::new(), Mock::start(Era::Legacy, Wire::Stdio).await);
    // As under `npx`, the server has company in its process group, which here ignores the pipe.
    let (program, arguments) = mock.command();
    let wrapper = r#"sleep 600 >/dev/null 2>&1 & echo $! > "$0"; exec "$@""#;
    let pid_file = home.beside("straggler.pid").display().to_string();
    let args = [vec!["-c".into(), wrapper.into(), pid_file.clone(), program], arguments].concat();
    let server = json!({"command": "sh", "args": args, "supportsParallelToolCalls": true});
    home.configure(&json!({"mcp": {"servers": {"mock": server}}}));
    let token = home.agent("ada", "{}").await;
    let mut hub = home.serve().await;
    hub.server_becomes("mock", "connected").await;

    let mut callers = JoinSet::new();
    for caller in 0..8 {
        let agent = Agent::over_http(&format!("{}/mcp", hub.url), &token, ERAS[1]).await;
        callers.spawn(async move {
            let mut answered = Vec::new();
            for call in (0..5000).map(|n| format!("{caller}-{n}")) {
                match agent.call("mock__echo", json!({"call": call})).await {
                    Ok(_) => answered.push(call),
                    Err(_) => break,
                }
            }
            answered
        });
    }
    eventually("the load", || mock.calls("echo") > 200).await;
    hub.signal(Signal::KILL);
    hub.exit().await;
    let answered = callers.join_all().await.concat();

    let rows = home.audit(&[]).await;
    let calls = |outcomes: &[&str]| -> HashSet<_> {
        let rows = rows.iter().filter(|row| outcomes.iter().any(|&one| row["outcome"] == one));
        rows.map(|row| row["arguments"]["call"].as_str().unwrap()).collect()
    };
    let (finished, begun) = (calls(&["ok"]), calls(&["ok", "interrupted"]));
    assert!(answered.len() > 150 && answered.iter().all(|call| finished.contains(call.as_str())));
    for sent in mock.received().iter().filter(|request| request.method == "tools/call") {
        assert!(begun.contains(sent.params["arguments"]["call"].as_str().unwrap()));
    }

    let straggler = std::fs::read_to_string(pid_file).unwrap();
    let children = mock.children().into_iter().map(|child| child.pid.to_string());
    for pid in children.chain([straggler.trim().to_owned()]) {
        eventually("the end of a child", || !is_alive(&pid)).await;
    }
}

/// A zombie has ended; only its new parent has not noticed yet.
fn is_alive(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|&state| state != b'Z')
}
