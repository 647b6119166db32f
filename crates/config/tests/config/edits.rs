//! Edits of `config.yaml`.

use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;
use serde_json::json;
use somahub_config::{
    EditError, Transport, WriteError,
    import::{self, NewServer},
};

use crate::{Scratch, ada, as_saved, seeded};

const CONFIG: &str = "\
# Mine.
providers: {local: {}}
mcp:
    servers:
        wiki: # the team's
            url: https://wiki.test/mcp # old
            headers:
                X-Key: \"${WIKI_KEY}\" # rotates
            description: ours
# End.
";

fn planned(home: &Scratch, paste: &str) -> NewServer {
    let found = import::parse(paste).expect("a server");
    found.plan(&home.config().expect("a config"), &home.env()).servers.remove(0)
}

#[test]
fn adding_and_removing_a_server_gives_back_the_same_bytes() {
    let others =
        ["mcp: {servers: {a: {command: cat}}} # flow\n", "mcp:\n  servers:\n    # none yet\n"];
    for source in [CONFIG].into_iter().chain(others).flat_map(as_saved) {
        let home = Scratch::with(&[("config.yaml", &source)]);
        home.add_server(&planned(&home, "uvx mcp-server-time --local-timezone UTC"))
            .expect(&source);
        assert!(home.config().unwrap().servers.contains_key("time"));
        home.remove_server("time").unwrap();
        assert_eq!(home.read("config.yaml"), source);
    }
}

#[test]
fn secrets_go_to_the_env_file_and_a_variable_to_the_config() {
    let home = Scratch::with(&[("config.yaml", CONFIG)]);
    let server = planned(
        &home,
        "claude mcp add -t http tracker https://t.test/mcp -H 'Authorization: Bearer s3cr$t'",
    );
    home.add_server(&server).unwrap();
    let added = "        tracker:\n            url: \"https://t.test/mcp\"\n            headers:\n                Authorization: \"Bearer ${TRACKER_TOKEN}\"\n# End.";
    assert_eq!(home.read("config.yaml"), CONFIG.replace("# End.", added));
    assert_eq!(home.read("somahub.env"), "TRACKER_TOKEN='s3cr$t'\n");
    assert_eq!(home.path("somahub.env").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(matches!(home.add_server(&server), Err(EditError::Exists(_))));
}

#[test]
fn a_variable_taken_since_the_plan_is_not_overwritten() {
    let home = Scratch::with(&[]);
    let server = planned(&home, "API_KEY=mine npx tracker");
    home.set_env("TRACKER_API_KEY", "theirs").unwrap();
    assert!(matches!(home.add_server(&server), Err(EditError::Write(WriteError::Stale(_)))));
    assert_eq!(home.read("somahub.env"), "TRACKER_API_KEY=theirs\n");
}

#[test]
fn an_agent_joins_and_leaves_only_the_lists_that_there_are() {
    let source = "mcp:\n  servers:\n    a:\n      command: a\n      agents:\n        - bo # lead\n    b: {command: b, agents: []}\n    c: {command: c}\n";
    let (home, all) = (Scratch::with(&[("config.yaml", source)]), ["a", "b", "c"]);
    home.join_servers(&ada(), &all).unwrap();
    assert!(home.join_servers(&ada(), &all).unwrap().is_empty());
    assert!(home.config().unwrap().servers_naming("ada").eq(["a", "b"]));
    home.leave_servers(&ada(), &all).unwrap();
    assert_eq!(home.read("config.yaml"), source);
}

#[test]
fn single_settings_change_alone() {
    let home = Scratch::with(&[("config.yaml", CONFIG)]);
    assert!(home.set_server_enabled("wiki", true).unwrap().is_empty());
    home.set_server_enabled("wiki", false).unwrap();
    home.set_search_model(Some("org/model")).unwrap();
    let added = "ours\n            enabled: false\nsearch:\n    model: org/model\n";
    assert_eq!(home.read("config.yaml"), CONFIG.replace("ours\n", added));
    home.set_search_model(None).unwrap();
    assert_eq!(home.config().unwrap().search.model, None);
    assert!(matches!(home.remove_server("gone"), Err(EditError::NoSuchServer(_))));
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_text_stays_text(argument in "[\\]\\[{}:,#&*!|>'\"%@`\\\\? \t\r\n\u{85}\u{7f}\u{2028}\u{feff}é😀a0~-]{0,12}|null|yes|1.0") {
        let home = Scratch::with(&[("config.yaml", CONFIG)]);
        let paste = json!({"name": "new", "command": "cat", "args": ["--", argument]});
        home.add_server(&planned(&home, &paste.to_string())).unwrap();
        let config = home.config().unwrap();
        let Transport::Stdio(stdio) = &config.servers["new"].transport else { panic!("a command") };
        prop_assert_eq!(&stdio.args[1], &argument);
    }
}
