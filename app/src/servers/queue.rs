//! Says that a server's calls wait behind each other, and offers to run them in parallel.

use leptos::prelude::*;
use somahub_api::{EntryDraft, EntryKey, RawJson, ServerEntry};

use super::keys::PARALLEL;
use crate::format;
use crate::state::Hub;
use crate::widgets::{ActionButton, Callout};

#[component]
pub(super) fn QueueNotice(server: String, queued: Memo<u32>) -> impl IntoView {
    let parallel = expect_context::<Hub>().action(async move |admin| {
        let ServerEntry { yaml, version } = admin.server_entry(server.clone()).await?;
        let set = vec![EntryKey { key: PARALLEL.into(), value: RawJson::parse("true").ok() }];
        let yaml = admin.shape_entry(EntryDraft { yaml, set }).await?.yaml;
        admin.edit_server(server.clone(), ServerEntry { yaml, version }).await
    });
    let fix = move || {
        view! {
            <ActionButton action=parallel class="button small writes">"Run them in parallel"</ActionButton>
        }
    };
    view! {
        <Show when=move || { queued.get() > 0 }>
            <Callout fix>
                "Its calls run one at a time, and lately " {move || format::count(queued.get().into(), "call")}
                " waited behind another. Most servers can take several at once; one that drives a single \
                 browser or device cannot."
            </Callout>
        </Show>
    }
}
