//! What the groups and rows of one drawing of the matrix share.

use std::sync::Arc;

use leptos::prelude::*;
use somahub_api::{ErrorKind, Rows, Toggle};

use crate::state::{Hub, Matrix, Switches};
use crate::widgets::Dialogs;

/// Handed down as a prop, since looking it up as context would add up over tens of thousands of eyes.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) hub: Hub,
    pub(super) matrix: Matrix,
    pub(super) dialogs: Dialogs,
    /// Fixed for this drawing, so that an index means what the person sees.
    pub(super) rows: StoredValue<Arc<Rows>>,
    pub(super) subject: Subject,
    /// The cell under the pointer or the focus.
    pub(super) pointed: RwSignal<Option<(Switches, usize)>>,
}

/// Whose switches show.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    /// Another agent's take their place without the rows being drawn again.
    Agent(Signal<Switches>),
    Grid(StoredValue<Vec<Signal<Switches>>>),
}

impl Layout {
    pub(super) fn name(self, row: usize) -> String {
        self.rows.read_value().rows[row].name.clone()
    }

    /// Whether this page may not change the agent's tools, or its skills.
    pub(super) fn is_locked(self, switches: &Switches, skills: bool) -> bool {
        self.hub.read_only() || switches.is_locked(skills)
    }

    /// Without `ask`, a tool that asked before it was hidden asks again when shown.
    pub(super) fn change(
        self,
        switches: &Switches,
        skills: bool,
        rows: &[usize],
        visible: bool,
        ask: Option<bool>,
    ) {
        if self.is_locked(switches, skills) {
            return self
                .hub
                .failure
                .set(ErrorKind::Forbidden.because(self.why_locked(switches, skills)));
        }
        let names = rows.iter().map(|&row| self.name(row)).collect();
        self.matrix.click(switches, skills, Toggle { names, visible, ask });
    }

    fn why_locked(self, switches: &Switches, skills: bool) -> String {
        let (agent, column) = (switches.agent(), switches.column().read());
        let patterns = if skills { &column.skill_patterns } else { &column.tool_patterns };
        match (&column.broken, switches.sharing()) {
            _ if self.hub.read_only() => "You are logged in with a read-only token.".into(),
            (Some(problem), _) => {
                format!("{agent} is read-only here until its file is fixed. {problem}")
            }
            (None, Some(sharing)) => sharing,
            _ if skills && column.lacks_skill_tool => {
                format!(
                    "{agent} can load no skill while the tool `skill` is hidden. Switch that on first, under \
                     skill tools."
                )
            }
            (None, None) => format!(
                "{agent} is read-only here, because `agents/{agent}/agent.yaml` has hand-written rules: `{}`.",
                patterns.join("`, `")
            ),
        }
    }
}
