//! What a row of the audit and its detail both show.

use leptos::either::Either;
use leptos::prelude::*;
use somahub_api::{ActivityRow, Millis};

use crate::state::Hub;
use crate::widgets::{Tag, Tone};
use crate::{browser, format};

#[component]
pub(super) fn Time(time: Millis) -> impl IntoView {
    let hub = expect_context::<Hub>();
    move || {
        // Only the browser knows its time zone.
        if !hub.hydrated.get() {
            return Either::Left(format::ago(time, hub.clock.peek()));
        }
        let local = browser::local_time(time);
        let (date, hour) = local.split_once(' ').unwrap_or(("", &local));
        let today = browser::local_time(hub.clock.peek()).starts_with(date);
        Either::Right(
            view! { <span class="date" class:today=today>{format!("{date} ")}</span> {hour.to_owned()} },
        )
    }
}

#[component]
pub(super) fn Outcome(outcome: String) -> impl IntoView {
    let tone = match &*outcome {
        "ok" => Tone::Good,
        "error" | "timeout" | "interrupted" => Tone::Bad,
        "denied" | "refused" | "limited" | "unknown-tool" | "invalid" | "waiting" => Tone::Warn,
        _ => Tone::Plain,
    };
    view! { <Tag tone text=outcome /> }
}

/// Who made the call or the change. Nobody made one that the hub made itself, or found on disk.
pub(super) fn actor(row: &ActivityRow) -> String {
    match (&*row.person, &*row.agent) {
        (_, "") => format!("({})", row.door),
        ("", agent) => agent.to_owned(),
        (person, agent) => format!("{person} as {agent}"),
    }
}
