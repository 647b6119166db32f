//! A server that an agent would like added.

use leptos::prelude::*;
use somahub_api::{Proposal, ProposalDecision};

use crate::cards::{Card, Decision};
use crate::servers::DraftSummary;
use crate::widgets::ActionButton;

#[component]
pub(super) fn ProposalCard(proposal: Proposal, decision: Decision) -> impl IntoView {
    let Proposal { id, agent, reason, server, .. } = proposal;
    let id = StoredValue::new(id);
    let decide = |outcome, accept| {
        decision.action(outcome, async move |admin| {
            admin.decide_proposal(id.get_value(), ProposalDecision { accept, agents: None }).await
        })
    };
    let (decline, add) = (decide("Declined", false), decide("Added", true));
    let (verb, name) = (format!("Add for {agent}"), server.name.clone());
    view! {
        <Card decision kind="server" title=move || view! { <code>{agent}</code> " proposes " <code>{name}</code> }>
            <p class="prose">{reason}</p>
            <DraftSummary draft=server />
            <div class="answers writes">
                <ActionButton action=decline class="button danger">"Decline"</ActionButton>
                <ActionButton action=add class="button primary">{verb}</ActionButton>
            </div>
        </Card>
    }
}
