//! The Abilities page: agents on the left, what they may use in the middle, the servers' health on the right.

mod board;
mod cost;
mod eye;
mod group;
mod head;
mod layout;
mod pace;
mod roster;
mod row;
mod sections;
mod toolbar;
mod unused;
mod work;

use leptos::either::EitherOf3;
use leptos::prelude::*;

use self::board::Board;
use self::head::AgentHead;
use self::roster::Roster;
use self::toolbar::Toolbar;
use crate::agents::AddAgentDialog;
use crate::servers::{FirstRun, HealthColumn, HeldBackNotices};
use crate::state::{Address, Health, Matrix};
use crate::widgets::{Dialogs, Empty, Keyed, PageTitle, Shape};

#[component]
pub(crate) fn AbilitiesPage() -> impl IntoView {
    let (matrix, servers) = (expect_context::<Matrix>(), expect_context::<Health>().servers);
    matrix.follow_calls();
    let address = Address::new();
    let agent = address.chosen("agent", matrix.agents);
    let in_grid = Memo::new(move |_| address.get("view") == "grid");
    let columns = Memo::new(move |_| match in_grid.get() {
        true => matrix.columns.get(),
        false => matrix.switches(&agent.read()).into_iter().collect(),
    });
    let agent_head = move || {
        view! {
            <Keyed key=agent let:agent>
                {matrix.switches(&agent).map(|switches| view! { <AgentHead switches /> })}
            </Keyed>
        }
    };
    view! {
        <PageTitle name="Abilities" />
        <div class="abilities">
            <Roster agent in_grid />
            <div class="pane">
                <Show when=move || servers.read().is_empty()><FirstRun /></Show>
                <Show when=move || !columns.read().is_empty() fallback=move || view! { <NoAgent agent /> }>
                    <Show when=move || in_grid.get() fallback=agent_head><GridHead /></Show>
                    <HeldBackNotices />
                    <Toolbar />
                    <Board columns in_grid />
                </Show>
            </div>
            <HealthColumn />
        </div>
    }
}

#[component]
fn GridHead() -> impl IntoView {
    view! {
        <header class="page-head">
            <div class="title">
                <h1>"All agents"</h1>
                <p class="muted">
                    "Click an eye to show or hide. Shift-click to have each call wait for your approval."
                </p>
            </div>
        </header>
    }
}

#[component]
fn NoAgent(agent: Memo<String>) -> impl IntoView {
    let (matrix, dialogs) = (expect_context::<Matrix>(), expect_context::<Dialogs>());
    move || match agent.get() {
        _ if !matrix.loaded.get() => EitherOf3::A(view! { <p class="loading">"Loading…"</p> }),
        name if name.is_empty() => EitherOf3::B(view! {
            <Empty
                shape=Shape::ABILITIES
                title="No agents to show"
                next="An agent is a name with a token and its own choice of tools."
            >
                <button type="button" class="button primary writes" on:click=move |_| dialogs.open(AddAgentDialog)>
                    "Add an agent"
                </button>
            </Empty>
        }),
        name => EitherOf3::C(view! {
            <Empty
                shape=Shape::ABILITIES
                title=format!("There is no agent named {name}")
                next="It may have been renamed or removed. Pick one from the list."
            />
        }),
    }
}
