//! Adding servers, in three steps: a source, a review, and what to do next.

use leptos::either::EitherOf3;
use leptos::prelude::*;

use super::added::{Next, Saved};
use super::review::Review;
use super::source::{Found, Sources};
use crate::format;
use crate::widgets::{Dialog, Dialogs};

#[derive(Clone)]
enum Step {
    Source,
    Review(Found),
    Saved(Saved),
}

/// Starts at the review if it is given what was `found`.
#[component]
pub(super) fn AddServerDialog(#[prop(optional)] found: Option<Found>) -> impl IntoView {
    let text = RwSignal::new(
        found.as_ref().and_then(|(source, _)| source.text.clone()).unwrap_or_default(),
    );
    let step = RwSignal::new(found.map_or(Step::Source, Step::Review));
    let title = move || match &*step.read() {
        Step::Source => "Add a server".to_owned(),
        Step::Review((_, preview)) if preview.servers.is_empty() => "Nothing to add".to_owned(),
        Step::Review((_, preview)) => {
            format!("Add {}", format::count(preview.servers.len() as u64, "server"))
        }
        Step::Saved(saved) => format!("Added {}", saved.added.servers.join(", ")),
    };
    let on_found = Callback::new(move |found| step.set(Step::Review(found)));
    let on_saved = Callback::new(move |saved| step.set(Step::Saved(saved)));
    let on_back = Callback::new(move |()| step.set(Step::Source));
    view! {
        <Dialog title>
            {move || match step.get() {
                Step::Source => EitherOf3::A(view! { <Sources text on_found /> }),
                Step::Review((source, preview)) => EitherOf3::B(view! { <Review source preview on_back on_saved /> }),
                Step::Saved(saved) => EitherOf3::C(view! { <Next saved /> }),
            }}
        </Dialog>
    }
}

/// What an empty home shows.
#[component]
pub(crate) fn FirstRun() -> impl IntoView {
    let dialogs = expect_context::<Dialogs>();
    let on_found = Callback::new(move |found: Found| {
        dialogs.open(move || view! { <AddServerDialog found=found.clone() /> })
    });
    view! {
        <section class="first-run writes">
            <h2>"Add your first MCP server"</h2>
            <p class="muted">
                "List a server once, and every agent can reach it through the hub. Nothing runs until you say so."
            </p>
            <Sources text=RwSignal::default() on_found />
        </section>
    }
}
