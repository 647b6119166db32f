//! One agent's tools and skills, what it has not used, and one tool in detail.

use std::collections::HashMap;

use somahub_api::{
    AgentSkill, AgentSkills, AgentTool, AgentTools, Gating, RawJson, ToolDetail, Unused,
    UnusedQuery, UnusedTool,
};
use somahub_hub::snapshot::{Group, Tool};
use somahub_policy::{Access, BUILDER_DEFAULTS, Kind, Lists, Policy, Tool as Row};
use somahub_store::now_ms;

use crate::{
    agents::kind_of,
    definition::{Definition, provider_warnings, summary},
    error::{Error, Result, no_such},
    operations::{Operations, view_of},
    text::indented,
};

const UNUSED_DAYS: u32 = 30;
const DAY_MS: i64 = 24 * 3600 * 1000;

impl Operations {
    pub(crate) async fn agent_tools(&self, agent: &str) -> Result<AgentTools> {
        let snapshot = self.hub.current().settled().await;
        let view = view_of(&snapshot, agent)?;
        let policy = &view.agent.policy;
        let tools = view.groups().flat_map(|group| lines(group)).map(|line| {
            let access = policy.decide(line.row).access;
            AgentTool {
                name: line.row.name().into(),
                toolset: line.row.toolset().into(),
                mcp_server: line.row.server().map(ToString::to_string),
                description: line.summary(),
                visible: access != Access::Hidden,
                ask: access == Access::Ask,
                available_now: true,
            }
        });
        let defaults = || BUILDER_DEFAULTS.iter().map(ToString::to_string).collect();
        Ok(AgentTools {
            agent: agent.into(),
            kind: kind_of(view),
            kind_defaults: (policy.kind() == Kind::Builder).then(defaults),
            gating: tool_gating(policy),
            has_pattern_rules: policy.tools_lock().is_some(),
            tools: tools.collect(),
        })
    }

    pub(crate) async fn agent_skills(&self, agent: &str) -> Result<AgentSkills> {
        let snapshot = self.hub.snapshot();
        let view = view_of(&snapshot, agent)?;
        let policy = &view.agent.policy;
        let skills = snapshot.settings.skills.skills.iter().map(|skill| AgentSkill {
            name: skill.name.clone(),
            description: summary(&skill.description),
            available: skill.unavailable.is_none(),
            unavailable_reason: skill.unavailable.as_ref().map(ToString::to_string),
            visible: policy.decide_skill(&skill.name).is_visible(),
        });
        Ok(AgentSkills {
            agent: agent.into(),
            kind: kind_of(view),
            gating: skill_gating(policy),
            has_pattern_rules: policy.skills_lock().is_some(),
            skills: skills.collect(),
        })
    }

    pub(crate) async fn unused_tools(&self, agent: &str, query: UnusedQuery) -> Result<Unused> {
        let snapshot = self.hub.snapshot();
        let view = view_of(&snapshot, agent)?;
        let days = query.days.unwrap_or(UNUSED_DAYS);
        let kept_days = snapshot.settings.config.audit.retention_days.get();
        if !(1..=kept_days).contains(&days) {
            return Err(Error::invalid(format!(
                "`days` must be from 1 to {kept_days}, as far back as the audit goes"
            )));
        }
        let uses = self.hub.audit().last_uses(Some(agent)).await?;
        let last_uses: HashMap<_, _> =
            uses.into_iter().map(|last| (last.tool, last.time_ms)).collect();
        let costs = self.state.costs.count(&self.hub.snapshot().catalogue).await;
        let since = now_ms() - i64::from(days) * DAY_MS;
        let tools = view.tools().map(|tool| UnusedTool {
            name: tool.row.name().into(),
            tokens: costs.of(tool),
            last_used_at: last_uses.get(tool.row.name()).copied(),
        });
        let tools: Vec<_> =
            tools.filter(|tool| tool.last_used_at.is_none_or(|time| time < since)).collect();
        Ok(Unused { days, tokens: tools.iter().filter_map(|tool| tool.tokens).sum(), tools })
    }

    pub(crate) async fn tool(&self, name: &str) -> Result<ToolDetail> {
        let catalogue = self.hub.snapshot().catalogue.clone();
        if let Some((group, tool)) = catalogue.tool(name) {
            return Ok(ToolDetail {
                tokens: self.state.costs.so_far(self.hub.snapshot()).await.of(tool),
                ..detail(group, tool)?
            });
        }
        let lines = || catalogue.groups().flat_map(|group| lines(group));
        let line = lines().find(|line| line.row.name() == name);
        let line = line.ok_or_else(|| {
            Error::not_found(no_such("tool", name, lines().map(|line| line.row.name())))
        })?;
        Ok(ToolDetail { description: line.summary(), tokens: Some(0), ..named(line.row)? })
    }
}

/// A row of the matrix: a tool, or all of a server's resources or prompts.
pub(crate) struct Line<'s> {
    pub(crate) row: &'s Row,
    pub(crate) tool: Option<&'s Tool>,
    stands_for: &'static str,
}

impl Line<'_> {
    pub(crate) fn summary(&self) -> String {
        self.tool.map_or_else(
            || self.stands_for.into(),
            |tool| Definition::new(&tool.definition).summary(),
        )
    }
}

pub(crate) fn lines(group: &Group) -> impl Iterator<Item = Line<'_>> {
    let tools =
        group.tools.iter().map(|tool| Line { row: &tool.row, tool: Some(tool), stands_for: "" });
    let others = [
        (&group.resources, "All of this server's resources"),
        (&group.prompts, "All of this server's prompts"),
    ];
    tools.chain(
        others.into_iter().filter_map(|(row, stands_for)| {
            Some(Line { row: row.as_ref()?, tool: None, stands_for })
        }),
    )
}

pub(crate) fn tool_gating(policy: &Policy) -> Option<Gating> {
    gating(&policy.rules().tools, false)
}

pub(crate) fn skill_gating(policy: &Policy) -> Option<Gating> {
    gating(&policy.rules().skills, policy.kind() == Kind::Builder)
}

fn gating(lists: &Lists, default_deny: bool) -> Option<Gating> {
    let Lists { deny, allow } = lists.clone();
    let says_something = default_deny || !deny.is_empty() || !allow.is_empty();
    says_something.then_some(Gating { deny, allow, default_deny: default_deny.then_some(true) })
}

fn named(row: &Row) -> Result<ToolDetail> {
    Ok(ToolDetail {
        name: row.name().into(),
        listed_name: row.listed().into(),
        server: row.server().map(ToString::to_string),
        input_schema: RawJson::parse("{}")?,
        ..ToolDetail::default()
    })
}

fn detail(group: &Group, tool: &Tool) -> Result<ToolDetail> {
    let definition = Definition::new(&tool.definition);
    let discovered = group.discovered().into_iter().flat_map(|catalogue| &catalogue.tools);
    let repairs =
        discovered.filter(|found| found.name == tool.own_name).flat_map(|found| &found.repairs);
    Ok(ToolDetail {
        title: definition.title(),
        description: definition.description(),
        parameters: definition.parameters(),
        input_schema: RawJson::parse(indented(&definition.input_schema()))?,
        read_only: definition.annotation("readOnlyHint"),
        destructive: definition.annotation("destructiveHint"),
        idempotent: definition.annotation("idempotentHint"),
        open_world: definition.annotation("openWorldHint"),
        repairs: repairs.map(ToString::to_string).collect(),
        provider_warnings: provider_warnings(tool.row.name(), &tool.definition),
        ..named(&tool.row)?
    })
}
