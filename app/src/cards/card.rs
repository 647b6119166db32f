//! A card's frame. A card that no longer waits keeps its size, with its outcome in place of its buttons.

use leptos::html;
use leptos::prelude::*;
use somahub_api::{Admin, ApiError, Millis};

use crate::format;
use crate::state::{Hub, Operation};
use crate::widgets::{Tag, Tone};

/// What became of a card.
#[derive(Clone, Copy)]
pub(crate) struct Decision {
    element: NodeRef<html::Article>,
    /// What the person did on this page.
    made: RwSignal<Option<&'static str>>,
    /// Whether the hub has stopped listing it.
    gone: Signal<bool>,
}

impl Decision {
    pub(crate) fn new(gone: Signal<bool>) -> Self {
        Self { element: NodeRef::new(), made: RwSignal::new(None), gone }
    }

    /// An action that settles the card, which then says `outcome`.
    pub(crate) fn action<T>(
        self,
        outcome: &'static str,
        run: impl AsyncFn(&dyn Admin) -> Result<T, ApiError> + Send + Sync + 'static,
    ) -> Operation {
        expect_context::<Hub>().action(async move |admin| {
            run(admin).await?;
            self.made.try_set(Some(outcome));
            Ok(self.element.try_get_untracked().flatten().map(|card| card.focus()))
        })
    }

    fn outcome(self) -> Option<&'static str> {
        self.made.get().or(self.gone.get().then_some("Settled"))
    }
}

#[component]
pub(crate) fn Card(
    decision: Decision,
    kind: &'static str,
    #[prop(into)] title: ViewFnOnce,
    #[prop(optional, into)] expires_at: MaybeProp<Millis>,
    /// What is to be decided. Controls that decide it go in an element of the class `answers`.
    children: Children,
) -> impl IntoView {
    let clock = expect_context::<Hub>().clock;
    let state = move || match decision.outcome() {
        Some(outcome) => Some(outcome.to_owned()),
        None => {
            expires_at.get().map(|time| format!("{} left", format::countdown(time, clock.now())))
        }
    };
    view! {
        <article
            node_ref=decision.element
            class="stack panel card"
            role=move || decision.outcome().map(|_| "note")
            tabindex="-1"
        >
            <div class="item-head">
                <Tag tone=Tone::Warn text=kind />
                <h2>{title.run()}</h2>
                <span class="card-state end numeric">{state}</span>
            </div>
            {children()}
        </article>
    }
}
