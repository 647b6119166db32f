//! A call that runs only if a person allows it.

use leptos::prelude::*;
use somahub_api::{Approval, ApprovalDecision, Millis};

use super::arguments::Arguments;
use super::card::{Card, Decision};
use crate::format::{HOUR, MINUTE};
use crate::widgets::*;

/// How long an allowance can also cover the agent's further calls of the tool.
const SPANS: [(&str, Millis); 3] =
    [("For 15 minutes", 15 * MINUTE), ("For an hour", HOUR), ("For 8 hours", 8 * HOUR)];

#[component]
pub(crate) fn ApprovalCard(call: Signal<Approval>, decision: Decision) -> impl IntoView {
    let Approval { id, agent, tool, arguments, reason: rule, guarded, .. } = call.get_untracked();
    let (id, reason, span) =
        (StoredValue::new(id), RwSignal::default(), RwSignal::<String>::default());
    let allow = decision.action("Allowed", async move |admin| {
        let span = SPANS.iter().find(|(label, _)| *label == *span.read());
        let for_ms = span.map(|(_, length)| length.unsigned_abs());
        admin
            .decide_approval(id.get_value(), ApprovalDecision { allow: true, for_ms, reason: None })
            .await
    });
    let refuse = decision.action("Refused", async move |admin| {
        let refusal = ApprovalDecision { allow: false, for_ms: None, reason: filled(reason) };
        admin.decide_approval(id.get_value(), refusal).await
    });
    let spans = named(Some("Once"), SPANS.map(|(label, _)| label.to_owned()).into());
    let why = rule
        .strip_prefix("ask: ")
        .map_or(rule.clone(), |entry| format!("`{entry}` is set to ask."));
    let client_left = move || call.read().client_left;
    view! {
        <Card
            decision
            kind="call"
            title=move || view! { <code>{agent}</code> " wants to call " <code>{tool}</code> }
            expires_at=Signal::derive(move || call.read().expires_at)
        >
            // The two share one place, so that the card keeps its size when the client goes.
            <div class="either muted">
                <p aria-hidden=move || client_left().to_string()><Sentence text=why /></p>
                <p aria-hidden=move || (!client_left()).to_string()>
                    "Its client gave up. Allow runs nothing now, but lets this same call through once within 10 \
                     minutes."
                </p>
            </div>
            <Arguments json=arguments />
            <div class="answers writes">
                <OperationForm action=refuse class="refusal">
                    <TextInput
                        value=reason
                        class="grow"
                        attr:placeholder="A reason for the agent, if you refuse"
                        attr:aria-label="Reason for refusing"
                    />
                    <button class="button danger">"Refuse"</button>
                </OperationForm>
                // No allowance lifts a guard.
                {(!guarded).then(|| view! { <Select label="How long to allow" choices=spans value=span set=span /> })}
                <ActionButton action=allow class="button primary">"Allow"</ActionButton>
            </div>
        </Card>
    }
}
