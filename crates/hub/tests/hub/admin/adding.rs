//! From a paste or a client's file to a server that the ticked agents have.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;
use somahub_api::{AddServers, ErrorKind, ServerState, Source, TryServer};
use somahub_testkit::Mock;
use tempfile::TempDir;

use super::{assert_refused, wiki};
use crate::support::TestHub;

const SECRET: &str = "marker-3b9d-0123456789abcdef";

fn client_config(wiki: &Mock) -> String {
    json!({"mcpServers": {"My_Wiki": {"url": wiki.url(), "headers": {"Authorization": format!("Bearer {SECRET}")}}}}).to_string()
}

fn pasted(text: &str) -> Source {
    Source { text: Some(text.into()), ..Source::default() }
}

fn for_agents(source: Source, agents: &[&str]) -> AddServers {
    AddServers {
        source,
        only: None,
        agents: Some(agents.iter().map(ToString::to_string).collect()),
    }
}

#[tokio::test]
async fn a_paste_is_shown_then_tried_and_only_then_saved() {
    let (wiki, hub) = (wiki().await, TestHub::start(json!({}), &[("ada", "")]).await);
    let (admin, source, before) =
        (hub.admin(), pasted(&client_config(&wiki)), hub.file("config.yaml"));

    let preview = admin.preview_servers(source.clone()).await.unwrap();
    assert_eq!(
        (preview.servers[0].name.as_str(), &preview.servers[0].target),
        ("my-wiki", &wiki.url())
    );
    assert!(!json!(preview).to_string().contains(SECRET) && wiki.received().is_empty());

    let trial = admin
        .try_server(TryServer { source: source.clone(), server: "my-wiki".into() })
        .await
        .unwrap();
    assert_eq!((trial.status.state, trial.tools.len()), (ServerState::Connected, 2));
    assert_eq!(wiki.received()[0].headers["authorization"], format!("Bearer {SECRET}"));
    assert_eq!(hub.file("config.yaml"), before);

    let added = admin.add_servers(for_agents(source.clone(), &["ada"])).await.unwrap();
    assert!(hub.file("config.yaml").contains(&format!("${{{}}}", added.secrets[0])));
    assert!(!hub.file("config.yaml").contains(SECRET) && hub.file("somahub.env").contains(SECRET));
    hub.agent("ada").await.call("my-wiki__read", json!({})).await.unwrap();

    let again = admin.add_servers(for_agents(source, &[])).await.unwrap();
    assert!(again.servers.is_empty() && again.notes[0].contains("there already"), "{again:?}");
}

#[tokio::test]
async fn a_failed_trial_says_why() {
    let hub = TestHub::start(json!({}), &[]).await;
    let source =
        Source { name: Some("broken".into()), ..pasted("sh -c 'echo no such flag >&2; exit 2'") };
    let status =
        hub.admin().try_server(TryServer { source, server: "broken".into() }).await.unwrap().status;
    assert_eq!(
        (status.exit_code, status.stderr_tail.last().unwrap().as_str()),
        (Some(2), "no such flag")
    );
    assert_refused(
        hub.admin().preview_servers(pasted("{\n\"mcpServers\": [}")).await,
        ErrorKind::Invalid,
        "line 2",
    );
}

#[tokio::test]
async fn only_the_ticked_agents_get_a_new_server() {
    let builder = "kind: builder\n";
    let agents = [
        ("ada", ""),
        ("bo", ""),
        ("bob", builder),
        ("cob", builder),
        ("cy", "tools: {deny: [toolset:time]}"),
    ];
    let (wiki, hub) = (wiki().await, TestHub::start(json!({}), &agents).await);
    let source = Source { name: Some("wiki".into()), ..pasted(&wiki.url()) };

    let added = hub.admin().add_servers(for_agents(source, &["ada", "bob"])).await.unwrap();
    assert_eq!(
        added.notes,
        ["cy has hand-written rules, by which it gets wiki. Edit them to change that."]
    );
    for (agent, has_it) in [("ada", true), ("bo", false), ("bob", true), ("cob", false)] {
        assert_eq!(hub.agent(agent).await.sees("wiki__read").await, has_it, "{agent}");
    }
}

#[tokio::test]
async fn nothing_is_added_when_another_agent_cannot_be_denied() {
    let rules = "kind: chat\n";
    let (wiki, hub) =
        (wiki().await, TestHub::start(json!({}), &[("ada", rules), ("bo", rules)]).await);
    let locked = hub.home.path().join("agents/bo/agent.yaml");
    fs::set_permissions(locked, fs::Permissions::from_mode(0o400)).unwrap();

    assert_refused(
        hub.admin().add_servers(for_agents(pasted(&wiki.url()), &[])).await,
        ErrorKind::Conflict,
        "read-only",
    );
    assert!(hub.admin().status().await.unwrap().servers.is_empty());
    assert_eq!(hub.file("agents/ada/agent.yaml"), rules);
}

#[tokio::test]
async fn a_clients_file_is_found_and_imported_but_not_changed() {
    let (wiki, hub, user) =
        (wiki().await, TestHub::start(json!({}), &[]).await, TempDir::new().unwrap());
    hub.service.look_for_clients_in(user.path());
    fs::create_dir(user.path().join(".cursor")).unwrap();
    fs::write(user.path().join(".cursor/mcp.json"), client_config(&wiki)).unwrap();

    let files = hub.admin().client_files().await.unwrap();
    let [file] = &files[..] else { panic!("{files:?}") };
    assert_eq!(
        (file.client.as_str(), &file.new_servers[..]),
        ("Cursor", &["my-wiki".to_owned()][..])
    );
    let source = Source { file: Some(file.path.clone()), ..Source::default() };
    let added =
        hub.admin().add_servers(AddServers { source, ..AddServers::default() }).await.unwrap();
    assert!(added.notes[0].contains("bypass the hub"), "{added:?}");
    assert_eq!(fs::read_to_string(&file.path).unwrap(), client_config(&wiki));
    assert!(hub.admin().client_files().await.unwrap()[0].new_servers.is_empty());
}
