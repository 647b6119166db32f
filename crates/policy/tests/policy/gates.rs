//! A server's `agents`, and servers that are held back.

use somahub_policy::{Access, Gate, Policy, Renaming, Switch, SwitchError};

use crate::{after, catalogue, policy, rules, server, tool};

fn behind(gate: Gate, rules: &str) -> Policy {
    policy(rules).behind([(server("wiki"), gate)].into_iter().collect())
}

#[test]
fn a_gate_comes_before_the_agents_own_rules() {
    use Access::{Ask, Hidden, Shown};
    let renamed = Gate::Renamed { was: server("notes") };
    let cases = [
        (Gate::LeftOut, "", Hidden, "not in the server's `agents`"),
        (Gate::LeftOut, "builder tools.allow=mcp__*", Hidden, "not in the server's `agents`"),
        (Gate::Named, "", Shown, "on by default"),
        (Gate::Named, "builder", Shown, "named in the server's `agents`"),
        (Gate::Named, "builder ask=wiki__*", Ask, "ask: wiki__*"),
        (Gate::Named, "builder tools.deny=wiki__*", Hidden, "tools.deny: wiki__*"),
        (Gate::Named, "servers.deny=wiki", Hidden, "servers.deny: wiki"),
        (Gate::Named, "tools.allow=info", Hidden, "not in tools.allow"),
        (renamed, "", Hidden, "held back: rules still call this server `notes`"),
        (
            Gate::Replaced,
            "tools.allow=*",
            Hidden,
            "held back: tools.allow is for an earlier server",
        ),
    ];
    for (gate, rules, access, reason) in cases {
        let gated = behind(gate, rules);
        for row in ["mcp__wiki__edit", "mcp__wiki__:resources"] {
            let decision = gated.decide(&tool(row));
            assert_eq!((decision.access, &*decision.reason.to_string()), (access, reason));
        }
        let other = tool("mcp__git__log");
        assert_eq!(gated.decide(&other), policy(rules).decide(&other));
    }
}

#[test]
fn showing_one_row_denies_the_others_and_then_joins() {
    for kind in ["", "builder"] {
        let left_out = behind(Gate::LeftOut, kind);
        let edits = left_out.plan_tool_switch(&catalogue(), &["wiki__edit"], Switch::Show).unwrap();
        let denials = format!("{kind} tools.deny=mcp__wiki__search,mcp__wiki__:resources");
        assert_eq!(*after(&left_out, &edits).rules(), rules(&denials));
        assert_eq!(edits.joins, [server("wiki")]);
    }
}

#[test]
fn a_switch_does_not_lift_a_hold() {
    let held = behind(Gate::Renamed { was: server("notes") }, "tools.deny=notes__edit");
    let refusal = held.plan_tool_switch(&catalogue(), &["wiki__search"], Switch::Show);
    assert_eq!(refusal, Err(SwitchError::HeldBack { server: server("wiki") }));
}

#[test]
fn a_renaming_loosens_the_restrictions_that_have_no_counterpart() {
    let renaming = Renaming { from: &server("pay"), to: &server("billing") };
    let cases = [
        ("tools.deny=pay__refund", true),
        ("ask=mcp__pay__*", true),
        ("tools.deny=mcp__pa*", true),
        ("servers.deny=Pay", true),
        ("ask=pay__refund tools.deny=billing__send", true),
        ("tools.deny=pay__refund,mcp__billing__refund", false),
        ("tools.deny=pay__refund servers.deny=billing", false),
        ("tools.deny=mcp__*,payroll__run,toolset:mcp", false),
        ("builder tools.allow=pay__refund", false),
    ];
    for (text, loosens) in cases {
        assert_eq!(renaming.loosens(&rules(text)), loosens, "{text}");
    }
}

#[test]
fn a_rule_about_a_shortened_name_still_covers_its_tool() {
    let (from, to) = (server("pay"), server("billing"));
    let long = ["refund_every_payment_that_was_made_in_the_last_year"];
    let [old, new] =
        [&from, &to].map(|name| somahub_policy::Tool::of_server(name, &long).remove(0));
    let carried = Renaming { from: &from, to: &to }.restriction(old.listed()).unwrap();
    assert!(!policy(&format!("tools.deny={carried}")).decide(&new).is_visible(), "{carried}");
}
