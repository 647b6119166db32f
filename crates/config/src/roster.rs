//! Which servers and agents the hub has seen, so that a name passes nothing on and a renaming
//! voids no rule.
//!
//! Files are edited by hand, also while no hub runs, so nothing here relies on being told of an
//! edit. Each look compares the files with the last look, which `somahub.roster` keeps.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use somahub_policy::{AgentName, Gate, Gates, Renaming, Rules, ServerName, server_in};

use crate::{Cause, Config, EditError, Home, Problem, agent, text};

const FILE: &str = "somahub.roster";

/// Every agent, with its rules unless its file is broken.
pub type Rulebooks<'a> = BTreeMap<&'a AgentName, Option<&'a Rules>>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Roster {
    servers: BTreeMap<ServerName, Seen>,
    agents: BTreeSet<AgentName>,
    holds: Vec<Hold>,
    /// For each agent that has gone, the servers whose `agents` still has its name.
    stale_names: BTreeMap<AgentName, BTreeSet<String>>,
    /// Servers whose logins, pins and allowances are an earlier one's, until the hub clears them.
    pub servers_to_forget: BTreeSet<ServerName>,
    /// Likewise agents, with their tokens.
    pub agents_to_forget: BTreeSet<AgentName>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Seen {
    /// A digest of its URL or command. None if it never loaded, or was removed for good.
    address: Option<String>,
    gone: bool,
}

/// A server that is held back from some agents, because their rules were not written for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub server: ServerName,
    /// Its old name. None if it has the name of an earlier server, whose allow rules are left.
    pub was: Option<ServerName>,
    pub agents: BTreeSet<AgentName>,
}

impl Home {
    pub fn roster(&self) -> Result<Roster, Problem> {
        let Some(text) = self.read(FILE)? else { return Ok(Roster::default()) };
        serde_json::from_str(&text).map_err(|error| {
            let problem = Cause::Syntax(format!("is damaged: {error}")).into_problem();
            problem.in_file(&self.path(FILE)).suggest("delete it, and the hub starts it afresh")
        })
    }

    pub fn save_roster(&self, roster: &Roster) -> Result<(), EditError> {
        self.edit(FILE, |_| Ok(format!("{:#}\n", serde_json::json!(roster)))).map(drop)
    }
}

impl Roster {
    /// Compares the files as they are now with the last look.
    pub fn look(&mut self, home: &Home, config: &Config, agents: &Rulebooks<'_>) {
        self.look_at_servers(config, agents);
        self.look_at_agents(home, config, agents);
        self.holds.retain_mut(|hold| hold.review(config, agents));
    }

    fn look_at_servers(&mut self, config: &Config, agents: &Rulebooks<'_>) {
        let digest = |address: String| Some(text::hex(&Sha256::digest(address)));
        let now = config.servers.iter().map(|(name, it)| (name, digest(it.transport.address())));
        let (now, before): (BTreeMap<_, _>, _) = (now.collect(), self.servers.clone());
        let has_left = |name: &ServerName, seen: &Seen| {
            config.entry(name).is_none() || now.get(name).is_some_and(|it| *it != seen.address)
        };
        let everyone = || agents.keys().map(|&name| name.clone()).collect();

        let earlier_holds = self.holds.clone();
        for (&name, address) in &now {
            let earlier = before.get(name);
            let is_same = earlier.is_some_and(|seen| seen.address == *address);
            let has_stayed = is_same && earlier.is_some_and(|seen| !seen.gone);
            // Another address under the same name is an edit, unless the old one went elsewhere.
            let has_moved = |seen: &Seen| {
                let had_it = |other| before.get(other).is_some_and(|it| it.address == seen.address);
                now.iter().any(|(&other, address)| *address == seen.address && !had_it(other))
            };
            if !is_same && earlier.is_some_and(|seen| seen.gone || has_moved(seen)) {
                self.part_with(name);
                self.hold(Hold { server: name.clone(), was: None, agents: everyone() });
            }
            // One that has stayed may be a copy, made a save before its original was deleted.
            let old_names = before.iter().filter(|(old, seen)| {
                let is_its_old_name =
                    if has_stayed { config.entry(old).is_none() } else { has_left(old, seen) };
                seen.address == *address && is_its_old_name && !(is_same && seen.gone)
            });
            for (old, _) in old_names {
                let older = earlier_holds.iter().filter(|hold| hold.server == *old);
                for was in older.filter_map(|hold| hold.was.as_ref()).chain([old]) {
                    let hold =
                        Hold { server: name.clone(), was: Some(was.clone()), agents: everyone() };
                    if was != name {
                        self.hold(hold);
                    }
                }
            }
            self.servers.insert(name.clone(), Seen { address: address.clone(), gone: false });
        }
        for parked in config.parked.keys().filter_map(|name| ServerName::parse(name).ok()) {
            self.servers.entry(parked).or_default();
        }
        self.servers.iter_mut().for_each(|(name, seen)| seen.gone |= config.entry(name).is_none());
    }

    fn hold(&mut self, hold: Hold) {
        self.release(&hold);
        self.holds.push(hold);
    }

    fn look_at_agents(&mut self, home: &Home, config: &Config, agents: &Rulebooks<'_>) {
        // One whose file is only moved aside still has its folder.
        let has_gone = |name: &&AgentName| {
            !agents.contains_key(name) && home.documents.exists(&agent::folder(name)) == Ok(false)
        };
        for gone in self.agents.clone().iter().filter(has_gone) {
            self.remove_agent(config, gone);
        }
        self.agents.extend(agents.keys().map(|&name| name.clone()));
        self.stale_names.retain(|agent, servers| {
            let naming: BTreeSet<_> = config.servers_naming(agent).collect();
            servers.retain(|it| naming.contains(it.as_str()));
            !servers.is_empty()
        });
    }

    /// Adds agents that are known to have been here, such as the holders of tokens.
    pub fn remember_agents(&mut self, agents: impl IntoIterator<Item = AgentName>) {
        self.agents.extend(agents);
    }

    /// After this, any agent of that name is a new one.
    pub fn remove_agent(&mut self, config: &Config, name: &AgentName) {
        if self.agents.remove(name) {
            self.agents_to_forget.insert(name.clone());
            self.stale_names
                .insert(name.clone(), config.servers_naming(name).map(Into::into).collect());
        }
    }

    /// After this, any server of that name is a new one, and none is this one renamed.
    pub fn remove_server(&mut self, name: &ServerName) {
        self.servers.insert(name.clone(), Seen { address: None, gone: true });
        self.part_with(name);
    }

    fn part_with(&mut self, server: &ServerName) {
        self.servers_to_forget.insert(server.clone());
        self.holds.retain(|hold| hold.server != *server);
    }

    /// Ends a hold, whatever the rules say.
    pub fn release(&mut self, hold: &Hold) {
        self.holds.retain(|known| (&known.server, &known.was) != (&hold.server, &hold.was));
    }

    /// Why the server is held back, and from whom. Its renamings come first.
    pub fn holds_on(&self, config: &Config, server: &str) -> Vec<&Hold> {
        let is_open_to_all = config.servers.get(server).is_some_and(|it| it.agents.is_none());
        let holds =
            self.holds.iter().filter(|it| it.server.as_str() == server && !it.agents.is_empty());
        let mut holds: Vec<_> = holds.filter(|it| it.was.is_some() || is_open_to_all).collect();
        holds.sort_by_key(|hold| hold.was.is_none());
        holds
    }

    /// The agents that have gone, each with the servers whose `agents` has yet to lose its name.
    pub fn stale_names(&self) -> &BTreeMap<AgentName, BTreeSet<String>> {
        &self.stale_names
    }

    pub fn gates(&self, config: &Config, agent: &AgentName) -> Gates {
        let stale = self.stale_names.get(agent);
        let listed = config.servers.iter().filter_map(|(name, server)| {
            let is_named = server.agents.as_ref()?.contains(agent)
                && stale.is_none_or(|servers| !servers.contains(name.as_str()));
            Some((name.clone(), if is_named { Gate::Named } else { Gate::LeftOut }))
        });
        let mut gates: Gates = listed.collect();
        for Hold { server, was, .. } in self.holds.iter().filter(|it| it.agents.contains(agent)) {
            match was {
                Some(was) => _ = gates.insert(server.clone(), Gate::Renamed { was: was.clone() }),
                // The server's own list says who is to have it, whatever was allowed before.
                None => _ = gates.entry(server.clone()).or_insert(Gate::Replaced),
            }
        }
        gates
    }
}

impl Hold {
    /// Brings the agents up to date with their rules, and says whether the hold still matters.
    fn review(&mut self, config: &Config, agents: &Rulebooks<'_>) -> bool {
        let server = &self.server;
        let is_stale = |rules: &Rules| match &self.was {
            Some(from) => Renaming { from, to: server }.loosens(rules),
            None => rules.tools.allow.iter().any(|entry| server_in(entry) == Some(server)),
        };
        // While no server has the old name, a rule with it can only be meant for this one.
        let is_open = self.was.as_ref().is_some_and(|was| config.entry(was).is_none());
        let held =
            agents.iter().filter(|(name, rules)| match (self.agents.contains(**name), rules) {
                (was_held, None) => was_held,
                (was_held, Some(rules)) => (was_held || is_open) && is_stale(rules),
            });
        self.agents = held.map(|(&name, _)| name.clone()).collect();
        is_open || !self.agents.is_empty()
    }

    pub fn explain(&self) -> String {
        let server = &self.server;
        let agents = self.agents.iter().map(AgentName::as_str).collect::<Vec<_>>().join(", ");
        let (cause, keep) = match &self.was {
            Some(was) => (format!("whose rules still call it `{was}`"), "carries them over"),
            None => {
                ("whose allow rules were for an earlier server of that name".into(), "keeps them")
            }
        };
        format!(
            "`{server}` is held back from {agents}, {cause}; `somahub server carry {server}` \
             {keep}, and with `--drop` drops them"
        )
    }
}
