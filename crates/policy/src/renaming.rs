//! What becomes of the rules about a server when it gets another name.

use std::collections::HashSet;

use crate::{
    MAX_LISTED_NAME, Rules, ServerName, bare_name,
    patterns::Pattern,
    tool::{prefix_of, split_server, without_hash},
};

#[derive(Clone, Copy, Debug)]
pub struct Renaming<'a> {
    pub from: &'a ServerName,
    pub to: &'a ServerName,
}

impl Renaming<'_> {
    /// The entry of `tools.allow` or `keepListed` that says under the new name what this one said.
    pub fn grant(&self, entry: &str) -> Option<String> {
        let (_, rest) = split_server(entry).filter(|(server, _)| *server == self.from.as_str())?;
        let start = &entry[..entry.len() - bare_name(entry).len()];
        Some(format!("{start}{}__{rest}", self.to))
    }

    /// Likewise for an entry that denies, asks or guards, which must cover no less than it did.
    pub fn restriction(&self, entry: &str) -> Option<String> {
        match (self.grant(entry), Pattern::parse(entry)) {
            // Where a long name is cut depends on the server's name.
            (Some(renamed), Pattern::Exact(_)) if bare_name(entry).len() == MAX_LISTED_NAME => {
                Some(without_hash(&renamed).map_or(renamed.clone(), |start| format!("{start}*")))
            }
            (Some(renamed), _) => Some(renamed),
            (None, Pattern::Prefix(start)) => {
                let covers = |server: &ServerName| prefix_of(server).starts_with(&start);
                (covers(self.from) && !covers(self.to)).then(|| format!("{}*", prefix_of(self.to)))
            }
            (None, _) => None,
        }
    }

    /// Likewise for an entry of `servers.deny`.
    pub fn server(&self, entry: &str) -> Option<String> {
        entry.eq_ignore_ascii_case(self.from).then(|| self.to.to_string())
    }

    /// Whether something that the rules denied, asked about or guarded would now pass.
    pub fn loosens(&self, rules: &Rules) -> bool {
        let denies = |server: &ServerName| {
            rules.denied_servers.iter().any(|entry| entry.eq_ignore_ascii_case(server))
        };
        let guards = rules.guards.iter().map(|guard| &guard.tools);
        let mut lists = [&rules.tools.deny, &rules.ask].into_iter().chain(guards);
        !denies(self.to) && (denies(self.from) || lists.any(|list| self.lacks_counterpart(list)))
    }

    fn lacks_counterpart(&self, list: &[String]) -> bool {
        let present: HashSet<_> = list.iter().map(|entry| bare_name(entry)).collect();
        let mut needed = list.iter().filter_map(|entry| self.restriction(entry));
        needed.any(|entry| !present.contains(bare_name(&entry)))
    }
}
