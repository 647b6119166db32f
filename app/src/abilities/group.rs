//! A collapsible block of the matrix. A closed one draws no rows.

use std::collections::BTreeSet;

use leptos::either::Either;
use leptos::prelude::*;
use somahub_api::GroupKind;
use web_sys::Event;

use super::eye::GroupEye;
use super::layout::{Layout, Subject};
use super::pace::in_turn;
use super::row::{AgentRow, GridRow};
use super::sections::Section;
use crate::state::{Switches, Tally};
use crate::widgets::{ActionButton, Icon, Shape, Tag};
use crate::{browser, format};

/// Rows are drawn this many at a time. The style sheet gives an undrawn run the same height.
const RUN: usize = 12;

/// Without the `remembered` keys of the open groups, it starts open.
#[component]
pub(super) fn Group(
    layout: Layout,
    section: Section,
    remembered: Option<RwSignal<BTreeSet<String>>>,
) -> impl IntoView {
    let (label, kind) = (section.label.clone(), section.kind);
    let open = remembered.unwrap_or_else(|| RwSignal::new([section.key.clone()].into()));
    let section = StoredValue::new(section);
    let is_open = Memo::new(move |_| {
        layout.hub.hydrated.get() && open.read().contains(&section.read_value().key)
    });
    let flip = Callback::new(move |()| {
        let (key, opening) = (section.read_value().key.clone(), !is_open.get());
        if remembered.is_some() {
            browser::remember_group(&key, opening);
        }
        open.update(|open| _ = open.remove(&key) || open.insert(key));
    });
    let tally = move |switches: Signal<Switches>| {
        Memo::new(move |_| {
            switches
                .read()
                .tally(&layout.rows.read_value(), &mut section.read_value().rows.iter().copied())
        })
    };

    let head = match layout.subject {
        Subject::Agent(switches) => {
            let tally = tally(switches);
            Either::Left(view! {
                <GroupEye layout section switches tally />
                <FoldButton section is_open flip tally />
                <span class="cost">
                    {move || (kind != GroupKind::Skills).then(|| format::cost(tally.read().tokens))}
                </span>
                <span class="ask-slot">
                    {(kind == GroupKind::Server).then(|| view! {
                        <AskBeforeWrites layout server=label.clone() switches />
                    })}
                </span>
            })
        }
        Subject::Grid(columns) => {
            let eye = |switches| {
                view! {
                    <span class="cell"><GroupEye layout section switches tally=tally(switches) /></span>
                }
            };
            Either::Right(view! {
                <span class="stub"><FoldButton section is_open flip /></span>
                {columns.get_value().into_iter().map(eye).collect_view()}
            })
        }
    };
    let runs = move || {
        let run = |rows: &[usize]| view! { <Run layout rows=rows.to_vec() skills=kind == GroupKind::Skills /> };
        section.read_value().rows.chunks(RUN).map(run).collect_view()
    };
    view! {
        <section class="group" data-group=label data-kind=kind.as_str()>
            <div class="line group-head">{head}</div>
            <Show when=move || is_open.get()><div class="rows">{runs()}</div></Show>
        </section>
    }
}

#[component]
fn FoldButton(
    section: StoredValue<Section>,
    is_open: Memo<bool>,
    flip: Callback<()>,
    #[prop(optional)] tally: Option<Memo<Tally>>,
) -> impl IntoView {
    let section = section.read_value();
    let shown = format::number(section.rows.len() as u64);
    let count = if section.is_whole() {
        shown
    } else {
        format!("{shown} of {}", format::number(section.size as u64))
    };
    let remark = |count: u64, words: &str| (count > 0).then(|| format!("{count} {words}"));
    view! {
        <button
            type="button"
            class="fold-button"
            aria-expanded=move || is_open.get().to_string()
            on:click=move |_| flip.run(())
        >
            <Icon shape=Shape::CHEVRON />
            <span class="group-name">{section.label.clone()}</span>
            {(section.kind == GroupKind::Server).then(|| view! { <Tag text="mcp" /> })}
            <span class="count">{count}</span>
            {tally.map(|tally| view! {
                <span class="hidden-count">{move || remark(tally.read().hidden, "hidden")}</span>
                <span class="ask-count">{move || remark(tally.read().ask, "ask")}</span>
            })}
        </button>
    }
}

#[component]
fn AskBeforeWrites(layout: Layout, server: String, switches: Signal<Switches>) -> impl IntoView {
    let label = format!("Ask before writes to {server}");
    let ask = layout.hub.action(async move |admin| {
        let agent = switches.read().agent().to_owned();
        admin
            .ask_before_writes(agent, server.clone())
            .await
            .map(|changed| layout.matrix.changed(changed))
    });
    let disabled = Signal::derive(move || layout.is_locked(&switches.read(), false));
    view! { <ActionButton action=ask class="ask writes" label disabled /> }
}

/// A few rows, drawn in their turn.
#[component]
fn Run(layout: Layout, rows: Vec<usize>, skills: bool) -> impl IntoView {
    let (drawn, on_screen) = (RwSignal::new(false), RwSignal::new(true));
    let eyes = match layout.subject {
        Subject::Agent(_) => 1,
        Subject::Grid(columns) => columns.read_value().len(),
    };
    let cost = rows.len() * (eyes + 4);
    in_turn(cost, move || drawn.set(true));
    let lines = move || match layout.subject {
        Subject::Agent(current) => {
            let switches = lagging(current, on_screen, cost);
            Either::Left(
                rows.iter()
                    .map(|&index| view! { <AgentRow layout index skills switches /> })
                    .collect_view(),
            )
        }
        Subject::Grid(columns) => Either::Right(
            rows.iter()
                .map(|&index| view! { <GridRow layout index skills columns /> })
                .collect_view(),
        ),
    };
    view! {
        <div
            class=move || if drawn.get() { "run" } else { "run undrawn" }
            on:contentvisibilityautostatechange=move |event: Event| on_screen.set(!browser::is_skipped(&event))
        >
            {move || drawn.get().then(|| untrack(&lines))}
        </div>
    }
}

/// Follows `current` at once while it is on the screen, and otherwise in its turn.
fn lagging(current: Signal<Switches>, on_screen: RwSignal<bool>, cost: usize) -> Signal<Switches> {
    let shown = RwSignal::new(current.get_untracked());
    Effect::new(move || match current.get() {
        current if current == *shown.read_untracked() => {}
        current if on_screen.get() => shown.set(current),
        current => in_turn(cost, move || shown.set(current.clone())),
    });
    shown.into()
}
