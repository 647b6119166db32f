//! Every tool and skill against every agent.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexSet;
use somahub_api::{self as api, Column, Grid, GridQuery, GroupKind, Rows, Switch, Verdict};
use somahub_config::{Home, Skill};
use somahub_dialects::Dialect;
use somahub_hub::snapshot::{Group, Needs, Snapshot, View};
use somahub_policy::{Access, AgentName, Decision, List, ReadOnly, Reason, is_builder_default};
use somahub_store::LastUse;

use crate::{
    abilities::{Line, lines},
    agents::Presence,
    check::{self, Inventory},
    costs::Counted,
    definition::{Definition, summary},
    error::Result,
    operations::{Operations, view_of},
    text::count,
    tokenizer,
};

/// Of one agent's file.
const MAX_WARNINGS: usize = 20;

impl Operations {
    pub(crate) async fn grid(&self, GridQuery { agent, known_rows }: GridQuery) -> Result<Grid> {
        let costs = self.state.costs.so_far(self.hub.snapshot()).await;
        let presence = self.presence().await?;
        let uses = self.hub.audit().last_uses(agent.as_deref()).await?;
        let (state, snapshot) = (self.state.clone(), self.hub.snapshot());
        // Tens of thousands of decisions are too many for a thread that relays calls.
        self.with_home(move |home| {
            let views = match &agent {
                Some(agent) => vec![view_of(&snapshot, agent)?],
                None => snapshot.views(),
            };
            let table = Table::new(home, &snapshot, &costs);
            let skills = table.skill_rows();
            let skill_texts: Vec<_> =
                skills.iter().map(|row| (&row.name, &row.description, &row.unavailable)).collect();
            let rows_revision =
                state.revision((snapshot.catalogue.revision, costs.revision, skill_texts));
            Ok(Grid {
                rows_revision,
                rows: (known_rows != Some(rows_revision)).then(|| table.rows(skills)),
                columns: views
                    .into_iter()
                    .map(|view| table.column(view, &presence, &uses))
                    .collect(),
            })
        })
        .await
    }
}

struct Table<'s> {
    home: &'s Home,
    snapshot: &'s Snapshot,
    costs: &'s Counted,
    groups: Vec<&'s Arc<Group>>,
    skills: &'s [Skill],
    positions: HashMap<&'s str, u32>,
    inventory: Inventory<'s>,
    shared_rules: HashMap<AgentName, Vec<AgentName>>,
}

impl<'s> Table<'s> {
    fn new(home: &'s Home, snapshot: &'s Snapshot, costs: &'s Counted) -> Self {
        let groups = snapshot.catalogue.listed().filter(|group| group.needs() != Needs::ToolSearch);
        let mut groups: Vec<_> = groups.filter(|group| group.rows().next().is_some()).collect();
        groups.sort_by_key(|group| (group.server().is_some(), &group.name));
        let positions =
            groups.iter().flat_map(|group| group.rows()).map(|row| row.name()).zip(0..).collect();
        let (skills, inventory) = (&snapshot.settings.skills.skills, Inventory::of(snapshot));
        // A switch looks again, and refuses if this fails then too.
        let shared_rules = home.shared_rules().unwrap_or_default();
        Self { home, snapshot, costs, groups, skills, positions, inventory, shared_rules }
    }

    fn rows(&self, skills: Vec<api::Row>) -> Rows {
        let mut table = Rows { tokenizer: tokenizer::NAME.into(), ..Rows::default() };
        let mut add = |kind, name: &str, rows: Vec<api::Row>| {
            let (start, len) = (count(table.rows.len()), count(rows.len()));
            table.groups.push(api::Group { kind, name: name.into(), start, len });
            table.rows.extend(rows);
        };
        for group in &self.groups {
            let kind =
                if group.server().is_some() { GroupKind::Server } else { GroupKind::Toolset };
            add(kind, &group.name, lines(group).map(|line| self.tool_row(&line)).collect());
        }
        if !skills.is_empty() {
            add(GroupKind::Skills, "skills", skills);
        }
        table
    }

    fn tool_row(&self, line: &Line<'_>) -> api::Row {
        api::Row {
            name: line.row.name().into(),
            description: line.summary(),
            tokens: line.tool.map_or(Some(0), |tool| self.costs.of(tool)),
            hint: line.tool.and_then(|tool| Definition::new(&tool.definition).hint()),
            builder_default: is_builder_default(line.row),
            unavailable: None,
        }
    }

    fn skill_rows(&self) -> Vec<api::Row> {
        let rows = self.skills.iter().map(|skill| api::Row {
            name: skill.name.clone(),
            description: summary(&skill.description),
            tokens: Some(0),
            unavailable: skill.unavailable.as_ref().map(ToString::to_string),
            ..api::Row::default()
        });
        rows.collect()
    }

    fn column(&self, view: &View, presence: &Presence, uses: &[LastUse]) -> Column {
        let (agent, policy) = (&view.agent, &view.agent.policy);
        let tools = self.groups.iter().flat_map(|group| {
            group.rows().map(move |row| {
                if view.has(group) && view.catalogue.has_row(group, row) {
                    Cell::of(policy.decide(row))
                } else {
                    Cell::Lacks(group.needs())
                }
            })
        });
        let lacks_skill_tool =
            !view.catalogue.tool("skill").is_some_and(|(_, tool)| view.sees(&tool.row));
        let skills = self.skills.iter().map(|skill| match policy.decide_skill(&skill.name) {
            decision if lacks_skill_tool && decision.access != Access::Hidden => Cell::Unloadable,
            decision => Cell::of(decision),
        });
        let (cells, verdicts) = index(tools.chain(skills));

        let own_uses = uses.iter().filter(|last| last.agent == agent.name.as_str());
        let last_used = own_uses
            .filter_map(|last| Some((*self.positions.get(last.tool.as_str())?, last.time_ms)));
        let listed_tokens = || view.listed(None).map(|tool| self.costs.of(tool)).sum();
        let patterns = |lock: Option<ReadOnly>| lock.map(|lock| lock.rules).unwrap_or_default();
        let shared_with = self.shared_rules.get(&agent.name).into_iter().flatten();
        Column {
            agent: presence.agent(view),
            cells,
            verdicts,
            last_used: last_used.collect(),
            search_tokens: agent.file.tool_search.then(listed_tokens).flatten(),
            tool_patterns: patterns(policy.tools_lock()),
            skill_patterns: patterns(policy.skills_lock()),
            shared_with: shared_with.map(ToString::to_string).collect(),
            lacks_skill_tool,
            broken: agent
                .problem
                .as_ref()
                .map(|problem| check::shown(problem, self.home, self.snapshot)),
            warnings: self.warnings(view),
        }
    }

    fn warnings(&self, view: &View) -> Vec<String> {
        let mut problems = view.agent.file.warnings.clone();
        problems.extend(self.inventory.idle_rules(view));
        let in_file = problems
            .iter()
            .take(MAX_WARNINGS)
            .map(|problem| check::shown(problem, self.home, self.snapshot).to_string());
        let more = problems.len().checked_sub(MAX_WARNINGS).filter(|more| *more > 0);
        let in_file = in_file.chain(more.map(|more| format!("`somahub check` lists {more} more")));
        let listed = view.listed(None).count();
        let too_long = Dialect::ALL.into_iter().filter_map(|dialect| dialect.list_warning(listed));
        in_file.chain(too_long.map(|warning| warning.to_string())).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cell<'p> {
    Decided(Decision<'p>),
    /// An entry of this list names the row itself. All such rows share a verdict.
    Named(Access, List),
    Lacks(Needs),
    /// A skill that is on, for an agent without the tool that loads it.
    Unloadable,
}

impl<'p> Cell<'p> {
    fn of(decision: Decision<'p>) -> Self {
        match decision.reason {
            Reason::Rule { list, entry }
                if list != List::ServersDeny
                    && !entry.contains('*')
                    && !entry.starts_with("toolset:") =>
            {
                Self::Named(decision.access, list)
            }
            _ => Self::Decided(decision),
        }
    }

    fn verdict(self) -> Verdict {
        let (access, rule) = match self {
            Self::Decided(Decision { reason: reason @ Reason::BuilderOnly, .. }) => {
                (None, reason.to_string())
            }
            Self::Decided(Decision { access, reason }) => (Some(access), reason.to_string()),
            Self::Named(access, list) => (Some(access), format!("named in {list}")),
            Self::Unloadable => (Some(Access::Hidden), "the tool `skill` is hidden".into()),
            Self::Lacks(Needs::Workspace) => (None, "needs workspace.path".into()),
            Self::Lacks(Needs::Sandbox) => {
                (None, "needs a workspace.path without the hub's home in it".into())
            }
            Self::Lacks(Needs::HubTools) => (None, "needs hubTools: true".into()),
            Self::Lacks(_) => (None, "not offered to this agent".into()),
        };
        let switch = access.map(|access| match access {
            Access::Hidden => Switch::Hidden,
            Access::Ask => Switch::Ask,
            Access::Shown => Switch::Shown,
        });
        Verdict { switch, rule }
    }
}

/// The distinct verdicts, of which there are few, and each cell's place among them.
fn index<'p>(cells: impl Iterator<Item = Cell<'p>>) -> (Vec<u16>, Vec<Verdict>) {
    let mut distinct = IndexSet::new();
    let places = cells.map(|cell| match distinct.last() {
        // Neighbours mostly agree, which is quicker to see than to hash.
        Some(last) if *last == cell => distinct.len() - 1,
        _ => distinct.insert_full(cell).0,
    });
    let places = places.map(|place| u16::try_from(place).unwrap_or(u16::MAX));
    (places.collect(), distinct.into_iter().map(Cell::verdict).collect())
}
