//! Reads and writes the keys of an agent's file that no switch sets.

use serde_json::{Value, json};
use somahub_api::{AgentKind, AgentRules, Done, Guard, RulesEdit};
use somahub_config::{Changed, KeyEdit};

use crate::{
    error::{Error, Result},
    guards,
    operations::{Deed, Operations, view_of},
};

impl Operations {
    pub(crate) async fn agent_rules(&self, agent: &str) -> Result<AgentRules> {
        let agent = view_of(&self.hub.snapshot(), agent)?.agent.name.clone();
        self.with_home(move |home| Ok(rules_in(&home.agent_keys(&agent)?))).await
    }

    pub(crate) async fn edit_agent_rules(&self, agent: &str, edit: RulesEdit) -> Result<Done> {
        let name = view_of(&self.hub.snapshot(), agent)?.agent.name.clone();
        let (details, plan) =
            (json!({"agent": agent, "was": edit.was, "now": edit.now}), planner(edit)?);
        let change = self
            .edit(Changed::Agent(name.clone()), move |home| home.set_agent_keys(&name, plan))
            .await?;
        if !change.is_empty() {
            let summary = &format!("Edited the rules of {agent}");
            self.record(Deed { action: "agent.rules", summary, details, ..Deed::default() });
        }
        Ok(Done::OK)
    }
}

/// Gives the keys to write into a file, or `None` if one of them is no longer as it was.
pub(crate) fn planner(
    RulesEdit { was, now }: RulesEdit,
) -> Result<impl Fn(&Value) -> Option<Vec<KeyEdit<'static>>>> {
    if now.calls_per_minute == Some(0) {
        return Err(Error::invalid("the limit must be at least one call a minute"));
    }
    now.guards.iter().try_for_each(|guard| guards::written(guard).map(drop))?;
    Ok(move |file: &Value| {
        let [present, was, now] = [&rules_in(file), &was, &now].map(|rules| keys(rules, file));
        let changed = present.into_iter().zip(was).zip(now).filter(|((_, was), now)| was != now);
        changed.map(|((present, was), now)| (present == was).then_some(now)).collect()
    })
}

fn rules_in(file: &Value) -> AgentRules {
    AgentRules {
        kind: if file["kind"] == "builder" { AgentKind::Builder } else { AgentKind::Chat },
        workspace: file["workspace"]["path"].as_str().map(String::from),
        calls_per_minute: file["limits"]["callsPerMinute"]
            .as_u64()
            .and_then(|limit| limit.try_into().ok()),
        hub_tools: file["hubTools"] == true,
        keep_listed: guards::texts(&file["keepListed"]),
        guards: file["guards"].as_array().into_iter().flatten().map(guards::read).collect(),
    }
}

/// A key at its default is null, which removes it. A guard that `file` has keeps the spelling that it has there.
fn keys(rules: &AgentRules, file: &Value) -> [KeyEdit<'static>; 6] {
    let as_in_file = |guard: &Guard| {
        let own =
            file["guards"].as_array().into_iter().flatten().find(|own| guards::read(own) == *guard);
        own.cloned().or_else(|| guards::written(guard).ok())
    };
    let guards: Vec<_> = rules.guards.iter().filter_map(as_in_file).collect();
    [
        ("kind", json!(rules.kind)),
        ("workspace.path", json!(rules.workspace)),
        ("limits.callsPerMinute", json!(rules.calls_per_minute)),
        ("hubTools", json!(rules.hub_tools.then_some(true))),
        ("keepListed", json!(Some(&rules.keep_listed).filter(|names| !names.is_empty()))),
        ("guards", json!(Some(guards).filter(|guards| !guards.is_empty()))),
    ]
}
