//! Why a server is down, the operator's own calls, and edits of an entry.

use serde_json::json;
use somahub_api::{
    Call, Enabled, ErrorKind, Play, RawJson, Secret, ServerEntry, ServerState, ServerStatus,
};

use super::{EDIT, assert_refused, wiki};
use crate::support::{TestHub, entry, mock, until};

async fn troubled(hub: &TestHub, server: &str) -> ServerStatus {
    let status = async || hub.admin().status().await.unwrap().servers.remove(server);
    until(server, async || status().await.filter(|status| status.state.is_troubled())).await
}

#[tokio::test]
async fn a_troubled_server_says_what_failed_and_whom_it_affects() {
    let script = "echo \"bad key $KEY\" >&2; exit 3";
    let servers = json!({
        "dies": {"command": "sh", "args": ["-c", script], "env": {"KEY": "marker-8f2a-secret"}},
        "typo": {"command": "sh", "argz": []},
        "off": {"command": "sh", "enabled": false},
        "Bad Name": {"command": "sh"},
    });
    let hub = TestHub::start(servers, &[("ada", ""), ("bo", "servers: {deny: [dies]}")]).await;
    let admin = hub.admin();

    let dies = troubled(&hub, "dies").await;
    assert_eq!((dies.exit_code, &dies.affected_agents[..]), (Some(3), &["ada".to_owned()][..]));
    assert!(dies.stderr_tail[0].starts_with("bad key") && dies.next_try_at.is_some(), "{dies:?}");
    let shown = json!([admin.status().await.unwrap(), admin.server("dies".into()).await.unwrap()])
        .to_string();
    assert!(!shown.contains("marker-8f2a"), "{shown}");

    assert!(troubled(&hub, "Bad Name").await.last_error.unwrap().starts_with("config.yaml:"));
    assert!(admin.reconnect("dies".into()).await.unwrap().status.state.is_troubled());
    assert_refused(admin.reconnect("off".into()).await, ErrorKind::Invalid, "disabled");
    assert_refused(
        admin.reconnect("dues".into()).await,
        ErrorKind::Invalid,
        "did you mean `dies`?",
    );
}

#[tokio::test]
async fn setting_the_missing_variables_mends_a_server() {
    let wiki = wiki().await;
    let headers = json!({"headers": {"x-key": "${WIKI_TEST_KEY}", "x-team": "${WIKI_TEST_TEAM}"}});
    let hub = TestHub::start(json!({"wiki": entry(&wiki, headers)}), &[]).await;
    let missing = troubled(&hub, "wiki").await.missing_variables;
    assert_eq!(missing, ["WIKI_TEST_KEY", "WIKI_TEST_TEAM"]);
    assert_eq!(hub.admin().revisions().await.unwrap().troubled_count, 1);

    let secret = || Secret { value: "marker-51c0-secret\n".into() };
    for name in missing {
        hub.admin().set_secret(name, secret()).await.unwrap();
    }
    assert_refused(
        hub.admin().set_secret("A=B".into(), secret()).await,
        ErrorKind::Invalid,
        "letters",
    );
    assert_refused(
        hub.admin().set_secret("PATH".into(), secret()).await,
        ErrorKind::Conflict,
        "own environment",
    );
    hub.connected(&["wiki"]).await;
    assert_eq!(wiki.received().last().unwrap().headers["x-key"], "marker-51c0-secret");
}

#[tokio::test]
async fn the_detail_has_skipped_tools_repairs_warnings_and_a_plot() {
    let wiki = wiki().await;
    wiki.set_tools(vec![
        json!({"name": "list", "inputSchema": {"type": "array"}}),
        json!({"name": "bare", "inputSchema": {"properties": {"a b": {"type": "string"}}}}),
    ]);
    let hub = TestHub::start(json!({"wiki": wiki.config()}), &[("ada", "")])
        .await
        .connected(&["wiki"])
        .await;
    hub.agent("ada").await.call("wiki__bare", json!({})).await.unwrap();

    let detail = hub.admin().server("wiki".into()).await.unwrap();
    assert_eq!(
        (detail.target, detail.skipped[0].tool.as_str(), detail.repairs[0].tool.as_str()),
        (wiki.url(), "list", "bare")
    );
    assert!(
        detail.provider_warnings[0].note.contains("anthropic"),
        "{:?}",
        detail.provider_warnings
    );
    assert_eq!(detail.plot.points.iter().map(|point| point.calls).sum::<u32>(), 1);
}

#[tokio::test]
async fn the_operator_calls_a_server_by_its_own_names() {
    let mock = mock().await;
    let hub = TestHub::start(json!({"mock": mock.config()}), &[]).await.connected(&["mock"]).await;
    let call = async |server: &str, tool: &str, args: &str| {
        let args = Some(RawJson::parse(args).unwrap());
        hub.admin()
            .call(Call { server: server.into(), tool: tool.into(), args, timeout_ms: None })
            .await
    };

    let content = json!([{"type": "text", "text": "a"}, {"type": "image", "data": "AA=="}, {"type": "text", "text": "b"}]);
    let called =
        call("mock", "reply", &json!({"result": {"content": content}}).to_string()).await.unwrap();
    assert_eq!(
        (called.is_error, called.text.as_str(), called.images[0].mime_type.as_str()),
        (false, "a\nb", "image/png")
    );
    assert!(call("mock", "fail", "{}").await.unwrap().is_error);
    assert_refused(call("mock", "echo", "[]").await, ErrorKind::Invalid, "object");
    assert_refused(call("mock", "nothing", "{}").await, ErrorKind::Upstream, "nothing");
    assert_refused(call("mack", "echo", "{}").await, ErrorKind::Upstream, "did you mean `mock`?");
    assert!(
        hub.audit().await.iter().all(|row| row["agent"] == "operator" && row["door"] == "admin")
    );
}

#[tokio::test]
async fn the_playground_is_bound_by_the_agents_rules() {
    let (hub, wiki) = TestHub::with_wiki(&[("ada", "tools: {deny: [mcp__wiki__edit]}")]).await;
    let play = async |agent: Option<&str>| {
        hub.admin()
            .play(Play { agent: agent.map(Into::into), tool: EDIT.into(), arguments: None })
            .await
            .unwrap()
    };
    assert!(play(Some("ada")).await.is_error);
    assert_eq!(wiki.calls("edit"), 0);
    assert!(!play(None).await.is_error);
    assert_eq!(hub.outcomes().await, ["denied", "ok"]);
    assert!(hub.audit().await.iter().all(|row| row["door"] == "playground"));
}

#[tokio::test]
async fn an_entry_is_edited_without_showing_or_losing_its_secrets() {
    let wiki = wiki().await;
    let config = format!(
        "# mine\nmcp:\n  servers:\n    wiki:\n      url: {} # here\n      headers: {{x-key: 'marker-\"77e1-secret'}}\n      timeoutMs: 5000\n",
        wiki.url()
    );
    let hub = TestHub::with_files([("config.yaml", config)]).await;
    let admin = hub.admin();
    let read = admin.server_entry("wiki".into()).await.unwrap();
    assert!(!read.yaml.contains("77e1"), "{}", read.yaml);

    let with =
        |from, to| ServerEntry { yaml: read.yaml.replace(from, to), version: read.version.clone() };
    assert_refused(
        admin.edit_server("wiki".into(), with("5000", "soon")).await,
        ErrorKind::Invalid,
        "timeoutMs",
    );
    admin.edit_server("wiki".into(), with("5000", "7000")).await.unwrap();
    assert_refused(
        admin.edit_server("wiki".into(), with("5000", "9000")).await,
        ErrorKind::Conflict,
        "meantime",
    );
    let saved = hub.file("config.yaml");
    assert!(
        ["# mine", "# here", "timeoutMs: 7000"].iter().all(|kept| saved.contains(kept)),
        "{saved}"
    );
    assert_eq!(admin.reconnect("wiki".into()).await.unwrap().status.state, ServerState::Connected);
    assert_eq!(wiki.received().last().unwrap().headers["x-key"], "marker-\"77e1-secret");
}

#[tokio::test]
async fn a_server_that_is_disabled_or_removed_is_gone_at_once() {
    let (hub, _wiki) = TestHub::with_wiki(&[("ada", "")]).await;
    let (admin, ada) = (hub.admin(), hub.agent("ada").await);
    for enabled in [false, true] {
        admin.enable_server("wiki".into(), Enabled { enabled }).await.unwrap();
        assert_eq!(ada.sees("wiki__read").await, enabled);
    }
    admin.remove_server("wiki".into()).await.unwrap();
    assert!(!ada.sees("wiki__read").await && admin.status().await.unwrap().servers.is_empty());
    assert_refused(admin.remove_server("wiki".into()).await, ErrorKind::NotFound, "no server");
}
