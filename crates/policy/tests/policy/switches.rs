//! What flipping a switch writes.

use proptest::{prelude::*, sample};
use somahub_policy::{
    Access, Gate, Kind, Policy, Rules,
    Switch::{self, Allow, Ask, Hide, Show},
    SwitchError, Tool,
};

use crate::{after, catalogue, policy, rules, seeded, server};

fn flip(before: &str, names: &str, switch: Switch) -> Result<Rules, SwitchError> {
    let (policy, names) = (policy(before), names.split(' ').collect::<Vec<_>>());
    Ok(after(&policy, &policy.plan_tool_switch(&catalogue(), &names, switch)?).rules().clone())
}

#[test]
fn clicks_change_exact_names() {
    #[rustfmt::skip]
    let cases = [
        ("", "wiki__edit wiki__edit", Hide, "tools.deny=mcp__wiki__edit"),
        ("tools.deny=wiki__edit", "mcp__wiki__edit", Hide, "tools.deny=wiki__edit"),
        ("tools.deny=wiki__edit,info,mcp__wiki__edit", "wiki__edit", Show, "tools.deny=info"),
        ("", "git__log", Hide, "tools.deny=mcp__git__log servers.deny=git"),
        ("tools.deny=git__log", "git__log", Hide, "tools.deny=git__log servers.deny=git"),
        ("servers.deny=wiki,git", "wiki__edit", Show, "servers.deny=git tools.deny=mcp__wiki__search,mcp__wiki__:resources"),
        ("tools.deny=info", "info", Ask, "ask=info"),
        ("ask=info", "info", Hide, "ask=info tools.deny=info"),
        ("ask=info tools.deny=info", "info", Show, "ask=info"),
        ("ask=info tools.deny=info", "info", Allow, ""),
        ("builder", "git__log", Show, "builder tools.allow=mcp__git__log"),
        ("builder tools.allow=git__log", "git__log", Hide, "builder"),
        ("builder", "exec", Hide, "builder tools.deny=exec"),
        ("builder tools.deny=exec", "exec", Show, "builder"),
    ];
    for (before, names, switch, expected) in cases {
        assert_eq!(
            flip(before, names, switch),
            Ok(rules(expected)),
            "{switch:?} {names} in {before}"
        );
    }
}

#[test]
fn hand_written_rules_make_the_matrix_read_only() {
    for locked in [
        "tools.deny=wiki__*",
        "tools.deny=toolset:exec",
        "tools.allow=info",
        "builder tools.allow=mcp__*",
    ] {
        assert!(matches!(flip(locked, "info", Hide), Err(SwitchError::ReadOnly(_))), "{locked}");
        assert_eq!(policy(locked).skills_lock(), None);
    }
    assert_eq!(policy("skills.allow=a").skills_lock().unwrap().rules, ["skills.allow: a"]);
    assert_eq!(policy("builder skills.allow=a").skills_lock(), None);
}

#[test]
fn impossible_clicks_say_why() {
    let error = |before, names, switch| flip(before, names, switch).unwrap_err().to_string();
    assert_eq!(
        error("", "time_nwo", Hide),
        "nothing is named `time_nwo`; did you mean `time_now`?"
    );
    assert_eq!(error("", "todo_write", Show), "`todo_write` is for builders only");
    assert!(error("ask=wiki__*", "wiki__edit", Allow).contains("`wiki__*`"));
}

#[test]
fn skills_are_denied_for_chat_agents_and_allowed_for_builders() {
    let cases = [
        ("", false, "skills.deny=a"),
        ("skills.deny=a,b", true, "skills.deny=b"),
        ("builder", true, "builder skills.allow=a"),
        ("builder skills.allow=a,b", false, "builder skills.allow=b"),
        ("builder skills.allow=a skills.deny=a", true, "builder skills.allow=a"),
    ];
    for (before, visible, expected) in cases {
        let policy = policy(before);
        let edits = policy.plan_skill_switch(&["a", "b"], &["a"], visible).unwrap();
        assert_eq!(*after(&policy, &edits).rules(), rules(expected), "{before}");
    }
}

fn some_names() -> impl Strategy<Value = Vec<String>> {
    let names: Vec<_> = catalogue().iter().map(|tool| tool.listed().to_owned()).collect();
    sample::subsequence(names, 0..6)
}

prop_compose! {
    fn editable_rules()(
        builder: bool, deny in some_names(), allow in some_names(), ask in some_names(),
        denied_servers in sample::subsequence(vec!["wiki".to_owned(), "git".to_owned()], 0..=2),
    ) -> Rules {
        let mut rules = Rules { ask, denied_servers, ..Rules::default() };
        rules.tools.deny = deny;
        if builder {
            (rules.kind, rules.tools.allow) = (Kind::Builder, allow);
        }
        rules
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_click_changes_what_was_clicked_and_nothing_else(
        rules in editable_rules(),
        gate in sample::select(vec![None, Some(Gate::Named), Some(Gate::LeftOut)]),
        mut names in some_names(),
        switch in sample::select(vec![Hide, Show, Ask, Allow]),
    ) {
        names.retain(|name| rules.kind == Kind::Builder || name != "todo_write");
        let (tools, old) = (catalogue(), Policy::new(rules).behind(gate.map(|gate| (server("wiki"), gate)).into_iter().collect()));
        let new = after(&old, &old.plan_tool_switch(&tools, &names, switch).unwrap());
        prop_assert_eq!(new.tools_lock(), None);

        for tool in &tools {
            let asked = old.rules().ask.iter().any(|name| name == tool.listed());
            let expected = match switch {
                _ if !names.iter().any(|name| name == tool.listed()) => old.decide(tool).access,
                Hide => Access::Hidden,
                Ask => Access::Ask,
                Show if asked => Access::Ask,
                Show | Allow => Access::Shown,
            };
            prop_assert_eq!(new.decide(tool).access, expected, "{}", tool.name());
        }

        let wiki = server("wiki");
        let mut rows = tools.iter().filter(|tool| tool.server() == Some(&wiki));
        if names.iter().any(|name| name.starts_with("wiki")) && rows.all(|row| !new.decide(row).is_visible()) {
            prop_assert!(!new.decide(&Tool::of_server(&wiki, &["added_later"])[0]).is_visible());
            prop_assert_ne!(new.gates().get(&wiki), Some(&Gate::Named));
        }
    }
}
