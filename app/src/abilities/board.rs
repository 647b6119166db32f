//! The matrix: column heads, groups, and the line that explains a cell.

use std::collections::BTreeSet;

use leptos::either::Either;
use leptos::prelude::*;

use super::cost::Cost;
use super::group::Group;
use super::layout::{Layout, Subject};
use super::sections::{Section, sections};
use crate::browser;
use crate::skills::AddSkillDialog;
use crate::state::{Address, Matrix, Switches};
use crate::widgets::{Empty, Icon, Keyed, Shape};

/// `columns` has every agent in the grid, and otherwise the one that is shown.
#[component]
pub(super) fn Board(columns: Memo<Vec<Switches>>, in_grid: Memo<bool>) -> impl IntoView {
    let (matrix, query) = (expect_context::<Matrix>(), Address::new().memo("q"));
    let filtering = Memo::new(move |_| !query.read().trim().is_empty());
    let sections = Memo::new(move |_| {
        sections(&matrix.rows.read(), &columns.read(), in_grid.get(), &query.read())
    });
    // Whether a cell has a switch at all is settled when it is drawn.
    let grid = Memo::new(move |_| {
        let with_offers = |switches: Switches| (switches.offers(), switches);
        in_grid.get().then(|| columns.get().into_iter().map(with_offers).collect::<Vec<_>>())
    });
    let drawing = Memo::new(move |last: Option<&u32>| {
        _ = (matrix.rows.read(), sections.read(), grid.read(), filtering.get());
        last.map_or(0, |last| last + 1)
    });
    // The server cannot know which groups are open, so they open after hydration.
    let open = RwSignal::new(BTreeSet::new());
    Effect::new(move || open.set(browser::open_groups()));

    let draw = move |_| {
        // While a filter is typed, groups start open, and what is opened is not remembered.
        let remembered = (!filtering.get()).then_some(open);
        view! { <Drawing columns in_grid=in_grid.get() sections=sections.get() remembered /> }
    };
    view! { <Keyed key=Memo::new(move |_| drawing.get().to_string()) children=draw /> }
}

#[component]
fn Drawing(
    columns: Memo<Vec<Switches>>,
    in_grid: bool,
    sections: Vec<Section>,
    remembered: Option<RwSignal<BTreeSet<String>>>,
) -> impl IntoView {
    let matrix = expect_context::<Matrix>();
    let all = columns.get_untracked();
    let subject = match all.first().cloned() {
        Some(first) if !in_grid => {
            Subject::Agent(Signal::derive(move || columns.read().first().unwrap_or(&first).clone()))
        }
        _ => Subject::Grid(StoredValue::new(all.into_iter().map(Signal::stored).collect())),
    };
    let layout = Layout {
        hub: expect_context(),
        matrix,
        dialogs: expect_context(),
        rows: StoredValue::new(matrix.rows.get_untracked()),
        subject,
        pointed: RwSignal::new(None),
    };
    if sections.is_empty() && remembered.is_none() {
        return Either::Left(view! { <NoMatch /> });
    }
    if let Some(focused) =
        layout.hub.hydrated.get_untracked().then(browser::focused_in_matrix).flatten()
    {
        request_animation_frame(move || browser::focus(&focused));
    }
    let explanation = move || match layout
        .pointed
        .get()
        .filter(|(switches, _)| columns.read().contains(switches))
    {
        Some((switches, row)) => {
            format!(
                "{} for {} · {}",
                layout.name(row),
                switches.agent(),
                switches.cell(row).verdict()
            )
        }
        None => "Point at an eye to see which rule decided it.".into(),
    };
    Either::Right(view! {
        <div class="board">
            <div class="scroller">
                <div class="matrix" class:grid=in_grid>
                    <ColumnHeads layout />
                    {sections.into_iter().map(|section| view! { <Group layout section remembered /> }).collect_view()}
                    <div class="line foot writes">
                        <button
                            type="button"
                            class="button quiet"
                            on:click=move |_| layout.dialogs.open(AddSkillDialog)
                        >
                            <Icon shape=Shape::PLUS />"Add a skill"
                        </button>
                    </div>
                </div>
            </div>
            <p class="explanation">{explanation}</p>
        </div>
    })
}

#[component]
fn ColumnHeads(layout: Layout) -> impl IntoView {
    let Subject::Grid(columns) = layout.subject else {
        return Either::Left(view! {
            <div class="line heads">
                <span class="grow">"Tools and skills"</span>
                <span class="used">"Last used"</span>
                <span class="cost">"Tokens"</span>
                <span class="ask-slot">"Ask"</span>
            </div>
        });
    };
    let head = |switches: Signal<Switches>| {
        let agent = switches.read_untracked().agent().to_owned();
        view! {
            <span class="cell" title=agent.clone()>
                <span class="mono">{agent.clone()}</span>
                <span class="muted">
                    <Show when=move || !switches.read().is_locked(false) fallback=|| "read-only">
                        <Cost switches=switches.get_untracked() />
                    </Show>
                </span>
            </span>
        }
    };
    Either::Right(view! {
        <div class="line heads">
            <span class="stub">{format!("Tokens by {}", layout.rows.read_value().tokenizer)}</span>
            {columns.get_value().into_iter().map(head).collect_view()}
        </div>
    })
}

#[component]
fn NoMatch() -> impl IntoView {
    let address = Address::new();
    view! {
        <Empty
            shape=Shape::SEARCH
            title="Nothing matches"
            next="No tool or skill has those words in its name or description."
        >
            <button type="button" class="button" on:click=move |_| address.set(&[("q", "")])>"Clear the filter"</button>
        </Empty>
    }
}
