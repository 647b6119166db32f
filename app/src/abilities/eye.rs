//! The switches. Their pictures come from the style sheet, since a grid can hold tens of thousands.

use leptos::either::Either;
use leptos::ev::MouseEvent;
use leptos::prelude::*;
use somahub_api::{GroupKind, Switch};

use super::layout::Layout;
use super::sections::Section;
use crate::state::{Switches, Tally};
use crate::widgets::is_repeat;

#[component]
pub(super) fn Eye(
    layout: Layout,
    switches: Signal<Switches>,
    index: usize,
    skills: bool,
) -> impl IntoView {
    let cell = move || switches.read().cell(index);
    if cell().switch.is_none() {
        let title = format!("{} cannot use this", switches.read().agent());
        return Either::Left(view! { <span class="eye none" title=title></span> });
    }
    let point = move || layout.pointed.set(Some((switches.get(), index)));
    let click = move |click: MouseEvent| match click.shift_key() && !skills {
        true => flip_ask(layout, &switches.get(), index),
        false => layout.change(&switches.get(), skills, &[index], !cell().is_on(), None),
    };
    Either::Right(view! {
        <button
            type="button"
            class="eye"
            role="switch"
            aria-label=move || format!("{} for {}", layout.name(index), switches.read().agent())
            aria-checked=move || cell().is_on().to_string()
            aria-disabled=move || layout.is_locked(&switches.read(), skills).to_string()
            data-switch=move || cell().switch.map(Switch::as_str)
            title=move || cell().verdict()
            on:pointerenter=move |_| point()
            on:focus=move |_| point()
            on:click=click
        ></button>
    })
}

#[component]
pub(super) fn AskToggle(layout: Layout, switches: Signal<Switches>, index: usize) -> impl IntoView {
    view! {
        <button
            type="button"
            class="ask"
            aria-label=format!("Ask before {}", layout.name(index))
            title="Have each call wait for your approval"
            aria-pressed=move || (switches.read().cell(index).switch == Some(Switch::Ask)).to_string()
            disabled=move || layout.is_locked(&switches.read(), false)
            on:click=move |_| flip_ask(layout, &switches.get(), index)
        ></button>
    }
}

fn flip_ask(layout: Layout, switches: &Switches, index: usize) {
    layout.change(
        switches,
        false,
        &[index],
        true,
        Some(switches.cell(index).switch != Some(Switch::Ask)),
    );
}

/// Hides all if any is on, and otherwise shows all. Under a filter it stands for the rows that match, and says so.
#[component]
pub(super) fn GroupEye(
    layout: Layout,
    section: StoredValue<Section>,
    switches: Signal<Switches>,
    tally: Memo<Tally>,
) -> impl IntoView {
    if tally.read().total == 0 {
        return Either::Left(view! { <span class="eye none"></span> });
    }
    let skills = section.read_value().kind == GroupKind::Skills;
    let label = move || {
        let (section, switches) = (section.read_value(), switches.read());
        let which = if section.is_whole() { "All of" } else { "The matches in" };
        format!("{which} {} for {}", section.label, switches.agent())
    };
    let checked = move || match tally.get() {
        Tally { hidden: 0, .. } => "true",
        Tally { hidden, total, .. } if hidden < total => "mixed",
        _ => "false",
    };
    let click = move |click: MouseEvent| {
        // A double-click would hide all and then show all, also what was hidden before.
        if is_repeat(&click) {
            return;
        }
        let (switches, show) = (switches.get(), checked() == "false");
        let moves = |&row: &usize| {
            switches.cell(row).switch.is_some_and(|switch| (switch == Switch::Hidden) == show)
        };
        let rows: Vec<_> = section.read_value().rows.iter().copied().filter(moves).collect();
        layout.change(&switches, skills, &rows, show, None);
    };
    Either::Right(view! {
        <button
            type="button"
            class="eye"
            role="checkbox"
            aria-label=label
            aria-checked=checked
            aria-disabled=move || layout.is_locked(&switches.read(), skills).to_string()
            title=move || tally.with(|tally| format!("{}: {} of {} hidden", label(), tally.hidden, tally.total))
            on:click=click
        ></button>
    })
}
