//! The filter and Undo, with their keys.

use leptos::prelude::*;
use leptos::{ev, html};

use crate::browser;
use crate::state::{Address, Hub, Link, Matrix};
use crate::widgets::{Dialogs, Icon, Shape, start};

#[component]
pub(super) fn Toolbar() -> impl IntoView {
    let (matrix, dialogs, address) =
        (expect_context::<Matrix>(), expect_context::<Dialogs>(), Address::new());
    let undo = expect_context::<Hub>().action(async move |admin| {
        let Some(last) = matrix.changes.read().last().cloned() else { return Ok(()) };
        let outcome = admin.undo(last.clone()).await.map(drop);
        // Only after an outage is another try worth anything.
        if outcome.as_ref().err().and_then(Link::after).is_none() {
            matrix.changes.write().retain(|change| *change != last);
        }
        outcome
    });
    let can_undo = move || !matrix.saving.get() && !matrix.changes.read().is_empty();
    let take_back = move || can_undo().then(|| start(undo));

    let filter = NodeRef::<html::Input>::new();
    let keys = window_event_listener(ev::keydown, move |event| {
        if browser::is_typing() || dialogs.any_open() {
            return;
        }
        match (event.key().as_str(), event.ctrl_key() || event.meta_key()) {
            ("/", false) => _ = filter.get().map(|filter| filter.focus()),
            ("z", true) if !event.shift_key() => _ = take_back(),
            _ => return,
        }
        event.prevent_default();
    });
    on_cleanup(move || keys.remove());

    let said = move || match matrix.changes.read().last() {
        _ if matrix.saving.get() => "Saving…".to_owned(),
        last => last.map(|change| change.summary.clone()).unwrap_or_default(),
    };
    view! {
        <div class="toolbar">
            <div class="search">
                <Icon shape=Shape::SEARCH />
                <input
                    node_ref=filter
                    type="search"
                    placeholder="Filter by name or description"
                    autocomplete="off"
                    aria-label="Filter"
                    prop:value=address.memo("q")
                    on:input:target=move |event| address.set(&[("q", &event.target().value())])
                />
            </div>
            <span class="said" role="status">{said}</span>
            <button
                type="button"
                class="button writes"
                aria-disabled=move || (!can_undo()).to_string()
                on:click=move |_| _ = take_back()
            >
                <Icon shape=Shape::UNDO />"Undo"
            </button>
        </div>
    }
}
