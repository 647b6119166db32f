//! The policy crate, through its public API.

mod decisions;
mod gates;
mod guards;
mod lints;
mod names;
mod switches;

use proptest::test_runner::{Config, RngSeed};
use somahub_policy::{Edits, Gate, Gates, Kind, List, ListEdit, Policy, Rules, ServerName, Tool};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

fn server(name: &str) -> ServerName {
    ServerName::parse(name).expect("a legal name")
}

/// Rules from entries such as `tools.deny=a,b ask=c`; the word `builder` sets the kind.
fn rules(text: &str) -> Rules {
    let mut rules = Rules::default();
    for word in text.split_whitespace() {
        let Some((key, entries)) = word.split_once('=') else {
            assert_eq!(word, "builder");
            rules.kind = Kind::Builder;
            continue;
        };
        let list = List::ALL.into_iter().find(|list| list.to_string() == key).expect("a list");
        let add = entries.split(',').map(String::from).collect();
        rules.apply(&ListEdit { list, remove: Vec::new(), add });
    }
    rules
}

fn policy(text: &str) -> Policy {
    Policy::new(rules(text))
}

/// The policy as it is once the edits are made.
fn after(policy: &Policy, edits: &Edits) -> Policy {
    let (mut rules, mut gates): (_, Gates) = (policy.rules().clone(), policy.gates().clone());
    edits.lists.values().for_each(|edit| rules.apply(edit));
    gates.extend(edits.leaves.iter().map(|server| (server.clone(), Gate::LeftOut)));
    gates.extend(edits.joins.iter().map(|server| (server.clone(), Gate::Named)));
    Policy::new(rules).behind(gates)
}

fn catalogue() -> Vec<Tool> {
    let builtins =
        [("time_now", "time"), ("info", "hub"), ("todo_write", "builder"), ("exec", "exec")];
    let mut tools = builtins.map(|(name, toolset)| Tool::builtin(name, toolset)).to_vec();
    tools.extend(Tool::of_server(&server("wiki"), &["search", "edit"]));
    tools.push(Tool::resources(&server("wiki")));
    tools.extend(Tool::of_server(&server("git"), &["log"]));
    tools
}

fn tool(name: &str) -> Tool {
    catalogue().into_iter().find(|tool| tool.name() == name).expect("a tool of the catalogue")
}
