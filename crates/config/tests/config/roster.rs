//! What a name passes on, and what a renaming does to rules.

use somahub_config::Roster;
use somahub_policy::{Gate, Renaming, ServerName};

use crate::{RULES, Scratch, ada};

fn server(name: &str) -> ServerName {
    ServerName::closest_to(name)
}

/// Writes servers given as `name=command`, and takes a look as a hub that has just started would.
fn look(home: &Scratch, servers: &str) -> Roster {
    let entries = servers.split_whitespace().filter_map(|server| server.split_once('='));
    let entries: String =
        entries.map(|(name, rest)| format!("    {name}: {{command: {rest}}}\n")).collect();
    home.write(
        "config.yaml",
        format!("mcp:\n  servers:\n{}", entries.replace(';', ", ").replace('=', ": ")),
    );
    let (mut roster, names) = (home.roster().unwrap(), home.agent_names().unwrap());
    let files: Vec<_> = names.iter().map(|name| home.agent(name).unwrap().file).collect();
    let rules = files.iter().map(|file| file.as_ref().ok().map(|file| &file.rules));
    roster.look(home, &home.config().unwrap(), &names.iter().zip(rules).collect());
    home.save_roster(&roster).unwrap();
    roster
}

fn gate(home: &Scratch, servers: &str, name: &str) -> Option<Gate> {
    look(home, servers).gates(&home.config().unwrap(), &ada()).remove(name)
}

#[test]
fn what_happened_to_a_server_follows_from_its_address() {
    let renamed = |was| Some(Gate::Renamed { was: server(was) });
    let (denies, allows) =
        ("tools: {deny: [pay__refund]}", "kind: builder\ntools: {allow: [pay__send]}");
    let cases: [(_, &[_], _, _); 14] = [
        (denies, &["pay=a", "bill=a"], "bill", renamed("pay")),
        (denies, &["pay=a", "", "bill=a", "bill=b"], "bill", renamed("pay")),
        (denies, &["pay=a", "bill=a", "cash=a"], "cash", renamed("pay")),
        (denies, &["pay=a", "bill=a;typo=1;pin=x", "bill=a"], "bill", renamed("pay")),
        (denies, &["pay=a bill=b", "pay=b bill=a"], "bill", renamed("pay")),
        ("broken: [", &["pay=a", "bill=a"], "bill", renamed("pay")),
        (denies, &["pay=a", "bill=a", "pay=a"], "pay", None),
        (denies, &["pay=a", "pay=a bill=a"], "bill", None),
        (allows, &["pay=a", "bill=a"], "bill", None),
        (allows, &["pay=a", "", "pay=b"], "pay", Some(Gate::Replaced)),
        (allows, &["pay=a", "", "pay=b;agents=[]"], "pay", Some(Gate::LeftOut)),
        (allows, &["pay=a", "", "pay=a"], "pay", None),
        (allows, &["pay=a twin=a", "pay=b twin=a"], "pay", None),
        (allows, &["", "pay=a"], "pay", None),
    ];
    for (rules, history, name, expected) in cases {
        let home = Scratch::with(&[(RULES, rules)]);
        let last = history.iter().fold(None, |_, servers| gate(&home, servers, name));
        assert_eq!(last, expected, "{history:?}");
    }
}

#[test]
fn only_another_server_under_an_old_name_is_to_be_forgotten() {
    for (last, is_forgotten) in [("pay=a", false), ("pay=b", true)] {
        let home = Scratch::with(&[(RULES, "")]);
        let roster = ["pay=a", "", last].map(|servers| look(&home, servers));
        assert_eq!(roster[2].servers_to_forget.contains("pay"), is_forgotten);
    }
}

const RULES_ON_PAY: &str = "\
tools:
  deny:
    - mcp__pay__refund # never
    - mcp__pa*
    - payroll__run
  allow: [pay__list]
servers: {deny: [pay]}
ask: ['pay__send', time_now]
keepListed: [pay__list]
guards:
  - tools:
      - pay__send # by amount
    arguments: {}
";

#[test]
fn rules_are_carried_over_in_place_and_the_hold_ends() {
    let home = Scratch::with(&[(RULES, RULES_ON_PAY)]);
    look(&home, "pay=a");
    assert!(gate(&home, "bill=a", "bill").is_some());
    let warned =
        home.check().iter().any(|it| it.message().contains("`bill` is held back from ada"));
    assert!(warned, "{:?}", home.check());

    home.carry_rules(&ada(), Renaming { from: &server("pay"), to: &server("bill") }, false)
        .unwrap();
    let expected = RULES_ON_PAY.replace("pay__", "bill__").replace("[pay]", "[bill]");
    assert_eq!(home.read(RULES), expected.replace("pa*\n", "pa*\n    - \"mcp__bill__*\"\n"));
    assert_eq!(gate(&home, "bill=a", "bill"), None);
}

#[test]
fn dropping_rules_takes_only_those_of_that_server_and_opens_nothing_else() {
    let home = Scratch::with(&[(RULES, RULES_ON_PAY)]);
    home.drop_restrictions(&ada(), &server("pay")).unwrap();
    let rules = home.rules().unwrap().rules;
    assert_eq!(rules.tools.deny, ["mcp__pa*", "payroll__run"]);
    assert_eq!(
        (rules.ask.len(), rules.denied_servers.len(), rules.guards[0].tools.len()),
        (1, 0, 0)
    );
    let refusal = home.drop_grants(&ada(), &server("pay")).unwrap_err().to_string();
    assert!(refusal.contains("would have every tool"), "{refusal}");
}

#[test]
fn a_new_agent_is_not_the_one_that_a_list_names() {
    let (home, servers) = (Scratch::with(&[(RULES, "")]), "pay=a;agents=[ada]");
    assert_eq!(gate(&home, servers, "pay"), Some(Gate::Named));
    assert!(home.check()[0].message().contains("somora ignores the key"));
    std::fs::remove_file(home.path(RULES)).unwrap();
    assert!(look(&home, servers).agents_to_forget.is_empty());
    std::fs::remove_dir_all(home.path("agents/ada")).unwrap();
    assert!(look(&home, servers).agents_to_forget.contains("ada"));
    assert!(home.check()[1].message().contains("names `ada`, which is no agent"));

    home.write(RULES, "");
    assert_eq!(gate(&home, servers, "pay"), Some(Gate::LeftOut));
    look(&home, "pay=a;agents=[]");
    assert_eq!(gate(&home, servers, "pay"), Some(Gate::Named));
}
