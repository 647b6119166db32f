//! A pinned server's new and changed tools, which no agent has until they are accepted.

use leptos::prelude::*;
use somahub_api::{Inbox, Pin};

use crate::cards::{Card, Decision};
use crate::format;
use crate::state::Hub;
use crate::widgets::*;

#[component]
pub(super) fn PinCard(pin: Pin, decision: Decision) -> impl IntoView {
    let Pin { id, server, tool, is_new, diff } = pin;
    let id = StoredValue::new(id);
    let accept =
        decision.action("Accepted", async move |admin| admin.accept_pin(id.get_value()).await);
    let withhold =
        decision.action("Withheld", async move |admin| admin.reject_pin(id.get_value()).await);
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

/// A button for each server that has several waiting, and for each that has some which were kept withheld.
#[component]
pub(super) fn PinReviews(inbox: Memo<Inbox>) -> impl IntoView {
    let dialogs = expect_context::<Dialogs>();
    let reviews = move || {
        let inbox = inbox.read();
        let several = by_server(&inbox.pins).into_iter().filter(|(_, pins)| pins.len() > 1);
        let waiting =
            several.map(|(server, pins)| (format!("Review all of {server}'s changes…"), pins));
        let withheld = by_server(&inbox.withheld).into_iter().map(|(server, pins)| {
            (
                format!(
                    "Review {} of {server} kept withheld…",
                    format::count(pins.len() as u64, "tool")
                ),
                pins,
            )
        });
        waiting.chain(withheld).collect::<Vec<_>>()
    };
    let button = move |(text, pins): (String, Vec<Pin>)| {
        let dialog = move || view! { <AcceptDialog pins=pins.clone() /> };
        view! {
            <button type="button" class="button writes" on:click=move |_| dialogs.open(dialog.clone())>{text}</button>
        }
    };
    move || reviews().into_iter().map(button).collect_view()
}

fn by_server(pins: &[Pin]) -> Vec<(&str, Vec<Pin>)> {
    let mut groups: Vec<(&str, Vec<Pin>)> = Vec::new();
    for pin in pins {
        match groups.iter_mut().find(|(server, _)| *server == pin.server) {
            Some((_, group)) => group.push(pin.clone()),
            None => groups.push((&pin.server, vec![pin.clone()])),
        }
    }
    groups
}

/// Accepts just the definitions that it shows: an id names one definition, so a later change is not among them.
#[component]
fn AcceptDialog(pins: Vec<Pin>) -> impl IntoView {
    let server = pins.first().map(|pin| pin.server.clone()).unwrap_or_default();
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
