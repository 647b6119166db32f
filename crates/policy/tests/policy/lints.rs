//! Rules that do not do what was meant.

use somahub_policy::{Known, Tool};

use crate::{catalogue, policy};

fn lints(rules: &str) -> Vec<String> {
    let (tools, elsewhere) = (catalogue(), [Tool::builtin("memory_get", "memory")]);
    let known = Known::new(&tools, ["review"], ["wiki", "git", "down"]).and_elsewhere(&elsewhere);
    policy(rules).lint(&known).iter().map(ToString::to_string).collect()
}

#[test]
fn a_rule_that_matches_nothing_gets_the_nearest_name() {
    let cases = [
        ("tools.deny=wiki__serach", "mcp__wiki__search"),
        ("tools.deny=mcp__wik__*", "mcp__wiki__*"),
        ("tools.deny=search", "mcp__wiki__search"),
        ("tools.allow=Time_Now", "time_now"),
        ("ask=toolset:exce", "toolset:exec"),
        ("servers.deny=wikki", "wiki"),
        ("skills.deny=reveiw", "review"),
    ];
    for (rules, nearest) in cases {
        let (list, entry) = rules.split_once('=').unwrap();
        assert_eq!(
            lints(rules),
            [format!("`{entry}` in {list} matches nothing; did you mean `{nearest}`?")]
        );
    }
}

#[test]
fn a_server_that_is_gone_is_reported_once() {
    assert_eq!(lints("tools.deny=removed__a,removed__b ask=removed__c").len(), 1);
}

#[test]
fn a_useless_allow_is_reported() {
    let overruled = "`info` in tools.allow has no effect, because `tools.deny: info` beats it";
    assert_eq!(lints("tools.allow=info tools.deny=info"), [overruled]);
    assert!(
        lints("tools.allow=git__* servers.deny=git")[0].contains("`servers.deny: git` beats it")
    );
    for exception in [
        "tools.deny=toolset:exec tools.allow=exec",
        "tools.deny=toolset:memory tools.allow=memory_get",
        "tools.deny=* tools.allow=down__x",
    ] {
        assert!(lints(exception)[0].contains("has no effect"), "{exception}");
    }
}

#[test]
fn sound_rules_pass() {
    let sound = [
        "tools.allow=wiki__* tools.deny=wiki__edit",
        "tools.deny=down__anything,mcp__do*",
        "builder tools.allow=exec,memory_get tools.deny=exec",
        "skills.deny=* skills.allow=review",
        "tools.deny=toolset:memory,memory_get",
    ];
    for rules in sound {
        assert_eq!(lints(rules), [""; 0], "{rules}");
    }
}

#[test]
fn of_many_rules_that_match_nothing_all_are_reported_and_few_search_the_catalogue() {
    let entries: Vec<_> = (0..3000).map(|number| format!("wiki__search{}", number % 10)).collect();
    let all = lints(&format!("tools.deny={}", entries.join(",")));
    assert_eq!(
        (all.len(), all.iter().filter(|it| it.contains("did you mean")).count()),
        (3000, 10)
    );
}
