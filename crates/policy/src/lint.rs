//! Finds rules that do not do what their author must have meant.
//!
//! Each rule costs a few lookups. Only the search for a near name reads the whole catalogue, so
//! only the first few rules get one.

use std::{cell::Cell, fmt};

use foldhash::{HashMap, HashSet};

use crate::{
    BUILDER_DEFAULTS, Gates, Kind, List, Policy, Reason, Tool, full_name, nearest,
    patterns::Pattern,
    server_in,
    switch::did_you_mean,
    tool::{is_full, prefix_of, split_server},
};

const MAX_SUGGESTIONS: usize = 10;

/// What exists, to hold the rules against.
#[derive(Clone, Debug, Default)]
pub struct Known<'a> {
    /// Sorted by name.
    tools: Vec<&'a Tool>,
    by_name: HashMap<&'a str, &'a Tool>,
    by_toolset: HashMap<&'a str, Vec<&'a Tool>>,
    elsewhere: &'a [Tool],
    skills: HashSet<&'a str>,
    servers: HashSet<&'a str>,
    /// The servers whose tools are known; `None` stands for the built-ins.
    listed: HashSet<Option<&'a str>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lint {
    /// The list that holds the entry, or none for a guard's `tools`.
    pub list: Option<List>,
    pub entry: String,
    pub finding: Finding,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    MatchesNothing {
        nearest: Option<String>,
    },
    /// An allow entry that the rule `by` overrides.
    Overruled {
        by: String,
        /// The rule is a glob or a toolset, so the entry was probably meant as an exception to it.
        is_group: bool,
    },
}

impl fmt::Display for Lint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.list {
            Some(list) => write!(f, "`{}` in {list} ", self.entry)?,
            None => write!(f, "`{}` in a guard ", self.entry)?,
        }
        match &self.finding {
            Finding::MatchesNothing { nearest } => {
                write!(f, "matches nothing{}", did_you_mean(nearest.as_deref()))
            }
            Finding::Overruled { by, .. } => write!(f, "has no effect, because `{by}` beats it"),
        }
    }
}

impl<'a> Known<'a> {
    /// `servers` is every configured one, connected or not. Where `tools` has no built-in, or none
    /// of a server's tools, rules about them are not judged.
    pub fn new(
        tools: impl IntoIterator<Item = &'a Tool>,
        skills: impl IntoIterator<Item = &'a str>,
        servers: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let mut known = Self {
            tools: tools.into_iter().collect(),
            skills: skills.into_iter().collect(),
            servers: servers.into_iter().collect(),
            ..Self::default()
        };
        known.tools.sort_by_key(|tool| tool.name());
        for &tool in &known.tools {
            known.by_name.extend(tool.spellings().map(|name| (name, tool)));
            known.by_toolset.entry(tool.toolset()).or_default().push(tool);
            known.listed.insert(tool.server().map(AsRef::as_ref));
        }
        known
    }

    /// Adds built-in tools that are absent here, but that a rule may name and be sound.
    #[must_use]
    pub fn and_elsewhere(self, elsewhere: &'a [Tool]) -> Self {
        Self { elsewhere, ..self }
    }

    fn matching(&self, pattern: &Pattern) -> &[&'a Tool] {
        match pattern {
            Pattern::Exact(name) => self.by_name.get(&**name).map_or(&[], std::slice::from_ref),
            Pattern::Toolset(tag) => self.by_toolset.get(&**tag).map_or(&[], Vec::as_slice),
            Pattern::Prefix(start) => {
                let from = &self.tools[self.tools.partition_point(|tool| tool.name() < &**start)..];
                &from[..from.partition_point(|tool| tool.name().starts_with(start))]
            }
        }
    }

    fn absent(&self, name: &str) -> Option<&Tool> {
        self.elsewhere.iter().find(|tool| tool.name() == name)
    }

    /// Whether `entry` names nothing, as far as that can be told.
    fn lacks(&self, entry: &str) -> bool {
        let pattern = Pattern::parse(entry);
        if !self.matching(&pattern).is_empty() || self.absent(entry).is_some() {
            return false;
        }
        match (server_in(entry), pattern) {
            (Some(server), _) => {
                !self.servers.contains(server) || self.listed.contains(&Some(server))
            }
            _ if !self.listed.contains(&None) => false,
            (None, Pattern::Toolset(tag)) => {
                tag != "mcp" && self.elsewhere.iter().all(|tool| tool.toolset() != tag)
            }
            // The built-ins are one of the listed.
            (None, Pattern::Prefix(start)) if is_full(&start) => {
                self.listed.len() > self.servers.len()
            }
            (None, _) => true,
        }
    }

    fn nearest_tool(&self, entry: &str) -> Option<String> {
        let names =
            |start: String| self.matching(&Pattern::Prefix(start)).iter().map(|it| it.name());
        match (split_server(entry), Pattern::parse(entry)) {
            (Some((server, _)), _) if self.servers.contains(server) => {
                nearest(&full_name(entry), names(prefix_of(server))).map(Into::into)
            }
            (Some((server, rest)), _) => {
                nearest(server, self.servers.iter().copied()).map(|near| prefix_of(near) + rest)
            }
            (None, Pattern::Toolset(tag)) => {
                nearest(&tag, self.by_toolset.keys().copied()).map(|tag| format!("toolset:{tag}"))
            }
            // An upstream's tool is often written without its server.
            (None, _) => names(String::new())
                .find(|name| split_server(name).is_some_and(|(_, own)| own == entry))
                .or_else(|| nearest(entry, names(String::new())))
                .map(Into::into),
        }
    }
}

struct Linter<'a> {
    policy: &'a Policy,
    known: &'a Known<'a>,
    suggestions_left: Cell<usize>,
    /// A server that was removed leaves many entries behind, and gets one word for them all.
    gone: HashSet<&'a str>,
}

impl Policy {
    pub fn lint(&self, known: &Known<'_>) -> Vec<Lint> {
        // A gate would hide which of the agent's own rules decides.
        let policy = &self.clone().behind(Gates::default());
        let suggestions_left = MAX_SUGGESTIONS.into();
        let mut linter = Linter { policy, known, suggestions_left, gone: HashSet::default() };
        let rules = policy.rules();
        let listed = List::ALL.into_iter().map(|list| (Some(list), rules.list(list)));
        let guarded = rules.guards.iter().map(|guard| (None, &guard.tools[..]));
        let mut lints = Vec::new();
        for (list, entries) in listed.chain(guarded) {
            for entry in entries {
                let finding = linter.judge(list, entry);
                lints.extend(finding.map(|finding| Lint { list, entry: entry.clone(), finding }));
            }
        }
        lints
    }
}

impl<'a> Linter<'a> {
    fn judge(&mut self, list: Option<List>, entry: &'a str) -> Option<Finding> {
        match list {
            Some(List::ServersDeny) => self.missing(entry, &self.known.servers),
            Some(List::SkillsDeny) if entry == "*" => None,
            Some(List::SkillsDeny) => self.missing(entry, &self.known.skills),
            Some(List::SkillsAllow) => match self.policy.decide_skill(entry) {
                decision if decision.is_visible() => self.missing(entry, &self.known.skills),
                denial => {
                    Some(Finding::Overruled { by: denial.reason.to_string(), is_group: false })
                }
            },
            _ if server_in(entry)
                .is_some_and(|it| !self.known.servers.contains(it) && !self.gone.insert(it)) =>
            {
                None
            }
            Some(List::ToolsAllow) => self.overruled(entry).or_else(|| self.unmatched(entry)),
            Some(List::ToolsDeny | List::Ask) | None => self.unmatched(entry),
        }
    }

    fn unmatched(&self, entry: &str) -> Option<Finding> {
        self.known.lacks(entry).then(|| self.matches_nothing(|| self.known.nearest_tool(entry)))
    }

    /// The names of servers and skills are in lower case.
    fn missing(&self, entry: &str, names: &HashSet<&str>) -> Option<Finding> {
        let near = || nearest(entry, names.iter().copied()).map(Into::into);
        (!names.contains(&*entry.to_ascii_lowercase())).then(|| self.matches_nothing(near))
    }

    fn matches_nothing(&self, search: impl FnOnce() -> Option<String>) -> Finding {
        let left = self.suggestions_left.get();
        self.suggestions_left.set(left.saturating_sub(1));
        Finding::MatchesNothing { nearest: (left > 0).then(search).flatten() }
    }

    /// Whether a deny rule hides everything that the allow `entry` covers.
    fn overruled(&self, entry: &str) -> Option<Finding> {
        let (policy, pattern) = (self.policy, Pattern::parse(entry));
        // An allow list that spells out a builder's defaults says nothing that a deny could undo.
        if policy.kind() == Kind::Builder
            && BUILDER_DEFAULTS.contains(&entry)
            && policy.deny.names(entry)
        {
            return None;
        }
        let denial = |tool: &Tool| match policy.decide(tool).reason {
            Reason::Rule { list: list @ (List::ToolsDeny | List::ServersDeny), entry } => {
                Some((list, entry))
            }
            _ => None,
        };
        let (list, entry) = match (self.known.matching(&pattern), &pattern) {
            ([first, others @ ..], _) => {
                denial(first).filter(|_| others.iter().all(|tool| denial(tool).is_some()))?
            }
            // A tool that is not known yet can still be judged by its name.
            ([], Pattern::Exact(name) | Pattern::Prefix(name)) => {
                let toolset = self.known.absent(name).map_or("", Tool::toolset);
                denial(&Tool::builtin(name, if is_full(name) { "mcp" } else { toolset }))?
            }
            ([], Pattern::Toolset(_)) => return None,
        };
        let is_group = !matches!(Pattern::parse(entry), Pattern::Exact(_));
        Some(Finding::Overruled { by: Reason::Rule { list, entry }.to_string(), is_group })
    }
}
