//! The home's files under a running hub: deleted, or unreadable for a while.

use std::fs;

use serde_json::json;

use crate::support::{Home, RunningHub, until};

async fn has_time(hub: &RunningHub, token: &str) -> Option<bool> {
    let response = hub.get("/v1/tools").bearer_auth(token).send().await.unwrap();
    response.status().is_success().then_some(response.text().await.unwrap().contains("time_now"))
}

#[tokio::test]
async fn without_its_lock_file_a_hub_is_still_found_and_still_alone() {
    let home = Home::new();
    let token = home.agent("ada", "").await;
    let mut hub = home.serve().await;
    let delete = || fs::remove_file(home.path("hub.lock")).unwrap();

    delete();
    fs::remove_file(home.path("admin.token")).unwrap();
    home.ok(&["agent", "revoke", "ada"]).await;
    assert_eq!(has_time(&hub, &token).await, None);
    delete();
    assert!(home.fails(&["serve", "--port", "0"]).await.contains("already running"));
    delete();
    assert_eq!(home.json(&["status"]).await["servers"], json!({}));

    fs::rename(home.path(""), home.beside("moved")).unwrap();
    assert!(!hub.exit().await.success() && hub.log().contains("the home is gone"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_rule_added_while_the_hub_is_out_of_descriptors_is_obeyed_once_it_has_some() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

    let home = Home::new();
    let token = home.agent("ada", "").await;
    let mut hub = home.serve().await;
    assert_eq!(has_time(&hub, &token).await, Some(true));

    let none = Rlimit { current: Some(0), ..getrlimit(Resource::Nofile) };
    let usual = prlimit(Some(hub.pid()), Resource::Nofile, none).unwrap();
    home.write("agents/ada/agent.yaml", "tools: {deny: [time_now]}");
    home.write("agents/bo/agent.yaml", "");
    home.write("somahub.env", "T_URL=http://127.0.0.1:1");
    home.configure(&json!({"mcp": {"servers": {"late": {"url": "${T_URL}", "enabled": false}}}}));
    let has_failed = |file| hub.log().contains(&format!("{file}: cannot be read"));
    until("the failures", async || {
        (has_failed("agent.yaml") && has_failed("config.yaml")).then_some(())
    })
    .await;

    prlimit(Some(hub.pid()), Resource::Nofile, usual).unwrap();
    until("the rule", async || (has_time(&hub, &token).await == Some(false)).then_some(())).await;
    hub.server_becomes("late", "disabled").await;
    until("the rest", async || {
        let is_whole = hub.read_json("/mcp/status").await["configProblem"].is_null();
        (is_whole && hub.read("/agents").await.contains("\"bo\"")).then_some(())
    })
    .await;
    hub.stop().await;
}

#[tokio::test]
async fn a_file_that_cannot_be_read_is_shown_until_it_can() {
    let home = Home::new();
    home.write("../elsewhere/secrets/somahub.env", "T_URL=http://127.0.0.1:1");
    home.configure(&json!({"mcp": {"servers": {"late": {"url": "${T_URL}"}}}}));
    // Nothing watches a folder that is not there yet, so only trying again finds the file.
    std::os::unix::fs::symlink("../mount/secrets/somahub.env", home.path("somahub.env")).unwrap();
    let mut hub = home.serve().await;
    let status = hub.read_json("/mcp/status").await;
    assert_eq!(status["configProblem"]["file"], "somahub.env");
    assert_eq!(status["servers"]["late"]["missingVariables"], json!(["T_URL"]));

    fs::rename(home.beside("elsewhere"), home.beside("mount")).unwrap();
    until("the file", async || {
        let status = hub.read_json("/mcp/status").await;
        let is_missing = status["servers"]["late"].to_string().contains("T_URL");
        (status["configProblem"].is_null() && !is_missing).then_some(())
    })
    .await;
    hub.stop().await;
}

#[tokio::test]
async fn one_command_carries_the_rules_over_to_a_renamed_server() {
    let (home, mock) = Home::with_mock().await;
    home.agent("ada", "tools: {deny: [mock__echo]}\n").await;
    home.configure(&json!({"mcp": {"servers": {"other": mock.config()}}}));
    let checked = home.run(&["check"], "").await.stdout;
    assert!(String::from_utf8(checked).unwrap().contains("`other` is held back from ada"));
    home.ok(&["server", "carry", "other"]).await;
    assert_eq!(home.read("agents/ada/agent.yaml"), "tools: {deny: [other__echo]}\n");
}
