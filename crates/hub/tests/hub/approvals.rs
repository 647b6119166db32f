//! A call under `ask` runs only when a person allows it, and only as it was shown.

use std::time::Duration;

use serde_json::{Value, json};
use somahub_api::{Approval, ApprovalDecision, Toggle};
use somahub_kit::provider::Fault;
use somahub_testkit::Mock;
use tokio::task::JoinHandle;

use crate::support::{TestAgent, TestHub, mock, reason, until};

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

    assert!(call.await.unwrap().is_err());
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
