//! Changes to an agent's file from the matrix, and taking them back.

use std::sync::Arc;

use serde_json::{Value, json};
use somahub_api::{self as api, Done, Gating, Hint, Toggle, ToolSearch, Undo};
use somahub_config::{Change, Changed, EditError, Home};
use somahub_hub::snapshot::{Needs, View};
use somahub_policy::{AgentName, Policy, Switch};

use crate::{
    abilities::{skill_gating, tool_gating},
    definition::Definition,
    error::{Error, Result, no_such},
    operations::{Deed, Operations, view_of},
    text::name_or_count,
};

const MAX_AUDITED_NAMES: usize = 200;

/// What a click means, apart from its edit.
struct Click {
    action: &'static str,
    summary: String,
    details: Value,
    /// The rules to answer with.
    gating: fn(&Policy) -> Option<Gating>,
}

impl Operations {
    pub(crate) async fn toggle_tools(&self, agent: &str, toggle: Toggle) -> Result<api::Changed> {
        let view = view_of(&*self.hub.current().settled().await, agent)?.clone();
        let switch = match (toggle.visible, toggle.ask) {
            (false, _) => Switch::Hide,
            (true, None) => Switch::Show,
            (true, Some(true)) => Switch::Ask,
            (true, Some(false)) => Switch::Allow,
        };
        self.switch_tools(view, toggle.names, switch).await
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
        self.switch_tools(view.clone(), names, Switch::Ask).await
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
        let click = Click {
            action: "skills.toggle",
            gating: skill_gating,
            ..Click::of(agent, &names, "skills", switch)
        };
        let skills: Vec<_> =
            snapshot.settings.skills.skills.iter().map(|skill| skill.name.clone()).collect();
        self.click(agent, click, move |home, agent| {
            home.click(agent, |policy| policy.click_skills(&skills, &names, visible))
        })
        .await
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
        let click = Click { action: "agent.tool-search", summary, details, gating: tool_gating };
        self.click(agent, click, move |home, agent| home.set_tool_search(agent, enabled)).await
    }

    pub(crate) async fn undo(&self, Undo { id, .. }: Undo) -> Result<Done> {
        let made = self.state.undoable.find(&id);
        let made =
            made.ok_or_else(|| Error::not_found("this change can no longer be taken back"))?;
        let summary = &format!("Took back: {}", made.undo.summary);
        self.edit(Changed::Agent(made.agent.clone()), move |home| home.undo(&made.change)).await?;
        self.state.undoable.forget(&id);
        self.record(Deed { action: "agent.undo", summary, ..Deed::default() });
        Ok(Done::OK)
    }

    pub(crate) async fn switch_tools(
        &self,
        view: Arc<View>,
        names: Vec<String>,
        switch: Switch,
    ) -> Result<api::Changed> {
        let agent = &view.agent.name.clone();
        let click = Click::of(agent, &names, "tools", switch);
        self.click(agent, click, move |home, agent| {
            // A withdrawn server's tools count too, so that they can be hidden before it is back.
            let groups = view
                .catalogue
                .groups()
                .filter(|group| group.needs() != Needs::ToolSearch && view.has(group));
            let rows: Vec<_> = groups.flat_map(|group| group.rows()).collect();
            home.click(agent, |policy| policy.click_tools(rows.iter().copied(), &names, switch))
        })
        .await
    }

    async fn click(
        &self,
        agent: &AgentName,
        Click { action, summary, details, gating }: Click,
        edit: impl FnOnce(&Home, &AgentName) -> Result<Change, EditError> + Send + 'static,
    ) -> Result<api::Changed> {
        let edited = agent.clone();
        let change =
            self.edit(Changed::Agent(agent.clone()), move |home| edit(home, &edited)).await?;
        let undo = (!change.is_empty()).then(|| {
            self.record(Deed { action, summary: &summary, details, ..Deed::default() });
            self.state.undoable.remember(agent.clone(), change, summary)
        });
        Ok(api::Changed {
            ok: true,
            gating: gating(&view_of(&self.hub.snapshot(), agent)?.agent.policy),
            undo,
        })
    }
}

impl Click {
    fn of(agent: &AgentName, names: &[String], plural: &str, switch: Switch) -> Self {
        let what = name_or_count(names, plural);
        let summary = match switch {
            Switch::Hide => format!("Hid {what} from {agent}"),
            Switch::Show | Switch::Allow => format!("Showed {what} to {agent}"),
            Switch::Ask => format!("Made {agent} ask for {what}"),
        };
        let details = json!({"agent": agent, "names": names[..names.len().min(MAX_AUDITED_NAMES)]});
        Self { action: "tools.toggle", summary, details, gating: tool_gating }
    }
}
