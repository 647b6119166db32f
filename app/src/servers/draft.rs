//! A server that is not saved yet: what it would do, and what came of trying it.

use leptos::either::Either;
use leptos::prelude::*;
use somahub_api::{Draft, ServerState, Trial, TrialTool};

use super::trouble::Cause;
use crate::format;
use crate::widgets::*;

#[component]
pub(crate) fn DraftSummary(draft: Draft) -> impl IntoView {
    let Draft { target, runs_command, yaml, secrets, warnings, .. } = draft;
    view! {
        <div class="stack">
            <p class="muted">{if runs_command { "Runs this program on the hub's machine:" } else { "Connects to:" }}</p>
            <Verbatim text=target />
            {(!secrets.is_empty()).then(|| view! {
                <p class="muted">"Kept in the env file, not in the config: " {secrets.join(", ")}</p>
            })}
            <Callouts tone=Tone::Warn texts=warnings />
            <Fold summary="Its entry in config.yaml"><Verbatim text=yaml /></Fold>
        </div>
    }
}

#[component]
pub(super) fn TrialResult(trial: Trial) -> impl IntoView {
    let Trial { status, tools, tokens, warnings } = trial;
    if status.state != ServerState::Connected {
        let login = status
            .can_log_in
            .then(|| view! { <p>"It wants a login. Add it, then press Log in."</p> });
        return Either::Left(
            view! { <div class="trouble-box"><div class="trouble"><Cause status /> {login}</div></div> },
        );
    }
    let cost = tokens
        .map(|tokens| format!(", {}", format::count(tokens.into(), "token")))
        .unwrap_or_default();
    let verdict = format!("It works: {}{cost}.", format::count(tools.len() as u64, "tool"));
    let tool = |tool: TrialTool| {
        view! { <li><code>{tool.name}</code><span class="muted one-line">{tool.description}</span></li> }
    };
    Either::Right(view! {
        <Callout tone=Tone::Good>{verdict}</Callout>
        <ul class="listing bounded" tabindex="0">{tools.into_iter().map(tool).collect_view()}</ul>
        <ToolNotes title="Warnings" notes=warnings />
    })
}
