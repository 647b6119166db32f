//! A server's `agents`: obeyed on every path, and kept true by the switches.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;
use somahub_api::{ErrorKind, GridQuery, NewAgent, Switch};

use super::{EDIT, READ, assert_refused, to, wiki};
use crate::support::{TestHub, entry, mock};

impl TestHub {
    fn agents_of(&self, server: &str) -> Vec<String> {
        let config = self.hub.home().config().unwrap();
        config.servers[server].agents.iter().flatten().map(ToString::to_string).collect()
    }
}

#[tokio::test]
async fn an_agent_that_is_left_out_reaches_nothing_of_the_server() {
    let pay = mock().await;
    let rules = "hubTools: true\ntoolSearch: true";
    let servers = json!({"pay": entry(&pay, json!({"agents": ["ada"]}))});
    let hub =
        TestHub::start(servers, &[("ada", rules), ("bo", rules)]).await.connected(&["pay"]).await;

    for (name, is_named) in [("ada", true), ("bo", false)] {
        let agent = hub.agent(name).await;
        let found = agent.call("find_tools", json!({"query": "echo"})).await.unwrap();
        let status = agent.call("server_status", json!({})).await.unwrap();
        let reached = [
            agent.call("pay__echo", json!({})).await.is_ok(),
            agent.scoped("pay").call("echo", json!({})).await.is_ok(),
            hub.hub.has_server(&agent.identity, "pay"),
            !agent.listed("resources/list", "uri").await.is_empty(),
            !agent.listed("prompts/list", "name").await.is_empty(),
            found.to_string().contains("pay__echo"),
            status.to_string().contains("pay"),
        ];
        assert_eq!(reached, [is_named; 7], "{name}");
    }
    let query = GridQuery { agent: Some("bo".into()), known_rows: None };
    let column = hub.admin().grid(query).await.unwrap().columns.remove(0);
    assert!(column.verdicts.iter().any(|verdict| verdict.rule == "not in the server's `agents`"));
    assert_eq!(hub.admin().status().await.unwrap().servers["pay"].affected_agents, ["ada"]);
}

#[tokio::test]
async fn switches_and_removals_keep_the_list_true() {
    for rules in ["kind: chat\n", "kind: builder\n"] {
        let wiki = wiki().await;
        let servers = json!({"wiki": entry(&wiki, json!({"agents": []}))});
        let hub = TestHub::start(servers, &[("bo", rules)]).await.connected(&["wiki"]).await;
        let (admin, bo) = (hub.admin(), hub.agent("bo").await);
        let flip = |switch, row| admin.toggle_tools("bo".into(), to(switch, &[row]));
        let seen = async || [bo.sees("wiki__read").await, bo.sees("wiki__edit").await];

        let shown = flip(Switch::Shown, READ).await.unwrap();
        assert_eq!((seen().await, hub.agents_of("wiki")), ([true, false], vec!["bo".into()]));
        admin.undo(shown.undo.unwrap()).await.unwrap();
        assert_eq!((seen().await, hub.agents_of("wiki").len()), ([false; 2], 0));
        assert_eq!(hub.file("agents/bo/agent.yaml"), rules);

        flip(Switch::Shown, EDIT).await.unwrap();
        flip(Switch::Hidden, EDIT).await.unwrap();
        assert_eq!((seen().await, hub.agents_of("wiki").len()), ([false; 2], 0));

        let (read, edit) = tokio::join!(flip(Switch::Shown, READ), flip(Switch::Shown, EDIT));
        assert!(read.is_ok() && edit.is_ok() && seen().await == [true; 2]);
        admin.remove_agent("bo".into()).await.unwrap();
        assert!(hub.agents_of("wiki").is_empty());
        admin.add_agent(NewAgent { name: "bo".into(), ..NewAgent::default() }).await.unwrap();
        assert!(!hub.agent("bo").await.sees("wiki__read").await);
    }
}

#[tokio::test]
async fn a_config_that_cannot_be_written_still_lets_a_server_be_hidden() {
    let wiki = wiki().await;
    let servers = json!({"wiki": entry(&wiki, json!({"agents": ["ada"]}))});
    let hub = TestHub::start(servers, &[("ada", ""), ("bo", "")]).await.connected(&["wiki"]).await;
    fs::set_permissions(hub.hub.home().config_file(), fs::Permissions::from_mode(0o400)).unwrap();

    let shown = hub.admin().toggle_tools("bo".into(), to(Switch::Shown, &[READ])).await;
    assert_refused(shown, ErrorKind::Conflict, "read-only");
    assert_eq!(hub.file("agents/bo/agent.yaml"), "");
    hub.admin().toggle_tools("ada".into(), to(Switch::Hidden, &[READ, EDIT])).await.unwrap();
    assert!(hub.file("agents/ada/agent.yaml").contains("servers:"));
}

#[tokio::test]
async fn a_linked_file_is_named_in_the_grid_and_in_the_refusal() {
    let (hub, _wiki) = TestHub::with_wiki(&[("ada", "")]).await;
    std::os::unix::fs::symlink("ada", hub.home.path().join("agents/bo")).unwrap();
    let grid = hub.admin().grid(GridQuery::default()).await.unwrap();
    assert_eq!(grid.columns[0].shared_with, ["bo"]);
    let hidden = hub.admin().toggle_tools("ada".into(), to(Switch::Hidden, &[READ])).await;
    assert_refused(hidden, ErrorKind::Conflict, "also that of bo");
}
