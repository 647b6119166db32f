//! From a paste or a client's file to a server that the ticked agents have.

use std::fs;

use serde_json::json;
use somahub_api::{AddServers, ErrorKind, NewAgent, Secret, ServerState, Source, TryServer};
use somahub_testkit::Mock;
use tempfile::TempDir;

use super::{assert_refused, wiki};
use crate::support::{TestHub, until};

const SECRET: &str = "marker-3b9d-0123456789abcdef";

fn client_config(wiki: &Mock) -> String {
    json!({"mcpServers": {"My_Wiki": {"url": wiki.url(), "headers": {"Authorization": format!("Bearer {SECRET}")}}}}).to_string()
}

pub(super) fn pasted(text: &str) -> Source {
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
        ("di", "tools: {allow: [time_now]}"),
    ];
    let (wiki, hub) = (wiki().await, TestHub::start(json!({}), &agents).await);
    let source = Source { name: Some("wiki".into()), ..pasted(&wiki.url()) };

    let added = hub.admin().add_servers(for_agents(source, &["ada", "bob", "di"])).await.unwrap();
    assert_eq!(added.notes, ["di does not get wiki yet: not in tools.allow."]);
    hub.admin().add_agent(NewAgent { name: "later".into(), ..NewAgent::default() }).await.unwrap();
    for agent in agents.map(|(name, _)| name).into_iter().chain(["later"]) {
        let has_it = hub.agent(agent).await.sees("wiki__read").await;
        assert_eq!(has_it, ["ada", "bob"].contains(&agent), "{agent}");
    }
    for (agent, rules) in agents {
        assert_eq!(hub.file(&format!("agents/{agent}/agent.yaml")), rules);
    }
}

#[tokio::test]
async fn a_builder_gets_the_tools_of_a_server_that_was_down_when_they_appear() {
    let (wiki, hub) = (wiki().await, TestHub::start(json!({}), &[("bob", "kind: builder")]).await);
    let entry = json!({"name": "wiki", "url": wiki.url(), "headers": {"X-Key": "${T_WIKI_KEY}"}});
    hub.admin().add_servers(for_agents(pasted(&entry.to_string()), &["bob"])).await.unwrap();
    let bob = hub.agent("bob").await;
    assert!(!bob.sees("wiki__read").await);
    hub.admin().set_secret("T_WIKI_KEY".into(), Secret { value: "set".into() }).await.unwrap();
    until("the tools", async || bob.sees("wiki__read").await.then_some(())).await;
}

#[tokio::test]
async fn a_chosen_name_is_tidied_or_refused_but_not_replaced() {
    let hub = TestHub::start(json!({}), &[]).await;
    let preview = |name: &str| {
        let (admin, name) = (hub.admin(), Some(name.to_owned()));
        async move { admin.preview_servers(Source { name, ..pasted("npx wiki") }).await }
    };
    assert_eq!(preview("My Wiki").await.unwrap().servers[0].name, "my-wiki");
    assert_refused(preview("日本語").await, ErrorKind::Invalid, "lowercase letters");
    assert_refused(preview("mcp").await, ErrorKind::Invalid, "cannot be named");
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
