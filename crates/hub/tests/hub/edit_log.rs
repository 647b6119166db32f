//! An edit on disk has a row that says what changed. A click has only its own.

use serde_json::{Value, json};
use somahub_api::{NewAgent, Toggle};
use somahub_hub::Mode;

use crate::support::{TestHub, config, until};

const RULES: &str = "agents/ada/agent.yaml";

async fn edits(hub: &TestHub) -> Vec<Value> {
    hub.change_rows().await.into_iter().filter(|row| row["tool"] == "file.edit").collect()
}

async fn until_edit(hub: &TestHub, index: usize) -> Value {
    until("its row", async || edits(hub).await.get(index).cloned()).await
}

#[tokio::test]
async fn an_edit_on_disk_has_a_row_and_a_click_has_only_its_own() {
    let hub = TestHub::start(json!({}), &[("ada", "tools: {deny: [exec, ask_user]}\n")]).await;
    let admin = hub.admin();
    let hide: Toggle =
        serde_json::from_value(json!({"names": ["time_now"], "visible": false})).unwrap();

    // The click comes before the hub has heard of the edit.
    hub.write(RULES, "# Reworded.\ntools:\n  deny:\n    - ask_user\nask: [exec]\n");
    admin.toggle_tools("ada".into(), hide).await.unwrap();
    admin.add_agent(NewAgent { name: "bo".into(), ..NewAgent::default() }).await.unwrap();
    admin.remove_agent("bo".into()).await.unwrap();
    let row = until_edit(&hub, 0).await;
    let details = json!({"file": RULES, "added": ["ask: exec"], "removed": ["tools.deny: exec"]});
    assert_eq!((&row["door"], &row["arguments"]["details"]), (&json!("disk"), &details));

    admin.add_agent(NewAgent { name: "cy".into(), ..NewAgent::default() }).await.unwrap();
    let hub = hub.restart().await;
    assert_eq!(edits(&hub).await.len(), 1);
}

#[tokio::test]
async fn edits_made_while_no_hub_ran_have_rows_at_the_next_start() {
    let hub = TestHub::start(json!({}), &[("ada", "ask: [exec]"), ("bo", "")]).await;
    hub.hub.shutdown().await;
    hub.write(RULES, "");
    hub.write("agents/cy/agent.yaml", "kind: builder");
    std::fs::remove_dir_all(hub.home.path().join("agents/bo")).unwrap();

    let rows = edits(&TestHub::open(hub.home, Mode::Offline).await).await;
    let expected = [
        "Edited agents/ada/agent.yaml on disk; removed ask: exec",
        "Removed agents/bo/agent.yaml on disk",
        "Created agents/cy/agent.yaml on disk; added kind: builder",
    ];
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["arguments"]["summary"])), expected);
}

#[tokio::test]
async fn a_changed_secret_shows_as_changed_and_never_as_itself() {
    let servers = |secret: &str| {
        let (url, args) =
            (format!("https://me:{secret}@db.example"), ["--token", secret, "--fast"]);
        json!({"db": {"enabled": false, "command": "db", "args": args, "env": {"X": secret}, "note": url}})
    };
    let hub = TestHub::start(servers("marker-Xk29-old-7Qp1"), &[]).await;
    hub.write("config.yaml", &config(servers("marker-Xk29-new-7Qp1")));

    let row = until_edit(&hub, 0).await;
    let (details, outlines) =
        (&row["arguments"]["details"], hub.hub.store().outlines().await.unwrap());
    assert_eq!((&row["server"], &details["added"]), (&json!("db"), &details["removed"]));
    assert_eq!(details["added"][0], "mcp.servers.db.args: [--token, [REDACTED], --fast]");
    assert!(!format!("{row} {outlines:?}").contains("marker"), "{row}");
}
