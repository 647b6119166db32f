//! Tries rules that are not saved yet on an agent's recent calls. Nothing is called and nothing is written.

use std::collections::VecDeque;

use somahub_api::{RulesEdit, RulesTrial, StoppedCall};
use somahub_policy::{Policy, Verdict};
use somahub_store::{Filter, Kind};
use somahub_wire::Json;

use crate::{
    error::Result,
    operations::{Operations, view_of},
    rules::planner,
};

const RECENT_CALLS: u32 = 500;
const MINUTE_MS: i64 = 60_000;

impl Operations {
    pub(crate) async fn try_agent_rules(&self, agent: &str, edit: RulesEdit) -> Result<RulesTrial> {
        let (view, plan) = (view_of(&self.hub.snapshot(), agent)?.clone(), planner(edit)?);
        let filter =
            Filter { kind: Some(Kind::Call), agent: Some(agent.into()), ..Filter::default() };
        let calls = self.hub.audit().activity(&filter, None, RECENT_CALLS).await?.entries;
        self.with_home(move |home| {
            let file = home.try_agent_keys(&view.agent.name, plan)?;
            let policy = Policy::new(file.rules).behind(view.agent.policy.gates().clone());
            let (mut trial, mut last_minute) = (RulesTrial::default(), VecDeque::new());
            let let_through = calls
                .into_iter()
                .rev()
                .filter(|call| call.method == "tools/call" && !call.outcome.is_refusal());
            for call in let_through {
                let is_whole =
                    call.arguments.is_empty() || Json::parse(call.arguments.clone()).is_ok();
                let Some((_, tool)) = view.catalogue.tool(&call.tool).filter(|_| is_whole) else {
                    trial.skipped += 1;
                    continue;
                };
                trial.tried += 1;
                last_minute.retain(|time| call.time_ms - time < MINUTE_MS);
                let limit =
                    file.calls_per_minute.filter(|limit| last_minute.len() >= limit.get() as usize);
                let stop = match (policy.admit(&tool.row, &call.arguments), limit) {
                    (Verdict::Hidden(rule), _) => Some((false, rule.to_string())),
                    (Verdict::Refuse(violation), _) => Some((false, violation.to_string())),
                    (_, Some(limit)) => {
                        Some((false, format!("over the limit of {limit} a minute")))
                    }
                    (verdict, None) => {
                        last_minute.push_back(call.time_ms);
                        match verdict {
                            Verdict::Ask(held) if held.is_guard() => Some((true, held.cause())),
                            _ => None,
                        }
                    }
                };
                let (time, tool) = (call.time_ms, call.tool);
                trial.stopped.extend(stop.map(|(asks, reason)| StoppedCall {
                    time,
                    tool,
                    asks,
                    reason,
                }));
            }
            trial.stopped.reverse();
            Ok(trial)
        })
        .await
    }
}
