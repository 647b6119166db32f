//! A server that is kept from agents whose rules were written for another name, or for an earlier server.

use leptos::prelude::*;
use somahub_api::{HeldBack, SettleRules};

use crate::state::{Health, Hub};
use crate::widgets::{ActionButton, Callout, Confirm, Dialogs, Sentence, ThisDialog, Tone};

/// A notice for each such server, or with `only` for that one.
#[component]
pub(crate) fn HeldBackNotices(#[prop(optional)] only: Option<String>) -> impl IntoView {
    let status = expect_context::<Health>().status;
    let held = Memo::new(move |_| {
        let status = status.read();
        let servers = status
            .servers
            .iter()
            .filter(|(name, _)| only.as_ref().is_none_or(|only| only == *name));
        servers
            .filter_map(|(name, server)| Some((name.clone(), server.held_back.clone()?)))
            .collect::<Vec<_>>()
    });
    move || {
        held.get().into_iter().map(|(server, held)| view! { <Notice server held /> }).collect_view()
    }
}

#[component]
fn Notice(server: String, held: HeldBack) -> impl IntoView {
    let (was, agents) = (held.was, held.agents.join(", "));
    let (text, keep) = match held.renamed {
        true => (
            format!(
                "`{server}` was called `{was}`. It is held back from {agents}, whose rules still name `{was}`."
            ),
            "Carry the rules over",
        ),
        false => (
            format!(
                "`{server}` is held back from {agents}, whose allow rules are for an earlier server of this name."
            ),
            "Keep the rules",
        ),
    };
    let ask = expect_context::<Dialogs>()
        .opener(server.clone(), |server| view! { <DropDialog server /> });
    let settle = expect_context::<Hub>().action(async move |admin| {
        admin.settle_rules(server.clone(), SettleRules { drop: false }).await
    });
    view! {
        <Callout tone=Tone::Warn>
            <p><Sentence text /></p>
            <div class="chips writes">
                <ActionButton action=settle class="button primary small">{keep}</ActionButton>
                <button type="button" class="button small" on:click=ask>"Drop them…"</button>
            </div>
        </Callout>
    }
}

#[component]
fn DropDialog(server: String) -> impl IntoView {
    let (this, title) =
        (expect_context::<ThisDialog>(), format!("Drop the old rules for {server}?"));
    let settle = expect_context::<Hub>().action(async move |admin| {
        admin.settle_rules(server.clone(), SettleRules { drop: true }).await.map(|_| this.close())
    });
    view! {
        <Confirm title verb="Drop the rules" action=settle>
            <p>"They leave the agents' files, and no longer hide, guard or allow anything of this server."</p>
        </Confirm>
    }
}
