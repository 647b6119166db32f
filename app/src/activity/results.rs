//! The rows that match the filters, a page at a time, under their plots.

use leptos::prelude::*;
use somahub_api::{Activity, ActivityFilter, ActivityKind, ActivityRow};

use super::cells::{Outcome, Time, actor};
use super::detail::DetailDialog;
use super::filters::filter;
use crate::format;
use crate::state::{Address, Hub};
use crate::widgets::*;

const PAGE_ROWS: u32 = 50;

/// The cursors of the pages that lead to the one shown.
type Trail = RwSignal<Vec<String>>;

#[component]
pub(super) fn Results() -> impl IntoView {
    let (hub, address) = (expect_context::<Hub>(), Address::new());
    let wanted = move || untrack(|| filter(address, hub.clock.peek()));
    let (of_calls, trail) = (wanted().kind != Some(ActivityKind::Changes), Trail::default());
    let page = hub.resource(
        move || {
            let cursor = trail.read().last().cloned();
            (ActivityFilter { cursor, limit: Some(PAGE_ROWS), ..wanted() }, hub.poll.activity.get())
        },
        |admin, (filter, _)| admin.activity(filter),
    );
    let plots = of_calls.then(|| {
        let plot = hub.resource(
            move || (wanted(), hub.poll.activity.get()),
            |admin, (filter, _)| admin.activity_plot(ActivityFilter { since: filter.since.or(Some(0)), ..filter }),
        );
        view! {
            <div class="stack plots-slot">
                <Loaded resource=plot let:plot>{move || view! { <Plots plot=plot.get() /> }}</Loaded>
            </div>
        }
    });
    view! {
        <div class="stack">
            {plots}
            <Loaded resource=page let:page>
                <Rows page of_calls />
                <Pager page trail />
            </Loaded>
        </div>
    }
}

#[component]
fn Rows(page: Memo<Activity>, of_calls: bool) -> impl IntoView {
    let headers: &[&str] = match of_calls {
        true => &["Time", "Agent", "Tool", "Outcome", "Took", "Note"],
        false => &["Time", "Operator", "Change", "Outcome", "Took", "Note"],
    };
    let nothing = || {
        view! {
            <Empty
                shape=Shape::ACTIVITY
                title="Nothing here yet"
                next="Widen the filters, or connect an agent: its calls appear as they happen."
            />
        }
    };
    view! {
        <Show when=move || !page.read().rows.is_empty() fallback=nothing>
            <div class="scroller calls">
                <Table headers>
                    // A row changes only with its outcome.
                    <For each=move || page.get().rows key=|row| format!("{} {}", row.id, row.outcome) let:row>
                        <Line row />
                    </For>
                </Table>
            </div>
        </Show>
    }
}

#[component]
fn Line(row: ActivityRow) -> impl IntoView {
    let dialogs = expect_context::<Dialogs>();
    let (actor, id, title) = (actor(&row), row.id, row.tool.clone());
    let open = move |_| {
        let (id, title) = (id.clone(), title.clone());
        dialogs.open(move || view! { <DetailDialog id=id.clone() title=title.clone() /> });
    };
    view! {
        <tr on:click=open>
            <td class="muted tight"><Time time=row.time /></td>
            <td class="mono tight">{actor}</td>
            <td class="tight">
                <div class="chips unbroken">
                    // The button gives the keyboard a way in; its click reaches the row.
                    <button type="button" class="name">{row.tool}</button>
                    {(row.door == "playground").then(|| view! { <Tag text="playground" /> })}
                </div>
            </td>
            <td class="tight"><Outcome outcome=row.outcome /></td>
            <td class="muted tight numeric">{row.duration_ms.map(format::duration)}</td>
            <td class="muted note">
                <span class="one-line">{row.summary.map(|text| view! { <Sentence text /> })}</span>
            </td>
        </tr>
    }
}

#[component]
fn Pager(page: Memo<Activity>, trail: Trail) -> impl IntoView {
    let next = move || page.read().next.clone().filter(|next| trail.read().last() != Some(next));
    let older = move |_| {
        let next = next();
        trail.write().extend(next);
    };
    view! {
        <div class="actions" hidden=move || trail.read().is_empty() && next().is_none()>
            <button
                type="button"
                class="button"
                disabled=move || trail.read().is_empty()
                on:click=move |_| _ = trail.write().pop()
            >
                "Newer"
            </button>
            <button type="button" class="button" disabled=move || next().is_none() on:click=older>"Older"</button>
        </div>
    }
}
