//! The rules at the moment of sending decide, however long a call waited.

use futures_util::future::join_all;
use serde_json::{Value, json};
use somahub_api::{Enabled, ServerEntry, Switch, Toggle};
use somahub_dialects::Dialect;
use somahub_kit::provider::Fault;
use somahub_testkit::Mock;
use tokio::task::JoinHandle;

use crate::{
    approvals::{allow, waiting},
    support::{TestAgent, TestHub, mock, until},
};

const ECHO: &str = "mcp__wiki__echo";

/// A server that is kept busy until this is dropped, so that calls to it queue.
pub(crate) struct Busy(JoinHandle<Result<Value, Fault>>);

impl Busy {
    pub(crate) async fn by(agent: &TestAgent, wiki: &Mock) -> Self {
        let (agent, before) = (agent.clone(), wiki.calls("sleep"));
        let call =
            tokio::spawn(async move { agent.call("wiki__sleep", json!({"ms": 50_000})).await });
        until("the slow call", async || (wiki.calls("sleep") > before).then_some(())).await;
        Self(call)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn busy_hub(rules: &str) -> (TestHub, TestAgent, Mock, Busy) {
    let wiki = mock().await;
    let hub = TestHub::start(json!({"wiki": wiki.config()}), &[("ada", rules), ("bob", "")]).await;
    let hub = hub.connected(&["wiki"]).await;
    let busy = Busy::by(&hub.agent("bob").await, &wiki).await;
    let ada = hub.agent("ada").await;
    (hub, ada, wiki, busy)
}

/// One call on each endpoint. Returns once all have their rows, and so are in the queue.
async fn queue_calls(hub: &TestHub, ada: &TestAgent) -> JoinHandle<()> {
    let ada = ada.clone();
    let calls = tokio::spawn(async move {
        let function =
            json!({"id": "1", "type": "function", "function": {"name": ECHO, "arguments": "{}"}});
        let functions = json!({"tool_calls": [function]}).to_string().into();
        let (scoped, wrapped) = (ada.scoped("wiki"), json!({"name": ECHO}));
        let over_mcp = [
            ada.call(ECHO, json!({})),
            scoped.call("echo", json!({})),
            ada.call("call_tool", wrapped),
        ];
        _ = tokio::join!(
            join_all(over_mcp),
            ada.hub.function_calls(&ada.identity, Dialect::OpenAi, functions)
        );
    });
    until("four queued calls", async || (hub.audit().await.len() == 5).then_some(())).await;
    calls
}

async fn reasons(hub: &TestHub) -> Vec<String> {
    let rows = hub.audit().await;
    rows[1..].iter().map(|row| row["reason"].as_str().unwrap_or_default().into()).collect()
}

#[tokio::test]
async fn a_queued_call_that_is_stopped_is_not_sent_on_any_endpoint() {
    for (change, reason) in [
        ("hide", "hidden"),
        ("revoke", "token-revoked"),
        ("remove the agent", "token-revoked"),
        ("disable", "disabled"),
        ("remove the server", "unknown"),
    ] {
        let (hub, ada, wiki, busy) = busy_hub("toolSearch: true").await;
        let (calls, admin) = (queue_calls(&hub, &ada).await, hub.admin());
        let token = ada.identity.credential.as_deref().unwrap().into();
        match change {
            "hide" => admin
                .toggle_tools("ada".into(), Toggle::to(Switch::Hidden, vec![ECHO.into()]))
                .await
                .map(drop),
            "revoke" => admin.revoke_token(token).await.map(drop),
            "remove the agent" => admin.remove_agent("ada".into()).await.map(drop),
            "disable" => {
                admin.enable_server("wiki".into(), Enabled { enabled: false }).await.map(drop)
            }
            _ => admin.remove_server("wiki".into()).await.map(drop),
        }
        .unwrap();

        drop(busy);
        calls.await.unwrap();

        assert_eq!(
            (wiki.calls("echo"), reasons(&hub).await),
            (0, vec![reason.into(); 4]),
            "{change}"
        );
    }
}

#[tokio::test]
async fn a_queued_call_outlives_changes_that_do_not_stop_it() {
    let (hub, ada, wiki, busy) = busy_hub("toolSearch: true").await;
    let (calls, admin) = (queue_calls(&hub, &ada).await, hub.admin());

    let another = Toggle::to(Switch::Hidden, vec!["mcp__wiki__log".into()]);
    admin.toggle_tools("ada".into(), another).await.unwrap();
    let entry = admin.server_entry("wiki".into()).await.unwrap();
    let yaml = format!("url: {}\nheaders: {{X-New: value}}\n", wiki.url());
    admin.edit_server("wiki".into(), ServerEntry { yaml, ..entry }).await.unwrap();
    drop(busy);
    calls.await.unwrap();

    assert_eq!(wiki.calls("echo"), 4);
}

#[tokio::test]
async fn a_queued_call_asks_if_a_rule_came_or_an_allowance_went() {
    let (hub, ada, wiki, busy) = busy_hub("").await;
    let call = |page: u8| json!({"name": ECHO, "arguments": {"page": page}});
    let cards = async || hub.admin().inbox().await.unwrap().approvals;
    let queue = async |page: u8| {
        let (ada, rows) = (ada.clone(), hub.audit().await.len());
        tokio::spawn(async move { ada.send("tools/call", call(page)).await });
        until("its row", async || (hub.audit().await.len() > rows).then_some(())).await;
    };

    queue(1).await;
    hub.admin()
        .toggle_tools("ada".into(), Toggle::to(Switch::Ask, vec![ECHO.into()]))
        .await
        .unwrap();
    let (approved, card) = waiting(&hub, &ada, call(2)).await;
    allow(&hub, card, Some(600_000)).await;
    queue(3).await;
    hub.admin().withdraw_grant("ada".into(), ECHO.into()).await.unwrap();
    drop(busy);

    approved.await.unwrap().unwrap();
    until("two cards", async || (cards().await.len() == 2).then_some(())).await;
    assert_eq!(wiki.runs("echo"), [json!({"page": 2})]);
}
