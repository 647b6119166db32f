//! Changes to the catalogue that wait to be accepted: a pinned server's tools, and servers that agents propose.

use leptos::prelude::*;
use somahub_api::{Inbox, Pin, Proposal, ProposalDecision};

use crate::cards::{Card, Decision};
use crate::format;
use crate::servers::DraftSummary;
use crate::state::Hub;
use crate::widgets::*;

#[component]
pub(super) fn PinCard(pin: Pin, decision: Decision) -> impl IntoView {
    let Pin { id, server, tool, is_new, diff } = pin;
    let id = StoredValue::new(id);
    let accept =
        decision.action("Accepted", async move |admin| admin.accept_pin(id.get_value()).await);
    let withhold =
        decision.action("Kept withheld", async move |admin| admin.reject_pin(id.get_value()).await);
    let verb = if is_new { " added " } else { " changed " };
    view! {
        <Card decision kind="tool" title=move || view! { <code>{server}</code> {verb} <code>{tool}</code> }>
            <p class="muted">"The server is pinned, so no agent has this tool until you accept it."</p>
            <Diff unified=diff />
            <div class="answers writes">
                <ActionButton action=withhold>"Keep withheld"</ActionButton>
                <ActionButton action=accept class="button primary">"Accept"</ActionButton>
            </div>
        </Card>
    }
}

/// A button for each server that has several changed tools.
#[component]
pub(super) fn AcceptAll(inbox: Memo<Inbox>) -> impl IntoView {
    let dialogs = expect_context::<Dialogs>();
    let pins_of = move |server: &str| -> Vec<_> {
        inbox.read().pins.iter().filter(|pin| pin.server == server).cloned().collect()
    };
    let servers = move || {
        let mut servers: Vec<_> = inbox.read().pins.iter().map(|pin| pin.server.clone()).collect();
        servers.sort();
        servers.dedup();
        servers.retain(|server| pins_of(server).len() > 1);
        servers
    };
    let button = move |server: String| {
        let text = format!("Review all of {server}'s changes…");
        let open = move |_| {
            let (server, pins) = (server.clone(), pins_of(&server));
            dialogs.open(
                move || view! { <AcceptAllDialog server=server.clone() pins=pins.clone() /> },
            );
        };
        view! { <button type="button" class="button writes" on:click=open>{text}</button> }
    };
    view! { <For each=servers key=String::clone children=button /> }
}

/// Accepts just the definitions that it shows: an id names one definition, so a later change is not among them.
#[component]
fn AcceptAllDialog(server: String, pins: Vec<Pin>) -> impl IntoView {
    let this = expect_context::<ThisDialog>();
    let ids: Vec<_> = pins.iter().map(|pin| pin.id.clone()).collect();
    let verb = format!("Accept {}", format::count(ids.len() as u64, "tool"));
    let accept = expect_context::<Hub>().action(async move |admin| {
        let mut outcome = Ok(());
        for id in &ids {
            outcome = outcome.and(admin.accept_pin(id.clone()).await.map(drop));
        }
        outcome.map(|()| this.close())
    });
    let change =
        |pin: Pin| view! { <h3 class="eyebrow mono">{pin.tool}</h3> <Diff unified=pin.diff /> };
    view! {
        <Dialog title=format!("Changed tools of {server}")>
            <div class="stack whole">
                {pins.into_iter().map(change).collect_view()}
                <div class="actions">
                    <ActionButton action=accept class="button primary">{verb}</ActionButton>
                </div>
            </div>
        </Dialog>
    }
}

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
