//! Switches flipped in `agent.yaml` as people write it.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    thread,
};

use proptest::{prelude::*, sample};
use somahub_config::{Change, EditError, Home, WriteError};
use somahub_policy::{
    Edits, Gates, List, ListEdit, Policy, ServerName,
    Switch::{self, Hide, Show},
    SwitchError, Tool,
};

use crate::{RULES, Scratch, ada, as_saved, seeded};

fn edit_rules(
    home: &Home,
    plan: impl FnMut(&Policy) -> Result<Edits, SwitchError>,
) -> Result<Change, EditError> {
    Ok(home.edit_rules(&ada(), &Gates::default(), plan)?.0)
}

fn flip(home: &Home, names: &[&str], switch: Switch) -> Result<Change, EditError> {
    let mut tools: Vec<_> = names
        .iter()
        .filter(|name| !name.contains("__"))
        .map(|name| Tool::builtin(name, "test"))
        .collect();
    tools.extend(Tool::of_server(&ServerName::closest_to("git"), &["log"]));
    edit_rules(home, |policy| policy.plan_tool_switch(&tools, names, switch))
}

/// Files with a deny list, before and after `x` is hidden.
#[rustfmt::skip]
const LISTS: &[(&str, &str)] = &[
    ("tools:\n  deny:\n    - a # why\n    # - b\nkind: chat\n", "tools:\n  deny:\n    - a # why\n    - x\n    # - b\nkind: chat\n"),
    ("tools:\n  deny:\n  - a\n\n  # more\n  - b\n", "tools:\n  deny:\n  - a\n\n  # more\n  - b\n  - x\n"),
    ("tools:\n    deny:\n        -   \"a\"\n", "tools:\n    deny:\n        -   \"a\"\n        -   \"x\"\n"),
    ("# café ☕\n  tools:\n    deny: ['a'] # c\n", "# café ☕\n  tools:\n    deny: ['a', 'x'] # c\n"),
    ("tools: { deny: [ a,b ] }\n", "tools: { deny: [ a,b,x ] }\n"),
    ("tools: {deny: []}\n", "tools: {deny: [x]}\n"),
    ("tools:\n  deny: [ ]\n", "tools:\n  deny: [x ]\n"),
    ("tools:\n  deny: [] # none\n  allow: []\n", "tools:\n  deny: # none\n    - x\n  allow: []\n"),
    ("tools:\n  deny: [\n    a, # one\n    b # two\n  ]\n", "tools:\n  deny: [\n    a, # one\n    b, # two\n    x\n  ]\n"),
    ("tools:\n  deny: [\n    a,\n  ]\n", "tools:\n  deny: [\n    a,\n    x,\n  ]\n"),
    ("---\n\"tools\":\n  'deny' :\n    - a\n...\n", "---\n\"tools\":\n  'deny' :\n    - a\n    - x\n...\n"),
    ("{\"tools\": {\"deny\": [\"a\"]}}\n", "{\"tools\": {\"deny\": [\"a\", \"x\"]}}\n"),
    ("tools:\n  deny:\n    - a\nx-note: |\n  text\n\n", "tools:\n  deny:\n    - a\n    - x\nx-note: |\n  text\n\n"),
];

#[test]
fn hiding_adds_one_name_and_showing_gives_back_the_same_bytes() {
    for (before, after) in LISTS {
        let home = Scratch::with(&[(RULES, before)]);
        flip(&home, &["x"], Hide).expect(before);
        assert_eq!(home.read(RULES), *after);

        for source in as_saved(before) {
            // Hiding a server's only tool also writes `servers.deny`.
            let names: &[_] = if source.contains("{\"") { &["x", "y"] } else { &["x", "git__log"] };
            home.write(RULES, &source);
            flip(&home, names, Hide).expect(&source);
            assert!(home.rules().unwrap().rules.tools.deny.contains(&"x".to_owned()));
            flip(&home, names, Show).expect(&source);
            assert_eq!(home.read(RULES), source);
        }
    }
}

#[test]
fn a_missing_list_is_made_in_the_files_own_style() {
    #[rustfmt::skip]
    let cases = [
        ("", "tools:\n  deny:\n    - x\n"),
        ("# Ada", "# Ada\ntools:\n  deny:\n    - x\n"),
        ("---\n", "---\ntools:\n  deny:\n    - x\n"),
        ("tools: # mine\r\nkind: chat\r\n", "tools: # mine\r\n  deny:\r\n    - x\r\nkind: chat\r\n"),
        ("tools: {}\n", "tools:\n  deny:\n    - x\n"),
        ("tools: null\n", "tools:\n  deny:\n    - x\n"),
        ("tools:\n  deny:\n", "tools:\n  deny:\n    - x\n"),
        ("tools:\n  allow:\n", "tools:\n  allow:\n  deny:\n    - x\n"),
        ("tools: {allow: []}\n", "tools: {allow: [], deny: [x]}\n"),
        ("voice:\n    a: 1\n    # b: 2\n# end\n", "voice:\n    a: 1\n    # b: 2\ntools:\n    deny:\n        - x\n# end\n"),
        ("voice:\n  a:\n", "voice:\n  a:\ntools:\n  deny:\n    - x\n"),
        ("x-a: &a [b]\ntools:\n  deny: *a\n", "x-a: &a [b]\ntools:\n  deny:\n    - b\n    - x\n"),
    ];
    for (before, after) in cases {
        let home = Scratch::with(&[(RULES, before)]);
        flip(&home, &["x"], Hide).expect(before);
        assert_eq!(home.read(RULES), after);
    }
}

#[test]
fn a_removed_entry_takes_only_its_own_comment() {
    let home =
        Scratch::with(&[(RULES, "tools:\n  deny: # list\n    # risky\n    - a # mine\n    - b\n")]);
    flip(&home, &["a"], Show).unwrap();
    assert_eq!(home.read(RULES), "tools:\n  deny: # list\n    # risky\n    - b\n");
    flip(&home, &["b"], Show).unwrap();
    assert_eq!(home.read(RULES), "tools:\n  deny: [] # list\n    # risky\n");
}

#[test]
fn skills_written_as_a_list_stay_a_list() {
    let home = Scratch::with(&[(RULES, "kind: builder\nskills: [a]\n")]);
    edit_rules(&home, |policy| policy.plan_skill_switch(&["a", "b"], &["b"], true)).unwrap();
    assert_eq!(home.read(RULES), "kind: builder\nskills: [a, b]\n");
    home.write(RULES, "skills: []\n");
    edit_rules(&home, |policy| policy.plan_skill_switch(&["a", "b"], &["b"], false)).unwrap();
    assert_eq!(home.read(RULES), "skills:\n  deny:\n    - b\n");
}

#[test]
fn a_refused_click_leaves_the_file_alone() {
    let cases = [
        ("tools: {deny: ['a*']}\n", "switches cannot represent"),
        ("tool: {}\n", "did you mean `tools`?"),
        ("tools:\n  deny: &shared [a]\nask: *shared\n", "without touching something else"),
    ];
    for (source, cause) in cases {
        let home = Scratch::with(&[(RULES, source)]);
        let error = flip(&home, &["x"], Hide).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(home.read(RULES), source);
    }
}

#[test]
fn links_and_modes_are_kept_and_a_read_only_file_is_refused() {
    let home = Scratch::with(&[("agents/ada/AGENTS.md", ""), ("common.yaml", "kind: chat\n")]);
    let target = home.path("common.yaml");
    symlink("../../common.yaml", home.path(RULES)).unwrap();
    fs::set_permissions(&target, Permissions::from_mode(0o640)).unwrap();
    flip(&home, &["x"], Hide).unwrap();
    assert!(home.path(RULES).is_symlink() && home.read("common.yaml").contains("- x"));
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);

    fs::set_permissions(&target, Permissions::from_mode(0o440)).unwrap();
    assert!(matches!(flip(&home, &["y"], Hide), Err(EditError::Write(WriteError::ReadOnly(_)))));
}

#[test]
fn a_file_that_agents_share_is_not_changed_for_one_of_them() {
    let links: [fn(&Scratch); 4] = [
        |home| symlink("../ada/agent.yaml", home.path("agents/bo/agent.yaml")).unwrap(),
        |home| fs::hard_link(home.path(RULES), home.path("agents/bo/agent.yaml")).unwrap(),
        |home| {
            fs::rename(home.path(RULES), home.path("agents/bo/agent.yaml")).unwrap();
            symlink("../bo/agent.yaml", home.path(RULES)).unwrap();
        },
        |home| {
            fs::remove_dir_all(home.path("agents/bo")).unwrap();
            symlink("ada", home.path("agents/bo")).unwrap();
        },
    ];
    for link in links {
        let files = [
            (RULES, "kind: chat\n"),
            ("agents/bo/AGENTS.md", ""),
            ("agents/cy/agent.yaml", "kind: chat\n"),
        ];
        let home = Scratch::with(&files);
        link(&home);
        for refusal in [flip(&home, &["x"], Hide), home.set_tool_search(&ada(), true)] {
            let refusal = refusal.unwrap_err().to_string();
            assert!(
                refusal.starts_with("ada's agent.yaml is also that of bo, through"),
                "{refusal}"
            );
        }
        assert!(flip(&home, &["x"], Show).unwrap().is_empty());
        assert_eq!(home.read(RULES), "kind: chat\n");
    }

    let home = Scratch::with(&[(RULES, ""), ("agents/bo/AGENTS.md", "")]);
    links[0](&home);
    assert!(matches!(home.remove_agent(&ada()), Err(EditError::Shared { .. })));
}

#[test]
fn writers_that_know_nothing_of_each_other_lose_no_edit() {
    let home = Scratch::with(&[(RULES, "")]);
    thread::scope(|scope| {
        for name in ["a", "b", "c", "d"] {
            let own = Home::at(home.root());
            scope.spawn(move || flip(&own, &[name], Hide).unwrap());
        }
    });
    assert_eq!(home.rules().unwrap().rules.tools.deny.len(), 4);
}

#[test]
fn twenty_clicks_at_once_lose_none() {
    let home = Scratch::with(&[("agents/ada/AGENTS.md", "")]);
    thread::scope(|scope| {
        for number in 0..20 {
            let home = &home;
            scope.spawn(move || flip(home, &[&format!("t{number}")], Hide).unwrap());
        }
    });
    assert_eq!(home.rules().unwrap().rules.tools.deny.len(), 20);
    assert_eq!(fs::read_dir(home.path("agents/ada")).unwrap().count(), 2);
}

#[test]
fn an_editors_save_during_a_click_is_kept() {
    let home = Scratch::with(&[(RULES, "tools: {deny: [a]}\n")]);
    let mut save = Some("tools: {deny: [a, b]}\n");
    let flipped = edit_rules(&home, |policy| {
        save.take().into_iter().for_each(|saved| home.write(RULES, saved));
        policy.plan_tool_switch(&[Tool::builtin("x", "test")], &["x"], Hide)
    });
    flipped.unwrap();
    assert_eq!(home.read(RULES), "tools: {deny: [a, b, x]}\n");
}

#[test]
fn undo_restores_the_bytes_or_its_own_entries_unless_those_moved_on() {
    let source = "\u{feff}tools:\n  deny:\n    - a # why\n    - b\n";
    let home = Scratch::with(&[(RULES, source)]);
    let change = flip(&home, &["a"], Show).unwrap();
    let redo = home.undo(&change).unwrap();
    assert_eq!(home.read(RULES), source);
    flip(&home, &["x"], Hide).unwrap();
    home.undo(&redo).unwrap();
    assert_eq!(home.read(RULES), "\u{feff}tools:\n  deny:\n    - b\n    - x\n");
    assert!(matches!(home.undo(&redo), Err(EditError::Write(WriteError::Stale(_)))));
}

#[test]
fn switches_are_set_in_place() {
    let home = Scratch::with(&[(RULES, "toolSearch:   no  # later\n")]);
    assert!(home.set_tool_search(&ada(), false).unwrap().is_empty());
    home.set_tool_search(&ada(), true).unwrap();
    assert_eq!(home.read(RULES), "toolSearch:   true  # later\n");
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn any_names_can_leave_and_join_a_bracketed_list(
        gaps in prop::collection::vec(sample::select(vec![",", ", ", " , ", ",\n    ", ", # c, d\n    "]), 5),
        open in sample::select(vec!["[", "[ ", "[\n    "]),
        close in sample::select(vec!["]", " ]", ",]", "\n  ]", ",\n  ]", " # e\n  ]"]),
        remove in sample::subsequence(vec!["a", "b", "c", "d", "e", "f"], 0..=6),
        add in sample::subsequence(vec!["x", "z"], 0..=2),
    ) {
        let items: String = ["a", "b", "c", "d", "e"].iter().zip(gaps).map(|(name, gap)| format!("{name}{gap}")).collect();
        let home = Scratch::with(&[(RULES, &format!("tools:\n  deny: {open}{items}f{close}\n"))]);
        let texts = |names: &[&str]| names.iter().map(ToString::to_string).collect();
        let edit = ListEdit { list: List::ToolsDeny, remove: texts(&remove), add: texts(&add) };
        let mut expected = home.rules().unwrap().rules;
        expected.apply(&edit);
        let edits = Edits { lists: [(edit.list, edit)].into(), ..Edits::default() };
        prop_assert!(edit_rules(&home, |_| Ok(edits.clone())).is_ok(), "{}", home.read(RULES));
        prop_assert_eq!(home.rules().unwrap().rules, expected);
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_click_on_any_text_works_or_changes_nothing(
        (before, _) in sample::select(LISTS),
        place: sample::Index,
        noise in "[\\]\\[{}:,#&*!|>'\"? \t\r\né-]{1,3}",
    ) {
        let mut letters: Vec<_> = before.chars().map(String::from).collect();
        letters.insert(place.index(letters.len()), noise);
        let home = Scratch::with(&[(RULES, &letters.concat())]);
        let old = home.rules();
        match flip(&home, &["x"], Hide) {
            Ok(_) => {
                let mut expected = old.unwrap().rules;
                expected.tools.deny.push("x".into());
                prop_assert_eq!(home.rules().unwrap().rules, expected);
            }
            Err(_) => prop_assert_eq!(home.read(RULES), letters.concat()),
        }
    }
}
