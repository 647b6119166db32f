//! `somahub connect`: the stdio bridge.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;
use somahub_testkit::{Era, Mock, Wire, eventually};

use crate::support::{Agent, ERAS, Home, assert_mentions};

const CONNECT: [&str; 3] = ["connect", "--agent", "ada"];

async fn home_of_ada() -> (Home, Mock) {
    let (home, mock) = Home::with_mock().await;
    home.write("agents/ada/agent.yaml", "tools: {deny: [mcp__mock__fail]}");
    (home, mock)
}

#[tokio::test]
async fn it_serves_the_agents_view_with_one_token_of_its_own() {
    let (home, mock) = home_of_ada().await;
    let _hub = home.serve().await;

    for era in ERAS {
        let agent = Agent::over_stdio(&mut home.command(&CONNECT), era).await;
        assert!(agent.has_tool("mock__echo").await && !agent.has_tool("mock__fail").await);
        agent.assert_echoes("mock__echo").await;
        agent.call("mock__fail", json!({})).await.unwrap_err();

        let one = Agent::over_stdio(home.command(&CONNECT).args(["--server", "mock"]), era).await;
        assert!(one.has_tool("echo").await && !one.has_tool("time_now").await);
    }

    assert_eq!(mock.calls("fail"), 0);
    assert_eq!(home.audit(&["--agent", "ada"]).await.len(), 4);
    assert_eq!(home.json(&["agent", "list"]).await[0]["tokenCount"], 1);
    let kept = fs::metadata(home.path("agents/ada/connect.token")).unwrap();
    assert_eq!(kept.permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn it_carries_questions_and_cancellations() {
    let (home, mock) = home_of_ada().await;
    let hub = home.serve().await;
    hub.server_becomes("mock", "connected").await;
    let schema = json!({"type": "object", "properties": {"word": {"type": "string"}}});
    let params = json!({"mode": "form", "message": "May I?", "requestedSchema": schema});
    let question = json!({"method": "elicitation/create", "params": params});

    for (round, era) in ERAS.into_iter().enumerate() {
        let agent = Agent::over_stdio(&mut home.command(&CONNECT), era).await;
        let answer = agent.call("mock__ask", question.clone()).await.unwrap();
        assert_mentions(&answer.to_string(), "gladly");

        let arrived = eventually("the call", || mock.calls("sleep") > round);
        agent.cancel_when("mock__sleep", json!({"ms": 600_000}), arrived).await;
        // The server takes one call at a time, so this one shows that the other has ended.
        agent.assert_echoes("mock__echo").await;
    }
    assert_eq!(home.audit(&["--outcome", "cancelled"]).await.len(), 2);
}

#[tokio::test]
async fn it_rides_out_a_restart_and_goes_on_notifying() {
    let (home, _mock) = home_of_ada().await;
    let mut hub = home.serve().await;
    let agent = Agent::over_stdio(&mut home.command(&CONNECT), ERAS[0]).await;
    assert!(agent.has_tool("mock__echo").await);

    hub.stop().await;
    // The call is made while no hub runs, and the new one has another port.
    let ((), _hub) = tokio::join!(agent.assert_echoes("mock__echo"), home.serve());
    agent.hears_of_changed_tools().await;

    home.ok(&["agent", "hide", "ada", "mcp__mock__echo"]).await;
    agent.hears_of_changed_tools().await;
    assert!(!agent.has_tool("mock__echo").await);
}

#[tokio::test]
async fn an_update_that_comes_the_moment_a_subscription_is_confirmed_is_not_lost() {
    let (home, mock) = home_of_ada().await;
    let hub = home.serve().await;
    hub.server_becomes("mock", "connected").await;
    let connect = async || Agent::over_stdio(&mut home.command(&CONNECT), ERAS[0]).await;
    let (earlier, agent) = (connect().await, connect().await);

    for uri in (0..10).map(|number| format!("mock://{number}")) {
        // After this the hub itself is subscribed, and only the bridge can be late.
        earlier.subscribe(&format!("mcp://mock/{uri}")).await;
        earlier.assert_echoes("mock__echo").await;

        agent.subscribe(&format!("mcp://mock/{uri}")).await;
        mock.notify("notifications/resources/updated", json!({"uri": uri}));
        agent.hears_of_an_update().await;
    }
}

#[tokio::test]
async fn a_per_session_server_starts_in_the_clients_folder() {
    let (home, mock) = (Home::new(), Mock::start(Era::Legacy, Wire::Stdio).await);
    let mut server = mock.config();
    server["instances"] = json!("per-session");
    home.configure(&json!({"mcp": {"servers": {"mock": server}}}));
    home.write("agents/ada/agent.yaml", "{}");
    let hub = home.serve().await;
    hub.server_becomes("mock", "connected").await;

    for era in ERAS {
        let project = home.beside(&format!("{era:?}"));
        fs::create_dir(&project).unwrap();
        let agent = Agent::over_stdio(home.command(&CONNECT).current_dir(&project), era).await;
        agent.assert_echoes("mock__echo").await;
        let project = project.canonicalize().unwrap();
        assert!(mock.children().iter().any(|child| project == child.cwd), "{era:?}");
    }
}

#[tokio::test]
async fn a_revoked_token_stays_revoked_and_other_faults_are_named() {
    let (home, _mock) = home_of_ada().await;
    let _hub = home.serve().await;
    let agent = Agent::over_stdio(&mut home.command(&CONNECT), ERAS[0]).await;
    home.ok(&["agent", "revoke", "ada"]).await;

    assert_mentions(&agent.call("time_now", json!({})).await.unwrap_err(), "connect.token");
    assert_eq!(home.json(&["agent", "list"]).await[0]["tokenCount"], 0);
    assert_mentions(&home.fails(&["connect", "--agent", "nobody"]).await, "nobody");
    assert_mentions(&home.fails(&["connect"]).await, "--agent");
}
