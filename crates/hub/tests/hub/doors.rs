//! Tool search and the function API, and that every door reaches the same decisions.

use std::sync::Arc;

use serde_json::{Value, json};
use somahub_dialects::Dialect;
use somahub_kit::{
    door::{Door, Options},
    provider::{Identity, Provider as _},
};
use somahub_testkit::{Era, Mock, Wire, tool};
use somahub_wire::Slices;
use tokio::io::{AsyncBufReadExt as _, AsyncWriteExt as _, BufReader};

use crate::support::{TestAgent, TestHub, mock, result_of};

fn modern_call(tool: &str, arguments: &Value) -> String {
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28",
                      "io.modelcontextprotocol/clientCapabilities": {}});
    let params = json!({"name": tool, "arguments": arguments, "_meta": meta});
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string()
}

async fn over_http(door: &Door, caller: &Arc<Identity>, tool: &str, arguments: &Value) {
    let request = http::Request::post("/mcp")
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", "tools/call")
        .header("mcp-name", tool);
    let body = Slices::from(bytes::Bytes::from(modern_call(tool, arguments)));
    door.handle(request.body(body).unwrap(), caller.clone()).await;
}

async fn over_stdio(door: &Door, caller: &Arc<Identity>, tool: &str, arguments: &Value) {
    let (mut client, server) = tokio::io::duplex(4096);
    let (input, output) = tokio::io::split(server);
    let ask = async move {
        client.write_all(format!("{}\n", modern_call(tool, arguments)).as_bytes()).await.unwrap();
        BufReader::new(client).lines().next_line().await.unwrap().unwrap();
    };
    tokio::join!(door.serve_io(input, output, caller.clone()), ask).0.unwrap();
}

async fn as_function(agent: &TestAgent, tool: &str, arguments: &str) -> String {
    let call =
        json!({"id": "1", "type": "function", "function": {"name": tool, "arguments": arguments}});
    let body = json!({"tool_calls": [call]}).to_string().into();
    let reply = agent.hub.function_calls(&agent.identity, Dialect::OpenAi, body).await.unwrap();
    reply.decode::<Value>().unwrap()["messages"][0]["content"].as_str().unwrap().into()
}

#[tokio::test]
async fn every_door_reaches_the_same_decision() {
    let wiki = mock().await;
    let rules = "toolSearch: true\n\
                 tools: {deny: [mcp__wiki__log]}\n\
                 limits: {callsPerMinute: 4}\n\
                 guards: [{tools: [mcp__wiki__echo], arguments: {properties: {path: {pathUnder: /srv/notes}}}}]";
    let hub = TestHub::start(json!({"wiki": wiki.config()}), &[("ada", rules)])
        .await
        .connected(&["wiki"])
        .await;
    let (ada, door) =
        (hub.agent("ada").await, Door::new(Arc::new(hub.hub.clone()), Options::default()));
    let cases = [
        ("mcp__wiki__log", json!({}), "denied"),
        ("mcp__wiki__nothing", json!({}), "unknown-tool"),
        ("mcp__wiki__echo", json!({"path": "/srv/notes/../keys"}), "denied"),
        ("mcp__wiki__echo", json!({"path": "/srv/notes/a.md"}), "ok"),
        ("mcp__wiki__echo", json!({"path": "/srv/notes/b.md"}), "limited"),
    ];

    for (tool, arguments, outcome) in cases {
        over_http(&door, &ada.identity, tool, &arguments).await;
        over_stdio(&door, &ada.identity, tool, &arguments).await;
        as_function(&ada, tool, &arguments.to_string()).await;
        _ = ada.call("call_tool", json!({"name": tool, "arguments": arguments})).await;

        let rows = hub.audit().await;
        for row in &rows[rows.len() - 4..] {
            assert_eq!(
                (&row["tool"], &row["arguments"], &row["outcome"]),
                (&json!(tool), &arguments, &json!(outcome))
            );
        }
    }
    assert_eq!(wiki.count("tools/call"), 4);
}

#[tokio::test]
async fn search_mode_lists_little_and_finds_only_the_agents_own_tools() {
    let wiki = mock().await;
    let names = ["reply", "delete_page", "delete_comment"].map(String::from).into_iter();
    wiki.set_tools(
        names.chain((0..500).map(|n| format!("filler_{n}"))).map(|name| tool(&name)).collect(),
    );
    let agents =
        [("ada", "toolSearch: true\ntools: {deny: [mcp__wiki__delete_page]}"), ("bob", "")];
    let hub =
        TestHub::start(json!({"wiki": wiki.config()}), &agents).await.connected(&["wiki"]).await;
    let (ada, bob) = (hub.agent("ada").await, hub.agent("bob").await);

    assert_eq!(ada.tools().await, ["find_tools", "call_tool"]);
    assert!(ada.send("tools/list", json!({})).await.unwrap().to_string().len() <= 2000);
    let found = ada.call("find_tools", json!({"query": "delete a page"})).await.unwrap();
    let found = &found["structuredContent"]["tools"];
    assert!(found[0]["name"] == "wiki__delete_comment" && found[0]["inputSchema"].is_object());
    assert!(!found.to_string().contains("delete_page"));

    let image = json!({"content": [{"type": "image", "mimeType": "image/png", "data": "QQ=="}]});
    let wrapped = json!({"name": "wiki__reply", "arguments": {"result": image}});
    assert_eq!(ada.call("call_tool", wrapped.clone()).await.unwrap(), image);
    assert!(
        ada.call("call_tool", json!({"name": "call_tool", "arguments": wrapped})).await.is_err()
    );
    assert!(bob.call("call_tool", wrapped).await.is_err() && !bob.sees("find_tools").await);
    assert_eq!(wiki.calls("reply"), 1);
}

#[tokio::test]
async fn the_function_api_lists_full_names_and_explains_malformed_arguments() {
    let wiki = mock().await;
    let rules = [("ada", "tools: {allow: [mcp__wiki__echo]}")];
    let hub =
        TestHub::start(json!({"wiki": wiki.config()}), &rules).await.connected(&["wiki"]).await;
    let ada = hub.agent("ada").await;

    let listed: Value =
        hub.hub.function_tools(&ada.identity, Dialect::Anthropic).await.decode().unwrap();
    assert_eq!(
        (&listed["tools"][0]["name"], &listed["tools"][1]),
        (&json!("mcp__wiki__echo"), &Value::Null)
    );
    assert!(as_function(&ada, "mcp__wiki__echo", r#"{"n": 7}"#).await.contains('7'));
    assert!(as_function(&ada, "mcp__wiki__echo", r#"{"n": "#).await.contains("validation"));
    assert_eq!(
        (wiki.calls("echo"), hub.outcomes().await),
        (1, vec!["ok".into(), "invalid".into()])
    );
}

#[tokio::test]
async fn telemetry_and_metrics_follow_the_config() {
    let wiki = mock().await;
    let telemetry = json!({"file": "events.ndjson", "tools": {"wiki__echo": {"captureLevel": "full", "redactInputFields": ["card"]}}});
    let config = json!({"mcp": {"servers": {"wiki": wiki.config()}}, "telemetry": telemetry});
    let hub = TestHub::with_files([
        ("config.yaml", config.to_string().as_str()),
        ("agents/ada/agent.yaml", ""),
    ])
    .await;
    let hub = hub.connected(&["wiki"]).await;
    let ada = hub.agent("ada").await;

    ada.call("wiki__echo", json!({"card": "4242", "city": "Oslo"})).await.unwrap();
    ada.call("wiki__set", json!({"value": "private"})).await.unwrap();
    hub.hub.telemetry().flush().await;

    let events = std::fs::read_to_string(hub.home.path().join("events.ndjson")).unwrap();
    let event = |name: &str| {
        let events = events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.into_iter().find(|event| event["name"] == name).unwrap()
    };
    assert_eq!(event("mcp__wiki__echo")["input"], json!({"card": "[REDACTED]", "city": "Oslo"}));
    assert_eq!(event("mcp__wiki__set")["data"]["remoteTool"], "set");
    assert!(!events.contains("private"));
    let metrics = hub.hub.metrics();
    assert!(
        metrics.contains(
            r#"mcp_tool_calls_total{server="wiki",tool="mcp__wiki__set",outcome="ok"} 1"#
        )
    );
    assert!(metrics.contains(r#"mcp_server_connected{server="wiki"} 1"#));
}

#[tokio::test]
async fn a_tool_for_apps_only_is_offered_to_no_model() {
    let wiki = mock().await;
    let visible_to = |name: &str, visibility: Value| {
        let mut tool = tool(name);
        tool["_meta"] = json!({"ui": {"visibility": visibility}});
        tool
    };
    wiki.set_tools(vec![
        visible_to("poll_view", json!(["app"])),
        visible_to("show_view", json!(["model", "app"])),
    ]);
    let agents = [("ada", ""), ("bob", "toolSearch: true")];
    let hub =
        TestHub::start(json!({"wiki": wiki.config()}), &agents).await.connected(&["wiki"]).await;
    let (ada, bob) = (hub.agent("ada").await, hub.agent("bob").await);

    let offers = [
        ada.tools().await.join(" "),
        ada.scoped("wiki").tools().await.join(" "),
        hub.hub.function_tools(&ada.identity, Dialect::OpenAi).await.to_string(),
        bob.call("find_tools", json!({"query": "poll view"})).await.unwrap().to_string(),
    ];
    for offer in offers {
        assert!(offer.contains("show_view") && !offer.contains("poll_view"), "{offer}");
    }
    as_function(&ada, "mcp__wiki__poll_view", "{}").await;
    bob.call("call_tool", json!({"name": "wiki__poll_view"})).await.unwrap_err();
    assert_eq!(wiki.calls("poll_view"), 0);

    let mut list = ada.request("tools/list", json!({}));
    list.envelope.client.capabilities =
        json!({"extensions": {"io.modelcontextprotocol/ui": {}}}).into();
    assert!(result_of(hub.hub.serve(list).await.unwrap()).to_string().contains("poll_view"));
    ada.call("wiki__poll_view", json!({})).await.unwrap();
}

#[tokio::test]
async fn function_results_count_against_their_callers_memory() {
    let wiki = Mock::start(Era::Legacy, Wire::Stdio).await;
    let hub = TestHub::start(json!({"wiki": wiki.config()}), &[("ada", "")]).await;
    let hub = hub.connected(&["wiki"]).await;
    let ada = hub.agent("ada").await;
    let large = async || as_function(&ada, "wiki__large", r#"{"bytes": 20000}"#).await;

    let mut elsewhere = hub.hub.budget().charge("ada");
    elsewhere.try_stretch(257 << 20).unwrap();
    assert!(large().await.contains("your share of memory"));

    drop(elsewhere);
    assert_eq!(large().await.len(), 20_000);
}
