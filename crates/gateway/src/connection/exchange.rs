//! One request from start to answer, with the progress, logs and questions that come in between.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use futures_channel::mpsc::{self, UnboundedSender};
use futures_util::{
    StreamExt as _,
    future::{AbortHandle, abortable, pending},
    stream::FuturesUnordered,
};
use somahub_kit::provider::{BoxFuture, Fault, Notice, Question, Request};
use somahub_wire::{Era, Id, Json, Message, Method, Object, Payload, RpcError, Version, meta};
use tokio::sync::Notify;

use super::translate;
use crate::{
    deadline::Deadline,
    error::{CLEARED, Clearance, Error},
    http::Header,
    link::{Departure, Letter, Link, MessageRouter, Role, into_outcome, is_change},
};

/// More unanswered questions than this in one call are refused.
const MAX_OPEN_QUESTIONS: usize = 32;

/// A link with its router: enough to exchange messages, also before the era is known.
pub(super) struct Channel {
    pub(super) link: Link,
    pub(super) router: Arc<MessageRouter>,
    /// Whether a call was given up before its answer, so that the server may be at it still.
    pub(super) has_abandoned_call: AtomicBool,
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

/// An agent's reply to a question, or `None` once the server has withdrawn that.
type Reply<'a> = BoxFuture<'a, Option<Message>>;

/// A request in flight. Dropping it before its end cancels it.
struct InFlight<'a> {
    channel: &'a Channel,
    id: u64,
    /// Whether anything about it can arrive outside its own stream.
    uses_router: bool,
    needs_cancelling: bool,
    may_still_run: bool,
    is_unfinished_call: bool,
    open_questions: Vec<(Id, AbortHandle)>,
}

impl Channel {
    pub(super) fn new(link: Link, router: Arc<MessageRouter>) -> Self {
        Self { link, router, has_abandoned_call: false.into(), last_id: 0.into() }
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
            Message::Notification { method, params } if method != Method::Cancelled => {
                self.notice(method, params, party);
            }
            about_question => _ = mailbox.unbounded_send(Ok(about_question)),
        };
        let agent = if let Party::Agent(call, _) = party { Some(&*call.caller.name) } else { None };
        let departure = Departure { message: request, modern_headers, clearance, agent };
        let mut sending = pin!(self.link.request(departure, aside));
        let mut is_sent = false;
        let mut asking: Option<FuturesUnordered<Reply<'_>>> = None;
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
                    Ok(Err(Message::Notification { method: Method::Cancelled, params })) => match party {
                        Party::Listener(_) => break Ok(Payload::default()),
                        _ => in_flight.withdraw(params.get("requestId").and_then(Id::new)),
                    },
                    Ok(Err(Message::Notification { method, params })) => self.notice(method, params, party),
                    Ok(Err(question)) => asking.get_or_insert_default().extend(in_flight.ask(question, party)),
                },
                reply = next_reply(&mut asking) => if let Some(reply) = reply {
                    in_flight.open_questions.retain(|(id, _)| Some(id) != reply.id());
                    self.link.send_later(reply);
                }
            }
        };
        in_flight.is_unfinished_call = false;
        // An overlong line fails every request, also those that the server is still working on.
        in_flight.needs_cancelling &= matches!(outcome, Err(Error::TooLarge));
        in_flight.may_still_run =
            outcome.as_ref().is_err_and(|error| error.rpc().is_none() && !error.ran_nothing());
        outcome
    }

    fn register(
        &self,
        request: &Message,
        uses_router: bool,
        party: Party<'_>,
        mailbox: &UnboundedSender<Letter>,
    ) -> Result<InFlight<'_>, Error> {
        let id = request.id().and_then(Id::as_u64).unwrap_or_default();
        let is_call =
            matches!(party, Party::Agent(call, _) if call.envelope.method.may_need_input());
        if uses_router {
            let role = match party {
                Party::Agent(call, _) if is_call => Role::Call(call.caller.name.clone()),
                Party::Listener(_) => Role::Listen,
                _ => Role::Plain,
            };
            self.router.expect(id, role, mailbox.clone())?;
        }
        let is_opening = matches!(
            request,
            Message::Request { method: Method::Initialize | Method::Discover, .. }
        );
        Ok(InFlight {
            channel: self,
            id,
            uses_router,
            // On modern HTTP, closing the response says it.
            needs_cancelling: uses_router && !is_opening,
            may_still_run: true,
            is_unfinished_call: is_call,
            open_questions: Vec::new(),
        })
    }

    fn notice(&self, method: Method, mut params: Object, party: Party<'_>) {
        match (party, &method) {
            (Party::Listener(acknowledged), Method::ListenAcknowledged) => {
                acknowledged.notify_one()
            }
            (Party::Agent(call, deadline), _) if !is_change(&method) => {
                if method == Method::Progress {
                    params.remove(meta::PROGRESS_TOKEN);
                    deadline.renew();
                } else if let (Method::Log, Some(data)) = (&method, params.get("data")) {
                    params.set("data", self.router.context().scrub_json(data.clone()));
                }
                call.peer.notify(Notice { method, params });
            }
            _ => _ = self.router.unclaimed(Message::Notification { method, params }),
        }
    }
}

impl InFlight<'_> {
    fn withdraw(&mut self, question: Option<Id>) {
        let withdrawn =
            self.open_questions.extract_if(.., |(id, _)| Some(&*id) == question.as_ref());
        withdrawn.for_each(|(_, asking)| asking.abort());
    }

    /// Gives the future of the agent's reply, unless the question was settled on the spot.
    fn ask<'a>(&mut self, question: Message, party: Party<'a>) -> Option<Reply<'a>> {
        let Channel { link, router, .. } = self.channel;
        match (question, party) {
            (Message::Request { id, method, params }, Party::Agent(call, deadline))
                if method != Method::Ping && self.open_questions.len() < MAX_OPEN_QUESTIONS =>
            {
                if !translate::may_ask(&router.context().settings(), &method) {
                    let error = RpcError::method_not_found(&method);
                    router.context().log(Error::NotRelayed(method).to_string().as_bytes());
                    link.send_later(Message::Error { id: Some(id), error });
                    return None;
                }
                let (asking, handle) = abortable(call.peer.ask(Question { method, params }));
                self.open_questions.push((id.clone(), handle));
                Some(Box::pin(async move {
                    let error = match deadline.excuse(asking).await.ok()? {
                        Ok(result) => return Some(Message::Response { id, result: result.into() }),
                        Err(Fault::Rpc(error)) => error,
                        Err(Fault::Failure(failure)) => failure.to_rpc_error(),
                    };
                    Some(Message::Error { id: Some(id), error })
                }))
            }
            (question, _) => {
                link.send_later(router.unclaimed(question)?);
                None
            }
        }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        let Channel { link, router, .. } = self.channel;
        if self.uses_router {
            router.forget(self.id, self.may_still_run);
        }
        if self.is_unfinished_call {
            self.channel.has_abandoned_call.store(true, Relaxed);
        }
        if self.needs_cancelling {
            let params = Object::new().with("requestId", self.id);
            link.send_later(Message::Notification { method: Method::Cancelled, params });
        }
        for (id, _) in self.open_questions.drain(..) {
            let error = RpcError::internal("the call ended before the client answered");
            link.send_later(Message::Error { id: Some(id), error });
        }
    }
}

async fn next_reply(asking: &mut Option<FuturesUnordered<Reply<'_>>>) -> Option<Message> {
    match asking {
        Some(asking) if !asking.is_empty() => asking.select_next_some().await,
        _ => pending().await,
    }
}
