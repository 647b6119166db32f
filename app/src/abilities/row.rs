//! One tool's or skill's line of the matrix.

use leptos::either::Either;
use leptos::prelude::*;
use somahub_api::{Hint, Row};

use super::eye::{AskToggle, Eye};
use super::layout::Layout;
use crate::format;
use crate::skills::SkillDialog;
use crate::state::Switches;
use crate::tool::ToolDialog;
use crate::widgets::{Sentence, Tag, Tone};

#[component]
pub(super) fn AgentRow(
    layout: Layout,
    index: usize,
    skills: bool,
    switches: Signal<Switches>,
) -> impl IntoView {
    let Row { name, description, tokens, unavailable, .. } =
        layout.rows.read_value().rows[index].clone();
    let about = match unavailable {
        Some(text) => Either::Left(view! { <Sentence text /> }),
        None => Either::Right(description.clone()),
    };
    let last_used = move || {
        switches.read().cell(index).last_used.map(|time| format::ago(time, layout.hub.clock.now()))
    };
    view! {
        <div class="line row" data-row=name>
            <Eye layout switches index skills />
            <Name layout index skills />
            <span class="description" title=description>{about}</span>
            <span class="used">{last_used}</span>
            <span class="cost">{(!skills).then(|| format::cost(tokens.map(u64::from)))}</span>
            <span class="ask-slot">{(!skills).then(|| view! { <AskToggle layout switches index /> })}</span>
        </div>
    }
}

#[component]
pub(super) fn GridRow(
    layout: Layout,
    index: usize,
    skills: bool,
    columns: StoredValue<Vec<Signal<Switches>>>,
) -> impl IntoView {
    view! {
        <div class="line row" data-row=layout.name(index)>
            <span class="stub"><Name layout index skills /></span>
            {columns.read_value().iter().map(|&switches| view! { <Eye layout switches index skills /> }).collect_view()}
        </div>
    }
}

/// The name as rules spell it, with the server's part set back, and what the row says of itself.
#[component]
fn Name(layout: Layout, index: usize, skills: bool) -> impl IntoView {
    let rows = layout.rows.read_value();
    let row = &rows.rows[index];
    let prefix = row.name.strip_suffix(row.own_name()).filter(|prefix| !prefix.is_empty());
    let dialog = if skills {
        |name| view! { <SkillDialog name /> }.into_any()
    } else {
        |name| view! { <ToolDialog name /> }.into_any()
    };
    let mark = match (&row.unavailable, row.hint) {
        (Some(_), _) => Some((Tone::Warn, "unavailable")),
        (None, Some(Hint::Destructive)) => Some((Tone::Bad, "destructive")),
        (None, Some(Hint::ReadOnly)) => Some((Tone::Plain, "read-only")),
        (None, None) => None,
    };
    view! {
        <button type="button" class="name" on:click=layout.dialogs.opener(row.name.clone(), dialog)>
            {prefix.map(|prefix| view! { <span class="prefix">{prefix.to_owned()}</span> })}
            {row.own_name().to_owned()}
        </button>
        {mark.map(|(tone, text)| view! { <Tag tone text /> })}
    }
}
