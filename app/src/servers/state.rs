//! A server's state, in a shape and in words.

use leptos::prelude::*;
use somahub_api::{ServerState, ServerStatus};

use crate::format;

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
