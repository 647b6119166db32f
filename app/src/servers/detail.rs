//! One server's page: its health, its recent calls, its tools, and what the hub did to them.

use leptos::prelude::*;
use somahub_api::{Enabled, ServerState, ServerStatus};

use super::about::About;
use super::edit::EditDialog;
use super::held::HeldBackNotices;
use super::remove::RemoveDialog;
use super::state::{Dot, Summary, UnconfinedWarning};
use super::tools::ServerTools;
use super::trouble::Trouble;
use crate::state::{Address, Health, Hub};
use crate::widgets::*;

#[component]
pub(super) fn ServerPage(name: String) -> impl IntoView {
    let (hub, status) = (expect_context::<Hub>(), expect_context::<Health>().of(name.clone()));
    let (server, login) = (StoredValue::new(name.clone()), Address::new().memo("login"));
    let detail = hub.resource(
        move || (server.get_value(), hub.poll.servers.get(), hub.poll.activity.get()),
        |admin, (server, ..)| admin.server(server),
    );
    view! {
        <div class="stack roomy">
            <header class="page-head">
                <div class="title">
                    <div class="title-line"><Dot status /><h1 class="mono">{name}</h1></div>
                    <p class="muted"><Summary status /></p>
                </div>
                <Actions server status />
            </header>
            <Show when=move || *login.read() == "done" && !status.read().can_log_in>
                <Callout tone=Tone::Good>"The login worked."</Callout>
            </Show>
            <HeldBackNotices only=server.get_value() />
            <UnconfinedWarning status />
            <div class="trouble-box"><Trouble server=server.get_value() status /></div>
            <Loaded resource=detail let:detail><About detail status /></Loaded>
            <ServerTools server=server.get_value() />
        </div>
    }
}

#[component]
fn Actions(server: StoredValue<String>, status: Memo<ServerStatus>) -> impl IntoView {
    let (hub, dialogs) = (expect_context::<Hub>(), expect_context::<Dialogs>());
    let disabled = Memo::new(move |_| status.read().state == ServerState::Disabled);
    let reconnect = hub.action(async move |admin| admin.reconnect(server.get_value()).await);
    let flip = hub.action(async move |admin| {
        admin.enable_server(server.get_value(), Enabled { enabled: disabled.get() }).await
    });
    let name = server.get_value();
    let switches = hub.href("", &[("view", "grid"), ("q", &format!("mcp__{name}__"))]);
    let calls = hub.href("activity", &[("server", &name)]);
    view! {
        <div class="actions">
            <ActionButton action=reconnect class="button writes" disabled>
                <Icon shape=Shape::RETRY />
                "Reconnect"
            </ActionButton>
            <a class="button" href=switches>"Switches"</a>
            <a class="button" href=calls>"Calls"</a>
            <button
                type="button"
                class="button writes"
                on:click=dialogs.opener(name.clone(), |server| view! { <EditDialog server /> })
            >
                "Edit"
            </button>
            <ActionButton action=flip class="button writes">
                {move || if disabled.get() { "Enable" } else { "Disable" }}
            </ActionButton>
            <button
                type="button"
                class="button danger writes"
                on:click=dialogs.opener(name, |server| view! { <RemoveDialog server /> })
            >
                "Remove"
            </button>
        </div>
    }
}
