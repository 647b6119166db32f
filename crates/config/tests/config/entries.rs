//! A server's entry, shown as text, edited and saved.

use somahub_config::{EditError, EntryText, Transport};

use crate::{Scratch, as_saved};

const CONFIG: &str = "\
x-slow: &slow {timeoutMs: 90000}
mcp:
    servers:
        # Above.
        a: # the team's
            <<: *slow
            command: npx # pinned below
            args:
                - -y # no prompt
                # The version that works.
                - 'wiki@1.10'
# At the margin.

            tools: {exclude: [drop, purge]} # dangerous
            description: ours
            # pin: true
        b: {command: cat, args: [1.10, 007, ~, \"x\"], env: {A: 3.0, B: }} # in braces
# End.
";

/// Saves the entry with `from` replaced, and gives the whole file.
fn edit(home: &Scratch, name: &str, from: &str, to: &str) -> Result<String, EditError> {
    let shown = home.server_text(name)?;
    assert!(shown.yaml.contains(from), "{}", shown.yaml);
    home.save_server_text(name, &EntryText { yaml: shown.yaml.replacen(from, to, 1), ..shown })?;
    Ok(home.read("config.yaml"))
}

fn edited(source: &str, name: &str, from: &str, to: &str) -> String {
    edit(&Scratch::with(&[("config.yaml", source)]), name, from, to).expect(source)
}

#[test]
fn an_entry_is_shown_as_it_is_written() {
    let expected = "\
# the team's
<<: *slow
command: npx # pinned below
args:
    - -y # no prompt
    # The version that works.
    - 'wiki@1.10'
# At the margin.

tools: {exclude: [drop, purge]} # dangerous
description: ours
# pin: true
";
    assert_eq!(Scratch::with(&[("config.yaml", CONFIG)]).server_text("a").unwrap().yaml, expected);
}

#[test]
fn only_what_was_typed_changes_however_the_file_was_saved() {
    let changes = [
        ("a", "1.10", "1.11"),
        ("a", "purge]", "wipe]"),
        ("a", "no prompt", "never asks"),
        ("a", "the team's", "mine"),
        ("a", "# pin: true", "pin: true # since May"),
        ("b", "007", "008"),
        ("b", "in braces", "short"),
        ("b", "cat", "cat"),
    ];
    for source in as_saved(CONFIG).into_iter().chain([CONFIG.replacen('\n', "\r\n", 8)]) {
        for (name, from, to) in changes {
            let to_file = if to == "008" { "\"008\"" } else { to };
            assert_eq!(edited(&source, name, from, to), source.replacen(from, to_file, 1));
        }
    }
}

#[test]
fn an_entry_in_braces_changes_item_by_item() {
    let cases = [
        ("  - \"007\"\n", "", "[1.10, ~, \"x\"]"),
        ("args:\n", "args:\n  - first\n", "[first, 1.10, 007, ~, \"x\"]"),
        ("  - x\n", "  - z\n  - last\n", "[1.10, 007, ~, \"z\", \"last\"]"),
        ("  - \"~\"\n", "  - \"~\"\n  - mid\n", "[1.10, 007, ~, mid, \"x\"]"),
    ];
    for (from, to, list) in cases {
        assert_eq!(edited(CONFIG, "b", from, to), CONFIG.replace("[1.10, 007, ~, \"x\"]", list));
    }
}

#[test]
fn json_in_place_of_the_lines_keeps_the_comments_of_what_stays() {
    let home = Scratch::with(&[("config.yaml", CONFIG)]);
    let yaml = r#"{"timeoutMs": 90000, "command": "npx", "args": ["-y", "-q", "wiki@2"],
        "tools": {"exclude": ["purge"]}, "description": "ours"}"#;
    home.save_server_text("a", &EntryText { yaml: yaml.into(), ..home.server_text("a").unwrap() })
        .unwrap();
    let expected = CONFIG
        .replace("'wiki@1.10'", "\"-q\"\n                - 'wiki@2'")
        .replace("[drop, purge]", "[purge]");
    assert_eq!(home.read("config.yaml"), expected);
}

#[test]
fn a_typed_comment_is_saved_or_refused_but_never_dropped() {
    let saved = edited(CONFIG, "b", "command: cat", "command: cat # for now");
    assert!(saved.contains("b: # in braces\n            command: cat # for now\n"), "{saved}");
    assert!(edited(CONFIG, "a", "# the team's\n", "").contains("        a:\n            <<"));

    let commented = "mcp:\n  servers:\n    a: {\n      command: a, # why\n      args: [b]\n    }\n";
    assert_eq!(edited(commented, "a", "why", "because"), commented.replace("why", "because"));

    let home =
        Scratch::with(&[("config.yaml", r#"{"mcp": {"servers": {"a": {"command": "a"}}}}"#)]);
    let refusal = edit(&home, "a", "command: a", "command: a # why").unwrap_err().to_string();
    assert!(refusal.contains("no place for a comment"), "{refusal}");
}

#[test]
fn a_refusal_counts_lines_as_the_dialog_does_and_changes_nothing() {
    let cases = [
        ("a", "description: ours", "timeoutMs: soon", "line 11: `mcp.servers.a.timeoutMs` must be"),
        ("a", "command: npx", "command: npx: x", "not valid YAML on line 3"),
        ("b", "command: cat", "comand: cat", "line 2: unknown key"),
        ("a", "ours", "HIDDEN_SECRET_009", "line 11: a HIDDEN_SECRET_… stands for no secret"),
    ];
    for (name, from, to, cause) in cases {
        let home = Scratch::with(&[("config.yaml", CONFIG)]);
        let refusal = edit(&home, name, from, to).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
        assert_eq!(home.read("config.yaml"), CONFIG);
    }
    let shared = "mcp:\n  servers:\n    a: &a\n      command: one\n    b: *a\n";
    let refusal = edit(&Scratch::with(&[("config.yaml", shared)]), "a", "one", "two").unwrap_err();
    assert!(refusal.to_string().contains("without touching something else"), "{refusal}");
}

const WITH_SECRETS: &str = r#"mcp:
  servers:
    a: # API_KEY=marker-0
      command: run
      args: [--token, 'marker-1''s', --config, "{\"apiKey\": \"marker-2\"}", --pass, "${T_UNSET:-marker-3}"]
      env:
        SQL: Server=db;User Id=sa;Password=marker-4 # was marker-4
        # OLD_TOKEN: marker-5
        PEM: |
          -----BEGIN PRIVATE KEY-----
          marker-6
          -----END PRIVATE KEY-----
        PASSWORD: >-
          marker-7 and
          marker-8
        DB_PASS: sa
        DB_USER: sa
      timeoutMs: 5000
"#;

#[test]
fn written_secrets_are_masked_and_come_back_as_they_were_spelled() {
    let braced = r#"{"mcp": {"servers": {"a": {"command": "run", "env": {"KEY": "marker-\"1"}, "timeoutMs": 5000}}}}"#;
    for source in as_saved(WITH_SECRETS).into_iter().take(4).chain([braced.into()]) {
        let home = Scratch::with(&[("config.yaml", &source)]);
        let shown = home.server_text("a").unwrap().yaml;
        assert!(!shown.contains("marker") && !shown.contains("PASS: sa"), "{shown}");
        assert_eq!(edit(&home, "a", "5000", "7000").unwrap(), source.replace("5000", "7000"));
        assert!(!home.path("somahub.env").exists());
    }
}

#[test]
fn a_masked_secret_keeps_its_value_when_what_is_around_it_changes() {
    let home = Scratch::with(&[("config.yaml", WITH_SECRETS)]);
    edit(&home, "a", "Server=db", "Server=other").unwrap();
    edit(&home, "a", "{\\\"apiKey", "{\\\"a\\\": 1, \\\"apiKey").unwrap();
    let Transport::Stdio(stdio) = home.config().unwrap().servers["a"].transport.clone() else {
        panic!()
    };
    assert_eq!(stdio.env["SQL"], "Server=other;User Id=sa;Password=marker-4");
    assert_eq!(stdio.args[3], r#"{"a": 1, "apiKey": "marker-2"}"#);
}

#[test]
fn a_typed_secret_goes_to_the_env_file_and_leaves_its_comment() {
    let home = Scratch::with(&[("config.yaml", CONFIG)]);
    let saved = edit(&home, "a", "- -y #", "- --api-key=marker-1 # new\n    - -y #").unwrap();
    let added = "- \"--api-key=${A_API_KEY}\" # new\n                - -y #";
    assert_eq!(saved, CONFIG.replace("- -y #", added));
    assert_eq!(home.read("somahub.env"), "A_API_KEY=marker-1\n");
}

proptest::proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn any_list_becomes_any_other(
        layout in proptest::sample::select(vec![
            ("[", ", ", "]"), ("[\n        ", ", # c\n        ", "\n      ]"), ("\n        - ", " # c\n        - ", ""),
        ]),
        old in proptest::collection::vec("[a-d]", 1..6),
        new in proptest::collection::vec("[a-f]", 0..6),
    ) {
        let (open, gap, close) = layout;
        let source = format!("mcp:\n  servers:\n    a:\n      command: a\n      args: {open}{}{close}\n", old.join(gap));
        let home = Scratch::with(&[("config.yaml", &source)]);
        let yaml = serde_json::json!({"command": "a", "args": new}).to_string();
        home.save_server_text("a", &EntryText { yaml, ..home.server_text("a").unwrap() }).expect(&source);
        let Transport::Stdio(stdio) = home.config().unwrap().servers["a"].transport.clone() else { panic!() };
        proptest::prop_assert_eq!(stdio.args, new);
    }
}
