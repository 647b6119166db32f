//! A server's state, in a shape and in words.

use leptos::prelude::*;
use somahub_api::{Confinement, ServerState, ServerStatus};

use crate::format;
use crate::widgets::{Callout, Sentence, Tag, Tone};

#[component]
pub(super) fn Dot(status: Memo<ServerStatus>) -> impl IntoView {
    view! { <span class="dot" data-state=move || status.read().state.as_str()></span> }
}

#[component]
pub(super) fn Summary(status: Memo<ServerStatus>) -> impl IntoView {
    move || {
        let status = status.read();
        let tools = (status.state == ServerState::Connected || status.tool_count > 0)
            .then(|| format::count(status.tool_count.into(), "tool"));
        let parts = [Some(status.state.to_string()), tools, status.transport.clone()];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}

/// A mark for a list, on a local server that nothing confines.
#[component]
pub(super) fn UnconfinedTag(status: Memo<ServerStatus>) -> impl IntoView {
    view! {
        <Show when=move || why_unconfined(&status.read()).is_some()>
            <Tag tone=Tone::Warn text="not confined" />
        </Show>
    }
}

#[component]
pub(super) fn UnconfinedWarning(status: Memo<ServerStatus>) -> impl IntoView {
    move || {
        let why = why_unconfined(&status.read())?;
        let text =
            format!("Not confined, since {why}. It can read the hub's home, with its secrets.");
        Some(view! { <Callout tone=Tone::Warn><Sentence text /></Callout> })
    }
}

pub(super) fn confined_by(status: &ServerStatus) -> Option<&'static str> {
    match status.sandbox? {
        Confinement::Namespaces => Some("namespaces"),
        Confinement::Landlock => Some("Landlock"),
        Confinement::Seatbelt => Some("the sandbox of macOS"),
        Confinement::None | Confinement::Off => None,
    }
}

fn why_unconfined(status: &ServerStatus) -> Option<&'static str> {
    match status.sandbox? {
        Confinement::None => Some("this system offers no way to"),
        Confinement::Off => Some("its entry says `sandbox: off`"),
        _ => None,
    }
}
