//! Who may use which route: tokens, the browser's login, Host and Origin.

use reqwest::{Method, RequestBuilder, Response};
use serde_json::json;

use crate::support::{Home, RunningHub, assert_mentions};

macro_rules! paths {
    ($($(#[$doc:meta])* $access:ident $verb:ident $path:literal
        fn $name:ident($($segment:ident),* $(; $input:ident: $Input:ty)?) -> $Output:ty;)*) => {
        const OPERATIONS: &[(&str, &str)] = &[$((stringify!($verb), $path)),*];
    };
}
somahub_api::operations!(paths);

const OTHER_ADMIN_PATHS: [&str; 9] = [
    "/health/detail",
    "/info",
    "/dashboard",
    "/metrics",
    "/api/activity/download",
    "/",
    "/servers",
    "/activity",
    "/inbox",
];

pub(crate) async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

pub(crate) fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers()[name].to_str().unwrap()
}

fn cookie(login: &Response) -> String {
    header(login, "set-cookie").split(';').next().unwrap().to_owned()
}

async fn log_in(hub: &RunningHub, token: &str) -> Response {
    hub.request(Method::POST, "/login").form(&[("token", token)]).send().await.unwrap()
}

#[tokio::test]
async fn every_admin_route_wants_an_admin_token() {
    let home = Home::new();
    let agent_token = home.agent("ada", "{}").await;
    let hub = home.serve().await;

    let others = OTHER_ADMIN_PATHS.map(|path| ("get", path));
    for (verb, path) in OPERATIONS.iter().chain(&others) {
        let method: Method = verb.to_uppercase().parse().unwrap();
        let request = || hub.request(method.clone(), &path.replace(['{', '}'], ""));
        assert_eq!(status(request()).await, 401, "{verb} {path}");
        assert_eq!(status(request().bearer_auth(&agent_token)).await, 401, "{verb} {path}");
    }
    for path in OTHER_ADMIN_PATHS {
        assert_eq!(status(hub.get(path).bearer_auth(hub.admin_token())).await, 200, "{path}");
    }
    let health = hub.get("/health").send().await.unwrap().text().await.unwrap();
    assert_eq!(health, r#"{"name":"somahub","status":"running"}"#);
}

#[tokio::test]
async fn every_agent_route_wants_an_agents_token() {
    let (home, _mock) = Home::with_mock().await;
    let hub = home.serve().await;
    let login = cookie(&log_in(&hub, &hub.admin_token()).await);

    let routes = [
        (Method::POST, "/mcp"),
        (Method::GET, "/mcp/"),
        (Method::POST, "/mcp/servers/mock"),
        (Method::POST, "/mcp/servers/absent"),
        (Method::GET, "/v1/tools"),
        (Method::POST, "/v1/tool-calls"),
    ];
    for (method, path) in routes {
        let request = || hub.request(method.clone(), path);
        let refusal = request().send().await.unwrap();
        assert_eq!(refusal.status(), 401, "{path}");
        assert_mentions(header(&refusal, "www-authenticate"), "Bearer");
        assert_eq!(status(request().bearer_auth(hub.admin_token())).await, 401, "{path}");
        assert_eq!(status(request().header("cookie", &login)).await, 401, "{path}");
    }
}

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused_everywhere() {
    let home = Home::new();
    home.configure(&json!({"server": {"allowedHosts": ["hub.test"]}}));
    let hub = home.serve().await;

    for path in ["/mcp", "/mcp/status", "/health/detail", "/login", "/"] {
        let request = || hub.get(path).bearer_auth(hub.admin_token());
        assert_eq!(status(request().header("host", "other.test")).await, 403, "{path}");
        for origin in ["https://other.test", "http://127.0.0.1:1", "http://localhost", "null"] {
            assert_eq!(status(request().header("origin", origin)).await, 403, "{path} {origin}");
        }
    }
    assert_eq!(status(hub.get("/agents").header("host", "hub.test:8080")).await, 401);
    assert_eq!(status(hub.get("/agents").header("origin", &hub.url)).await, 401);
    for probe in ["/health", "/ready"] {
        assert_eq!(status(hub.get(probe).header("host", "10.1.2.3:18737")).await, 200, "{probe}");
    }
}

#[tokio::test]
async fn a_login_link_works_once() {
    let home = Home::new();
    let hub = home.serve().await;
    let link = home.ok(&["open", "--print"]).await;
    let path = link.strip_prefix(&hub.url).unwrap();

    let login = hub.get(path).send().await.unwrap();
    assert_eq!((login.status().as_u16(), header(&login, "location")), (303, "/"));
    assert_mentions(header(&login, "set-cookie"), "HttpOnly; SameSite=Lax");
    assert!(!cookie(&login).contains(&hub.admin_token()));
    let cookies = format!("theme=dark; {}", cookie(&login));
    assert_eq!(status(hub.get("/mcp/status").header("cookie", cookies)).await, 200);

    let replay = hub.get(path).send().await.unwrap();
    assert_eq!(replay.status(), 401);
    assert!(!replay.headers().contains_key("set-cookie"));
}

#[tokio::test]
async fn a_cookie_changes_things_only_from_our_own_pages() {
    let home = Home::new();
    home.configure(&json!({"server": {"allowedHosts": ["hub.test"]}}));
    let hub = home.serve().await;
    let login = cookie(&log_in(&hub, &hub.admin_token()).await);
    let add = || hub.post("/api/agents", &json!({"name": "ada"})).header("cookie", &login);

    assert_eq!(status(add()).await, 403);
    let other_port = add().header("host", "hub.test:8080").header("origin", "http://hub.test");
    assert_eq!(status(other_port).await, 403);
    assert_eq!(status(add().header("origin", &hub.url)).await, 200);
}

#[tokio::test]
async fn a_browser_login_outlives_a_restart_but_not_its_token_or_a_logout() {
    let home = Home::new();
    let issued = home.json(&["token", "add", "grace"]).await;
    let mut hub = home.serve().await;
    assert_eq!(log_in(&hub, "not-a-token").await.status(), 401);
    let grace = cookie(&log_in(&hub, issued["secret"].as_str().unwrap()).await);
    let owner = cookie(&log_in(&hub, &format!(" {}\n", hub.admin_token())).await);
    hub.stop().await;

    let hub = RunningHub::start(&home, &["serve", "--port", hub.port()]).await;
    let visit = async |login: &str| status(hub.get("/api/session").header("cookie", login)).await;
    assert_eq!((visit(&grace).await, visit(&owner).await), (200, 200));

    home.ok(&["token", "revoke", issued["token"]["id"].as_str().unwrap()]).await;
    assert_eq!((visit(&grace).await, visit(&owner).await), (401, 200));

    let logout = hub.request(Method::POST, "/logout").header("origin", &hub.url);
    assert_eq!(status(logout.header("cookie", &owner)).await, 303);
    assert_eq!(visit(&owner).await, 401);
}

#[tokio::test]
async fn a_read_only_token_reads_the_reports_and_changes_nothing() {
    let (home, _mock) = Home::with_mock().await;
    let token = home.ok(&["token", "add", "prometheus", "--read-only"]).await;
    let hub = home.serve().await;
    hub.server_becomes("mock", "connected").await;
    home.ok(&["call", "mock__echo"]).await;

    let read = async |path| hub.get(path).bearer_auth(&token).send().await.unwrap().text().await;
    assert_mentions(&read("/metrics").await.unwrap(), r#"server="mock""#);
    assert_mentions(&read("/health/detail").await.unwrap(), r#"{"connected":1,"total":1}"#);
    assert_mentions(&read("/info").await.unwrap(), env!("CARGO_PKG_VERSION"));
    assert_mentions(&read("/dashboard").await.unwrap(), "mock__echo");
    let add = hub.post("/api/agents", &json!({"name": "ada"})).bearer_auth(&token);
    assert_eq!(status(add).await, 403);
}

#[tokio::test]
async fn a_proxied_request_is_not_from_loopback() {
    let (home, mock) = Home::with_mock().await;
    let hub = home.serve().await;
    hub.server_becomes("mock", "connected").await;
    let body = json!({"server": "mock", "tool": "echo"});
    let call = || hub.post("/mcp/call", &body).bearer_auth(hub.admin_token());

    for name in ["forwarded", "via", "x-forwarded-for", "x-real-ip"] {
        assert_eq!(status(call().header(name, "127.0.0.1")).await, 403, "{name}");
    }
    assert_eq!(status(call().version(reqwest::Version::HTTP_10)).await, 403);
    assert_eq!(status(call()).await, 200);
    assert_eq!(mock.calls("echo"), 1);
}

#[tokio::test]
async fn an_oauth_callback_that_nobody_asked_for_is_refused() {
    let home = Home::new();
    let hub = home.serve().await;
    let page = hub.get("/oauth/callback?code=1&state=<b>").send().await.unwrap();
    assert!(page.status().is_client_error(), "{page:?}");
    assert!(!page.text().await.unwrap().contains("<b>"));
}
