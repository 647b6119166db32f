//! One call in flight, as the stream of messages that its client gets. The last is the reply.
//!
//! The provider's future is polled by whoever polls the stream, so a plain call needs no task.

use std::{
    panic::AssertUnwindSafe,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use futures_channel::oneshot;
use futures_util::{FutureExt as _, Stream};
use somahub_wire::{Era, Id, Message, Method, RpcError};

use super::{
    Door,
    conversation::Ticket,
    incoming::Incoming,
    parking::{self, Claim},
    relay::{Asking, Audience, Relay},
    reply::{self, Signature},
    rounds,
    routing::{Routed, Source},
};
use crate::{
    memory::Budget,
    provider::{Answer, BoxFuture, Fault, Identity, Request},
    runtime,
};

/// At the edge, the host stops a request's work once its client has gone or has been answered.
const CAN_RUN_ON: bool = cfg!(not(target_arch = "wasm32"));

/// `None` when the client cancelled the call, which then has no reply.
type Outcome = Option<Result<Answer, Fault>>;

pub(super) struct Exchange {
    door: Door,
    id: Id,
    method: Method,
    era: Era,
    relay: Arc<Relay>,
    /// What a retry must match to take the call up again. `None` where it cannot be parked.
    claim: Option<Claim>,
    work: Option<Work>,
    reply: Option<Message>,
}

/// The provider's side of a call. Dropping it cancels.
pub(super) struct Work {
    future: BoxFuture<'static, Outcome>,
    /// Whom an outcome that waits to be read counts against. `None` once it runs in the background.
    caller: Option<Arc<Identity>>,
}

impl Exchange {
    pub(super) fn begin(door: &Door, mut incoming: Incoming, source: Source) -> Routed {
        let Source { caller, mut client, conversation, can_stream } = source;
        let (method, era) = (incoming.method.clone(), client.version.era());
        if !can_stream {
            (incoming.progress_token, client.log_level) = (None, None);
        }
        let audience = can_stream.then(|| Audience {
            progress_token: incoming.progress_token.clone(),
            log_level: client.log_level,
        });
        let claim = (era == Era::Modern && method.may_need_input())
            .then(|| Claim::new(&incoming, caller.clone()));
        let exchange = |id, relay, work, claim| {
            let (door, method, work) = (door.clone(), method.clone(), Some(work));
            Routed::Call(Self { door, id, method, era, relay, claim, work, reply: None })
        };

        match claim.as_ref().map(|claim| door.0.lot.redeem(claim, &mut incoming.params)) {
            None | Some(Ok(None)) => {}
            Some(Ok(Some((relay, work)))) => {
                relay.set_audience(audience);
                return exchange(incoming.id, relay, work, claim);
            }
            Some(Err(fault)) => {
                let result = reply::shape(door, &method, era, Err(fault));
                return Routed::Reply(reply::message(incoming.id, result));
            }
        }
        let ticket = match conversation.as_ref().map(|it| it.track(&incoming.id)).transpose() {
            Ok(ticket) => ticket,
            Err(error) => return Routed::refusal(incoming.id, error),
        };
        let asking = match conversation {
            Some(conversation) if can_stream => {
                Asking::Directly { conversation, patience: door.0.options.input_timeout }
            }
            None if claim.is_some() && CAN_RUN_ON => Asking::ByParking,
            _ => Asking::Impossible,
        };
        let charge = door.0.budget.charge(&caller.name);
        let relay = Arc::new(Relay::new(&client, audience, asking, charge));
        let (id, request) = incoming.into_request(client, caller, relay.clone());
        exchange(id, relay, Work::new(door.clone(), request, ticket), claim)
    }

    pub(super) fn id(&self) -> &Id {
        &self.id
    }

    /// Lets the call run at its own pace, however slowly the stream is read.
    pub(super) fn run_in_background(&mut self) {
        self.work = self.work.take().map(|work| work.into_background(&self.door.0.budget));
    }

    fn advance(&mut self, context: &mut Context<'_>) {
        let Some(work) = &mut self.work else { return };
        let outcome = match work.future.poll_unpin(context) {
            Poll::Ready(outcome) => {
                self.work = None;
                outcome
            }
            Poll::Pending if self.relay.has_questions(context) => self.park(),
            Poll::Pending => return,
        };
        match outcome {
            Some(outcome) => {
                let result = reply::shape(&self.door, &self.method, self.era, outcome);
                self.reply = Some(reply::message(self.id.clone(), result));
            }
            None => self.relay.close(),
        }
    }

    fn park(&mut self) -> Outcome {
        let (claim, work) = (self.claim.take()?, self.work.take()?);
        let work = work.into_background(&self.door.0.budget);
        Some(self.door.0.lot.park(claim, self.relay.clone(), work))
    }
}

impl Stream for Exchange {
    type Item = Message;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Message>> {
        self.advance(context);
        let is_running = self.work.is_some();
        match self.relay.next_message(is_running) {
            Some(message) => Poll::Ready(Some(message)),
            None if is_running => Poll::Pending,
            None => Poll::Ready(self.reply.take()),
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let Some(work) = self.work.take() else { return };
        self.relay.close();
        // A modern client cancels by going away; a legacy one has to say so.
        if self.era == Era::Legacy && CAN_RUN_ON {
            runtime::spawn(work.future.map(drop));
        }
    }
}

impl Work {
    fn new(door: Door, request: Request, ticket: Option<Ticket>) -> Self {
        let caller = Some(request.caller.clone());
        let future = Box::pin(async move {
            let served = AssertUnwindSafe(serve(&door, request)).catch_unwind();
            let served = match ticket {
                Some(ticket) => match ticket.run(served).await {
                    Ok(served) => served,
                    Err(interruption) => return interruption.into_error().map(|e| Err(e.into())),
                },
                None => served.await,
            };
            Some(served.unwrap_or_else(|_| Err(RpcError::internal("the server panicked").into())))
        });
        Self { future, caller }
    }

    fn into_background(self, budget: &Budget) -> Self {
        let Some(caller) = &self.caller else { return self };
        let mut charge = budget.charge(&caller.name);
        let (sender, outcome) = oneshot::channel();
        let task = runtime::spawn_owned(self.future.map(move |outcome| {
            let size = outcome.iter().flatten().map(|answer| answer.payload().size()).sum();
            let kept = charge.try_stretch(size).map(|()| outcome);
            _ = sender.send((kept.unwrap_or_else(|_| Some(Err(reply::dropped().into()))), charge));
        }));
        let future = Box::pin(async move {
            let _cancels_on_drop = task;
            outcome.await.ok().and_then(|(outcome, _charge)| outcome)
        });
        Self { future, caller: None }
    }
}

async fn serve(door: &Door, request: Request) -> Result<Answer, Fault> {
    let provider = &*door.0.provider;
    if request.envelope.client.version.era() == Era::Legacy {
        return rounds::serve(provider, request).await;
    }
    if door.0.signature.get().is_none()
        && let Some(signature) = Box::pin(Signature::of(provider, &request.caller)).await
    {
        _ = door.0.signature.set(signature);
    }
    let capabilities = request.envelope.client.capabilities.clone();
    parking::for_modern_client(provider.serve(request).await, &capabilities)
}
