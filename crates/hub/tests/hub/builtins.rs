//! The built-in tools as the hub offers them: only to agents that could use them.

use std::fs;

use serde_json::{Value, json};
use somahub_api::QuestionAnswer;
use tempfile::TempDir;

use crate::support::{TestHub, mock, text, until};

#[tokio::test]
async fn a_tool_is_offered_only_where_it_could_work() {
    let workspace = TempDir::new().unwrap();
    let equipped = json!({"workspace": {"path": workspace.path()}, "hubTools": true}).to_string();
    let files = [
        ("config.yaml", "feedback:\n  webhook: {url: '${SOMAHUB_TEST_UNSET}'}\n"),
        ("agents/plain/agent.yaml", ""),
        ("agents/equipped/agent.yaml", &equipped),
    ];
    let hub = TestHub::with_files(files).await;
    let (plain, equipped) = (hub.agent("plain").await, hub.agent("equipped").await);

    assert_eq!(plain.tools().await, ["time_now", "info", "read_result", "skill", "skill_list"]);
    assert!(plain.call("file_list", json!({"path": "."})).await.is_err());
    assert!(equipped.sees("file_read").await && equipped.sees("propose_server").await);
    let problems = hub.admin().check().await.unwrap();
    assert!(
        problems.iter().any(|problem| problem.message.contains("`feedback` tools are not offered"))
    );

    hub.write("config.yaml", "web: {}\n");
    until("web_fetch", async || plain.sees("web_fetch").await.then_some(())).await;
    assert!(!plain.sees("web_search").await);
}

#[tokio::test]
async fn info_counts_the_callers_own_view() {
    let wiki = mock().await;
    let rules = [("ada", "tools: {allow: [info, mcp__wiki__echo, 'mcp__wiki__:prompts']}")];
    let hub =
        TestHub::start(json!({"wiki": wiki.config()}), &rules).await.connected(&["wiki"]).await;

    let info = hub.agent("ada").await.call("info", json!({})).await.unwrap();

    let info: Value = serde_json::from_str(text(&info)).unwrap();
    assert_eq!(info["capabilities"], json!({"tools": 2, "resources": 0, "prompts": 1}));
}

#[tokio::test]
async fn a_builder_writes_its_plan_and_gets_its_answer() {
    let workspace = TempDir::new().unwrap();
    let rules = json!({"kind": "builder", "workspace": {"path": workspace.path()}}).to_string();
    let hub = TestHub::start(json!({}), &[("bob", &rules)]).await;
    let bob = hub.agent("bob").await;

    bob.call("plan_write", json!({"content": "# Plan"})).await.unwrap();
    assert_eq!(fs::read_to_string(workspace.path().join("PLAN.md")).unwrap(), "# Plan");

    let ask = bob.call(
        "ask_user",
        json!({"question": "Which?", "options": [{"label": "A"}, {"label": "B"}]}),
    );
    let answer = async {
        let question =
            until("the question", async || hub.admin().inbox().await.unwrap().questions.pop())
                .await;
        let answer = QuestionAnswer { answers: vec!["B".into()], text: None };
        hub.admin().answer_question(question.id, answer).await.unwrap();
    };
    let result: Value = serde_json::from_str(text(&tokio::join!(ask, answer).0.unwrap())).unwrap();
    assert_eq!(result, json!({"answered": true, "answers": ["B"]}));
}

#[tokio::test]
async fn no_tool_is_offered_that_could_never_run_and_no_other_goes_with_it() {
    let around = std::env::temp_dir();
    let hub = TestHub::with_files([
        ("config.yaml", "exec:\nweb: {brave: {apiKey: '${UNSET_KEY}'}}".into()),
        ("agents/inside/agent.yaml", "workspace: {path: work}".into()),
        ("agents/around/agent.yaml", format!("workspace: {{path: {}}}", around.display())),
        ("agents/mason/agent.yaml", "{kind: builder, hubTools: true}".into()),
    ])
    .await;
    let (inside, around) = (hub.agent("inside").await, hub.agent("around").await);
    assert!(!inside.sees("file_read").await && !inside.sees("exec").await);
    assert!(around.sees("file_read").await && !around.sees("exec").await);
    assert!(inside.sees("web_fetch").await && !inside.sees("web_search").await);
    assert!(hub.agent("mason").await.sees("server_status").await);
    let said = format!("{:?}", hub.admin().check().await.unwrap());
    assert!(said.contains("inside the hub's home") && said.contains("UNSET_KEY"), "{said}");
}

#[tokio::test]
async fn a_credential_file_in_a_workspace_cannot_be_read() {
    let workspace = tempfile::TempDir::new().unwrap();
    let file = workspace.path().join("login.json");
    std::fs::write(&file, "{}").unwrap();
    let auth = json!({"type": "oauth-refresh", "credentialFile": file, "credentialKey": "a",
                      "tokenEndpoint": "http://127.0.0.1:1"});
    let rules = format!("workspace: {{path: {}}}", workspace.path().display());
    for enabled in [json!(false), json!("a mistake, which parks the entry")] {
        let wiki = json!({"url": "http://127.0.0.1:1", "enabled": enabled, "auth": auth});
        let hub = TestHub::start(json!({"wiki": wiki}), &[("ada", &rules)]).await;
        let read = hub.agent("ada").await.call("file_read", json!({"path": "login.json"})).await;
        assert!(format!("{read:?}").contains("protected"), "{read:?}");
    }
}

#[tokio::test]
async fn a_plan_is_written_to_a_file_only_as_the_rules_allow() {
    let guard = json!({"tools": ["file_write"], "arguments": {"properties": {"path": {"const": "notes.md"}}}});
    for (key, rule, rows) in [
        ("tools", json!({"deny": ["file_write"]}), vec!["ok"]),
        ("guards", json!([guard]), vec!["ok", "denied"]),
    ] {
        let workspace = TempDir::new().unwrap();
        let rules = json!({"kind": "builder", "workspace": {"path": workspace.path()}, key: rule});
        let hub = TestHub::start(json!({}), &[("bob", &rules.to_string())]).await;

        let saved = hub.agent("bob").await.call("plan_write", json!({"content": "# Plan"})).await;

        assert!(text(&saved.unwrap()).contains("kept by the hub"));
        assert!(!workspace.path().join("PLAN.md").exists());
        assert_eq!(hub.admin().work("bob".into()).await.unwrap().plan.unwrap(), "# Plan");
        assert_eq!(hub.outcomes().await, rows);
    }
}
