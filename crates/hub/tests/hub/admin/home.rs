//! The home as a whole: checked, copied, and worked on with no hub running.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;
use somahub_api::{Backup, ErrorKind, NewAgent, NewToken, SearchModel, Severity, Switch};
use somahub_hub::Mode;
use tempfile::TempDir;

use super::{EDIT, assert_refused, to};
use crate::support::TestHub;

#[tokio::test]
async fn check_names_each_problem_once_with_its_line() {
    let agents = [
        ("ada", "skills: {deny: [none]}\ntools:\n  deny: [mcp__wiki__edti]\n"),
        ("bo", "\ntool: {}\n"),
    ];
    let (hub, _wiki) = TestHub::with_wiki(&agents).await;
    let problems = hub.admin().check().await.unwrap();
    let places: Vec<_> = problems
        .iter()
        .map(|problem| (problem.file.as_str(), problem.line, problem.severity))
        .collect();
    let ada = |line| ("agents/ada/agent.yaml", Some(line), Severity::Warning);
    assert_eq!(places, [ada(1), ada(3), ("agents/bo/agent.yaml", Some(2), Severity::Error)]);
    assert!(problems[1].message.contains("did you mean `mcp__wiki__edit`?"));
}

#[tokio::test]
async fn a_backup_of_a_running_hub_opens_as_a_home() {
    let (hub, _wiki) = TestHub::with_wiki(&[("ada", "")]).await;
    let (elsewhere, copy) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    fs::write(elsewhere.path().join("notes.md"), "kept").unwrap();
    symlink(elsewhere.path(), hub.home.path().join("linked")).unwrap();
    symlink("nowhere", hub.home.path().join("dangling")).unwrap();
    let secret = hub
        .admin()
        .issue_token(NewToken { holder: "ada".into(), ..NewToken::default() })
        .await
        .unwrap()
        .secret;
    hub.agent("ada").await.call(EDIT, json!({})).await.unwrap();

    let back_up = async |to: &std::path::Path| {
        hub.admin().backup(Backup { to: to.display().to_string() }).await
    };
    assert_refused(back_up(copy.path()).await, ErrorKind::Invalid, "exists already");
    assert_refused(
        back_up(&hub.home.path().join("copy")).await,
        ErrorKind::Invalid,
        "inside the home",
    );
    fs::remove_dir(copy.path()).unwrap();
    back_up(copy.path()).await.unwrap();

    drop(elsewhere);
    let copy = TestHub::open(copy, Mode::Offline).await;
    assert!(copy.hub.agent_for(&secret, None).is_some());
    assert_eq!(
        (copy.outcomes().await, copy.file("linked/notes.md")),
        (vec!["ok".into()], "kept".into())
    );
}

#[tokio::test]
async fn what_needs_no_server_works_offline() {
    let (TestHub { hub, home, .. }, wiki) = TestHub::with_wiki(&[]).await;
    hub.shutdown().await;
    let received = wiki.received().len();
    let hub = TestHub::open(home, Mode::Offline).await;
    let admin = hub.admin();

    admin.add_agent(NewAgent { name: "ada".into(), ..NewAgent::default() }).await.unwrap();
    admin.toggle_tools("ada".into(), to(Switch::Hidden, &[EDIT])).await.unwrap();
    admin.set_search_model(SearchModel { model: Some("models/mine".into()) }).await.unwrap();
    assert!(
        hub.file("agents/ada/agent.yaml").contains(EDIT)
            && hub.file("config.yaml").contains("models/mine")
    );
    assert_refused(admin.reconnect("wiki".into()).await, ErrorKind::Offline, "somahub serve");
    assert_eq!(wiki.received().len(), received);
}
