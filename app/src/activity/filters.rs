//! The Activity page's filters, which live in the address, and the exports that follow them.

use std::collections::BTreeSet;

use leptos::prelude::*;
use somahub_api::{ActivityFilter, ActivityKind, ActivitySummary, ExportFormat, Millis, OUTCOMES};

use crate::format::{self, DAY, HOUR};
use crate::state::{Address, Health, Hub, Matrix};
use crate::widgets::{Field, Icon, Segments, Select, Shape, choices, named};

/// The word in the address, its label, and how far back it reaches.
const RANGES: [(&str, &str, Millis); 4] = [
    ("hour", "Last hour", HOUR),
    ("day", "Last 24 hours", DAY),
    ("week", "Last 7 days", 7 * DAY),
    ("month", "Last 30 days", 30 * DAY),
];

pub(super) fn filter(address: Address, now: Millis) -> ActivityFilter {
    let text = |key| Some(address.get(key).trim().to_owned()).filter(|value| !value.is_empty());
    let range = RANGES.iter().find(|(word, ..)| *word == address.get("range"));
    ActivityFilter {
        agent: text("agent"),
        server: text("server"),
        tool: text("tool"),
        outcome: text("outcome"),
        kind: (address.get("kind") == "changes").then_some(ActivityKind::Changes),
        since: range.map(|(.., reach)| now - reach),
        ..Default::default()
    }
}

#[component]
pub(super) fn Filters() -> impl IntoView {
    let (hub, health, address) =
        (expect_context::<Hub>(), expect_context::<Health>(), Address::new());
    let agents = expect_context::<Matrix>().agents;
    let latest = hub.resource(
        move || (filter(address, hub.clock.peek()), hub.poll.activity.get()),
        |admin, (filter, _)| admin.activity_summary(filter),
    );
    // The filters must work without it, so it is not waited for.
    let summary = RwSignal::new(None::<ActivitySummary>);
    Effect::new(move || summary.set(latest.get().and_then(Result::ok)));
    let (kind, tool) = (address.memo("kind"), address.memo("tool"));
    let of_calls = move || kind.read().is_empty();
    let actors = Signal::derive(move || {
        let current = if of_calls() { agents.get() } else { Vec::new() };
        [current, summary.get().unwrap_or_default().agents].concat()
    });
    let servers = Signal::derive(move || {
        [health.servers.get(), summary.get().unwrap_or_default().servers].concat()
    });
    let count = move || {
        let ActivitySummary { count, has_more, .. } = summary.get()?;
        Some(format!(
            "{}{}",
            if has_more { "Over " } else { "" },
            format::count(count.into(), "row")
        ))
    };
    let ranges: Vec<_> = [("", "Any time")]
        .into_iter()
        .chain(RANGES.map(|(word, label, _)| (word, label)))
        .collect();
    view! {
        <div class="inline-form filters">
            <Segments
                label="Show"
                choices=choices(&[("", "Calls"), ("changes", "Changes")])
                value=kind
                // A change is an operator's, so no agent would match.
                set=SignalSetter::map(move |kind: String| address.set(&[("agent", ""), ("kind", &kind)]))
            />
            <Show when=of_calls fallback=move || view! { <Picker label="Operator" key="agent" names=actors /> }>
                <Picker label="Agent" key="agent" names=actors />
            </Show>
            <Picker label="Server" key="server" names=servers />
            <Field label="Tool">
                <input
                    class="mono"
                    type="search"
                    placeholder="Part of its name"
                    prop:value=tool
                    on:input:target=move |event| address.set(&[("tool", &event.target().value())])
                />
            </Field>
            <Picker
                label="Outcome"
                key="outcome"
                names=Signal::stored(OUTCOMES.iter().map(ToString::to_string).collect())
            />
            <Field label="Time">
                <Select choices=choices(&ranges) value=address.memo("range") set=address.setter("range") />
            </Field>
            <span class="muted matching" role="status">{count}</span>
        </div>
    }
}

#[component]
fn Picker(label: &'static str, key: &'static str, names: Signal<Vec<String>>) -> impl IntoView {
    let address = Address::new();
    let chosen = address.memo(key);
    // A name from the address counts too, or the filter would seem to be off.
    let choices = Signal::derive(move || {
        let names = names.get().into_iter().chain([chosen.get()]).filter(|name| !name.is_empty());
        named(Some("Any"), BTreeSet::from_iter(names).into_iter().collect())
    });
    view! { <Field label><Select choices value=chosen set=address.setter(key) /></Field> }
}

#[component]
pub(super) fn Exports() -> impl IntoView {
    let (hub, address) = (expect_context::<Hub>(), Address::new());
    let link = move |format, label: &'static str| {
        let href = move || {
            let filter =
                ActivityFilter { format: Some(format), ..filter(address, hub.clock.peek()) };
            let query = serde_urlencoded::to_string(filter).unwrap_or_default();
            hub.href(&format!("api/activity/download?{query}"), &[])
        };
        view! { <a class="button" href=href download=""><Icon shape=Shape::DOWNLOAD />{label}</a> }
    };
    view! { <div class="actions">{link(ExportFormat::Csv, "CSV")} {link(ExportFormat::Ndjson, "NDJSON")}</div> }
}
