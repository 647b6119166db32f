//! What was saved, and the next things to do with it.

use leptos::prelude::*;
use somahub_api::Added;

use super::state::{Dot, Summary};
use crate::agents::ConnectDialog;
use crate::playground::PlaygroundDialog;
use crate::state::{Health, Hub, Matrix};
use crate::widgets::*;

#[derive(Clone)]
pub(super) struct Saved {
    pub(super) added: Added,
    /// The first of those that got it.
    pub(super) agent: Option<String>,
}

#[component]
pub(super) fn Next(saved: Saved) -> impl IntoView {
    let (health, this) = (expect_context::<Health>(), expect_context::<ThisDialog>());
    let Saved { added: Added { servers, notes, .. }, agent } = saved;
    let first = servers.first().cloned().unwrap_or_default();
    let href = expect_context::<Hub>().href("servers", &[("server", &first)]);
    let state = |name: String| {
        let status = health.of(name.clone());
        view! { <div class="chips"><Dot status /><code>{name}</code><Summary status /></div> }
    };
    view! {
        <div class="stack">
            <Callout tone=Tone::Good>"Saved in config.yaml."</Callout>
            {servers.into_iter().map(state).collect_view()}
            <Callouts tone=Tone::Warn texts=notes />
            <div class="actions">
                <a class="button" href=href on:click=move |_| this.close()>"See its health"</a>
                {agent.map(|agent| view! { <UseIt server=first agent /> })}
            </div>
        </div>
    }
}

#[component]
fn UseIt(server: String, agent: String) -> impl IntoView {
    let (dialogs, this) = (expect_context::<Dialogs>(), expect_context::<ThisDialog>());
    let (rows, prefix) = (expect_context::<Matrix>().rows, format!("mcp__{server}__"));
    let first_tool = Memo::new(move |_| {
        rows.read()
            .rows
            .iter()
            .find(|row| row.name.starts_with(&prefix))
            .map(|row| row.name.clone())
    });
    let agent = StoredValue::new(agent);
    let play = move |_| {
        let (agent, tool) = (agent.get_value(), first_tool.get().unwrap_or_default());
        this.close();
        dialogs.open(move || view! { <PlaygroundDialog agent=agent.clone() tool=tool.clone() /> });
    };
    let connect = move |_| {
        let agent = agent.get_value();
        this.close();
        dialogs.open(move || view! { <ConnectDialog agent=agent.clone() /> });
    };
    view! {
        <button type="button" class="button" disabled=move || first_tool.read().is_none() on:click=play>
            <Icon shape=Shape::PLAY />
            "Try a tool"
        </button>
        <button type="button" class="button primary" use:take_focus on:click=connect>
            <Icon shape=Shape::PLUG />
            {format!("Connect {}", agent.get_value())}
        </button>
    }
}
