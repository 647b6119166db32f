//! One row of the audit, whole: its arguments, its error and where its time went.

use leptos::prelude::*;
use somahub_api::{ActivityDetail, Phase};

use super::cells::{Outcome, Time, actor};
use crate::format;
use crate::state::Hub;
use crate::widgets::*;

#[component]
pub(super) fn DetailDialog(id: String, title: String) -> impl IntoView {
    let hub = expect_context::<Hub>();
    let detail = hub.resource(
        move || (id.clone(), hub.poll.activity.get()),
        |admin, (id, _)| admin.activity_detail(id),
    );
    view! {
        <Dialog title>
            <Loaded resource=detail let:detail>{move || view! { <Detail detail=detail.get() /> }}</Loaded>
        </Dialog>
    }
    // A row leads to another, so this view's type would otherwise contain itself.
    .into_any()
}

#[component]
fn Detail(detail: ActivityDetail) -> impl IntoView {
    let ActivityDetail { row, arguments, error, reason, rule, via, result_bytes, phases } = detail;
    let actor = actor(&row);
    let given = |text: String| (!text.is_empty()).then_some(text);
    let decided = if row.outcome == "refused" { "Refused by" } else { "Approved by" };
    let parent = given(row.parent).map(|id| {
        let text = format!("Row {id}");
        let open = expect_context::<Dialogs>()
            .opener(id, |id| view! { <DetailDialog title=format!("Row {id}") id /> });
        view! { <Fact name="Its call"><button type="button" class="button small" on:click=open>{text}</button></Fact> }
    });
    let (note, outcome, time) = (row.summary.filter(|_| error.is_none()), row.outcome, row.time);
    view! {
        <div class="stack">
            <dl class="facts">
                <Fact name="Outcome"><Outcome outcome /></Fact>
                <Fact name="Time"><Time time /></Fact>
                <TextFact name="By" text=actor code=true />
                <TextFact name="Credential" text=given(row.credential) code=true />
                <TextFact name="Address" text=given(row.address) code=true />
                <TextFact name=decided text=given(row.approved_by) />
                {parent}
                <TextFact name="Server" text=row.server code=true />
                <TextFact name="Through" text=row.door />
                <TextFact name="Wrapped in" text=via code=true />
                <TextFact name="Rule" text=rule />
                <TextFact name="Code" text=reason code=true />
                <TextFact name="Took" text=row.duration_ms.map(format::duration) />
                <TextFact name="Result" text=result_bytes.map(|bytes| format::count(bytes, "byte")) />
                <TextFact name="Note" text=note />
            </dl>
            {error.map(|text| view! { <h3 class="eyebrow">"Error"</h3> <Verbatim text /> })}
            <h3 class="eyebrow">"Arguments, without secrets"</h3>
            <Verbatim text=arguments />
            {(!phases.is_empty()).then(|| view! { <h3 class="eyebrow">"Where the time went"</h3> <Phases phases /> })}
        </div>
    }
}

#[component]
fn Phases(phases: Vec<Phase>) -> impl IntoView {
    let total: f64 = phases.iter().map(|phase| phase.duration_ms).sum();
    let phase = |Phase { name, duration_ms }| {
        let percent = (duration_ms / total * 100.0) as u32;
        view! {
            <div>
                <span>{name.clone()}</span>
                <progress max="100" value=percent.to_string() aria-label=name></progress>
                <span class="muted numeric">{format::duration(duration_ms)}</span>
            </div>
        }
    };
    view! { <div class="phases">{phases.into_iter().map(phase).collect_view()}</div> }
}
