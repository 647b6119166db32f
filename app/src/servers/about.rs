//! What the hub knows of one server, beyond its state.

use leptos::prelude::*;
use somahub_api::{ServerDetail, ServerStatus, ToolChange};

use super::login::Logins;
use super::queue::QueueNotice;
use super::state::confined_by;
use crate::format;
use crate::widgets::*;

#[component]
pub(super) fn About(detail: Memo<ServerDetail>, status: Memo<ServerStatus>) -> impl IntoView {
    // Calls move the plot and the log often. Drawn apart, they leave the rest, and what is unfolded there, alone.
    let plot = Memo::new(move |_| detail.read().plot.clone());
    let log = Memo::new(move |_| detail.read().log.join("\n"));
    let queued = Memo::new(move |_| detail.read().queued_calls);
    let steady = Memo::new(move |_| ServerDetail {
        plot: Default::default(),
        log: Vec::new(),
        queued_calls: 0,
        status: Default::default(),
        ..detail.get()
    });
    view! {
        {move || view! { <Plots plot=plot.get() /> }}
        {move || view! { <Callouts tone=Tone::Warn texts=steady.get().warnings /> }}
        <QueueNotice server=detail.read_untracked().name.clone() queued />
        <dl class="facts">
            {move || view! { <Facts detail=steady.get() status=status.get() /> }}
            <Show when=move || steady.read().target.starts_with("http")>
                <Fact name="Login">
                    <Logins detail=steady wanted=Signal::derive(move || status.read().can_log_in) />
                </Fact>
            </Show>
        </dl>
        {move || view! { <Notes detail=steady.get() /> }}
        <Show when=move || !log.read().is_empty()>
            <Fold summary="Log"><Verbatim text=move || log.get() /></Fold>
        </Show>
    }
}

#[component]
fn Facts(detail: ServerDetail, status: ServerStatus) -> impl IntoView {
    let confined_by = confined_by(&status).map(String::from);
    let only_for = status
        .agents
        .map(|agents| if agents.is_empty() { "nobody".into() } else { agents.join(", ") });
    view! {
        <TextFact name="Target" text=format::reveal(&detail.target) code=true />
        <TextFact name="Version" text=detail.version />
        <TextFact name="Confined by" text=confined_by />
        <TextFact name="Only for" text=only_for />
        {status.last_connected_at.map(|time| view! { <Fact name="Last connected"><Ago time /></Fact> })}
        <TextFact name="Protocol" text=detail.protocol />
        <TextFact name="Cost" text=detail.tokens.map(|tokens| format::count(tokens.into(), "token")) />
    }
}

#[component]
fn Notes(detail: ServerDetail) -> impl IntoView {
    let ServerDetail { skipped, repairs, provider_warnings, changes, .. } = detail;
    let change = |ToolChange { tool, time, diff }| {
        view! {
            <div class="chips"><code>{tool}</code><span class="muted"><Ago time /></span></div>
            <Diff unified=diff />
        }
    };
    let summary = format!("Changes to its tools ({})", changes.len());
    view! {
        <ToolNotes title="Skipped tools" notes=skipped open=true />
        <ToolNotes title="Schema repairs" notes=repairs />
        <ToolNotes title="Tools that a model provider would refuse" notes=provider_warnings />
        {(!changes.is_empty()).then(|| view! {
            <Fold summary><div class="stack">{changes.into_iter().map(change).collect_view()}</div></Fold>
        })}
    }
}
