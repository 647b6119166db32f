//! The calls that need not ask for now, because they were allowed for a time.

use leptos::prelude::*;
use somahub_api::{Grant, Inbox};

use crate::format;
use crate::state::Hub;
use crate::widgets::{ActionButton, Place, Steady};

#[component]
pub(super) fn Grants(inbox: Memo<Inbox>) -> impl IntoView {
    let clock = expect_context::<Hub>().clock;
    let grants = Steady::new(move || {
        let inbox = inbox.read();
        let running = inbox.grants.iter().filter(|grant| grant.until > clock.now());
        running.map(|grant| (format!("{} {}", grant.agent, grant.tool), grant.clone())).collect()
    });
    view! {
        <Show when=move || !grants.is_empty()>
            <div class="panel">
                <h2 class="eyebrow">"Allowed for a time"</h2>
                <ul class="listing">
                    <For each=move || grants.places() key=|place| place.key.clone() let:place>
                        <GrantLine place=grants.place(place) />
                    </For>
                </ul>
            </div>
        </Show>
    }
}

#[component]
fn GrantLine(place: Memo<Place<Grant>>) -> impl IntoView {
    let hub = expect_context::<Hub>();
    let Grant { agent, tool, granted_by, .. } = place.get_untracked().item;
    let withdraw = hub.action(async move |admin| {
        let Grant { agent, tool, .. } = place.get().item;
        admin.withdraw_grant(agent, tool).await
    });
    let left = move || match &*place.read() {
        Place { gone: true, .. } => "ended".to_owned(),
        Place { item, .. } => format!("ends {}", format::expiry(item.until, hub.clock.now())),
    };
    view! {
        <li>
            <div class="grow">
                <code>{agent} " · " {tool}</code>
                <p class="muted">{left} " · by " {granted_by}</p>
            </div>
            <ActionButton
                action=withdraw
                class="button small writes"
                disabled=Signal::derive(move || place.read().gone)
            >
                "Withdraw"
            </ActionButton>
        </li>
    }
}
