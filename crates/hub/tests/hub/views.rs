//! Each agent lists and calls exactly its own tools.

use std::{env, fs};

use serde_json::{Value, json};
use somahub_kit::provider::Provider as _;
use somahub_testkit::{Era, Mock, Wire, tool};
use somahub_wire::Version;

use crate::support::{TestHub, entry, mock, reason, result_of, text};

#[tokio::test]
async fn listing_and_calling_obey_the_same_rules() {
    let wiki = mock().await;
    wiki.set_tools(vec![tool("read"), tool("write")]);
    let all = ["time_now", "wiki__read", "wiki__write"];
    let cases = [
        ("open", "", vec!["time_now", "wiki__read", "wiki__write"]),
        ("exact", "tools: {deny: [mcp__wiki__write]}", vec!["time_now", "wiki__read"]),
        ("listed-name", "tools: {deny: [wiki__write]}", vec!["time_now", "wiki__read"]),
        ("glob", "tools: {deny: [mcp__wiki__*]}", vec!["time_now"]),
        ("toolset", "tools: {deny: ['toolset:time']}", vec!["wiki__read", "wiki__write"]),
        ("allow", "tools: {allow: [mcp__wiki__*], deny: [mcp__wiki__write]}", vec!["wiki__read"]),
        ("server", "servers: {deny: [wiki]}", vec!["time_now"]),
        ("builder", "kind: builder", vec!["time_now"]),
        ("broken", "tools: {deny: [", vec![]),
        ("misspelt", "tool: {deny: [time_now]}", vec![]),
    ];
    let agents: Vec<_> = cases.iter().map(|(name, rules, _)| (*name, *rules)).collect();
    let hub =
        TestHub::start(json!({"wiki": wiki.config()}), &agents).await.connected(&["wiki"]).await;

    for (name, _, expected) in cases {
        let (agent, before) = (hub.agent(name).await, wiki.count("tools/call"));
        let listed = agent.tools().await;
        for tool in all {
            let allowed = expected.contains(&tool);
            assert_eq!(listed.iter().any(|name| name == tool), allowed, "{name} listing {tool}");
            assert_eq!(agent.call(tool, json!({})).await.is_ok(), allowed, "{name} calling {tool}");
        }
        let sent = expected.iter().filter(|tool| tool.starts_with("wiki")).count();
        assert_eq!(wiki.count("tools/call") - before, sent, "{name}");
    }
}

#[tokio::test]
async fn a_hidden_tool_looks_like_one_that_does_not_exist() {
    let (full, sparse) = (mock().await, mock().await);
    full.set_tools(vec![tool("read"), tool("wipe")]);
    sparse.set_tools(vec![tool("read")]);
    let mut answers = Vec::new();
    for server in [&full, &sparse] {
        let rules = [("ada", "tools: {deny: [mcp__wiki__wipe]}")];
        let hub = TestHub::start(json!({"wiki": server.config()}), &rules)
            .await
            .connected(&["wiki"])
            .await;
        let ada = hub.agent("ada").await;
        let scoped = ada.scoped("wiki").call("wipe", json!({})).await;
        let near = ada.call("wiki__wip", json!({})).await;
        answers.push((ada.call("wiki__wipe", json!({})).await, scoped, near, hub.outcomes().await));
    }
    let (hidden, absent) = (&answers[0], &answers[1]);
    assert_eq!((&hidden.0, &hidden.1, &hidden.2), (&absent.0, &absent.1, &absent.2));
    assert_eq!(hidden.3, ["denied", "unknown-tool", "denied"]);
    assert_eq!(absent.3, ["unknown-tool"; 3]);
}

#[tokio::test]
async fn a_key_in_another_case_cannot_smuggle_in_a_hidden_tool() {
    let wiki = mock().await;
    let hub = TestHub::start(json!({"wiki": wiki.config()}), &[("ada", "")])
        .await
        .connected(&["wiki"])
        .await;
    let ada = hub.agent("ada").await;
    for key in ["Name", "ARGUMENTS", "argumentſ"] {
        let refused = ada.send("tools/call", json!({"name": "wiki__echo", key: "crash"})).await;
        assert!(refused.unwrap_err().to_string().contains("letter case"), "{key}");
    }
    assert_eq!(wiki.count("tools/call"), 0);
}

#[tokio::test]
async fn awkward_names_reach_the_right_tool_on_the_right_server() {
    let (first, second) = (mock().await, mock().await);
    let long = "x".repeat(59);
    let own_names =
        [format!("{long}a"), format!("{long}b"), "a.b:c".into(), "a_b_c".into(), "_b".into()];
    for server in [&first, &second] {
        server.set_tools(own_names.iter().map(|name| tool(name)).collect());
    }
    let wide = "s".repeat(30);
    let servers = json!({&wide: first.config(), "a": second.config()});
    let rules = [("ada", "tools: {allow: ['toolset:mcp']}")];
    let hub = TestHub::start(servers, &rules).await.connected(&[&wide, "a"]).await;
    let ada = hub.agent("ada").await;

    for name in ada.tools().await.iter().filter(|name| name.contains("__")) {
        assert!(
            name.len() <= 46
                && name.bytes().all(|c| c.is_ascii_alphanumeric() || b"_-".contains(&c))
        );
        ada.call(name, json!({})).await.unwrap();
        ada.call(&format!("mcp__{name}"), json!({})).await.unwrap();
    }
    for name in &own_names {
        assert_eq!((first.calls(name), second.calls(name)), (2, 2), "{name}");
    }
    assert_eq!(ada.scoped("a").tools().await, own_names);
}

#[tokio::test]
async fn definitions_requests_and_results_keep_what_the_hub_does_not_know() {
    let wiki = Mock::start(Era::Legacy, Wire::Streamed).await;
    let mut definition = tool("reply");
    definition["annotations"] = json!({"readOnlyHint": true, "later": 1});
    definition["_meta"] = json!({"vendor/key": [1]});
    definition["unheardOf"] = json!({"z": 1, "a": 2});
    definition["outputSchema"] =
        json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    wiki.set_tools(vec![definition.clone(), tool("inspect")]);
    let hub = TestHub::start(json!({"wiki": wiki.config()}), &[("ada", "")])
        .await
        .connected(&["wiki"])
        .await;
    let ada = hub.agent("ada").await;

    assert_eq!(
        ada.scoped("wiki").send("tools/list", json!({})).await.unwrap()["tools"][0],
        definition
    );
    let image = json!({"type": "image", "data": "QQ==", "mimeType": "image/png"});
    let result = json!({"content": [image, {"type": "hologram"}], "structuredContent": {"n": 1}, "extra": 1});
    assert_eq!(ada.call("wiki__reply", json!({"result": result})).await.unwrap(), result);
    let mut request = ada.request("tools/call", json!({"name": "wiki__inspect", "extra": [1]}));
    request.envelope.meta.set("vendor/key", "v");
    let seen = result_of(hub.hub.serve(request).await.unwrap())["structuredContent"].take();
    assert_eq!((&seen["extra"], &seen["_meta"]["vendor/key"]), (&json!([1]), &json!("v")));
}

#[tokio::test]
async fn legacy_agents_get_no_output_schema_that_they_would_refuse() {
    let wiki = mock().await;
    let mut numbers = tool("numbers");
    numbers["outputSchema"] = json!({"type": "array"});
    wiki.set_tools(vec![tool("before"), numbers, tool("after")]);
    let rules = [("ada", "tools: {allow: [mcp__wiki__*]}")];
    let hub =
        TestHub::start(json!({"wiki": wiki.config()}), &rules).await.connected(&["wiki"]).await;
    let ada = hub.agent("ada").await;

    for (version, schema) in
        [(Version::LATEST, json!({"type": "array"})), (Version::LATEST_LEGACY, Value::Null)]
    {
        let mut request = ada.request("tools/list", json!({}));
        request.envelope.client.version = version;
        let tools = result_of(hub.hub.serve(request).await.unwrap())["tools"].take();
        assert_eq!(
            (&tools[1]["outputSchema"], &tools[2]["name"]),
            (&schema, &json!("wiki__after"))
        );
    }
}

#[tokio::test]
async fn bad_servers_harm_no_other() {
    let (good, hung, dead) = (mock().await, mock().await, mock().await);
    hung.hang();
    dead.stop().await;
    let servers = json!({
        "hung": hung.config(),
        "dead": dead.config(),
        "unset": entry(&good, json!({"headers": {"x-key": "${SOMAHUB_TEST_UNSET}"}})),
        "Bad_Name": good.config(),
        "off": entry(&good, json!({"enabled": false})),
        "good": entry(&good, json!({"tools": {"include": ["echo", "crash"], "exclude": ["crash"]}})),
    });
    let rules = [("ada", "tools: {allow: ['toolset:mcp']}")];
    let hub = TestHub::start(servers, &rules).await.connected(&["good"]).await;
    let ada = hub.agent("ada").await;

    assert_eq!(ada.tools().await, ["good__echo"]);
    assert!(text(&ada.call("good__echo", json!({"a": "b"})).await.unwrap()).contains('b'));
}

#[tokio::test]
async fn the_last_catalogue_is_listed_before_its_server_answers() {
    let wiki = mock().await;
    let hub = TestHub::start(json!({"wiki": wiki.config()}), &[("ada", "")])
        .await
        .connected(&["wiki"])
        .await;
    wiki.hang();
    let hub = hub.restart().await;
    assert!(hub.agent("ada").await.sees("wiki__echo").await);
}

#[tokio::test]
async fn instructions_come_only_from_servers_that_the_agent_sees() {
    let (wiki, vault) = (mock().await, mock().await);
    wiki.set_instructions("Search first.");
    vault.set_instructions("The code is 1234.");
    let servers = json!({"wiki": wiki.config(), "vault": vault.config()});
    let hub = TestHub::start(servers, &[("ada", "servers: {deny: [vault]}")]).await;
    let hub = hub.connected(&["wiki", "vault"]).await;
    let ada = hub.agent("ada").await;

    let whole = ada.send("server/discover", json!({})).await.unwrap();
    assert_eq!(whole["instructions"], "## wiki (its tools start with `wiki__`)\n\nSearch first.");
    assert!(ada.scoped("vault").send("server/discover", json!({})).await.is_err());
    assert!(
        hub.hub.has_server(&ada.identity, "wiki") && !hub.hub.has_server(&ada.identity, "vault")
    );
}

/// `SOMAHUB_CATALOGUES` may name a folder of `tools/list` answers to try besides the one made here.
#[tokio::test]
async fn no_tool_of_a_catalogue_is_lost() {
    let mut catalogues = vec![(0..120).map(|n| tool(&format!("tool {n}"))).collect::<Vec<_>>()];
    for file in env::var_os("SOMAHUB_CATALOGUES")
        .into_iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap())
    {
        let list: Value = serde_json::from_slice(&fs::read(file.unwrap().path()).unwrap()).unwrap();
        catalogues.push(list["tools"].as_array().unwrap().clone());
    }
    for tools in catalogues {
        let server = mock().await;
        server.set_page_size(50);
        server.set_tools(tools.clone());
        let rules = [("ada", "tools: {allow: ['toolset:mcp']}")];
        let hub =
            TestHub::start(json!({"s": server.config()}), &rules).await.connected(&["s"]).await;
        assert_eq!(hub.agent("ada").await.tools().await.len(), tools.len(), "{}", tools[0]["name"]);
    }
}

#[tokio::test]
async fn a_list_waits_a_while_for_a_new_server_and_not_for_a_known_one() {
    let (slow, hung) = (mock().await, mock().await);
    slow.hang();
    hung.hang();
    let patient = json!({"connectTimeoutMs": 600_000});
    let servers = json!({"slow": entry(&slow, patient.clone()), "hung": entry(&hung, patient)});
    let hub = TestHub::start(servers, &[("ada", "")]).await;
    let ada = hub.agent("ada").await;

    let (is_listed, ()) = tokio::join!(ada.sees("slow__echo"), async { slow.resume() });
    assert!(is_listed);
    assert_eq!(reason(ada.call("hung__echo", json!({})).await), "unavailable");

    slow.hang();
    assert!(hub.restart().await.agent("ada").await.sees("slow__echo").await);
}
