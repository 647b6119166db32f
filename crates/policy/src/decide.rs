//! Decides whether an agent sees a tool or a skill, and says by which rule. Deny beats allow.

use std::{fmt, sync::Arc};

use foldhash::{HashMap, HashSet};

use crate::{
    BUILDER_DEFAULTS, Gate, Gates, Kind, List, Patterns, Rules, ServerName, Tool, guard::Guard,
    rules::BUILDER_TOOLSET,
};

/// An agent's [`Rules`] behind its [`Gates`], compiled for deciding. A decision allocates nothing.
#[derive(Clone, Debug)]
pub struct Policy {
    rules: Rules,
    pub(crate) closed: bool,
    pub(crate) deny: Patterns,
    pub(crate) allow: Patterns,
    pub(crate) ask: Patterns,
    pub(crate) guards: Arc<[Guard]>,
    gates: Gates,
    /// By a skill's name in lower case, the list that decides and the entry's place in it.
    skills: HashMap<String, (List, usize)>,
    denied_servers: HashSet<String>,
    /// A chat agent gets builder tools only by naming one in `tools.allow`.
    names_builder_tool: bool,
}

/// The three states of a switch, from least to most permissive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Access {
    Hidden,
    /// Listed, but a person approves each call.
    Ask,
    Shown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Decision<'p> {
    pub access: Access,
    pub reason: Reason<'p>,
}

impl Decision<'_> {
    pub fn is_visible(&self) -> bool {
        self.access != Access::Hidden
    }
}

/// What decided. It is for the operator; an agent is never told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason<'p> {
    /// An entry of a list, as written.
    Rule {
        list: List,
        entry: &'p str,
    },
    NoRule,
    /// An allow list exists and leaves this out.
    NotIn(List),
    BuilderOnly,
    BuilderDefault,
    OffForBuilders,
    AmongAgents,
    NotAmongAgents,
    /// The server had this name, which the agent's rules still use.
    Renamed(&'p str),
    Replaced,
    /// The agent's file is broken and there were no good rules before.
    Closed,
}

impl fmt::Display for Reason<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rule { list, entry } => write!(f, "{list}: {entry}"),
            Self::NoRule => f.write_str("on by default"),
            Self::NotIn(list) => write!(f, "not in {list}"),
            Self::BuilderOnly => f.write_str("for builders only"),
            Self::BuilderDefault => f.write_str("on by default for builders"),
            Self::OffForBuilders => f.write_str("off for builders unless switched on"),
            Self::AmongAgents => f.write_str("named in the server's `agents`"),
            Self::NotAmongAgents => f.write_str("not in the server's `agents`"),
            Self::Renamed(was) => write!(f, "held back: rules still call this server `{was}`"),
            Self::Replaced => f.write_str("held back: tools.allow is for an earlier server"),
            Self::Closed => f.write_str("agent.yaml is broken"),
        }
    }
}

fn hidden(reason: Reason<'_>) -> Decision<'_> {
    Decision { access: Access::Hidden, reason }
}

fn shown(reason: Reason<'_>) -> Decision<'_> {
    Decision { access: Access::Shown, reason }
}

impl Policy {
    pub fn new(rules: Rules) -> Self {
        let allow = Patterns::new(&rules.tools.allow);
        // The denials come last, and so replace what allows the same skill.
        let skills = [List::SkillsAllow, List::SkillsDeny].into_iter().flat_map(|list| {
            let entries = rules.list(list).iter().enumerate();
            entries.map(move |(place, entry)| (entry.to_ascii_lowercase(), (list, place)))
        });
        Self {
            closed: false,
            gates: Gates::default(),
            skills: skills.collect(),
            deny: Patterns::new(&rules.tools.deny),
            ask: Patterns::new(&rules.ask),
            guards: rules.guards.iter().map(Guard::compile).collect(),
            // Server names are lowercase, so `Tracker` can only mean `tracker`.
            denied_servers: rules.denied_servers.iter().map(|name| name.to_lowercase()).collect(),
            names_builder_tool: ["todo_write", "ask_user", "plan_write"]
                .iter()
                .any(|name| allow.names(name)),
            allow,
            rules,
        }
    }

    /// The policy that grants nothing.
    pub fn closed() -> Self {
        Self { closed: true, ..Self::new(Rules::default()) }
    }

    /// The same rules behind these gates.
    #[must_use]
    pub fn behind(self, gates: Gates) -> Self {
        Self { gates, ..self }
    }

    pub fn gates(&self) -> &Gates {
        &self.gates
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn kind(&self) -> Kind {
        self.rules.kind
    }

    /// Whether the server is off as a whole, with whatever it adds later.
    pub fn denies_server(&self, server: &ServerName) -> bool {
        self.closed || self.against(server).is_some()
    }

    fn against(&self, server: &ServerName) -> Option<Reason<'_>> {
        match self.gates.get(server) {
            Some(Gate::LeftOut) => Some(Reason::NotAmongAgents),
            Some(Gate::Renamed { was }) => Some(Reason::Renamed(was)),
            Some(Gate::Replaced) => Some(Reason::Replaced),
            Some(Gate::Named) | None => {
                let entry = self.denied_servers.get(server.as_str())?;
                Some(Reason::Rule { list: List::ServersDeny, entry })
            }
        }
    }

    pub(crate) fn gate_of(&self, tool: &Tool) -> Option<&Gate> {
        self.gates.get(tool.server()?)
    }

    pub fn decide(&self, tool: &Tool) -> Decision<'_> {
        if self.closed {
            return hidden(Reason::Closed);
        }
        if let Some(reason) = tool.server().and_then(|server| self.against(server)) {
            return hidden(reason);
        }
        if let Some(entry) = self.deny.find(tool) {
            return hidden(Reason::Rule { list: List::ToolsDeny, entry });
        }
        let decision = self.decide_undenied(tool);
        match self.ask.find(tool) {
            Some(entry) if decision.is_visible() => {
                Decision { access: Access::Ask, reason: Reason::Rule { list: List::Ask, entry } }
            }
            _ => decision,
        }
    }

    /// What the agent's kind and allow list say, leaving the deny lists aside.
    pub(crate) fn decide_undenied(&self, tool: &Tool) -> Decision<'_> {
        match (self.kind(), self.allow.find(tool)) {
            (Kind::Builder, _) if is_builder_default(tool) => shown(Reason::BuilderDefault),
            (Kind::Chat, _) if tool.toolset() == BUILDER_TOOLSET && !self.names_builder_tool => {
                hidden(Reason::BuilderOnly)
            }
            (_, Some(entry)) => shown(Reason::Rule { list: List::ToolsAllow, entry }),
            (Kind::Builder, None) if self.gate_of(tool) == Some(&Gate::Named) => {
                shown(Reason::AmongAgents)
            }
            (Kind::Builder, None) => hidden(Reason::OffForBuilders),
            (Kind::Chat, None) if self.allow.is_empty() => shown(Reason::NoRule),
            (Kind::Chat, None) => hidden(Reason::NotIn(List::ToolsAllow)),
        }
    }

    /// Skills are named exactly. The one pattern is `*` in `skills.deny`: all that is not allowed.
    pub fn decide_skill(&self, skill: &str) -> Decision<'_> {
        let rule = |name: &str| {
            let &(list, place) = self.skills.get(name)?;
            let reason = Reason::Rule { list, entry: &self.rules.list(list)[place] };
            Some(if list == List::SkillsAllow { shown(reason) } else { hidden(reason) })
        };
        // A skill's own name is in lower case, but one that a rule or an agent gives may not be.
        let lowered = skill.contains(char::is_uppercase).then(|| skill.to_ascii_lowercase());
        if self.closed {
            hidden(Reason::Closed)
        } else if let Some(decision) =
            rule(lowered.as_deref().unwrap_or(skill)).or_else(|| rule("*"))
        {
            decision
        } else if self.kind() == Kind::Builder {
            hidden(Reason::OffForBuilders)
        } else if self.rules.skills.allow.is_empty() {
            shown(Reason::NoRule)
        } else {
            hidden(Reason::NotIn(List::SkillsAllow))
        }
    }
}

/// The `servers` toolset is offered only to an agent whose file asks for it.
pub fn is_builder_default(tool: &Tool) -> bool {
    tool.server().is_none()
        && (BUILDER_DEFAULTS.contains(&tool.name()) || tool.toolset() == "servers")
}
