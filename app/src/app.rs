//! The root of the app, and its routes.

use std::sync::Arc;

use leptos::prelude::*;
use leptos_meta::provide_meta_context;
use leptos_router::components::{Route, Router, Routes};
use leptos_router::path;
use somahub_api::Admin;

use crate::abilities::AbilitiesPage;
use crate::activity::ActivityPage;
use crate::boot::Boot;
use crate::inbox::InboxPage;
use crate::servers::ServersPage;
use crate::shell::Shell;
use crate::state::{Health, Hub, Matrix};
use crate::widgets::Dialogs;

/// The whole of `<body>`. On the server it needs a [`Boot`] and the caller's `Arc<dyn Admin>` as context.
#[component]
pub fn App() -> impl IntoView {
    provide_meta_context();
    let Boot { base, session, revisions, status, grid } =
        SharedValue::new(expect_context::<Boot>).into_inner();
    #[cfg(target_arch = "wasm32")]
    let admin: Arc<dyn Admin> = Arc::new(somahub_api::Client::new(&base));
    #[cfg(not(target_arch = "wasm32"))]
    let admin: Arc<dyn Admin> = expect_context();
    let router_base = base.trim_end_matches('/').to_owned();

    let hub = Hub::new(admin, base, session, revisions, status.now);
    provide_context(hub);
    provide_context(Health::new(hub, status));
    provide_context(Matrix::new(hub, grid));
    provide_context(Dialogs::new());

    view! {
        <Router base=router_base>
            <Shell>
                <Pages />
            </Shell>
        </Router>
    }
    .into_any()
}

/// The server takes its routes from this list too.
#[component]
pub fn Pages() -> impl IntoView {
    view! {
        <Routes fallback=|| "There is no such page.">
            <Route path=path!("/") view=AbilitiesPage />
            <Route path=path!("/servers") view=ServersPage />
            <Route path=path!("/activity") view=ActivityPage />
            <Route path=path!("/inbox") view=InboxPage />
        </Routes>
    }
    // Or the crate that serves these would compile every page again.
    .into_any()
}
