//! The switches of the matrix, and taking them back.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use somahub_api::{self as api, Done, Gating, Hint, Toggle, ToolSearch, Undo};
use somahub_config::{Changed, Home};
use somahub_hub::snapshot::Needs;
use somahub_policy::{
    AgentName, Edits, Gates, List, ListEdit, Policy, ServerName, Switch, SwitchError,
};

use crate::{
    abilities::{skill_gating, tool_gating},
    definition::Definition,
    error::{Error, Result, no_such},
    operations::{Deed, Operations, view_of},
    text::name_or_count,
    undo::Step,
};

const MAX_AUDITED_NAMES: usize = 200;

/// What the audit and the answer say of a switch.
struct Report {
    action: &'static str,
    summary: String,
    details: Value,
    /// The rules to answer with.
    gating: fn(&Policy) -> Option<Gating>,
}

impl Operations {
    pub(crate) async fn toggle_tools(&self, agent: &str, toggle: Toggle) -> Result<api::Changed> {
        self.hub.current().settled().await;
        let switch = match (toggle.visible, toggle.ask) {
            (false, _) => Switch::Hide,
            (true, None) => Switch::Show,
            (true, Some(true)) => Switch::Ask,
            (true, Some(false)) => Switch::Allow,
        };
        self.switch_tools(agent, toggle.names, switch).await
    }

    pub(crate) async fn ask_before_writes(
        &self,
        agent: &str,
        server: &str,
    ) -> Result<api::Changed> {
        let snapshot = self.hub.current().settled().await;
        let view = view_of(&snapshot, agent)?;
        let unknown =
            || Error::not_found(no_such("server", server, snapshot.settings.config.server_names()));
        let tools = view.catalogue.server(server).ok_or_else(unknown)?.tools.iter();
        let writes =
            tools.filter(|tool| Definition::new(&tool.definition).hint() != Some(Hint::ReadOnly));
        let names =
            writes.filter(|tool| view.sees(&tool.row)).map(|tool| tool.row.name().into()).collect();
        self.switch_tools(agent, names, Switch::Ask).await
    }

    pub(crate) async fn toggle_skills(&self, agent: &str, toggle: Toggle) -> Result<api::Changed> {
        let snapshot = self.hub.snapshot();
        let agent = &view_of(&snapshot, agent)?.agent.name;
        let Toggle { names, visible, ask } = toggle;
        if ask == Some(true) {
            return Err(Error::invalid(
                "a skill is shown or hidden; only calls of tools can be approved",
            ));
        }
        let switch = if visible { Switch::Show } else { Switch::Hide };
        let report = Report {
            action: "skills.toggle",
            gating: skill_gating,
            ..Report::of(agent, &names, "skills", switch)
        };
        let skills: Vec<_> =
            snapshot.settings.skills.skills.iter().map(|skill| skill.name.clone()).collect();
        let plan = move |policy: &Policy| policy.plan_skill_switch(&skills, &names, visible);
        let (step, _) = self.edit_rules(agent, Gates::default(), plan).await?;
        self.conclude(agent, report, vec![step])
    }

    pub(crate) async fn set_tool_search(
        &self,
        agent: &str,
        ToolSearch { enabled }: ToolSearch,
    ) -> Result<api::Changed> {
        let agent = &view_of(&self.hub.snapshot(), agent)?.agent.name.clone();
        let summary =
            format!("Turned tool search {} for {agent}", if enabled { "on" } else { "off" });
        let details = json!({"agent": agent, "enabled": enabled});
        let report = Report { action: "agent.tool-search", summary, details, gating: tool_gating };
        let (changed, name) = (Changed::Agent(agent.clone()), agent.clone());
        let change =
            self.edit(changed.clone(), move |home| home.set_tool_search(&name, enabled)).await?;
        self.conclude(agent, report, vec![(changed, change)])
    }

    pub(crate) async fn undo(&self, Undo { id, .. }: Undo) -> Result<Done> {
        let _editing = self.state.editing_config.lock().await;
        let made = self.state.undoable.find(&id);
        let made =
            made.ok_or_else(|| Error::not_found("this change can no longer be taken back"))?;
        // Of two steps in one file, only the later can be checked beforehand.
        let checked: BTreeMap<_, _> = made.steps.iter().cloned().collect();
        self.with_home(move |home| {
            Ok(checked.values().try_for_each(|change| home.check_undo(change))?)
        })
        .await?;
        for step in made.steps.iter().rev() {
            self.take_back(step.clone()).await?;
        }
        self.state.undoable.forget(&id);
        let summary = &format!("Took back: {}", made.undo.summary);
        self.record(Deed { action: "agent.undo", summary, ..Deed::default() });
        Ok(Done::OK)
    }

    async fn take_back(&self, (changed, change): Step) -> Result<()> {
        self.edit(changed, move |home| home.undo(&change).map(drop)).await
    }

    /// The agent's own lists are in effect before it joins a server, so that it never has more of
    /// it than was switched on.
    async fn switch_tools(
        &self,
        agent: &str,
        names: Vec<String>,
        switch: Switch,
    ) -> Result<api::Changed> {
        // The plan rests on the agent's gates, which the switch before this one may have moved.
        let _editing = self.state.editing_config.lock().await;
        let view = view_of(&self.hub.snapshot(), agent)?.clone();
        let (agent, gates) = (&view.agent.name.clone(), view.agent.policy.gates().clone());
        let report = Report::of(agent, &names, "tools", switch);
        let plan = move |policy: &Policy| {
            // A withdrawn server's tools count too, so that they can be hidden before it is back.
            let groups = view.catalogue.groups();
            let groups =
                groups.filter(|group| group.needs() != Needs::ToolSearch && view.has(group));
            policy.plan_tool_switch(groups.flat_map(|group| group.rows()), &names, switch)
        };
        let (lists, Edits { joins, leaves, .. }) = self.edit_rules(agent, gates, plan).await?;

        let mut steps = vec![lists.clone()];
        if !joins.is_empty() {
            let name = agent.clone();
            match self.edit(Changed::Config, move |home| home.join_servers(&name, &joins)).await {
                Ok(change) => steps.push((Changed::Config, change)),
                Err(error) => return self.take_back(lists).await.and(Err(error)),
            }
        }
        if !leaves.is_empty() {
            steps.push(self.leave(agent, leaves).await?);
        }
        self.conclude(agent, report, steps)
    }

    /// Where `config.yaml` cannot be edited, the agent's own file hides these servers instead.
    async fn leave(&self, agent: &AgentName, servers: Vec<ServerName>) -> Result<Step> {
        let (name, add) = (agent.clone(), servers.iter().map(ToString::to_string).collect());
        match self.edit(Changed::Config, move |home| home.leave_servers(&name, &servers)).await {
            Ok(change) => Ok((Changed::Config, change)),
            Err(_) => {
                let denial = ListEdit { list: List::ServersDeny, remove: Vec::new(), add };
                let edits = Edits { lists: [(denial.list, denial)].into(), ..Edits::default() };
                Ok(self.edit_rules(agent, Gates::default(), move |_| Ok(edits.clone())).await?.0)
            }
        }
    }

    async fn edit_rules(
        &self,
        agent: &AgentName,
        gates: Gates,
        plan: impl FnMut(&Policy) -> Result<Edits, SwitchError> + Send + 'static,
    ) -> Result<(Step, Edits)> {
        let (changed, name) = (Changed::Agent(agent.clone()), agent.clone());
        let edit = move |home: &Home| home.edit_rules(&name, &gates, plan);
        let (change, edits) = self.edit(changed.clone(), edit).await?;
        Ok(((changed, change), edits))
    }

    /// Audits what was changed, keeps it for undoing, and answers with the rules now in effect.
    fn conclude(
        &self,
        agent: &AgentName,
        Report { action, summary, details, gating }: Report,
        mut steps: Vec<Step>,
    ) -> Result<api::Changed> {
        steps.retain(|(_, change)| !change.is_empty());
        let undo = (!steps.is_empty()).then(|| {
            self.record(Deed { action, summary: &summary, details, ..Deed::default() });
            self.state.undoable.remember(steps, summary)
        });
        Ok(api::Changed {
            ok: true,
            gating: gating(&view_of(&self.hub.snapshot(), agent)?.agent.policy),
            undo,
        })
    }
}

impl Report {
    fn of(agent: &AgentName, names: &[String], plural: &str, switch: Switch) -> Self {
        let what = name_or_count(names, plural);
        let summary = match switch {
            Switch::Hide => format!("Hid {what} from {agent}"),
            Switch::Show => format!("Showed {what} to {agent}"),
            Switch::Allow => format!("Let {agent} use {what} without asking"),
            Switch::Ask => format!("Made {agent} ask for {what}"),
        };
        let details = json!({"agent": agent, "names": names[..names.len().min(MAX_AUDITED_NAMES)]});
        Self { action: "tools.toggle", summary, details, gating: tool_gating }
    }
}
