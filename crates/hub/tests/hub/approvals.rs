//! A call under `ask` runs only when a person allows it, and only as it was shown.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use somahub_api::{Approval, ApprovalDecision, Toggle};
use somahub_kit::{
    door::{Door, Options},
    provider::Fault,
};
use somahub_testkit::Mock;
use tokio::task::JoinHandle;

use crate::support::{TestAgent, TestHub, config, mock, reason, until};

pub(crate) async fn asking_hub() -> (TestHub, TestAgent, Mock) {
    let wiki = mock().await;
    let rules = [("ada", "ask: [mcp__wiki__echo]\n")];
    let hub =
        TestHub::start(json!({"wiki": wiki.config()}), &rules).await.connected(&["wiki"]).await;
    let ada = hub.agent("ada").await;
    (hub, ada, wiki)
}

/// Starts a call, and returns once it is in the inbox.
pub(crate) async fn waiting(
    hub: &TestHub,
    agent: &TestAgent,
    params: Value,
) -> (JoinHandle<Result<Value, Fault>>, Approval) {
    let agent = agent.clone();
    let call = tokio::spawn(async move { agent.send("tools/call", params).await });
    (call, until("an approval", async || hub.admin().inbox().await.unwrap().approvals.pop()).await)
}

pub(crate) async fn allow(hub: &TestHub, approval: Approval, for_ms: Option<u64>) {
    let decision = ApprovalDecision { allow: true, for_ms, ..ApprovalDecision::default() };
    hub.admin().decide_approval(approval.id, decision).await.unwrap();
}

fn echo() -> Value {
    json!({"name": "wiki__echo", "arguments": {"password": "shown whole"}})
}

#[tokio::test]
async fn an_allowed_call_runs_once_and_holds_no_queue_while_it_waits() {
    let (hub, ada, wiki) = asking_hub().await;
    let (call, approval) = waiting(&hub, &ada, echo()).await;
    assert_eq!(approval.arguments, r#"{"password":"shown whole"}"#);
    ada.call("wiki__get", json!({})).await.unwrap();
    assert_eq!(wiki.calls("echo"), 0);

    allow(&hub, approval, None).await;
    assert_eq!(call.await.unwrap().unwrap()["structuredContent"], echo()["arguments"]);

    let (call, approval) = waiting(&hub, &ada, echo()).await;
    allow(&hub, approval, Some(600_000)).await;
    call.await.unwrap().unwrap();
    ada.send("tools/call", echo()).await.unwrap();
    assert_eq!(wiki.calls("echo"), 3);
}

#[tokio::test]
async fn a_refusal_a_cancellation_and_silence_all_mean_no() {
    let (hub, ada, wiki) = asking_hub().await;

    let (call, approval) = waiting(&hub, &ada, echo()).await;
    let refusal =
        ApprovalDecision { reason: Some("not on a Friday".into()), ..ApprovalDecision::default() };
    hub.admin().decide_approval(approval.id, refusal).await.unwrap();
    assert!(call.await.unwrap().unwrap_err().to_string().ends_with("not on a Friday"));

    let (call, approval) = waiting(&hub, &ada, echo()).await;
    call.abort();
    assert!(call.await.is_err());
    hub.admin().decide_approval(approval.id, ApprovalDecision::default()).await.unwrap();

    let (call, _) = waiting(&hub, &ada, echo()).await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(301)).await;
    tokio::time::resume();
    assert_eq!(reason(call.await.unwrap()), "unanswered");

    assert_eq!(wiki.calls("echo"), 0);
    assert_eq!(hub.outcomes().await, ["refused", "cancelled", "refused"]);
}

#[tokio::test]
async fn policy_is_asked_again_before_an_approved_call_runs() {
    let (hub, ada, wiki) = asking_hub().await;
    let (call, approval) = waiting(&hub, &ada, echo()).await;

    let hide =
        Toggle { names: vec!["mcp__wiki__echo".into()], visible: false, ..Toggle::default() };
    hub.admin().toggle_tools("ada".into(), hide).await.unwrap();
    allow(&hub, approval, None).await;

    let told = call.await.unwrap().unwrap_err().to_string();
    assert!(told.contains("no tool named") && !told.contains("mean `wiki__echo`"), "{told}");
    assert_eq!((wiki.calls("echo"), hub.outcomes().await), (0, vec!["denied".into()]));
}

#[tokio::test]
async fn a_call_does_not_outlive_its_token_in_the_inbox() {
    let (hub, ada, wiki) = asking_hub().await;
    let (call, approval) = waiting(&hub, &ada, echo()).await;

    hub.admin().revoke_token(ada.identity.credential.as_deref().unwrap().into()).await.unwrap();
    allow(&hub, approval, None).await;

    assert_eq!(reason(call.await.unwrap()), "token-revoked");
    assert_eq!(wiki.calls("echo"), 0);
}

async fn cards(hub: &TestHub) -> Vec<Approval> {
    hub.admin().inbox().await.unwrap().approvals
}

/// A card whose client has given up.
async fn abandoned(hub: &TestHub, ada: &TestAgent, params: Value) -> Approval {
    let (call, _) = waiting(hub, ada, params).await;
    call.abort();
    assert!(call.await.is_err());
    cards(hub).await.pop().filter(|card| card.client_left).unwrap()
}

#[tokio::test]
async fn allowing_an_abandoned_call_lets_that_call_through_once_for_that_caller() {
    let (hub, ada, wiki) = asking_hub().await;
    allow(&hub, abandoned(&hub, &ada, echo()).await, None).await;
    assert_eq!(wiki.calls("echo"), 0);

    let another_call = json!({"name": "wiki__echo", "arguments": {"password": "another"}});
    for (caller, params) in [(&ada, another_call), (&hub.agent("ada").await, echo())] {
        let card = abandoned(&hub, caller, params).await;
        hub.admin().decide_approval(card.id, ApprovalDecision::default()).await.unwrap();
    }
    ada.send("tools/call", echo()).await.unwrap();
    abandoned(&hub, &ada, echo()).await;
    assert_eq!(wiki.calls("echo"), 1);
}

#[tokio::test]
async fn a_pass_lasts_ten_minutes_and_lifts_no_other_rule() {
    let (hub, ada, wiki) = asking_hub().await;
    allow(&hub, abandoned(&hub, &ada, echo()).await, None).await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(601)).await;
    tokio::time::resume();

    allow(&hub, abandoned(&hub, &ada, echo()).await, None).await;
    let hide = Toggle { names: vec!["mcp__wiki__echo".into()], ..Toggle::default() };
    hub.admin().toggle_tools("ada".into(), hide).await.unwrap();

    assert!(ada.send("tools/call", echo()).await.is_err());
    assert_eq!(wiki.calls("echo"), 0);
}

#[tokio::test]
async fn a_retry_joins_the_open_card_and_one_yes_runs_one_call() {
    let (hub, ada, wiki) = asking_hub().await;
    let card = abandoned(&hub, &ada, echo()).await;

    let (silently_given_up, _) = waiting(&hub, &ada, echo()).await;
    until("the card to be live", async || (!cards(&hub).await[0].client_left).then_some(())).await;
    let (retry, _) = waiting(&hub, &ada, echo()).await;
    assert_eq!(reason(silently_given_up.await.unwrap()), "retried");
    assert_eq!(cards(&hub).await.iter().map(|card| &card.id).collect::<Vec<_>>(), [&card.id]);

    allow(&hub, card, None).await;
    retry.await.unwrap().unwrap();
    assert_eq!(wiki.calls("echo"), 1);
}

#[tokio::test]
async fn a_legacy_client_that_drops_its_connection_has_given_up() {
    let (hub, ada, wiki) = asking_hub().await;
    let door = Door::new(Arc::new(hub.hub.clone()), Options::default());
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": echo()});
    let request = http::Request::post("/mcp")
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", "2025-06-18");
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}});
    let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello});
    let mut request = request.body(hello.to_string()).unwrap();
    let greeted = door.handle(request.clone(), ada.identity.clone()).await;
    request.headers_mut().insert("mcp-session-id", greeted.headers()["mcp-session-id"].clone());
    *request.body_mut() = call.to_string();

    tokio::select! {
        _ = door.handle(request, ada.identity.clone()) => panic!("it was answered"),
        _ = until("its card", async || cards(&hub).await.pop()) => {}
    }
    let card =
        until("word of it", async || cards(&hub).await.pop().filter(|card| card.client_left)).await;
    allow(&hub, card, None).await;

    assert_eq!((hub.outcomes().await, wiki.calls("echo")), (vec!["cancelled".into()], 0));
}

#[tokio::test]
async fn an_allowance_never_lifts_a_guard() {
    let wiki = mock().await;
    let rules = "ask: [mcp__wiki__echo]\nguards: [{tools: [mcp__wiki__echo], otherwise: ask, \
                 arguments: {properties: {path: {pathUnder: /srv}}}}]";
    let hub = TestHub::start(json!({"wiki": wiki.config()}), &[("ada", rules)]).await;
    let ada = hub.agent("ada").await;
    let at = |path: &str| json!({"name": "wiki__echo", "arguments": {"path": path}});

    for (path, is_guarded) in [("/etc/a", true), ("/srv/a", false), ("/etc/a", true)] {
        let (call, card) = waiting(&hub, &ada, at(path)).await;
        assert_eq!(card.guarded, is_guarded, "{path}");
        allow(&hub, card, Some(3_600_000)).await;
        call.await.unwrap().unwrap();
    }
    ada.send("tools/call", at("/srv/b")).await.unwrap();
}

#[tokio::test]
async fn a_removed_agent_leaves_no_card_and_a_stopping_hub_says_so() {
    let (hub, ada, _wiki) = asking_hub().await;
    abandoned(&hub, &ada, json!({"name": "wiki__echo"})).await;
    let call = tokio::spawn(async move { ada.send("tools/call", echo()).await });
    until("two cards", async || (cards(&hub).await.len() == 2).then_some(())).await;
    hub.admin().remove_agent("ada".into()).await.unwrap();
    assert_eq!((reason(call.await.unwrap()), cards(&hub).await.len()), ("no-agent", 0));

    let (hub, ada, _wiki) = asking_hub().await;
    let (call, _) = waiting(&hub, &ada, echo()).await;
    hub.hub.inbox().close();
    assert_eq!(reason(call.await.unwrap()), "hub-stopping");
    assert_eq!(reason(ada.send("tools/call", echo()).await), "hub-stopping");
}

#[tokio::test]
async fn no_yes_passes_to_another_server_of_the_same_name() {
    let (hub, ada, _wiki) = asking_hub().await;
    allow(&hub, abandoned(&hub, &ada, echo()).await, None).await;
    let (call, _) = waiting(&hub, &ada, json!({"name": "wiki__echo"})).await;

    let other = mock().await;
    hub.write("config.yaml", &config(json!({"wiki": other.config()})));

    assert_eq!(reason(call.await.unwrap()), "retired");
    abandoned(&hub, &ada, echo()).await;
    assert_eq!(other.calls("echo"), 0);
}
