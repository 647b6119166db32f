//! `auth: {type: oauth}`, and logins to servers with no `auth` at all.

use std::{fs, time::Duration};

use futures_util::future::join_all;
use serde_json::{Value, json};
use somahub_api::{
    ActivityFilter, ActivityKind, ErrorKind, Login, LoginRedirect,
    ServerState::{Connected, Failed, NeedsAuth},
};
use somahub_testkit::{eventually, http_reply, tool};

use super::{
    assert_hidden, assert_works,
    authority::{Authority, MARKER, fields, merged, origin, query, token},
    cause, once, reconnect, status,
};
use crate::support::{TestAgent, TestHub, config, entry, reason, until};

pub(super) async fn start(authority: &Authority, more: Value) -> (TestHub, TestAgent) {
    let more = merged(json!({"supportsParallelToolCalls": true}), &more);
    let servers = json!({"wiki": entry(&authority.wiki, more)});
    let hub = TestHub::start(servers, &[("ada", ""), ("bob", "")]).await;
    hub.service.set_url("https://hub.example.com/hub".into());
    let ada = hub.agent("ada").await;
    (hub, ada)
}

pub(super) fn of(agent: Option<&str>) -> Login {
    Login { agent: agent.map(Into::into) }
}

async fn begin(hub: &TestHub, agent: Option<&str>) -> String {
    hub.admin().start_login("wiki".into(), of(agent)).await.unwrap().url
}

/// Returns the address that the person was sent to.
pub(super) async fn log_in(hub: &TestHub, authority: &Authority, agent: Option<&str>) -> String {
    let url = begin(hub, agent).await;
    hub.service.finish_login(&authority.consent(&url)).await.unwrap();
    url
}

pub(super) async fn logins(hub: &TestHub) -> Vec<Login> {
    hub.admin().server("wiki".into()).await.unwrap().logins
}

async fn logged_in() -> (Authority, TestHub, TestAgent) {
    let authority = Authority::start().await;
    authority.wiki.set_tools(vec![tool("echo"), tool("write")]);
    let (hub, ada) = start(&authority, json!({})).await;
    log_in(&hub, &authority, None).await;
    (authority, hub, ada)
}

#[tokio::test]
async fn a_server_with_no_config_is_logged_in_to_once_and_can_be_logged_out_of() {
    let authority = Authority::start().await;
    let url = format!("{}?key={MARKER}-query", authority.wiki.url());
    let (hub, ada) = start(&authority, json!({"url": url})).await;
    assert!(once(&hub, NeedsAuth).await.can_log_in);
    assert!(authority.issuer.received().is_empty(), "nothing is visited unasked");

    let asked = query(&log_in(&hub, &authority, None).await);
    assert_eq!(asked["redirect_uri"], "https://hub.example.com/hub/oauth/callback");
    assert_eq!((&*asked["scope"], &*asked["code_challenge_method"]), ("read", "S256"));
    assert_eq!(asked["resource"], origin(&authority.wiki));
    let registered: Value = serde_json::from_str(&authority.requests("/register")[0].text).unwrap();
    assert_eq!(registered["application_type"], "web");
    assert_eq!(status(&hub).await.state, Connected);
    assert_works(&ada).await;

    let hub = hub.restart().await;
    let ada = hub.agent("ada").await;
    authority.state().access.clear();
    assert_works(&ada).await;
    assert_eq!(authority.last_bearer(), token("access", 2));
    let [exchange, refresh] = &authority.requests("/token")[..] else { panic!("two requests") };
    assert_eq!(fields(refresh)["resource"], asked["resource"]);
    assert_eq!(refresh.header("authorization"), exchange.header("authorization"));

    assert_eq!(logins(&hub).await, [of(None)]);
    hub.admin().drop_login("wiki".into(), of(None)).await.unwrap();
    assert_eq!((status(&hub).await.state, logins(&hub).await), (NeedsAuth, vec![]));
    assert_eq!(reason(ada.call("wiki__echo", json!({})).await), "needs-auth");
}

#[tokio::test]
async fn a_wrong_replayed_or_late_state_and_a_wrong_issuer_are_refused() {
    let authority = Authority::start().await;
    let (hub, _) = start(&authority, json!({"auth": {"type": "oauth", "clientId": "mine"}})).await;
    let answer = async || authority.consent(&begin(&hub, None).await);
    let refusal = async |query: &str| hub.service.finish_login(query).await.unwrap_err().message;

    let good = answer().await;
    for wrong in [&good.replace("state=", "state=x"), "code=1", "code=1&state=", ""] {
        assert!(refusal(wrong).await.contains("no login is waiting"), "{wrong}");
    }
    assert!(refusal(&(answer().await + "0")).await.contains("issuer mismatch"));
    assert!(
        refusal(&answer().await.replace("iss=", "x=")).await.contains("missing required issuer")
    );
    let denied = answer().await.replace("code=", "error=access_denied&x=");
    assert!(refusal(&denied).await.ends_with("not granted: access_denied"));
    assert!(authority.requests("/token").is_empty() && authority.requests("/register").is_empty());

    let pasted = LoginRedirect { url: format!(" https://hub.example.com/?{good}#_\n") };
    hub.admin().finish_login(pasted).await.unwrap();
    assert!(refusal(&good).await.contains("no login is waiting"));

    let late = answer().await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_mins(11)).await;
    tokio::time::resume();
    assert!(refusal(&late).await.contains("too long ago"));
    assert_eq!(authority.requests("/token").len(), 1);
}

#[tokio::test]
async fn metadata_that_cannot_be_trusted_starts_no_login() {
    let cases = [
        (json!({"issuer": "https://other.example.com"}), "issuer mismatch"),
        (json!({"authorization_endpoint": "javascript:alert(1)"}), "not an https:// address"),
        (json!({"token_endpoint": "ftp://127.0.0.1/token"}), "not an https:// address"),
        (json!({"code_challenge_methods_supported": ["plain"]}), "PKCE"),
        (json!({"registration_endpoint": null}), "set `auth.clientId`"),
        (json!({"padding": "x".repeat(2 << 20)}), "over the limit of 1 MiB"),
    ];
    let authority = Authority::start().await;
    let (hub, _) = start(&authority, json!({})).await;
    for (metadata, expected) in cases {
        authority.state().metadata = metadata;
        let error = hub.admin().start_login("wiki".into(), of(None)).await.unwrap_err();
        assert!(error.kind == ErrorKind::Upstream && error.message.contains(expected), "{error}");
    }
    assert!(authority.requests("/register").is_empty());
}

#[tokio::test]
async fn ten_callers_cause_one_refresh_which_ends_even_if_they_all_leave() {
    let (authority, hub, ada) = logged_in().await;
    authority.state().access.clear();
    authority.issuer.hang();
    tokio::select! {
        _ = join_all((0..10).map(|_| assert_works(&ada))) => panic!("no token was issued yet"),
        () = eventually("the refresh has begun", || authority.requests("/token").len() == 2) => {}
    }
    authority.issuer.resume();
    let hub = hub.restart().await;
    let ada = hub.agent("ada").await;
    assert_works(&ada).await;
    assert_eq!(authority.requests("/token").len(), 2);

    authority.state().access.clear();
    join_all((0..10).map(|_| assert_works(&ada))).await;
    assert_eq!(authority.requests("/token").len(), 3);
}

#[tokio::test]
async fn a_token_is_renewed_before_it_is_refused() {
    let authority = Authority::start().await;
    authority.state().reply = json!({"expires_in": 1});
    let (hub, ada) = start(&authority, json!({})).await;
    log_in(&hub, &authority, None).await;
    until("a second token", async || {
        assert_works(&ada).await;
        (authority.last_bearer() != token("access", 1)).then_some(())
    })
    .await;
}

#[tokio::test]
async fn an_outage_keeps_the_login_a_revocation_ends_it_and_no_token_is_ever_shown() {
    let (authority, hub, ada) = logged_in().await;
    let quoting = json!({"error": "down", "error_description": token("refresh", 1)});
    authority.state().access.clear();
    authority.state().trouble = Some((503, quoting.to_string()));
    let mut shown = format!("{:?}", ada.call("wiki__echo", json!({})).await.unwrap_err());
    let failed = reconnect(&hub).await;
    assert!(failed.state == Failed && cause(&failed).contains("HTTP 503: down"), "{failed:?}");

    authority.state().trouble = None;
    assert_eq!(reconnect(&hub).await.state, Connected);
    for file in ["somahub.db", "somahub.db-wal"] {
        let bytes = fs::read(hub.home.path().join(file)).unwrap();
        shown += &String::from_utf8_lossy(&bytes);
    }

    authority.state().access.clear();
    authority.state().refresh.clear();
    shown += &format!("{:?}", ada.call("wiki__echo", json!({})).await.unwrap_err());
    let revoked = once(&hub, NeedsAuth).await;
    assert!(revoked.can_log_in && logins(&hub).await.is_empty());
    log_in(&hub, &authority, None).await;
    assert_works(&ada).await;

    let changes = ActivityFilter { kind: Some(ActivityKind::Changes), ..ActivityFilter::default() };
    let changes = hub.admin().export_activity(changes).await.unwrap().text;
    let audit = format!("{changes}{:?}", hub.audit().await);
    assert!(audit.contains("server.login"));
    assert!(!format!("{shown} {failed:?} {revoked:?} {audit}").contains(MARKER));
}

#[tokio::test]
async fn a_call_that_needs_a_further_scope_fails_alone_and_the_next_login_asks_for_it() {
    let (authority, hub, ada) = logged_in().await;
    assert_eq!(reason(ada.call("wiki__write", json!({})).await), "needs-auth");
    assert_works(&ada).await;
    let detail = hub.admin().server("wiki".into()).await.unwrap();
    assert!(detail.status.state == Connected && detail.status.can_log_in);
    assert!(detail.warnings[0].contains("lacks `write`"), "{:?}", detail.warnings);

    assert_eq!(query(&log_in(&hub, &authority, None).await)["scope"], "write read");
    ada.call("wiki__write", json!({})).await.unwrap();
    assert!(!status(&hub).await.can_log_in);
}

#[tokio::test]
async fn a_login_never_follows_its_server_to_another_url() {
    let (_authority, hub, _) = logged_in().await;
    let other = Authority::start().await;
    hub.write("config.yaml", &config(json!({"wiki": other.wiki.config()})));
    once(&hub, NeedsAuth).await;
    assert!(other.wiki.received().iter().all(|request| request.header("authorization").is_none()));
    assert_eq!(logins(&hub).await, []);
}

#[tokio::test]
async fn client_credentials_need_no_person_even_for_a_further_scope() {
    let authority = Authority::start().await;
    authority.wiki.set_tools(vec![tool("echo"), tool("write")]);
    authority.state().metadata =
        json!({"token_endpoint_auth_methods_supported": ["client_secret_post"]});
    let auth = json!({
        "type": "oauth", "grant": "client-credentials", "clientId": "hub", "clientSecret": "a&b c",
    });
    let (hub, ada) = start(&authority, json!({"auth": auth})).await;
    once(&hub, Connected).await;
    assert_works(&ada).await;
    ada.call("wiki__write", json!({})).await.unwrap();

    let sent: Vec<_> =
        authority.requests("/token").iter().map(|sent| json!(fields(sent))).collect();
    let with = |scope| {
        json!({
            "grant_type": "client_credentials", "client_id": "hub", "client_secret": "a&b c",
            "resource": authority.wiki.url(), "scope": scope,
        })
    };
    assert_eq!(sent, [with("read"), with("read write")]);

    let narrowed = json!({"auth": merged(auth, &json!({"scopes": ["read"]}))});
    hub.write("config.yaml", &config(json!({"wiki": entry(&authority.wiki, narrowed)})));
    eventually("a new token", || authority.requests("/token").len() == 3).await;
    assert_eq!(json!(fields(&authority.requests("/token")[2])), with("read"));
}

#[tokio::test]
async fn a_tools_error_that_quotes_the_token_reaches_neither_the_agent_nor_the_audit() {
    let (authority, hub, ada) = logged_in().await;
    let text = format!("{} lacks access", token("access", 1));
    let result = json!({"isError": true, "content": [{"type": "text", "text": text}]});
    authority.wiki.intercept(move |request| {
        let reply = json!({"jsonrpc": "2.0", "id": request.id, "result": result}).to_string();
        let reply = reply.replace("access-1", r"access\u002d1");
        let json = [("content-type", "application/json")];
        (request.method == "tools/call").then(|| http_reply(200, &json, &reply))
    });
    let result = ada.call("wiki__echo", json!({})).await.unwrap();
    assert_eq!(result["content"][0]["text"], "[somahub:redacted] lacks access");
    assert_eq!(hub.audit().await[0]["error"], "[somahub:redacted] lacks access");
}

#[tokio::test]
async fn no_result_shows_a_secret_of_a_login_be_it_replaced_or_never_sent_to_the_server() {
    let (authority, _hub, ada) = logged_in().await;
    authority.state().access.clear();
    let secrets = [("secret", 0), ("access", 1), ("refresh", 1), ("access", 2), ("refresh", 2)];
    assert_hidden(&authority, &ada, &secrets).await;
}
