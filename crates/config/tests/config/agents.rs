//! Loading agents. A rule that is not understood must never pass for no rule.

use std::os::unix::fs::symlink;

use somahub_policy::{Kind, Otherwise};

use crate::{RULES, Scratch, ada, as_saved};

const FULL: &str = "\
kind: Builder
model: somora/own-key
resources: {deny: [gpu]}
steering: true
tools:
  deny: [exec, 'toolset:web']
  allow:
skills: [review]
servers: {deny: [tracker]}
ask: [mcp__files__move_file]
guards:
  - tools: [mcp__files__write_file]
    arguments: {required: [path], properties: {path: {pathUnder: /srv, maxLength: 99}}}
    otherwise: ask
limits: {callsPerMinute: 120}
toolSearch: on
keepListed: [time_now]
hubTools: true
workspace: {path: /srv/work}
";

#[test]
fn every_key_is_read_however_the_file_was_saved() {
    for source in as_saved(FULL) {
        let home = Scratch::with(&[(RULES, &source)]);
        let file = home.rules().unwrap();
        let rules = &file.rules;
        assert_eq!((rules.kind, file.warnings.first()), (Kind::Builder, None));
        assert_eq!(rules.tools.deny, ["exec", "toolset:web"]);
        assert_eq!(
            [&rules.skills.allow, &rules.denied_servers, &rules.ask, &file.keep_listed]
                .map(|list| &list[0]),
            ["review", "tracker", "mcp__files__move_file", "time_now"]
        );
        assert_eq!(rules.guards[0].arguments["properties"]["path"]["maxLength"], 99);
        assert_eq!(rules.guards[0].otherwise, Otherwise::Ask);
        assert_eq!(file.calls_per_minute.map(u32::from), Some(120));
        assert!(file.tool_search && file.hub_tools && file.steering);
        assert_eq!(file.workspace, Some("/srv/work".into()));
    }
}

#[test]
fn a_rule_gone_astray_breaks_the_file() {
    #[rustfmt::skip]
    let cases = [
        ("tool:\n  deny: [a]\n", 1, "did you mean `tools`?"),
        ("Tools:\n  deny: [a]\n", 1, "did you mean `tools`?"),
        ("tools.deny: [a]\n", 1, "did you mean `tools`?"),
        ("tools:\n  denny: [a]\n", 2, "did you mean `deny`?"),
        ("tools:\ndeny: [a]\n", 2, "did you mean `tools.deny`?"),
        ("tools:\n  block: [a]\n", 2, "the keys here are deny, allow"),
        ("tools:\n  deny: [a]\n  ask: [b]\n", 3, "unknown key `tools.ask`"),
        ("servers:\n  allow: [a]\n", 2, "unknown key `servers.allow`"),
        ("servers:\n  deny: ['a*']\n", 2, "takes exact names"),
        ("skills:\n  denny: [a]\n", 2, "did you mean `deny`?"),
        ("skills: review\n", 1, "must be a mapping"),
        ("tools: [a]\n", 1, "must be a mapping"),
        ("tools:\n  deny: a\n", 2, "must be a list"),
        ("tools:\n  deny:\n    - a\n      b\n", 3, "a space or a comma"),
        ("tools:\n  deny:\n    - “a”\n", 3, "a stray quote"),
        ("tools:\n  deny:\n    - toolset: exec\n", 3, "must be text"),
        ("tools:\n  deny: [*]\n", 2, "put the value in quotes"),
        ("tools:\n  deny: [a]\ntools:\n  deny: [b]\n", 3, "is repeated"),
        ("tools:\n\u{a0}\u{a0}deny: [a]\n", 2, "no-break"),
        ("kind: robot\n", 1, "must be one of chat, builder"),
        ("guards:\n  - tools: [a]\n", 2, "needs the key `arguments`"),
        ("limits: {callsPerMinute: -1}\n", 1, "whole number"),
        ("tool_search: true\n", 1, "did you mean `toolSearch`?"),
    ];
    for (source, line, part) in cases {
        let problem = Scratch::with(&[(RULES, source)]).rules().expect_err(source);
        assert!(problem.line == Some(line) && problem.message().contains(part), "{problem}");
    }
}

#[test]
fn rules_that_cannot_be_read_are_not_absent_rules() {
    let home = Scratch::with(&[("agents/ada/AGENTS.md", "")]);
    assert_eq!(home.rules().unwrap().rules, Default::default());
    home.write("agents/ada/agent.yml", "tools: {deny: [a]}");
    assert!(home.rules().unwrap_err().message().contains("rename it to agent.yaml"));
    symlink("gone.yaml", home.path(RULES)).unwrap();
    assert!(home.rules().unwrap_err().message().starts_with("cannot be read"));
}

#[test]
fn a_guard_that_does_not_compile_is_reported_and_kept() {
    let home = Scratch::with(&[(RULES, "\nguards:\n  - {tools: [a], arguments: {type: thing}}\n")]);
    let file = home.rules().unwrap();
    assert_eq!((file.rules.guards.len(), file.warnings[0].line), (1, Some(3)));
    assert!(file.warnings[0].is_error());
}

#[test]
fn an_agent_is_a_folder_with_either_file() {
    let profile = "---\r\ndescription: Reads papers\r\nicon: 🦉\r\n---\r\n# Ada\r\n";
    let home = Scratch::with(&[
        ("agents/ada/AGENTS.md", profile),
        ("agents/bob/agent.yaml", ""),
        ("agents/bob/AGENTS.md", "---\nbroken: [\n---\n"),
        ("agents/notes/todo.txt", ""),
        ("agents/.trash/agent.yaml", ""),
    ]);
    let names = home.agent_names().unwrap();
    assert!(names.iter().map(|name| name.as_str()).eq(["ada", "bob"]));
    let profile = home.agent(&ada()).unwrap().profile.unwrap();
    assert_eq!(
        (profile.description.as_deref(), profile.icon.as_deref()),
        (Some("Reads papers"), Some("🦉"))
    );
    assert_eq!(home.agent(&names[1]).unwrap().profile, Ok(Default::default()));
}

#[test]
fn what_somora_leaves_in_a_chat_agents_file_is_passed_over() {
    for (kind, denied) in [("chat", 1), ("builder", 2)] {
        let source = format!("kind: {kind}\ntools: {{deny: ['toolset:builder', memory_get]}}");
        let home = Scratch::with(&[(RULES, &source)]);
        assert_eq!((home.rules().unwrap().rules.tools.deny.len(), home.check()), (denied, vec![]));
    }
    let home = Scratch::with(&[(RULES, "tools: {deny: ['toolset:memory'], allow: [memory_get]}")]);
    assert!(home.check()[0].message().contains("somora read it as an exception"));
}
