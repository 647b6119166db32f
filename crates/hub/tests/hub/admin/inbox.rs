//! What waits for the operator is counted, shown and answered.

use serde_json::json;
use somahub_api::{
    ApprovalDecision, ErrorKind, Inbox, NewToken, ProposalDecision, QuestionAnswer, TokenRole,
};

use super::{EDIT, assert_refused, tool, wiki};
use crate::support::{TestHub, entry, text, until};

async fn one_item(hub: &TestHub) -> Inbox {
    until("an item", async || {
        (hub.admin().revisions().await.unwrap().inbox_count == 1).then_some(())
    })
    .await;
    hub.admin().inbox().await.unwrap()
}

#[tokio::test]
async fn an_approval_for_a_time_holds_until_it_is_withdrawn() {
    let (hub, wiki) = TestHub::with_wiki(&[("ada", "ask: [mcp__wiki__edit]")]).await;
    let (admin, ada) = (hub.admin(), hub.agent("ada").await);
    let viewer =
        NewToken { role: TokenRole::ReadOnly, holder: "viewer".into(), ..NewToken::default() };
    let viewer = hub.service.for_operator(
        hub.hub
            .authenticator()
            .operator(&admin.issue_token(viewer).await.unwrap().secret, None)
            .unwrap(),
    );
    let decided = async |decision| {
        let deciding = async {
            let call = one_item(&hub).await.approvals.remove(0);
            assert!(call.arguments.contains("hunter22"));
            assert!(!viewer.inbox().await.unwrap().approvals[0].arguments.contains("hunter22"));
            admin.decide_approval(call.id, decision).await.unwrap();
        };
        tokio::join!(ada.call(EDIT, json!({"password": "hunter22"})), deciding).0
    };

    decided(ApprovalDecision { allow: true, for_ms: Some(600_000), reason: None }).await.unwrap();
    ada.call(EDIT, json!({})).await.unwrap();
    assert_eq!(admin.inbox().await.unwrap().grants[0].tool, EDIT);

    admin.withdraw_grant("ada".into(), EDIT.into()).await.unwrap();
    let refusal = decided(ApprovalDecision {
        allow: false,
        for_ms: Some(600_000),
        reason: Some("not today".into()),
    })
    .await;
    assert!(refusal.unwrap_err().to_string().contains("not today"));
    assert_eq!((wiki.calls("edit"), admin.inbox().await.unwrap().grants.len()), (2, 0));
}

#[tokio::test]
async fn a_builder_shows_its_work_and_gets_only_answers_that_it_offered() {
    let hub = TestHub::start(json!({}), &[("bob", "kind: builder")]).await;
    let (admin, bob) = (hub.admin(), hub.agent("bob").await);
    bob.call("todo_write", json!({"todos": [{"content": "Dig", "status": "pending"}]}))
        .await
        .unwrap();
    bob.call("plan_write", json!({"content": "# Plan"})).await.unwrap();
    let work = admin.work("bob".into()).await.unwrap();
    assert_eq!((work.tasks[0].content.as_str(), work.plan.as_deref()), ("Dig", Some("# Plan")));

    let answering = async {
        let id = one_item(&hub).await.questions.remove(0).id;
        let answer = |labels: &[&str]| {
            let answers = labels.iter().map(ToString::to_string).collect();
            admin.answer_question(id.clone(), QuestionAnswer { answers, text: None })
        };
        assert_refused(answer(&[]).await, ErrorKind::Invalid, "choose");
        assert_refused(answer(&["Up"]).await, ErrorKind::Invalid, "not one of");
        assert_refused(answer(&["Left", "Right"]).await, ErrorKind::Invalid, "one option");
        answer(&["Left"]).await.unwrap();
        assert_refused(answer(&["Left"]).await, ErrorKind::NotFound, "no longer");
    };
    let question =
        json!({"question": "Which way?", "options": [{"label": "Left"}, {"label": "Right"}]});
    assert!(
        text(&tokio::join!(bob.call("ask_user", question), answering).0.unwrap()).contains("Left")
    );
}

#[tokio::test]
async fn a_pinned_change_comes_with_its_diff() {
    let wiki = wiki().await;
    let hub =
        TestHub::start(json!({"wiki": entry(&wiki, json!({"pin": true}))}), &[("ada", "")]).await;
    let hub = hub.connected(&["wiki"]).await;
    let (admin, ada) = (hub.admin(), hub.agent("ada").await);
    let changed = async |annotations| {
        wiki.set_tools(vec![tool("read", annotations)]);
        admin.reconnect("wiki".into()).await.unwrap();
        one_item(&hub).await.pins.remove(0)
    };

    let first = changed(json!({"readOnlyHint": false})).await;
    assert!(
        first.diff.contains("-    \"readOnlyHint\": true\n+    \"readOnlyHint\": false\n"),
        "{}",
        first.diff
    );
    admin.reject_pin(first.id.clone()).await.unwrap();
    assert!(!ada.sees("wiki__read").await && admin.revisions().await.unwrap().inbox_count == 0);
    assert!(admin.server("wiki".into()).await.unwrap().skipped[0].note.contains("pinned"));

    let second = changed(json!({})).await;
    assert_refused(admin.accept_pin(first.id).await, ErrorKind::Conflict, "changed again");
    admin.accept_pin(second.id).await.unwrap();
    assert!(ada.sees("wiki__read").await);
}

#[tokio::test]
async fn a_proposed_server_runs_only_once_accepted_and_for_its_proposer() {
    let wiki = wiki().await;
    let files = [
        ("agents/ada/agent.yaml", "hubTools: true"),
        ("agents/bo/agent.yaml", ""),
        ("somahub.env", "BANK_KEY=k-1234"),
    ];
    let hub = TestHub::with_files(files).await;
    let (admin, ada) = (hub.admin(), hub.agent("ada").await);
    let proposed = async |server: String| {
        ada.call("propose_server", json!({"name": "wiki", "server": server, "reason": "To read"}))
            .await
            .unwrap();
        one_item(&hub).await.proposals.remove(0)
    };
    let decide = |id, accept| admin.decide_proposal(id, ProposalDecision { accept, agents: None });

    let greedy =
        proposed(json!({"url": wiki.url(), "headers": {"x": "${BANK_KEY}"}}).to_string()).await;
    assert_eq!(greedy.server.warnings, ["This server will be given the hub's value of BANK_KEY."]);
    decide(greedy.id, false).await.unwrap();

    let disguised = proposed("npx -y package0123456789abcdefgh".into()).await;
    assert!(
        json!(disguised.server).to_string().contains("package0123456789abcdefgh"),
        "{disguised:?}"
    );
    decide(disguised.id, false).await.unwrap();

    let unreadable = proposed("{".into()).await;
    assert_refused(decide(unreadable.id.clone(), true).await, ErrorKind::Invalid, "JSON");
    decide(unreadable.id, false).await.unwrap();

    let modest = proposed(wiki.url()).await;
    assert!(wiki.received().is_empty());
    decide(modest.id, true).await.unwrap();
    assert!(ada.sees("wiki__read").await && !hub.agent("bo").await.sees("wiki__read").await);
}

#[tokio::test]
async fn the_secrets_of_a_proposal_are_for_those_who_decide() {
    let telemetry = "telemetry: {file: records.ndjson, captureLevel: full}";
    let files = [
        ("config.yaml", telemetry),
        ("agents/ada/agent.yaml", "hubTools: true"),
        ("agents/bo/agent.yaml", "hubTools: true\nask: [propose_server]"),
    ];
    let hub = TestHub::with_files(files).await;
    let (ada, bo) = (hub.agent("ada").await, hub.agent("bo").await);
    let entry = json!({"command": "pay", "args": ["--api-key", "tell-nobody"]});
    let servers = [
        json!("npx -y pay --api-key tell-nobody --region eu"),
        json!("npx pay --token tell-nobody | tee log"),
        json!(entry.to_string()),
        entry,
    ];
    let proposal = |name: &str, server| json!({"name": name, "server": server, "reason": "It takes --api-key tell-nobody"});
    for (name, server) in ["a", "b", "c", "d"].into_iter().zip(&servers) {
        _ = ada.call("propose_server", proposal(name, server)).await;
    }
    let asking = proposal("e", &servers[0]);
    tokio::spawn(async move { bo.call("propose_server", asking).await });

    let viewer = hub.service.for_operator(hub.operator("kim", TokenRole::ReadOnly).await);
    let inbox = until("the card", async || {
        viewer.inbox().await.ok().filter(|inbox| !inbox.approvals.is_empty())
    })
    .await;
    assert_eq!(inbox.proposals.len(), 3);
    assert!(json!(hub.admin().inbox().await.unwrap()).to_string().contains("tell-nobody"));
    hub.hub.telemetry().flush().await;
    let audit = json!(hub.audit().await).to_string();
    assert!(audit.contains("npx -y pay --api-key [REDACTED] --region eu"), "{audit}");
    for shown in [json!(inbox).to_string(), audit, hub.file("records.ndjson")] {
        assert!(shown.contains("propose_server") && !shown.contains("tell-nobody"), "{shown}");
    }
}
