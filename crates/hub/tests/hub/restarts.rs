//! Servers that start, flood, or are edited while they hold a port and are being called.

use serde_json::{Value, json};
use somahub_config::Changed;
use somahub_policy::AgentName;
use somahub_testkit::{Era, Mock, Wire, eventually};
use tempfile::TempDir;

use crate::support::{TestHub, config, entry, mock, until};

/// Refuses to start beside an earlier process that was given the same file.
const EXCLUSIVE: &str =
    r#"[ -s "$PID" ] && kill -0 "$(cat "$PID")" && exit 9; echo $$ > "$PID"; "$@""#;

fn servers(mock: &Mock, folder: &TempDir, more: &Value) -> String {
    let (command, args) = mock.command();
    let name = more["name"].as_str().unwrap_or("first");
    let args: Vec<_> =
        ["-c", EXCLUSIVE, name, &command].map(String::from).into_iter().chain(args).collect();
    let mut entry =
        json!({"command": "bash", "args": args, "env": {"PID": folder.path().join("pid")}});
    entry.as_object_mut().unwrap().extend(more["keys"].as_object().cloned().unwrap_or_default());
    config(json!({"port": entry}))
}

/// Makes `edit` while one call runs and another waits, and calls again straight after it.
async fn calls_survive(hub: &TestHub, mock: &Mock, edit: impl Future<Output = ()>) {
    let (ada, before) = (hub.agent("ada").await, mock.calls("sleep"));
    let running = ada.call("port__sleep", json!({"ms": 4000}));
    let meanwhile = async {
        eventually("the call runs", || mock.calls("sleep") > before).await;
        let later = async {
            edit.await;
            ada.call("port__echo", json!({})).await
        };
        tokio::join!(biased; ada.call("port__echo", json!({})), later)
    };
    let (running, (queued, later)) = tokio::join!(running, meanwhile);
    for outcome in [running, queued, later] {
        outcome.unwrap();
    }
    assert_eq!(hub.admin().status().await.unwrap().servers["port"].consecutive_failures, 0);
}

#[tokio::test]
async fn only_a_key_that_needs_it_restarts_the_process_and_no_call_is_lost() {
    let keys = json!({"timeoutMs": 50_000, "idleStopMs": 600_000, "tools": {"exclude": ["fail"]}});
    for (edited, processes) in [(json!({"keys": keys}), 1), (json!({"name": "second"}), 2)] {
        let (mock, folder) = (Mock::start(Era::Legacy, Wire::Stdio).await, TempDir::new().unwrap());
        let first = servers(&mock, &folder, &json!({}));
        let hub =
            TestHub::with_files([("config.yaml", &*first), ("agents/ada/agent.yaml", "")]).await;
        let hub = hub.connected(&["port"]).await;

        let edit = async {
            hub.write("config.yaml", &servers(&mock, &folder, &edited));
            hub.hub.sources().apply(Changed::Config).await;
        };
        calls_survive(&hub, &mock, edit).await;
        assert_eq!(mock.children().len(), processes, "{edited}");
    }
}

#[tokio::test]
async fn an_agents_process_is_restarted_only_for_a_variable_that_it_is_given() {
    let (mock, folder) = (Mock::start(Era::Legacy, Wire::Stdio).await, TempDir::new().unwrap());
    let env = json!({"PID": folder.path().join("pid"), "KEY": "${KEY}"});
    let config = servers(&mock, &folder, &json!({"keys": {"instances": "per-agent", "env": env}}));
    let own = [("agents/ada/agent.yaml", ""), ("agents/ada/somahub.env", "KEY=old")];
    let hub = TestHub::with_files([("config.yaml", &*config)].into_iter().chain(own)).await;
    let hub = hub.connected(&["port"]).await;

    for (variables, processes) in [("KEY=old\nOTHER=1", 1), ("KEY=new", 2)] {
        let edit = async {
            hub.write("agents/ada/somahub.env", variables);
            hub.hub.sources().apply(Changed::Agent(AgentName::parse("ada").unwrap())).await;
        };
        calls_survive(&hub, &mock, edit).await;
        assert_eq!(mock.children().len(), processes);
    }
}

#[tokio::test]
async fn the_page_of_a_server_that_floods_says_so() {
    let hub = TestHub::start(json!({"yes": {"command": "yes"}}), &[]).await;
    until("the warning", async || {
        let warnings = hub.admin().server("yes".into()).await.unwrap().warnings;
        warnings.concat().contains("a flood of output that is not MCP").then_some(())
    })
    .await;
}

#[tokio::test]
async fn known_tools_are_listed_from_the_start_and_a_silent_server_holds_up_no_list_for_long() {
    let (known, silent) = (mock().await, mock().await);
    silent.hang();
    let patient = |mock| entry(mock, json!({"connectTimeoutMs": 600_000}));
    let servers = json!({"known": patient(&known), "silent": patient(&silent)});
    let hub = TestHub::start(servers, &[("ada", "")]).await.connected(&["known"]).await;
    known.hang();
    let hub = hub.restart().await;
    let ada = hub.agent("ada").await;
    assert!(ada.sees("known__echo").await && !ada.sees("silent__echo").await);
}
