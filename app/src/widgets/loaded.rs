//! Shows a resource: that it is on its way, why it failed, or its value.

use std::sync::Arc;

use leptos::prelude::*;
use somahub_api::ApiError;

use super::text::{Callout, Sentence, Tone};
use crate::state::Link;

/// Draws its children once, when the first answer is there, and hands them a memo of the latest. So what is typed or
/// unfolded in them stays, an equal answer redraws nothing, and an outage leaves the last answer in view.
///
/// The server draws the children more than once, so on a page they must not make resources of their own.
#[component]
pub(crate) fn Loaded<T, V>(
    resource: Resource<Result<T, ApiError>>,
    children: impl Fn(Memo<T>) -> V + Send + Sync + 'static,
) -> impl IntoView
where
    T: Clone + Default + PartialEq + Send + Sync + 'static,
    V: IntoView + 'static,
{
    let value = move || {
        Memo::new(move |last: Option<&T>| match resource.get() {
            Some(Ok(value)) => value,
            _ => last.cloned().unwrap_or_default(),
        })
    };
    boundaries(
        Arc::new(move || {
            resource.read().as_ref().map(|answer| answer.as_ref().map(drop).map_err(Clone::clone))
        }),
        Arc::new(move || children(value()).into_any()),
    )
}

type Shared<T> = Arc<dyn Fn() -> T + Send + Sync>;

/// The part that is not generic, so that the browser loads it once.
fn boundaries(
    answer: Shared<Option<Result<(), ApiError>>>,
    draw: Shared<AnyView>,
) -> impl IntoView {
    let content = move || {
        let outcome = Memo::new(move |last| match (answer(), last) {
            (Some(Err(error)), Some(Some(Ok(())))) if Link::after(&error).is_some() => Some(Ok(())),
            (answer, _) => answer,
        });
        move || outcome.get().map(|outcome| outcome.map(|()| untrack(|| draw())))
    };
    let causes = |errors: ArcRwSignal<Errors>| {
        move || {
            let text = errors.read().iter().next().map(|(_, error)| error.to_string());
            view! { <Callout tone=Tone::Bad><Sentence text=text.unwrap_or_default() /></Callout> }
        }
    };
    view! {
        <Transition fallback=|| view! { <p class="loading">"Loading…"</p> }>
            <ErrorBoundary fallback=causes>{content()}</ErrorBoundary>
        </Transition>
    }
}
