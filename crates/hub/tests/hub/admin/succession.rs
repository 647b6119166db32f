//! A name passes nothing on, and a renaming voids no rule, whether or not a hub saw the edit.

use std::fs;

use serde_json::{Value, json};
use somahub_api::{AddServers, ErrorKind, SettleRules, Source, Switch};
use somahub_hub::Mode;
use somahub_store::{Allowance, now_ms};

use super::{READ, adding::pasted, assert_refused, to, wiki};
use crate::support::{TestHub, config, entry, until};

const BUILDER: &str = "kind: builder\ntools: {allow: [mcp__wiki__read]}\n";

impl TestHub {
    /// Edits the home while no hub runs, and starts one.
    async fn after(self, edit: impl FnOnce(&Self)) -> Self {
        self.hub.shutdown().await;
        edit(&self);
        Self::open(self.home, Mode::Serve).await
    }

    async fn with_servers(self, servers: Value) -> Self {
        self.after(|hub| hub.write("config.yaml", &config(servers))).await
    }
}

#[tokio::test]
async fn a_renamed_server_is_held_back_until_the_rules_are_carried_over() {
    let guard = "guards: [{tools: ['wiki__*'], arguments: {required: [never]}}]";
    let agents = [
        ("ada", "tools: {deny: [wiki__edit]} # mine\n"),
        ("bo", "servers: {deny: [wiki]}"),
        ("cy", guard),
        ("di", ""),
        ("bob", BUILDER),
    ];
    let (hub, wiki) = TestHub::with_wiki(&agents).await;
    hub.write("config.yaml", &config(json!({"notes": wiki.config()})));
    let hub = hub.connected(&["notes"]).await.restart().await.connected(&["notes"]).await;
    let readers = async || {
        let mut readers = Vec::new();
        for (name, _) in agents {
            let called = hub.agent(name).await.call("notes__read", json!({"page": "a"})).await;
            readers.extend(called.is_ok_and(|result| result["isError"] != true).then_some(name));
        }
        readers
    };

    assert_eq!(readers().await, ["di"]);
    let held = hub.admin().status().await.unwrap().servers["notes"].held_back.clone().unwrap();
    assert_eq!((&*held.was, held.agents.join(" ")), ("wiki", "ada bo cy".into()));
    let shown = hub.admin().toggle_tools("ada".into(), to(Switch::Shown, &["notes__read"])).await;
    assert_refused(shown, ErrorKind::Conflict, "server carry notes");

    hub.admin().settle_rules("notes".into(), SettleRules { drop: false }).await.unwrap();
    assert_eq!(readers().await, ["ada", "di", "bob"]);
    assert_eq!(hub.file("agents/ada/agent.yaml"), "tools: {deny: [notes__edit]} # mine\n");
    let again = hub.admin().settle_rules("notes".into(), SettleRules::default()).await;
    assert_refused(again, ErrorKind::Conflict, "not held back");
}

#[tokio::test]
async fn a_server_renamed_while_no_hub_ran_is_held_back_until_the_rules_are_dropped() {
    let (hub, wiki) =
        TestHub::with_wiki(&[("ada", "ask: ['mcp__wi*']\ntools: {deny: [wiki__edit]}")]).await;
    let hub = hub.with_servers(json!({"notes": wiki.config()})).await.connected(&["notes"]).await;
    assert!(!hub.agent("ada").await.sees("notes__read").await);
    hub.admin().settle_rules("notes".into(), SettleRules { drop: true }).await.unwrap();
    let hub = hub.restart().await.connected(&["notes"]).await;
    assert!(hub.agent("ada").await.sees("notes__edit").await);
}

#[tokio::test]
async fn a_server_added_under_an_old_name_inherits_no_grant() {
    for agents in [None, Some(vec!["ada".to_owned()])] {
        let (hub, old) = TestHub::with_wiki(&[("ada", ""), ("bob", BUILDER)]).await;
        let admin = hub.admin();
        admin.toggle_tools("ada".into(), to(Switch::Hidden, &[READ, super::EDIT])).await.unwrap();
        admin.remove_server("wiki".into()).await.unwrap();
        let source = Source { name: Some("wiki".into()), ..pasted(&old.url()) };
        let is_ticked = agents.is_some();
        admin.add_servers(AddServers { source, only: None, agents }).await.unwrap();

        let hub = hub.connected(&["wiki"]).await;
        let bob = hub.agent("bob").await;
        assert!(!bob.sees("wiki__read").await);
        assert_eq!(hub.agent("ada").await.sees("wiki__read").await, is_ticked);
        admin.toggle_tools("bob".into(), to(Switch::Shown, &[super::EDIT])).await.unwrap();
        assert!(bob.sees("wiki__edit").await && !bob.sees("wiki__read").await);
    }
}

#[tokio::test]
async fn a_server_put_back_by_hand_is_the_same_and_another_is_not() {
    let ((hub, old), new) = (TestHub::with_wiki(&[("bob", BUILDER)]).await, wiki().await);
    let (agent, tool, granted_by) = ("bob".into(), READ.into(), "kim".into());
    let allowance = Allowance { agent, tool, granted_by, until_ms: now_ms() + 3_600_000 };
    hub.hub.store().grant_allowance(&allowance).await.unwrap();

    let mut hub = hub;
    for (server, is_same) in [(&old, true), (&new, false)] {
        hub =
            hub.with_servers(json!({})).await.with_servers(json!({"wiki": server.config()})).await;
        hub = hub.connected(&["wiki"]).await;
        assert_eq!(hub.agent("bob").await.sees("wiki__read").await, is_same);
        assert_eq!(hub.admin().inbox().await.unwrap().grants.len(), usize::from(is_same));
    }
    hub.admin().settle_rules("wiki".into(), SettleRules { drop: false }).await.unwrap();
    assert!(hub.agent("bob").await.sees("wiki__read").await);
}

#[tokio::test]
async fn an_agent_deleted_by_hand_leaves_no_token_and_no_name() {
    for is_hub_running in [true, false] {
        let wiki = wiki().await;
        let servers = json!({"wiki": entry(&wiki, json!({"agents": ["ada"]}))});
        let mut hub = TestHub::start(servers, &[("ada", ""), ("bo", "")]).await;
        let old = hub.agent("ada").await;
        let delete =
            |hub: &TestHub| fs::remove_dir_all(hub.home.path().join("agents/ada")).unwrap();
        if is_hub_running {
            delete(&hub);
        } else {
            hub = hub.after(delete).await;
        }
        until("the name to go", async || (!hub.file("config.yaml").contains("ada")).then_some(()))
            .await;

        let hub = hub.after(|hub| hub.write("agents/ada/agent.yaml", "")).await;
        assert!(
            !hub.hub.is_current(&old.identity) && hub.admin().tokens().await.unwrap().is_empty()
        );
        assert!(!hub.connected(&["wiki"]).await.agent("ada").await.sees("wiki__read").await);
    }
}

#[tokio::test]
async fn a_copy_is_held_back_once_its_original_goes_and_a_switch_made_meanwhile_lasts() {
    let (hub, wiki) = TestHub::with_wiki(&[("ada", "tools: {deny: [wiki__edit]}\n")]).await;
    let hub = hub.with_servers(json!({"wiki": wiki.config(), "notes": wiki.config()})).await;
    let hub = hub.with_servers(json!({"notes": wiki.config()})).await.connected(&["notes"]).await;
    let ada = hub.agent("ada").await;
    assert!(!ada.sees("notes__edit").await);

    hub.admin().toggle_tools("ada".into(), to(Switch::Hidden, &["notes__read"])).await.unwrap();
    hub.admin().settle_rules("notes".into(), SettleRules { drop: true }).await.unwrap();

    assert!(!ada.sees("notes__read").await);
}
