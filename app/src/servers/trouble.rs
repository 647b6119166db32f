//! Why a server is down, whom that affects, and the one button that mends it.

use leptos::prelude::*;
use somahub_api::{Millis, ServerState, ServerStatus};

use super::edit::ChangeKey;
use super::login::LogIn;
use super::variable::SetVariable;
use crate::format;
use crate::state::Hub;
use crate::widgets::{Fact, Sentence, TextFact, Verbatim};

const FIX: &str = "button primary small writes";

/// Nothing, while the server is well.
#[component]
pub(super) fn Trouble(server: String, status: Memo<ServerStatus>) -> impl IntoView {
    let server = StoredValue::new(server);
    let is_down = move || {
        let status = status.read();
        status.state.is_troubled()
            || status.state == ServerState::Pending && status.last_error.is_some()
    };
    let can_log_in = move || status.read().can_log_in;
    let key_is_refused =
        move || matches!(status.read().http_status, Some(401 | 403)) && !can_log_in();
    let needs_more = || view! { <p>"A call needed more access than its login gives."</p> };
    view! {
        <Show when=move || is_down() || can_log_in()>
            <div class="trouble">
                <Show when=is_down fallback=needs_more>
                    {move || view! { <Cause status=status.get() /> <Reach status=status.get() /> }}
                </Show>
                <div class="actions">
                    <Show when=can_log_in>
                        <LogIn server=server.get_value() class=FIX>"Log in"</LogIn>
                    </Show>
                    <Show when=key_is_refused><ChangeKey server=server.get_value() class=FIX /></Show>
                    <For each=move || status.get().missing_variables key=String::clone let:variable>
                        <SetVariable variable class=FIX />
                    </For>
                </div>
            </div>
        </Show>
    }
}

/// What failed, for a server that is configured or only being tried.
#[component]
pub(super) fn Cause(status: ServerStatus) -> impl IntoView {
    let step = [
        status.stage.map(|stage| format!("Failed at {stage}")),
        status.http_status.map(|code| format!("HTTP {code}")),
        status.exit_code.map(|code| format!("exit code {code}")),
    ];
    let step = step.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    let log = status.stderr_tail.join("\n");
    view! {
        {(!step.is_empty()).then(|| view! { <p class="trouble-step">{step}</p> })}
        {status.last_error.map(|text| view! { <p class="trouble-error"><Sentence text /></p> })}
        {(!log.is_empty()).then(|| view! { <Verbatim text=log /> })}
    }
}

/// For how long, until when, and for whom.
#[component]
fn Reach(status: ServerStatus) -> impl IntoView {
    let clock = expect_context::<Hub>().clock;
    let down = move |since: Millis| match clock.now() - since {
        ..format::MINUTE => "for under a minute".into(),
        length => format!("for {}", format::period(length)),
    };
    let next_try = move |time: Millis| match clock.now() {
        now if now < time => format!("in {}", format::countdown(time, now)),
        _ => "now".into(),
    };
    let affected = (!status.affected_agents.is_empty()).then(|| status.affected_agents.join(", "));
    view! {
        <dl class="facts">
            {status.since.map(|since| view! { <Fact name="Down">{move || down(since)}</Fact> })}
            {status.next_try_at.map(|time| view! { <Fact name="Next try">{move || next_try(time)}</Fact> })}
            <TextFact name="Affects" text=affected />
        </dl>
    }
}
