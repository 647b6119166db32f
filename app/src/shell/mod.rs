//! The frame around every page: the dock, what is wrong with the hub, and the dialogs.

mod banners;
mod dock;

use leptos::ev::MouseEvent;
use leptos::prelude::*;
use web_sys::Element;

use self::banners::Banners;
use self::dock::Dock;
use crate::state::{Hub, Link};
use crate::widgets::{DialogStack, Dialogs, FailureNotice, is_repeat};
use crate::{browser, format};

#[component]
pub(crate) fn Shell(children: Children) -> impl IntoView {
    let (hub, dialogs) = (expect_context::<Hub>(), expect_context::<Dialogs>());
    // The server answers the reload with the login page. A dialog may hold a new token, or text, so it waits for that.
    Effect::new(move || {
        if hub.poll.link.get() == Link::LoggedOut && !dialogs.any_open() {
            _ = location().reload();
        }
    });
    notify_of_arrivals(hub);

    view! {
        <div
            class=if hub.read_only() { "window read-only" } else { "window" }
            data-hydrated=move || hub.hydrated.get()
            on:click:capture=stray_click_guard()
        >
            <Dock />
            <main>
                <Banners />
                {children()}
                <div class="toast"><FailureNotice failure=hub.failure /></div>
            </main>
            <DialogStack />
        </div>
    }
}

/// Stops the second click of a double-click if it lands on another control, which the first one brought there.
fn stray_click_guard() -> impl FnMut(MouseEvent) {
    let mut first = None;
    move |click| {
        let control = event_target::<Element>(&click).closest("button, a").ok().flatten();
        if !is_repeat(&click) {
            first = control;
        } else if control.is_some() && control != first {
            click.prevent_default();
            click.stop_propagation();
        }
    }
}

fn notify_of_arrivals(hub: Hub) {
    Effect::new(move |before: Option<u32>| {
        let waiting = hub.poll.latest.read().inbox_count;
        if before.is_some_and(|before| waiting > before) && document().hidden() {
            browser::notify(&format!(
                "{} in somahub's Inbox",
                format::count(waiting.into(), "item")
            ));
        }
        waiting
    });
}
