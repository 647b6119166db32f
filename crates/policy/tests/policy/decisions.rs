//! Who sees what, and by which rule.

use somahub_policy::{
    Access::{Ask, Hidden, Shown},
    Policy, Verdict,
};

use crate::{catalogue, policy, tool};

const SEARCH: &str = "mcp__wiki__search";

#[test]
fn rules_decide_about_tools() {
    #[rustfmt::skip]
    let cases = [
        ("", SEARCH, Shown, "on by default"),
        ("tools.deny=mcp__wiki__search", SEARCH, Hidden, "tools.deny: mcp__wiki__search"),
        ("tools.deny=wiki__search", SEARCH, Hidden, "tools.deny: wiki__search"),
        ("tools.deny=wiki__*", SEARCH, Hidden, "tools.deny: wiki__*"),
        ("tools.deny=wiki*", SEARCH, Shown, "on by default"),
        ("tools.deny=mcp__wik__*,mcp__*__search", SEARCH, Shown, "on by default"),
        ("tools.deny=toolset:mcp", SEARCH, Hidden, "tools.deny: toolset:mcp"),
        ("tools.deny=*", "time_now", Hidden, "tools.deny: *"),
        ("tools.deny=mcp__wiki__*", "mcp__wiki__:resources", Hidden, "tools.deny: mcp__wiki__*"),
        ("tools.allow=mcp__git__*", SEARCH, Hidden, "not in tools.allow"),
        ("tools.allow=toolset:time", "time_now", Shown, "tools.allow: toolset:time"),
        ("tools.allow=wiki__search tools.deny=mcp__*", SEARCH, Hidden, "tools.deny: mcp__*"),
        ("servers.deny=Wiki tools.allow=*", SEARCH, Hidden, "servers.deny: wiki"),
        ("ask=wiki__*", SEARCH, Ask, "ask: wiki__*"),
        ("ask=wiki__* tools.allow=info", SEARCH, Hidden, "not in tools.allow"),
        ("", "todo_write", Hidden, "for builders only"),
        ("tools.allow=*", "todo_write", Hidden, "for builders only"),
        ("builder", "todo_write", Shown, "on by default for builders"),
        ("builder tools.deny=toolset:builder", "todo_write", Hidden, "tools.deny: toolset:builder"),
        ("builder", SEARCH, Hidden, "off for builders unless switched on"),
        ("builder tools.allow=wiki__search", SEARCH, Shown, "tools.allow: wiki__search"),
        ("builder tools.allow=wiki__search", "exec", Shown, "on by default for builders"),
    ];
    for (rules, name, access, reason) in cases {
        let policy = policy(rules);
        let decision = policy.decide(&tool(name));
        assert_eq!((decision.access, &*decision.reason.to_string()), (access, reason), "{rules}");
        let admitted = match policy.admit(&tool(name), "") {
            Verdict::Allow(_) => Shown,
            Verdict::Ask(_) => Ask,
            Verdict::Hidden(_) | Verdict::Refuse(_) => Hidden,
        };
        assert_eq!(admitted, access, "a call under {rules}");
    }
}

#[test]
fn rules_decide_about_skills() {
    let cases = [
        ("", true),
        ("skills.deny=review", false),
        ("skills.allow=other", false),
        ("skills.allow=review skills.deny=review", false),
        ("skills.deny=*", false),
        ("skills.deny=* skills.allow=review", true),
        ("builder", false),
        ("builder skills.allow=review", true),
    ];
    for (rules, visible) in cases {
        assert_eq!(policy(rules).decide_skill("review").is_visible(), visible, "{rules}");
    }
}

#[test]
fn a_closed_policy_grants_nothing() {
    let closed = Policy::closed();
    assert!(catalogue().iter().all(|tool| !closed.decide(tool).is_visible()));
    assert!(!closed.decide_skill("review").is_visible());
}
