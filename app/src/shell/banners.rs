//! What is wrong with the hub as a whole, above every page.

use leptos::prelude::*;

use crate::state::{Health, Hub, Link};
use crate::widgets::{Callout, Callouts, Tone};

#[component]
pub(super) fn Banners() -> impl IntoView {
    let (hub, health) = (expect_context::<Hub>(), expect_context::<Health>());
    let troubles = Memo::new(move |_| {
        let status = health.status.read();
        let config = status.config_problem.iter();
        config
            .map(|problem| format!("The last good configuration is still running. {problem}"))
            .collect::<Vec<_>>()
    });
    let retry = move || {
        view! { <button type="button" class="button small" on:click=move |_| hub.poll.now()>"Try now"</button> }
    };
    view! {
        <div class="banners" role="status">
            <Show when=move || hub.poll.link.get() == Link::Down>
                <Callout tone=Tone::Warn fix=retry>
                    "The hub is unreachable, so this page may be out of date. It recovers by itself when the hub is back."
                </Callout>
            </Show>
            {move || view! { <Callouts tone=Tone::Bad texts=troubles.get() /> }}
        </div>
    }
}
