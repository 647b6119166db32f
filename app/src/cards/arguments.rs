//! A call's arguments, whole, for the person who decides on it: indented, with text shown as text.

use leptos::prelude::*;

use crate::{format, json};

/// What is deeper, or has more parts, is shown as the JSON that it is.
const MOST_LEVELS: usize = 6;
const MOST_PARTS: usize = 100;

#[component]
pub(super) fn Arguments(json: String) -> impl IntoView {
    view! { <div class="arguments">{value(&json, 0)}</div> }
}

/// Each text has a box of its own, so that none can pass for the arguments around it.
fn value(json: &str, level: usize) -> AnyView {
    if let Some(text) = json::text(json) {
        return view! { <span class="text">{format::reveal(&text)}</span> }.into_any();
    }
    let numbered = || {
        let items = json::items(json)?.into_iter().enumerate();
        Some(items.map(|(index, item)| (format!("[{index}]"), item)).collect())
    };
    let parts = json::members(json).ok().or_else(numbered).unwrap_or_default();
    if level == MOST_LEVELS || !(1..=MOST_PARTS).contains(&parts.len()) {
        return view! { <code>{format::reveal(json)}</code> }.into_any();
    }
    let parts = parts.into_iter().map(|(name, part)| {
        view! { <div><dt>{format::reveal(&name)}</dt><dd>{value(part.as_str(), level + 1)}</dd></div> }
    });
    view! { <dl>{parts.collect_view()}</dl> }.into_any()
}
