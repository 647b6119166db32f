//! The calls that the demo's agents make at the start, so that Activity and the Inbox have life.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use somahub_api::{Admin, NewToken, TokenRole};
use somahub_gateway::State;
use somahub_hub::{Hub, server::Server, snapshot::Group};
use somahub_kit::provider::{Provider, Request};
use somahub_wire::{Method, Object};

type Part = Vec<(&'static str, Value)>;

pub(super) async fn start(hub: &Hub, admin: &dyn Admin) -> Result<()> {
    for (agent, part) in [("ada", ada()), ("scout", scout()), ("mason", mason())] {
        let (holder, label) = (agent.to_owned(), Some("demo".to_owned()));
        let token = NewToken { role: TokenRole::Agent, holder, label, ..NewToken::default() };
        let issued = admin.issue_token(token).await?;
        let caller = hub.agent_for(&issued.secret, None).context("a new token is unknown")?;
        let hub = hub.clone();
        tokio::spawn(async move {
            while hub.snapshot().catalogue.groups().any(|group| has_yet_to_list(group)) {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            // Some calls are meant to fail, and the audit has every outcome.
            hub.serve(Request::new(Method::ListTools, Object::new(), caller.clone())).await.ok();
            for (tool, arguments) in part {
                hub.serve(Request::call_tool(tool, arguments.into(), caller.clone())).await.ok();
            }
        });
    }
    Ok(())
}

fn has_yet_to_list(group: &Group) -> bool {
    let is_starting = |server: &Server| {
        matches!(server.upstream.best_health().state, State::Pending | State::Connected)
    };
    group.discovered().is_none() && group.server().is_some_and(|server| is_starting(server))
}

/// Ends on a call that waits for approval.
fn ada() -> Part {
    let standup = "# Stand-up\n\n- The importer is done.\n- The release waits for the changelog.\n";
    vec![
        ("time_now", json!({"timezone": "Europe/Vienna"})),
        ("skill", json!({"name": "meeting-notes"})),
        ("notes__write", json!({"title": "stand-up", "text": standup})),
        ("notes__write", json!({"title": "old-ideas", "text": "Rewrite everything."})),
        ("notes__search", json!({"query": "release"})),
        ("maths__statistics", json!({"numbers": [12, 15, 9, 22, 17]})),
        ("dice__pick", json!({"choices": ["pizza", "ramen", "falafel"]})),
        ("notes__delete", json!({"title": "old-ideas"})),
    ]
}

/// Has a call that fails, and one that its rules refuse.
fn scout() -> Part {
    vec![
        ("notes__list", json!({})),
        ("notes__read", json!({"title": "roadmap"})),
        ("maths__convert", json!({"length": 26.2, "from": "mile", "to": "kilometre"})),
        ("maths__factorize", json!({"number": 600_851_475_143_u64})),
        ("notes__write", json!({"title": "findings", "text": "Nothing yet."})),
    ]
}

/// Ends on a question.
fn mason() -> Part {
    let todos = json!([
        {"content": "Read the stand-up notes", "status": "completed"},
        {"content": "Choose the version number", "status": "in_progress", "priority": "high"},
        {"content": "Write the changelog", "status": "pending"},
    ]);
    let options = json!([
        {"label": "1.4.0", "description": "The importer is a new feature"},
        {"label": "2.0.0", "description": "It also changes the file format"},
    ]);
    let plan =
        "# Release\n\n1. Collect the changes.\n2. Choose a version.\n3. Write the changelog.\n";
    vec![
        ("plan_write", json!({"content": plan})),
        ("notes__search", json!({"query": "importer"})),
        ("todo_write", json!({"todos": todos})),
        ("ask_user", json!({"question": "Which version is the next release?", "options": options})),
    ]
}
