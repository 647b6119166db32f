//! The servers in a side column, the most troubled first.

use leptos::prelude::*;
use somahub_api::ServerState;

use super::add::AddServerDialog;
use super::state::{Dot, Summary, UnconfinedTag};
use super::trouble::Trouble;
use crate::state::{Address, Health, Hub};
use crate::widgets::{ActionButton, Dialogs, Icon, IconButton, Shape};

/// For the Servers page: chooses the server that is shown.
#[component]
pub(super) fn ServerList(shown: Memo<String>) -> impl IntoView {
    let (health, address) = (expect_context::<Health>(), Address::new());
    let entry = move |name: String| {
        let (status, own) = (health.of(name.clone()), StoredValue::new(name.clone()));
        view! {
            <button
                type="button"
                class="entry"
                data-server=own.get_value()
                aria-pressed=move || (*shown.read() == *own.read_value()).to_string()
                on:click=move |_| address.set(&[("login", ""), ("server", &own.get_value())])
            >
                <Dot status />
                <span class="entry-text">
                    <span><span class="mono">{name}</span> " " <UnconfinedTag status /></span>
                    <span class="entry-remark"><Summary status /></span>
                </span>
            </button>
        }
    };
    view! {
        <Column class="server-list">
            <For each=move || health.servers.get() key=String::clone children=entry />
        </Column>
    }
}

/// For the Abilities page: each server's health, with the cause of any trouble.
#[component]
pub(crate) fn HealthColumn() -> impl IntoView {
    let servers = expect_context::<Health>().servers;
    view! {
        <Column class="health">
            <For each=move || servers.get() key=String::clone let:name><HealthCard name /></For>
            <Show when=move || servers.read().is_empty()>
                <p class="muted side-note">"Each server that you add shows its health here."</p>
            </Show>
        </Column>
    }
}

#[component]
fn HealthCard(name: String) -> impl IntoView {
    let (hub, status) = (expect_context::<Hub>(), expect_context::<Health>().of(name.clone()));
    let (href, server) =
        (hub.href("servers", &[("server", &name)]), StoredValue::new(name.clone()));
    let reconnect = hub.action(async move |admin| admin.reconnect(server.get_value()).await);
    view! {
        <article class="server-card" data-server=server.get_value()>
            <div class="server-line">
                <Dot status />
                <a class="mono grow" href=href>{name}</a>
                <UnconfinedTag status />
                <Show when=move || status.read().state != ServerState::Disabled>
                    <ActionButton
                        action=reconnect
                        class="icon-button writes"
                        label=format!("Reconnect {}", server.get_value())
                    >
                        <Icon shape=Shape::RETRY />
                    </ActionButton>
                </Show>
            </div>
            <div class="server-remark"><Summary status /></div>
            <Trouble server=server.get_value() status />
        </article>
    }
}

#[component]
fn Column(class: &'static str, children: Children) -> impl IntoView {
    let dialogs = expect_context::<Dialogs>();
    let add = move || dialogs.open(|| view! { <AddServerDialog /> });
    view! {
        <aside class=class aria-label="Servers">
            <div class="side-head">
                <h2 class="eyebrow">"Servers"</h2>
                <IconButton shape=Shape::PLUS label="Add a server" writes=true on_click=add />
            </div>
            {children()}
        </aside>
    }
}
