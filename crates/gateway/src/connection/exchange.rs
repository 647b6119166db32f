//! One request from start to answer, with the progress, logs and questions that come in between.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use futures_channel::mpsc::{self, UnboundedSender};
use futures_util::{StreamExt as _, future::pending, stream::FuturesUnordered};
use somahub_kit::provider::{BoxFuture, Fault, Notice, Question, Request};
use somahub_wire::{Era, Id, Json, Message, Method, Object, Payload, RpcError, Version, meta};
use tokio::sync::Notify;

use super::translate;
use crate::{
    deadline::Deadline,
    error::{CLEARED, Clearance, Error},
    http::Header,
    link::{Letter, Link, Role, Switchboard, into_outcome, is_change},
};

/// More unanswered questions than this in one call are refused.
const MAX_OPEN_QUESTIONS: usize = 32;

/// A link with its switchboard: enough to exchange messages, also before the era is known.
pub(super) struct Channel {
    pub(super) link: Link,
    pub(super) switchboard: Arc<Switchboard>,
    last_id: AtomicU64,
}

/// On whose behalf a request is made.
#[derive(Clone, Copy)]
pub(super) enum Party<'a> {
    Gateway,
    /// Is told when `subscriptions/listen` has been acknowledged.
    Listener(&'a Notify),
    Agent(&'a Request, &'a Deadline),
}

/// A request in flight. Dropping it before its end cancels it.
struct InFlight<'a> {
    channel: &'a Channel,
    id: u64,
    /// Whether anything about it can arrive outside its own stream.
    uses_switchboard: bool,
    needs_cancelling: bool,
    may_still_run: bool,
    open_questions: Vec<Id>,
}

impl Channel {
    pub(super) fn new(link: Link, switchboard: Arc<Switchboard>) -> Self {
        Self { link, switchboard, last_id: AtomicU64::new(0) }
    }

    pub(super) fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Relaxed) + 1
    }

    pub(super) fn mirrors_headers(&self, version: Version) -> bool {
        version.era() == Era::Modern && matches!(self.link, Link::Streamable(_))
    }

    /// A request of the gateway's own, which declares no capabilities.
    pub(super) async fn request(
        &self,
        version: Version,
        method: Method,
        mut params: Object,
        party: Party<'_>,
    ) -> Result<Payload, Error> {
        if version.era() == Era::Modern {
            params
                .set(meta::KEY, translate::modern_meta(Object::new(), version, Json::EMPTY_OBJECT));
        }
        let mirrored = self.mirrors_headers(version);
        let headers = mirrored.then(|| translate::modern_headers(version, &method, None));
        let request = Message::Request { id: self.next_id().into(), method, params };
        Box::pin(self.exchange(&request, &headers.unwrap_or_default(), party, CLEARED)).await
    }

    /// `modern_headers` is empty unless this is modern HTTP.
    pub(super) async fn exchange(
        &self,
        request: &Message,
        modern_headers: &[Header],
        party: Party<'_>,
        clearance: Clearance<'_>,
    ) -> Result<Payload, Error> {
        let (mailbox, mut letters) = mpsc::unbounded();
        let mut in_flight = self.register(request, modern_headers.is_empty(), party, &mailbox)?;
        // Notices are passed on at once, so that they come before the answer that follows them.
        let aside = |message| match message {
            Message::Notification { method, params } => self.notice(method, params, party),
            question => _ = mailbox.unbounded_send(Ok(question)),
        };
        let mut sending = pin!(self.link.request(request, modern_headers, clearance, aside));
        let mut is_sent = false;
        let mut asking: Option<FuturesUnordered<BoxFuture<'_, Message>>> = None;
        let outcome = loop {
            tokio::select! {
                biased;
                sent = &mut sending, if !is_sent => match sent.transpose() {
                    Some(outcome) => break outcome,
                    None => is_sent = true,
                },
                Some(letter) = letters.next() => match letter.map(into_outcome) {
                    Err(error) => break Err(error),
                    Ok(Ok(outcome)) => break outcome,
                    Ok(Err(Message::Notification { method: Method::Cancelled, .. })) => {
                        break Ok(Payload::default());
                    }
                    Ok(Err(Message::Notification { method, params })) => self.notice(method, params, party),
                    Ok(Err(question)) => asking.get_or_insert_default().extend(in_flight.ask(question, party)),
                },
                reply = next_reply(&mut asking) => {
                    in_flight.open_questions.retain(|id| Some(id) != reply.id());
                    self.link.send_later(reply);
                }
            }
        };
        // An overlong line fails every request, also those that the server is still working on.
        in_flight.needs_cancelling &= matches!(outcome, Err(Error::TooLarge));
        in_flight.may_still_run =
            outcome.as_ref().is_err_and(|error| error.rpc().is_none() && !error.ran_nothing());
        outcome
    }

    fn register(
        &self,
        request: &Message,
        uses_switchboard: bool,
        party: Party<'_>,
        mailbox: &UnboundedSender<Letter>,
    ) -> Result<InFlight<'_>, Error> {
        let id = request.id().and_then(Id::as_u64).unwrap_or_default();
        if uses_switchboard {
            let role = match party {
                Party::Agent(call, _) if call.envelope.method.may_need_input() => {
                    Role::Call(call.caller.name.clone())
                }
                Party::Listener(_) => Role::Listen,
                _ => Role::Plain,
            };
            self.switchboard.expect(id, role, mailbox.clone())?;
        }
        let is_opening = matches!(
            request,
            Message::Request { method: Method::Initialize | Method::Discover, .. }
        );
        Ok(InFlight {
            channel: self,
            id,
            uses_switchboard,
            // On modern HTTP, closing the response says it.
            needs_cancelling: uses_switchboard && !is_opening,
            may_still_run: true,
            open_questions: Vec::new(),
        })
    }

    fn notice(&self, method: Method, mut params: Object, party: Party<'_>) {
        match (party, &method) {
            (Party::Listener(acknowledged), Method::ListenAcknowledged) => {
                acknowledged.notify_one()
            }
            // This names a question of the server's, by an id that the agent never saw.
            (_, Method::Cancelled) => {}
            (Party::Agent(call, deadline), _) if !is_change(&method) => {
                if method == Method::Progress {
                    params.remove(meta::PROGRESS_TOKEN);
                    deadline.renew();
                } else if let (Method::Log, Some(data)) = (&method, params.get("data")) {
                    params.set("data", self.switchboard.context().scrub_json(data.clone()));
                }
                call.peer.notify(Notice { method, params });
            }
            _ => _ = self.switchboard.unclaimed(Message::Notification { method, params }),
        }
    }
}

impl InFlight<'_> {
    /// Gives the future of the agent's reply, unless the question was settled on the spot.
    fn ask<'a>(&mut self, question: Message, party: Party<'a>) -> Option<BoxFuture<'a, Message>> {
        let Channel { link, switchboard, .. } = self.channel;
        match (question, party) {
            (Message::Request { id, method, params }, Party::Agent(call, deadline))
                if method != Method::Ping && self.open_questions.len() < MAX_OPEN_QUESTIONS =>
            {
                if !translate::may_ask(&switchboard.context().settings, &method) {
                    let error = RpcError::method_not_found(&method);
                    switchboard.context().log(Error::NotRelayed(method).to_string().as_bytes());
                    link.send_later(Message::Error { id: Some(id), error });
                    return None;
                }
                self.open_questions.push(id.clone());
                Some(Box::pin(async move {
                    let error =
                        match deadline.excuse(call.peer.ask(Question { method, params })).await {
                            Ok(result) => return Message::Response { id, result: result.into() },
                            Err(Fault::Rpc(error)) => error,
                            Err(Fault::Failure(failure)) => failure.to_rpc_error(),
                        };
                    Message::Error { id: Some(id), error }
                }))
            }
            (question, _) => {
                link.send_later(switchboard.unclaimed(question)?);
                None
            }
        }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        let Channel { link, switchboard, .. } = self.channel;
        if self.uses_switchboard {
            switchboard.forget(self.id, self.may_still_run);
        }
        if self.needs_cancelling {
            let params = Object::new().with("requestId", self.id);
            link.send_later(Message::Notification { method: Method::Cancelled, params });
        }
        for id in self.open_questions.drain(..) {
            let error = RpcError::internal("the call ended before the client answered");
            link.send_later(Message::Error { id: Some(id), error });
        }
    }
}

async fn next_reply(asking: &mut Option<FuturesUnordered<BoxFuture<'_, Message>>>) -> Message {
    match asking {
        Some(asking) if !asking.is_empty() => asking.select_next_some().await,
        _ => pending().await,
    }
}
