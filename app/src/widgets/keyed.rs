//! A part of the page that belongs to one name.

use leptos::prelude::*;

/// Draws its children anew for each `key`, so that nothing typed, unfolded or still under way passes to the next.
#[component]
pub(crate) fn Keyed<V: IntoView + 'static>(
    key: Memo<String>,
    children: impl Fn(String) -> V + Send + Sync + 'static,
) -> impl IntoView {
    // One list type serves every use, which keeps the WASM small.
    fn list(key: Memo<String>, draw: Callback<String, AnyView>) -> impl IntoView {
        view! { <For each=move || [key.get()] key=String::clone children=move |key| draw.run(key) /> }
    }
    list(key, Callback::new(move |key| untrack(|| children(key).into_any())))
}
