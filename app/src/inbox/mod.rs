//! The Inbox page: everything that waits for the operator's word.

mod grants;
mod pins;
mod proposal;
mod question;
mod waiting;

use leptos::html;
use leptos::prelude::*;
use leptos::task::spawn_local;
use somahub_api::Inbox;

use self::grants::Grants;
use self::pins::PinReviews;
use self::waiting::{Waiting, WaitingCard};
use crate::browser;
use crate::state::Hub;
use crate::widgets::*;

#[component]
pub(crate) fn InboxPage() -> impl IntoView {
    let hub = expect_context::<Hub>();
    let inbox = hub.resource(move || hub.poll.inbox.get(), |admin, _| admin.inbox());
    view! {
        <PageTitle name="Inbox" />
        <div class="pane">
            <Loaded resource=inbox let:inbox>
                <div class="inbox">
                    <Cards inbox />
                    <aside class="stack" aria-label="Beside the cards">
                        <Grants inbox />
                        <PinReviews inbox />
                    </aside>
                </div>
            </Loaded>
        </div>
    }
}

#[component]
fn Cards(inbox: Memo<Inbox>) -> impl IntoView {
    let cards = Steady::new(move || Waiting::all(inbox.get()));
    let heading = NodeRef::<html::H1>::new();
    // A settled card has the focus, until it is cleared away.
    Effect::new(move |before: Option<usize>| {
        let count = cards.places().len();
        if let Some(heading) = heading.get_untracked().filter(|_| before > Some(count)) {
            request_animation_frame(move || browser::catch_focus(&heading));
        }
        count
    });
    view! {
        <div class="stack">
            <header class="page-head">
                <div class="title">
                    <h1 node_ref=heading tabindex="-1">"Inbox"</h1>
                    <p class="muted">"A call that you leave unanswered is refused."</p>
                </div>
                <div class="actions">
                    <NotifyButton />
                    <button
                        type="button"
                        class="button"
                        disabled=move || !cards.has_gone()
                        on:click=move |_| cards.sweep()
                    >
                        "Clear settled"
                    </button>
                </div>
            </header>
            <For each=move || cards.places() key=|place| place.key.clone() let:place>
                <WaitingCard place=cards.place(place) />
            </For>
            <Show when=move || cards.is_empty()>
                <Empty
                    shape=Shape::INBOX
                    title="Nothing is waiting"
                    next="Calls that must ask first, builders' questions, changed tools and proposed servers arrive here. \
                          Set a tool to ask on the Abilities page."
                />
            </Show>
        </div>
    }
}

#[component]
fn NotifyButton() -> impl IntoView {
    let offered = RwSignal::new(false);
    Effect::new(move || offered.set(browser::can_ask_to_notify()));
    let ask = move |_| {
        spawn_local(async move {
            browser::ask_to_notify().await;
            offered.try_set(browser::can_ask_to_notify());
        });
    };
    view! {
        <button
            type="button"
            class="button quiet"
            title="Raise a desktop notification when something arrives while this tab is in the background"
            hidden=move || !offered.get()
            on:click=ask
        >
            "Notify me"
        </button>
    }
}
