//! Agents, tokens and one-time logins.

use std::{fs, path::Path};

use serde_json::json;
use somahub_api::{
    AgentKind, Connect, ErrorKind, IssuedToken, NewAgent, NewToken, Play, Switch, TokenRole,
};

use super::{assert_refused, to};
use crate::support::{TestHub, until};

async fn issue(hub: &TestHub, role: TokenRole, holder: &str) -> IssuedToken {
    hub.admin()
        .issue_token(NewToken { role, holder: holder.into(), ..NewToken::default() })
        .await
        .unwrap()
}

fn named(name: &str) -> NewAgent {
    NewAgent { name: name.into(), kind: AgentKind::Builder }
}

#[tokio::test]
async fn an_agent_is_added_seen_and_removed() {
    let hub = TestHub::start(json!({}), &[]).await;
    let admin = hub.admin();
    assert_eq!(admin.add_agent(named("bob")).await.unwrap().kind, AgentKind::Builder);
    assert_refused(admin.add_agent(named("bob")).await, ErrorKind::Conflict, "exists");
    assert_refused(admin.add_agent(named("../up")).await, ErrorKind::Invalid, "name");
    assert_refused(admin.add_agent(named("operator")).await, ErrorKind::Invalid, "audit");

    let secret = issue(&hub, TokenRole::Agent, "bob").await.secret;
    hub.service.set_url("https://hub.test/base".into());
    let connect = async || {
        admin.connect("bob".into(), Connect { token: Some(secret.clone()) }).await.unwrap()
    };
    let before = connect().await;
    assert_eq!((before.snippets.len(), before.last_seen_at), (8, None));
    for snippet in &before.snippets {
        let has_both =
            snippet.text.contains(&secret) && snippet.text.contains("https://hub.test/base/mcp");
        assert_eq!(has_both, snippet.needs_token, "{}", snippet.client);
    }
    assert!(hub.agent("bob").await.sees("todo_write").await);
    assert!(connect().await.last_seen_at.is_some());

    let removed = admin.remove_agent("bob".into()).await.unwrap();
    assert!(Path::new(&removed.moved_to).join("agent.yaml").exists());
    assert!(hub.hub.agent_for(&secret, None).is_none() && admin.tokens().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_new_agent_never_inherits_the_tokens_of_one_deleted_by_hand() {
    let hub = TestHub::start(json!({}), &[("ada", ""), ("bo", "")]).await;
    let secret = issue(&hub, TokenRole::Agent, "ada").await.secret;
    fs::remove_dir_all(hub.home.path().join("agents/ada")).unwrap();
    hub.admin().add_agent(named("ada")).await.unwrap();
    assert!(hub.hub.agent_for(&secret, None).is_none());
}

#[tokio::test]
async fn a_token_is_replaced_revoked_or_expires() {
    let hub = TestHub::start(json!({}), &[("ada", "")]).await;
    let admin = hub.admin();
    let old = issue(&hub, TokenRole::Agent, "ada").await;
    let new = admin.replace_token(old.token.id.clone()).await.unwrap();
    assert!(
        hub.hub.agent_for(&old.secret, None).is_none()
            && hub.hub.agent_for(&new.secret, None).is_some()
    );
    assert_refused(admin.revoke_token(old.token.id).await, ErrorKind::NotFound, "no token");
    admin.revoke_token(new.token.id).await.unwrap();
    assert!(hub.hub.agent_for(&new.secret, None).is_none());

    let lasting =
        |expires_in_ms| NewToken { holder: "ada".into(), expires_in_ms, ..NewToken::default() };
    let brief = admin.issue_token(lasting(Some(1))).await.unwrap();
    until("the expiry", async || hub.hub.agent_for(&brief.secret, None).is_none().then_some(()))
        .await;
    assert_eq!(admin.agents().await.unwrap()[0].token_count, 0);
    assert_refused(
        admin.issue_token(lasting(Some(u64::MAX))).await,
        ErrorKind::Invalid,
        "100 years",
    );
}

#[tokio::test]
async fn a_named_admin_is_audited_and_a_read_only_one_only_looks() {
    let hub = TestHub::start(json!({}), &[("ada", "")]).await;
    let holding = |token: IssuedToken| {
        hub.service.for_operator(hub.hub.authenticator().operator(&token.secret, None).unwrap())
    };
    let kim = holding(issue(&hub, TokenRole::Admin, "kim").await);
    let viewer = holding(issue(&hub, TokenRole::ReadOnly, "grafana").await);

    assert!(viewer.session().await.unwrap().read_only);
    let hide = to(Switch::Hidden, &["time_now"]);
    assert_refused(
        viewer.toggle_tools("ada".into(), hide.clone()).await,
        ErrorKind::Forbidden,
        "read-only",
    );
    kim.toggle_tools("ada".into(), hide).await.unwrap();
    assert_eq!(hub.changes().await.last().unwrap(), "kim tools.toggle");
    assert!(!kim.play(Play { tool: "time_now".into(), ..Play::default() }).await.unwrap().is_error);
    assert_eq!(hub.audit().await[0]["agent"], "operator:kim");
    let posing =
        NewToken { role: TokenRole::Admin, holder: "Operator".into(), ..NewToken::default() };
    assert_refused(kim.issue_token(posing).await, ErrorKind::Invalid, "other than");
}

#[tokio::test]
async fn a_login_code_works_once_and_only_while_its_token_does() {
    let hub = TestHub::start(json!({}), &[]).await;
    let token = issue(&hub, TokenRole::ReadOnly, "grafana").await;
    let operator = hub.hub.authenticator().operator(&token.secret, None).unwrap();
    let admin = hub.service.for_operator(operator.clone());
    let code = async || {
        admin.login_link().await.unwrap().url.split_once("/login?code=").unwrap().1.to_owned()
    };
    let (used, outlived, late) =
        (code().await, code().await, hub.admin().login_link().await.unwrap().url);

    assert_eq!(hub.hub.authenticator().redeem_login_code(&used, None), Some(operator));
    assert_eq!(hub.hub.authenticator().redeem_login_code(&used, None), None);
    hub.admin().revoke_token(token.token.id).await.unwrap();
    assert_eq!(hub.hub.authenticator().redeem_login_code(&outlived, None), None);

    tokio::time::pause();
    tokio::time::advance(std::time::Duration::from_mins(16)).await;
    assert_eq!(
        hub.hub.authenticator().redeem_login_code(late.split_once('=').unwrap().1, None),
        None
    );
}
