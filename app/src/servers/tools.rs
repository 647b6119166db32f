//! A server's tools, with what each costs, when it was last called and who has it.

use leptos::either::Either;
use leptos::prelude::*;
use somahub_api::{GroupKind, Row, Switch};

use crate::format;
use crate::state::{Hub, Matrix, Switches};
use crate::tool::ToolDialog;
use crate::widgets::{Dialogs, Table};

/// More are drawn when asked for, so that choosing a large server paints at once.
const PAGE_ROWS: usize = 50;

#[component]
pub(super) fn ServerTools(server: String) -> impl IntoView {
    let matrix = expect_context::<Matrix>();
    matrix.follow_calls();
    let range = Memo::new(move |_| {
        let rows = matrix.rows.read();
        let own = rows
            .groups
            .iter()
            .find(|group| group.kind == GroupKind::Server && group.name == server);
        own.map(|group| group.range()).unwrap_or_default()
    });
    let shown = RwSignal::new(PAGE_ROWS);
    let lines = move || {
        let rows = matrix.rows.read();
        let line = |index: usize| view! { <ToolLine index row=rows.rows[index].clone() /> };
        range.get().take(shown.get()).map(line).collect_view()
    };
    let left = move || range.read().len().saturating_sub(shown.get());
    view! {
        <Show when=move || !range.read().is_empty()>
            <div class="scroller server-tools">
                <Table headers=&["Tool", "Tokens", "Last called", "Agents that have it"]>{lines}</Table>
            </div>
            <div class="actions" hidden=move || left() == 0>
                <button type="button" class="button" on:click=move |_| *shown.write() += PAGE_ROWS>
                    {move || format!("Show more ({} left)", format::number(left() as u64))}
                </button>
            </div>
        </Show>
    }
}

#[component]
fn ToolLine(index: usize, row: Row) -> impl IntoView {
    let (clock, matrix) = (expect_context::<Hub>().clock, expect_context::<Matrix>());
    let last_called = move || {
        let last = matrix
            .columns
            .read()
            .iter()
            .filter_map(|switches| switches.cell(index).last_used)
            .max();
        last.map(|time| format::ago(time, clock.now()))
    };
    let holder = move |switches: &Switches| match switches.cell(index).switch? {
        Switch::Hidden => None,
        Switch::Shown => Some(switches.agent().to_owned()),
        Switch::Ask => Some(format!("{} (asks)", switches.agent())),
    };
    let holders =
        move || match &matrix.columns.read().iter().filter_map(holder).collect::<Vec<_>>()[..] {
            [] => "nobody".to_owned(),
            holders => holders.join(", "),
        };
    let own_name = row.own_name().to_owned();
    let name = if row.is_collection() {
        Either::Left(view! { <span class="name">{own_name}</span> })
    } else {
        let open = expect_context::<Dialogs>()
            .opener(row.name.clone(), |name| view! { <ToolDialog name /> });
        Either::Right(
            view! { <button type="button" class="name" on:click=open>{own_name}</button> },
        )
    };
    let cost = (!row.is_collection()).then(|| format::cost(row.tokens.map(u64::from)));
    view! {
        <tr>
            <td>{name} <span class="muted one-line">{row.description}</span></td>
            <td class="muted tight numeric">{cost}</td>
            <td class="muted tight">{last_called}</td>
            <td>{holders}</td>
        </tr>
    }
}
