//! Every call leaves one row, however it ends, and no secret is in it.

use serde_json::{Value, json};
use somahub_api::{ApprovalDecision, NewToken, Severity, TokenRole};
use somahub_kit::provider::{Provider as _, Status};

use crate::{
    approvals::{asking_hub, waiting},
    support::{TestAgent, TestHub, config, entry, mock, reason, until},
};

#[tokio::test]
async fn each_way_of_ending_has_its_outcome() {
    let wiki = mock().await;
    let rules = "tools: {deny: [mcp__wiki__log]}\n\
                 guards: [{tools: [mcp__wiki__set], arguments: {required: [value]}}]\n\
                 limits: {callsPerMinute: 4}";
    let servers = json!({"wiki": wiki.config(), "slow": entry(&wiki, json!({"timeoutMs": 50}))});
    let hub = TestHub::start(servers, &[("ada", rules)]).await.connected(&["wiki", "slow"]).await;
    let ada = hub.agent("ada").await;
    let cases = [
        ("wiki__echo", json!({"n": 1}), "ok"),
        ("wiki__fail", json!({}), "error"),
        ("wiki__error", json!({"code": -5}), "error"),
        ("wiki__log", json!({}), "denied"),
        ("wiki__set", json!({}), "denied"),
        ("wiki__nothing", json!({}), "unknown-tool"),
        ("slow__sleep", json!({"ms": 60_000}), "timeout"),
        ("wiki__echo", json!({"n": 2}), "limited"),
    ];
    for (tool, arguments, _) in &cases {
        _ = ada.call(tool, arguments.clone()).await;
    }

    let rows = hub.audit().await;
    assert_eq!(rows.len(), cases.len());
    for (row, (tool, arguments, outcome)) in rows.iter().zip(cases) {
        assert_eq!((&row["agent"], &row["outcome"]), (&json!("ada"), &json!(outcome)), "{tool}");
        assert!(row["tool"].as_str().unwrap().ends_with(tool) && row["durationMs"].is_number());
        assert_eq!(row["arguments"], arguments);
    }
    assert_eq!((wiki.calls("log"), wiki.calls("set"), wiki.calls("echo")), (0, 0, 1));
}

#[tokio::test]
async fn a_caller_that_goes_away_still_leaves_its_row() {
    let wiki = mock().await;
    let hub = TestHub::start(json!({"wiki": wiki.config()}), &[("ada", "")])
        .await
        .connected(&["wiki"])
        .await;
    let ada = hub.agent("ada").await;

    tokio::select! {
        _ = ada.call("wiki__sleep", json!({"ms": 60_000})) => panic!("the call ended"),
        () = until("the call", async || (wiki.calls("sleep") == 1).then_some(())) => {}
    }

    assert_eq!(hub.outcomes().await, ["cancelled"]);
}

#[tokio::test]
async fn a_call_that_may_have_arrived_is_not_sent_again() {
    let wiki = mock().await;
    let hub = TestHub::start(json!({"wiki": wiki.config()}), &[("ada", "")])
        .await
        .connected(&["wiki"])
        .await;
    let ada = hub.agent("ada").await;

    assert_eq!(reason(ada.call("wiki__crash", json!({})).await), "connection-lost");
    ada.call("wiki__echo", json!({})).await.unwrap();

    assert_eq!(wiki.calls("crash"), 1);
    assert_eq!(hub.outcomes().await, ["error", "ok"]);
}

#[tokio::test]
async fn secrets_reach_the_server_but_not_the_audit() {
    let wiki = mock().await;
    let servers = json!({"wiki": entry(&wiki, json!({"headers": {"x-api-key": "${WIKI_KEY}"}}))});
    let files = [
        ("config.yaml", config(servers)),
        ("somahub.env", "WIKI_KEY=marker-of-the-env-file\n".into()),
        ("agents/ada/agent.yaml", String::new()),
        ("agents/ada/somahub.env", "OWN_TOKEN=marker-of-the-agent\n".into()),
    ];
    let hub = TestHub::with_files(files).await.connected(&["wiki"]).await;
    let admin_token = std::fs::read_to_string(hub.home.path().join("admin.token")).unwrap();
    let ada = hub.agent("ada").await;
    let said = format!("marker-of-the-env-file marker-of-the-agent {admin_token}");
    let failing = json!({"isError": true, "content": [{"type": "text", "text": said}]});
    let arguments =
        json!({"result": failing, "nested": {"password": "marker-by-key"}, "kept": "plain"});

    let result = ada.call("wiki__reply", arguments).await.unwrap();
    assert!(wiki.requests("tools/call")[0].text.contains("marker-of-the-env-file"));
    assert!(result["isError"] == true && !result.to_string().contains("env-file"), "{result}");
    _ = ada.call("marker-of-the-env-file", json!({"padding": "x".repeat(100_000)})).await;

    let rows = json!(hub.audit().await).to_string();
    assert!(!rows.contains("marker") && !rows.contains(admin_token.trim()), "{rows}");
    assert!(rows.contains("plain") && rows.len() < 10_000);
}

#[tokio::test]
async fn rows_say_who_called_from_where_and_who_decided() {
    let (hub, _, _wiki) = asking_hub().await;
    let (admin, from) = (hub.admin(), |text: &str| text.parse().ok());
    let issue = async |role, holder: &str| {
        let token = NewToken { role, holder: holder.into(), ..NewToken::default() };
        admin.issue_token(token).await.unwrap()
    };
    let token = issue(TokenRole::Agent, "ada").await;
    let identity = hub.hub.agent_for(&token.secret, from("192.0.2.7")).unwrap();
    let ada = TestAgent { hub: hub.hub.clone(), identity };

    let decisions = [("ana", false, None), ("bo", true, None), ("cy", true, Some(600_000))];
    for (name, allow, for_ms) in decisions {
        let own = issue(TokenRole::Admin, name).await;
        let operator = hub.hub.authenticator().operator(&own.secret, from("::1")).unwrap();
        let (call, card) = waiting(&hub, &ada, json!({"name": "wiki__echo"})).await;
        assert_eq!(admin.activity_detail(card.row.clone()).await.unwrap().row.outcome, "waiting");
        let decision = ApprovalDecision { allow, for_ms, ..ApprovalDecision::default() };
        hub.service.for_operator(operator).decide_approval(card.id, decision).await.unwrap();
        assert_eq!(call.await.unwrap().is_ok(), allow);

        let row = admin.activity_detail(card.row.clone()).await.unwrap().row;
        assert_eq!((&*row.approved_by, &*row.address), (name, "192.0.2.7"));
        assert_eq!(row.credential, token.token.id);
        let change = hub.change_rows().await.pop().unwrap();
        let who = ["agent", "credential", "address", "parent"].map(|key| &change[key]);
        assert_eq!(who, [name, &own.token.id, "::1", &card.row]);
    }

    ada.call("wiki__echo", json!({})).await.unwrap();
    let row = hub.audit().await.pop().unwrap();
    assert!(row["approvedBy"].as_str().unwrap().starts_with("allowance from cy, until 2"), "{row}");
    assert_eq!(row["rule"], "ask: mcp__wiki__echo");
}

#[tokio::test]
async fn telemetry_tells_a_denial_from_an_unknown_tool() {
    let files = [
        ("config.yaml", "telemetry: {file: events.ndjson}"),
        ("agents/ada/agent.yaml", "tools: {deny: [time_now]}"),
    ];
    let hub = TestHub::with_files(files).await;
    let ada = hub.agent("ada").await;
    for tool in ["time_now", "time_then"] {
        ada.call(tool, json!({})).await.unwrap_err();
    }
    hub.hub.telemetry().flush().await;

    let events = std::fs::read_to_string(hub.home.path().join("events.ndjson")).unwrap();
    let events = events.lines().map(|line| line.parse::<Value>().unwrap());
    let outcomes: Vec<_> = events.filter_map(|it| it["data"].get("outcome").cloned()).collect();
    assert_eq!(outcomes, ["denied", "unknown-tool"]);
}

#[tokio::test]
async fn a_hub_that_cannot_audit_refuses_calls_and_says_so() {
    let hub = TestHub::start(json!({}), &[("ada", "")]).await;
    let (admin, ada) = (hub.admin(), hub.agent("ada").await);
    let (home, elsewhere) = (hub.home.path(), hub.home.path().with_extension("moved"));

    std::fs::rename(home, &elsewhere).unwrap();
    until("it notices", async || hub.hub.readiness().err()).await;
    assert_eq!(hub.hub.status(), Status::Error);
    assert_eq!(reason(ada.call("time_now", json!({})).await), "audit-unwritable");
    assert!(hub.hub.metrics().contains("mcp_audit_writable 0"));
    let banner = admin.revisions().await.unwrap().audit_problems.remove(0);
    assert!(banner.severity == Severity::Error && banner.message.contains("calls are refused"));
    assert!(admin.check().await.unwrap().contains(&banner));

    std::fs::rename(&elsewhere, home).unwrap();
    until("it recovers", async || hub.hub.readiness().ok()).await;
    assert!(hub.hub.metrics().contains("mcp_audit_writable 1"));
}
