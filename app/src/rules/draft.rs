//! An agent's rules as they are being typed.

use std::sync::atomic::{AtomicU32, Ordering};

use leptos::prelude::*;
use somahub_api::{AgentKind, AgentRules, ApiError, ErrorKind, Guard, GuardKind};

use crate::widgets::filled;

#[derive(Clone, Copy)]
pub(super) struct Draft {
    pub(super) kind: RwSignal<String>,
    pub(super) workspace: RwSignal<String>,
    pub(super) limit: RwSignal<String>,
    pub(super) hub_tools: RwSignal<bool>,
    pub(super) keep_listed: RwSignal<String>,
    pub(super) guards: RwSignal<Vec<GuardDraft>>,
}

#[derive(Clone, Copy)]
pub(super) struct GuardDraft {
    pub(super) key: u32,
    pub(super) tools: RwSignal<String>,
    pub(super) kind: RwSignal<String>,
    pub(super) argument: RwSignal<String>,
    pub(super) condition: RwSignal<String>,
    /// `ask`, or empty to deny.
    pub(super) otherwise: RwSignal<String>,
}

impl Draft {
    pub(super) fn new(rules: AgentRules) -> Self {
        Self {
            kind: RwSignal::new(rules.kind.to_string()),
            workspace: RwSignal::new(rules.workspace.unwrap_or_default()),
            limit: RwSignal::new(
                rules.calls_per_minute.map(|limit| limit.to_string()).unwrap_or_default(),
            ),
            hub_tools: RwSignal::new(rules.hub_tools),
            keep_listed: RwSignal::new(rules.keep_listed.join(" ")),
            guards: RwSignal::new(rules.guards.into_iter().map(GuardDraft::new).collect()),
        }
    }

    pub(super) fn rules(self) -> Result<AgentRules, ApiError> {
        let limit = filled(self.limit).map(|limit| limit.parse()).transpose();
        Ok(AgentRules {
            kind: AgentKind::from_word(&self.kind.read()).unwrap_or_default(),
            workspace: filled(self.workspace),
            calls_per_minute: limit.map_err(|_| {
                ErrorKind::Invalid.because("Calls a minute must be a whole number.")
            })?,
            hub_tools: self.hub_tools.get(),
            keep_listed: names(self.keep_listed),
            guards: self.guards.read().iter().map(|guard| guard.guard()).collect(),
        })
    }
}

impl GuardDraft {
    pub(super) fn new(guard: Guard) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        Self {
            key: MADE.fetch_add(1, Ordering::Relaxed),
            tools: RwSignal::new(guard.tools.join(" ")),
            kind: RwSignal::new(guard.kind.to_string()),
            argument: RwSignal::new(guard.argument),
            condition: RwSignal::new(guard.condition),
            otherwise: RwSignal::new(if guard.asks { "ask" } else { "" }.into()),
        }
    }

    pub(super) fn kind(self) -> GuardKind {
        GuardKind::from_word(&self.kind.read()).unwrap_or_default()
    }

    fn guard(self) -> Guard {
        Guard {
            tools: names(self.tools),
            kind: self.kind(),
            argument: self.argument.get(),
            condition: self.condition.get(),
            asks: !self.otherwise.read().is_empty(),
        }
    }
}

/// No name has a space or a comma.
fn names(typed: RwSignal<String>) -> Vec<String> {
    typed.read().replace(',', " ").split_whitespace().map(String::from).collect()
}
