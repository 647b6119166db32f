//! The list of agents, each with what its tools cost.

use leptos::prelude::*;

use super::cost::Cost;
use crate::agents::AddAgentDialog;
use crate::state::{Address, Matrix, Switches};
use crate::widgets::{Dialogs, Icon, IconButton, Shape};

#[component]
pub(super) fn Roster(agent: Memo<String>, in_grid: Memo<bool>) -> impl IntoView {
    let (matrix, dialogs, address) =
        (expect_context::<Matrix>(), expect_context::<Dialogs>(), Address::new());
    let entry = move |switches: Switches| {
        let (name, switches) =
            (StoredValue::new(switches.agent().to_owned()), StoredValue::new(switches));
        let is_sound = move || switches.read_value().column().read().broken.is_none();
        view! {
            <button
                type="button"
                class="entry"
                data-agent=name.get_value()
                aria-pressed=move || (!in_grid.get() && *agent.read() == *name.read_value()).to_string()
                on:click=move |_| address.set(&[("view", ""), ("agent", &name.get_value())])
            >
                <Avatar switches=switches.get_value() />
                <span class="entry-text">
                    <span class="mono">{name.get_value()}</span>
                    <span class="entry-remark">
                        <Show when=is_sound fallback=|| "broken file">
                            <Cost switches=switches.get_value() />" tokens"
                        </Show>
                    </span>
                </span>
            </button>
        }
    };
    view! {
        <nav class="roster" aria-label="Agents">
            <div class="side-head">
                <h2 class="eyebrow">"Agents"</h2>
                <IconButton
                    shape=Shape::PLUS
                    label="Add an agent"
                    writes=true
                    on_click=move || dialogs.open(AddAgentDialog)
                />
            </div>
            <div class="entries">
                <For each=move || matrix.columns.get() key=|switches| switches.agent().to_owned() children=entry />
            </div>
            <button
                type="button"
                class="entry"
                aria-pressed=move || in_grid.get().to_string()
                on:click=move |_| address.set(&[("view", "grid")])
            >
                <span class="avatar"><Icon shape=Shape::GRID /></span>
                <span class="entry-text">"All agents"</span>
            </button>
        </nav>
    }
}

/// An agent's emoji, or else its initial.
#[component]
pub(super) fn Avatar(switches: Switches) -> impl IntoView {
    let picture = move || {
        let agent = &switches.column().read().agent;
        agent
            .icon
            .clone()
            .unwrap_or_else(|| agent.name.chars().take(1).collect::<String>().to_ascii_uppercase())
    };
    view! { <span class="avatar" aria-hidden="true">{picture}</span> }
}
