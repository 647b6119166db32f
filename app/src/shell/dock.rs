//! The dock: a tile for each page, with the number of things there that want attention.

use leptos::prelude::*;
use leptos_router::components::A;
use somahub_api::Revisions;

use crate::settings::SettingsDialog;
use crate::state::Hub;
use crate::widgets::{Dialogs, Icon, Shape};

#[component]
pub(super) fn Dock() -> impl IntoView {
    let dialogs = expect_context::<Dialogs>();
    view! {
        <nav class="dock" aria-label="Pages">
            <div class="logo" role="img" aria-label="somahub"></div>
            <Tile path="" shape=Shape::ABILITIES>"Abilities"</Tile>
            <Tile path="servers" shape=Shape::SERVERS>
                "Servers" <Badge tone="bad" meaning=" troubled" count=|latest| latest.troubled_count />
            </Tile>
            <Tile path="activity" shape=Shape::ACTIVITY>"Activity"</Tile>
            <Tile path="inbox" shape=Shape::INBOX>
                "Inbox" <Badge tone="plain" meaning=" waiting" count=|latest| latest.inbox_count />
            </Tile>
            <button type="button" class="tile settings-tile" on:click=move |_| dialogs.open(SettingsDialog)>
                <Icon shape=Shape::SETTINGS />
                "Settings"
            </button>
        </nav>
    }
}

#[component]
fn Tile(path: &'static str, shape: Shape, children: Children) -> impl IntoView {
    let href = expect_context::<Hub>().href(path, &[]);
    view! {
        <A href exact=true attr:class="tile">
            <Icon shape />
            {children()}
        </A>
    }
}

#[component]
fn Badge(tone: &'static str, meaning: &'static str, count: fn(&Revisions) -> u32) -> impl IntoView {
    let latest = expect_context::<Hub>().poll.latest;
    let count = Memo::new(move |_| latest.with(count));
    view! {
        <span class="badge" data-tone=tone hidden=move || count.get() == 0>
            {move || count.get().to_string()}
            <span class="unseen">{meaning}</span>
        </span>
    }
}
