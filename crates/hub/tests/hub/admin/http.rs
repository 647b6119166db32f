//! The operations through their routes, with the one client and by hand.

use axum::Extension;
use reqwest::Method;
use serde_json::{Value, json};
use somahub_api::{Access, ActivityFilter, Admin, Client, ErrorKind, FromLoopback, Switch};
use somahub_identity::Operator;
use tokio::net::TcpListener;

use super::{EDIT, assert_refused, to};
use crate::support::TestHub;

macro_rules! rows {
    ($($(#[$doc:meta])* $access:ident $verb:ident $path:literal
        fn $name:ident($($segment:ident),* $(; $input:ident: $Input:ty)?) -> $Output:ty;)*) => {
        const ROWS: &[(Access, &str, &str)] = &[$((Access::$access, stringify!($verb), $path)),*];

        /// Each operation's access and outcome, given names that name nothing and empty inputs.
        async fn try_everything(admin: &dyn Admin) -> Vec<(&'static str, Access, Option<ErrorKind>)> {
            use somahub_api::*;
            vec![$({
                let outcome = admin.$name($(stringify!($segment).into(),)* $(<$Input>::default())?).await;
                (stringify!($name), Access::$access, outcome.err().map(|error| error.kind))
            }),*]
        }
    };
}

somahub_api::operations!(rows);

struct Served {
    url: String,
    http: reqwest::Client,
}

impl Served {
    /// Under a base path, as behind a proxy.
    async fn new(routes: axum::Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hub", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().nest("/hub", routes)).into_future());
        Self { url, http: somahub_kit::http_client().no_proxy().build().unwrap() }
    }

    async fn locally(hub: &TestHub, operator: Operator) -> Self {
        Self::new(
            somahub_api::routes()
                .layer(Extension(hub.service.for_operator(operator)))
                .layer(Extension(FromLoopback)),
        )
        .await
    }

    fn client(&self) -> Client {
        Client::new(self.http.clone(), &self.url, "unchecked")
    }

    async fn send(&self, method: Method, path: &str, body: &str) -> (u16, Value) {
        let request = self.http.request(method, format!("{}{path}", self.url));
        let response = request
            .header("content-type", "application/json")
            .body(body.to_owned())
            .send()
            .await
            .unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }
}

#[tokio::test]
async fn every_operation_ends_over_http_as_it_does_directly() {
    let hub = TestHub::start(json!({}), &[]).await;
    hub.service.look_for_clients_in(hub.home.path());
    let client = Served::locally(&hub, Operator::owner()).await.client();
    assert_eq!(try_everything(&client).await, try_everything(&*hub.admin()).await);
}

#[tokio::test]
async fn every_operation_is_refused_to_those_who_may_not_use_it() {
    let hub = TestHub::start(json!({}), &[]).await;
    hub.service.look_for_clients_in(hub.home.path());
    let viewer = hub.operator("vera", somahub_api::TokenRole::ReadOnly).await;

    for (name, _, error) in try_everything(&Served::new(somahub_api::routes()).await.client()).await
    {
        assert_eq!(error, Some(ErrorKind::Unauthorized), "{name}");
    }
    for (name, access, error) in try_everything(&Served::locally(&hub, viewer).await.client()).await
    {
        assert_eq!(error == Some(ErrorKind::Forbidden), access != Access::Read, "{name}");
    }
    assert_eq!(hub.changes().await, ["operator token.issue"]);
    let remote = Served::new(somahub_api::routes().layer(Extension(hub.admin()))).await;
    for (name, access, error) in try_everything(&remote.client()).await {
        assert_eq!(error == Some(ErrorKind::Forbidden), access == Access::Loopback, "{name}");
    }
}

#[tokio::test]
async fn somoras_routes_keep_their_shapes_and_statuses() {
    let (hub, _wiki) =
        TestHub::with_wiki(&[("ada", ""), ("cy", "tools: {allow: [time_now]}")]).await;
    let served = Served::locally(&hub, Operator::owner()).await;
    let get = async |path| served.send(Method::GET, path, "").await.1;

    let status = get("/mcp/status").await;
    let wiki = &status["servers"]["wiki"];
    let seen = json!([
        status["enabled"],
        status["search"]["state"],
        wiki["state"],
        wiki["toolCount"],
        wiki["transport"]
    ]);
    assert_eq!(seen, json!([true, "lexical", "connected", 2, "streamable-http"]));
    assert!(wiki["consecutiveFailures"] == 0 && wiki.get("lastError").is_none());
    assert_eq!(get("/agents").await[0]["kind"], "chat");
    let tools = get("/agents/ada/tools").await;
    assert_eq!([tools.get("gating"), tools.get("kindDefaults")], [Some(&Value::Null); 2]);
    let edit = json!({"name": EDIT, "toolset": "mcp", "mcpServer": "wiki", "description": "Can edit a page",
        "visible": true, "ask": false, "availableNow": true});
    assert!(tools["tools"].as_array().unwrap().contains(&edit));

    let hide = r#"{"names": ["time_now"], "visible": false}"#;
    let cases = [
        ("/agents/ada/tools/toggle", hide, 200),
        ("/agents/cy/tools/toggle", hide, 409),
        ("/agents/nobody/tools/toggle", hide, 404),
        ("/agents/ada/tools/toggle", r#"{"names": ["time_now"]}"#, 400),
        ("/mcp/servers/wiki/reconnect", "", 200),
        ("/mcp/servers/none/reconnect", "", 400),
        ("/mcp/call", r#"{"server": "wiki", "tool": "read"}"#, 200),
        ("/mcp/call", r#"{"server": "wiki"}"#, 400),
        ("/mcp/call", "{", 400),
        ("/mcp/call", r#"{"server": "none", "tool": "read"}"#, 502),
    ];
    for (path, body, expected) in cases {
        let (status, answer) = served.send(Method::POST, path, body).await;
        assert_eq!(
            (status, answer["error"].is_string()),
            (expected, expected != 200),
            "{path} {body}: {answer}"
        );
    }
    assert_refused(
        served.client().toggle_tools("cy".into(), to(Switch::Hidden, &[EDIT])).await,
        ErrorKind::Conflict,
        "time_now",
    );
}

#[tokio::test]
async fn a_download_has_every_row_once_under_one_header() {
    let hub = TestHub::start(json!({}), &[("ada", "")]).await;
    let ada = hub.agent("ada").await;
    for _ in 0..1200 {
        ada.call("time_now", json!({})).await.unwrap();
    }
    assert!(
        hub.admin().export_activity(ActivityFilter::default()).await.unwrap().next.is_some(),
        "it takes several parts"
    );

    let served = Served::locally(&hub, Operator::owner()).await;
    let response = served
        .http
        .get(format!("{}/api/activity/download?format=csv", served.url))
        .send()
        .await
        .unwrap();
    assert_eq!(response.headers()["content-type"], "text/csv; charset=utf-8");
    let csv = response.text().await.unwrap();
    assert_eq!(
        (csv.lines().count(), csv.lines().collect::<std::collections::HashSet<_>>().len()),
        (1201, 1201)
    );
    assert_eq!(served.send(Method::GET, "/api/activity/download?outcome=fine", "").await.0, 400);
}

#[test]
fn the_manual_has_every_route_with_its_access() {
    let manual = include_str!("../../../../../docs/http-api.md");
    for (access, verb, path) in ROWS {
        let mark = if *access == Access::Read { "read" } else { "write" };
        let row = format!("| `{} {path}` | {mark} |", verb.to_uppercase());
        assert!(manual.contains(&row), "{row}");
    }
}
