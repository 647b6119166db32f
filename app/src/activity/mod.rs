//! The Activity page: the audit, live.

mod cells;
mod detail;
mod filters;
mod results;

use leptos::prelude::*;
use leptos_router::hooks::use_location;

use self::filters::{Exports, Filters};
use self::results::Results;
use crate::widgets::{Keyed, PageTitle};

#[component]
pub(crate) fn ActivityPage() -> impl IntoView {
    view! {
        <PageTitle name="Activity" />
        <div class="pane activity">
            <header class="page-head">
                <div class="title">
                    <h1>"Activity"</h1>
                    <p class="muted">"Every call, refused ones too, and every change that an operator made."</p>
                </div>
                <Exports />
            </header>
            <Filters />
            // Each filter has results of its own, so a late answer can never show under another.
            <Keyed key=use_location().search children=|_| view! { <Results /> } />
        </div>
    }
}
