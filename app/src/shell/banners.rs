//! What is wrong with the hub as a whole, above every page.

use leptos::prelude::*;
use somahub_api::Severity;

use crate::state::{Health, Hub, Link};
use crate::widgets::{Callout, Callouts, Tone};

#[component]
pub(super) fn Banners() -> impl IntoView {
    let (hub, health) = (expect_context::<Hub>(), expect_context::<Health>());
    let audit = move |severity| {
        let latest = hub.poll.latest.read();
        let problems = latest.audit_problems.iter().filter(|problem| problem.severity == severity);
        problems.map(|problem| problem.message.clone()).collect::<Vec<_>>()
    };
    let errors = Memo::new(move |_| {
        let file = health.status.read().config_problem.clone();
        let file =
            file.map(|problem| format!("The last good configuration is still running. {problem}"));
        audit(Severity::Error).into_iter().chain(file).collect::<Vec<_>>()
    });
    let warnings = Memo::new(move |_| audit(Severity::Warning));
    let retry = move || {
        view! { <button type="button" class="button small" on:click=move |_| hub.poll.now()>"Try now"</button> }
    };
    view! {
        <div class="banners" role="status">
            <Show when=move || hub.poll.link.get() == Link::Down>
                <Callout tone=Tone::Warn fix=retry>
                    "The hub is unreachable, so this page may be out of date. It recovers by itself when the \
                     hub is back."
                </Callout>
            </Show>
            {move || view! { <Callouts tone=Tone::Bad texts=errors.get() /> }}
            {move || view! { <Callouts tone=Tone::Warn texts=warnings.get() /> }}
        </div>
    }
}
