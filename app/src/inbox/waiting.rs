//! The Inbox's four kinds of card, as one list.

use leptos::prelude::*;
use somahub_api::{Approval, Inbox, Pin, Proposal, Question};

use super::pins::PinCard;
use super::proposal::ProposalCard;
use super::question::QuestionCard;
use crate::cards::{ApprovalCard, Decision};
use crate::widgets::Place;

#[derive(Clone, PartialEq)]
pub(super) enum Waiting {
    Call(Approval),
    Question(Question),
    Server(Proposal),
    Tool(Pin),
}

impl Waiting {
    /// Each with its key, the most urgent kinds first.
    pub(super) fn all(inbox: Inbox) -> Vec<(String, Self)> {
        let calls =
            inbox.approvals.into_iter().map(|it| (format!("call {}", it.id), Self::Call(it)));
        calls
            .chain(
                inbox
                    .questions
                    .into_iter()
                    .map(|it| (format!("question {}", it.id), Self::Question(it))),
            )
            .chain(
                inbox
                    .proposals
                    .into_iter()
                    .map(|it| (format!("server {}", it.id), Self::Server(it))),
            )
            .chain(inbox.pins.into_iter().map(|it| (format!("tool {}", it.id), Self::Tool(it))))
            .collect()
    }
}

#[component]
pub(super) fn WaitingCard(place: Memo<Place<Waiting>>) -> impl IntoView {
    let decision = Decision::new(Signal::derive(move || place.read().gone));
    match place.get_untracked().item {
        Waiting::Call(first) => {
            let call = Signal::derive(move || match &place.read().item {
                Waiting::Call(call) => call.clone(),
                _ => first.clone(),
            });
            view! { <ApprovalCard call decision /> }.into_any()
        }
        Waiting::Question(question) => view! { <QuestionCard question decision /> }.into_any(),
        Waiting::Server(proposal) => view! { <ProposalCard proposal decision /> }.into_any(),
        Waiting::Tool(pin) => view! { <PinCard pin decision /> }.into_any(),
    }
}
