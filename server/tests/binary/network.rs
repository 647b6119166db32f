//! TLS, a public URL with a path, and what else comes with a proxy.

use std::fs;

use reqwest::{Certificate, Version};
use serde_json::json;

use crate::{
    access::{header, status},
    support::{Agent, ERAS, Home, assert_mentions, http, until},
};

/// Writes a new self-signed certificate for `localhost`, and returns a client that trusts only it.
fn renew_certificate(home: &Home) -> reqwest::Client {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    fs::write(home.beside("key.pem"), made.signing_key.serialize_pem()).unwrap();
    fs::write(home.beside("cert.pem"), made.cert.pem()).unwrap();
    http().tls_certs_only([Certificate::from_der(made.cert.der()).unwrap()]).build().unwrap()
}

#[tokio::test]
async fn tls_serves_http2_the_cli_and_the_bridge_across_a_renewal() {
    let home = Home::new();
    let first = renew_certificate(&home);
    let tls = json!({"cert": "~/cert.pem", "key": "~/key.pem", "publicHost": "localhost"});
    home.configure(&json!({"server": {"tls": tls}}));
    let hub = home.serve().await;
    let public = format!("https://localhost:{}", hub.port());

    let login = first.get(home.ok(&["open", "--print"]).await).send().await.unwrap();
    assert_eq!((login.version(), login.status().as_u16()), (Version::HTTP_2, 303));
    assert_mentions(header(&login, "set-cookie"), "; Secure");

    let second = renew_certificate(&home);
    until("the renewal", async || second.get(format!("{public}/health")).send().await.ok()).await;
    assert_mentions(&home.ok(&["call", "time_now"]).await, "unix_ms");
    let mut bridge = home.command(&["connect", "--agent", "default"]);
    assert!(Agent::over_stdio(&mut bridge, ERAS[0]).await.has_tool("time_now").await);

    let elsewhere = Home::new();
    let mut bridge = elsewhere.command(&["connect"]);
    bridge.env("SOMAHUB_URL", &public).env("SOMAHUB_CERT", home.beside("cert.pem"));
    bridge.env("SOMAHUB_TOKEN", home.ok(&["agent", "token", "default"]).await);
    assert!(Agent::over_stdio(&mut bridge, ERAS[1]).await.has_tool("time_now").await);
}

#[tokio::test]
async fn the_cli_trusts_no_other_certificate_than_the_hubs() {
    let (home, other) = (Home::new(), Home::new());
    renew_certificate(&home);
    renew_certificate(&other);
    home.configure(&json!({"server": {"tls": {"cert": "~/cert.pem", "key": "~/key.pem"}}}));
    let _hub = home.serve().await;

    home.write("config.yaml", "a broken config [changes: nothing");
    home.ok(&["status"]).await;

    fs::remove_file(home.path("hub.cert")).unwrap();
    fs::copy(other.beside("cert.pem"), home.path("hub.cert")).unwrap();
    assert_mentions(&home.fails(&["status"]).await, "its certificate is not");
}

#[tokio::test]
async fn a_public_path_may_be_stripped_or_passed_on() {
    let home = Home::new();
    home.configure(&json!({"server": {"publicUrl": "https://example.test:8443/hub/"}}));
    let token = home.agent("ada", "{}").await;
    let hub = home.serve().await;

    for prefix in ["", "/hub"] {
        let link = home.ok(&["open", "--print"]).await;
        let path = link.strip_prefix("https://example.test:8443/hub").unwrap();
        let login = hub.get(&format!("{prefix}{path}")).header("host", "example.test:8443");
        let login = login.send().await.unwrap();
        assert_eq!(header(&login, "location"), "/hub/");
        assert_mentions(header(&login, "set-cookie"), "Path=/hub;");
        assert_mentions(header(&login, "set-cookie"), "; Secure");

        assert_mentions(&hub.read(&format!("{prefix}/")).await, "\"/hub/assets/");
        assert_eq!(hub.read_json(&format!("{prefix}/agents/ada/tools")).await["agent"], "ada");
        assert_eq!(status(hub.get(&format!("{prefix}/agents"))).await, 401);
        let agent = Agent::over_http(&format!("{}{prefix}/mcp", hub.url), &token, ERAS[1]).await;
        assert!(agent.has_tool("time_now").await);
    }
    assert_eq!(status(hub.get("/agents").header("origin", "https://example.test:8443")).await, 401);
    assert_eq!(status(hub.get("/hubs/health")).await, 404);
    assert_mentions(
        &home.ok(&["agent", "connect", "ada"]).await,
        "https://example.test:8443/hub/mcp",
    );
}

#[tokio::test]
async fn rows_have_the_peers_address_unless_it_is_a_trusted_proxy() {
    for (trusted, address) in [("10.0.0.0/8", "127.0.0.1"), ("127.0.0.1", "198.51.100.7")] {
        let home = Home::new();
        home.configure(&json!({"server": {"trustedProxies": [trusted]}}));
        let token = home.agent("ada", "{}").await;
        let mut hub = home.serve().await;
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2025-11-25",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let params = json!({"name": "time_now", "_meta": meta});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let function = json!({"name": "time_now", "arguments": "{}"});
        let calls = json!({"tool_calls": [{"id": "1", "type": "function", "function": function}]});
        for (request, expected) in [
            (hub.post("/mcp", &call).bearer_auth(&token), 200),
            (hub.post("/v1/tool-calls", &calls).bearer_auth(&token), 200),
            (hub.post("/api/agents", &json!({"name": "bo"})).bearer_auth(hub.admin_token()), 200),
            (hub.post("/mcp", &call).bearer_auth("a guess"), 401),
            (hub.get("/login?code=a-guess"), 401),
        ] {
            let request = request.header("x-forwarded-for", "192.0.2.1, 198.51.100.7");
            assert_eq!(status(request).await, expected);
        }
        hub.stop().await;

        let rows = [home.audit(&[]).await, home.audit(&["--changes"]).await].concat();
        let tools = rows.iter().filter(|row| row["address"] == address).map(|row| &row["tool"]);
        let tools: Vec<_> = tools.collect();
        assert_eq!(tools.len(), 5, "{tools:?} of {rows:#?}");
    }
}

#[tokio::test]
async fn only_what_leaves_this_machine_is_compressed() {
    let home = Home::new();
    let hub = home.serve().await;
    for path in ["/", "/api/grid"] {
        let get = || hub.get(path).bearer_auth(hub.admin_token()).header("accept-encoding", "gzip");
        let proxied = get().header("x-forwarded-for", "198.51.100.7").send().await.unwrap();
        assert_eq!(header(&proxied, "content-encoding"), "gzip", "{path}");
        assert_eq!(header(&proxied, "x-frame-options"), "DENY");
        assert!(!get().send().await.unwrap().headers().contains_key("content-encoding"));
    }
}
