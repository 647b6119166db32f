//! Hides the tools that an agent has not called lately, after showing which they are.

use leptos::either::Either;
use leptos::prelude::*;
use somahub_api::{Switch, Toggle, Unused, UnusedQuery, UnusedTool};

use crate::format;
use crate::state::{Hub, Matrix};
use crate::widgets::*;

#[component]
pub(super) fn UnusedDialog(agent: String) -> impl IntoView {
    let (title, agent) = (format!("Tools that {agent} has not used"), StoredValue::new(agent));
    let unused = expect_context::<Hub>().resource(
        move || agent.get_value(),
        |admin, agent| admin.unused_tools(agent, UnusedQuery::default()),
    );
    view! {
        <Dialog title>
            <Loaded resource=unused let:unused><Preview agent=agent.get_value() unused=unused.get() /></Loaded>
        </Dialog>
    }
}

#[component]
fn Preview(agent: String, unused: Unused) -> impl IntoView {
    let (matrix, this) = (expect_context::<Matrix>(), expect_context::<ThisDialog>());
    let days = format::count(unused.days.into(), "day");
    if unused.tools.is_empty() {
        let next = format!("It has called each of its tools in the last {days}.");
        return Either::Left(view! { <Empty shape=Shape::CHECK title="Nothing to hide" next /> });
    }
    let chosen =
        RwSignal::new(unused.tools.iter().map(|tool| tool.name.clone()).collect::<Vec<_>>());
    let now = expect_context::<Hub>().clock.peek();
    let item = |UnusedTool { name, last_used_at, .. }| {
        view! {
            <li>
                <MemberCheckbox set=chosen member=name.clone()><code>{name}</code></MemberCheckbox>
                <span class="muted end">
                    {last_used_at.map_or_else(|| "never called".into(), |time| format::ago(time, now))}
                </span>
            </li>
        }
    };
    let switches = matrix.switches(&agent);
    let searches =
        switches.as_ref().is_some_and(|switches| switches.column().read().agent.tool_search);
    let saving = format!(
        " Hiding them all saves {} in every request.",
        format::count(unused.tokens.into(), "token")
    );
    let hide = move |_| {
        if let Some(switches) = &switches {
            matrix.click(switches, false, Toggle::to(Switch::Hidden, chosen.get()));
        }
        this.close();
    };
    Either::Right(view! {
        <div class="stack">
            <p>{format!("These were not called in the last {days}.")} {(!searches).then_some(saving)}</p>
            <ul class="listing bounded">{unused.tools.into_iter().map(item).collect_view()}</ul>
            <div class="actions">
                <button type="button" class="button primary" disabled=move || chosen.read().is_empty() on:click=hide>
                    {move || format!("Hide {}", format::count(chosen.read().len() as u64, "tool"))}
                </button>
            </div>
        </div>
    })
}
