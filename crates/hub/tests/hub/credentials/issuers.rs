//! A configured `clientSecret` goes to one issuer, until the operator logs out.

use serde_json::{Value, json};
use somahub_api::ServerState::NeedsAuth;

use super::{
    authority::{Authority, merged, origin},
    login::{log_in, logins, of, start},
    once, reconnect, status,
};
use crate::support::TestHub;

fn with_secret(auth: Value) -> Value {
    json!({"auth": merged(json!({"type": "oauth", "clientId": "hub", "clientSecret": "marker-ours"}), &auth)})
}

/// Has the server name another issuer from now on, and gives that one.
async fn defect(authority: &Authority) -> Authority {
    let other = Authority::start().await;
    authority.state().other_issuer = Some(origin(&other.issuer));
    other
}

async fn assert_refused(hub: &TestHub, agent: Option<&str>, other: &Authority) {
    let error = hub.admin().start_login("wiki".into(), of(agent)).await.unwrap_err();
    assert!(error.message.contains(&origin(&other.issuer)), "{error:?}");
    assert!(error.message.contains("log out") && other.requests("/token").is_empty());
}

#[tokio::test]
async fn a_new_login_is_refused_also_after_the_old_one_has_ended_and_after_a_restart() {
    let authority = Authority::start().await;
    let (hub, ada) = start(&authority, with_secret(json!({}))).await;
    log_in(&hub, &authority, None).await;
    let other = defect(&authority).await;
    assert_refused(&hub, None, &other).await;

    authority.state().access.clear();
    ada.call("wiki__echo", json!({})).await.unwrap();
    assert_eq!(authority.requests("/token").len(), 2, "the refresh goes to the first issuer");

    authority.state().access.clear();
    authority.state().refresh.clear();
    ada.call("wiki__echo", json!({})).await.unwrap_err();
    let hub = hub.restart().await;
    once(&hub, NeedsAuth).await;
    assert_eq!(logins(&hub).await, []);
    assert_refused(&hub, None, &other).await;

    hub.admin().drop_login("wiki".into(), of(None)).await.unwrap();
    log_in(&hub, &other, None).await;
    assert!(!other.requests("/token").is_empty());
}

#[tokio::test]
async fn another_agents_first_login_is_refused_also_one_that_was_begun_earlier() {
    let authority = Authority::start().await;
    let more = merged(with_secret(json!({})), &json!({"instances": "per-agent"}));
    let (hub, _) = start(&authority, more).await;
    once(&hub, NeedsAuth).await;
    let other = defect(&authority).await;
    let early = hub.admin().start_login("wiki".into(), of(Some("bob"))).await.unwrap().url;
    let named = authority.state().other_issuer.take();
    log_in(&hub, &authority, Some("ada")).await;

    hub.service.finish_login(&other.consent(&early)).await.unwrap_err();
    authority.state().other_issuer = named;
    assert_refused(&hub, Some("bob"), &other).await;
}

#[tokio::test]
async fn client_credentials_stay_with_an_issuer_that_has_only_refused_them() {
    let authority = Authority::start().await;
    authority.state().trouble = Some((401, r#"{"error":"invalid_client"}"#.into()));
    let (hub, _) = start(&authority, with_secret(json!({"grant": "client-credentials"}))).await;
    once(&hub, NeedsAuth).await;
    let other = defect(&authority).await;
    let hub = hub.restart().await;
    reconnect(&hub).await;
    assert!(status(&hub).await.last_error.unwrap().contains("another issuer"));
    assert!(other.requests("/token").is_empty());

    let config = std::fs::read_to_string(hub.home.path().join("config.yaml")).unwrap();
    hub.write("config.yaml", &config.replace("\"wiki\"", "\"notes\""));
    let hub = hub.restart().await;
    let renamed = hub.admin().reconnect("notes".into()).await.unwrap().status;
    assert!(renamed.last_error.unwrap().contains("another issuer"));

    hub.admin().drop_login("notes".into(), of(None)).await.unwrap();
    assert!(!other.requests("/token").is_empty());
}
