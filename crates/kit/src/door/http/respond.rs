//! Chooses the form of a response: plain JSON, unless something has to come before the reply.

use std::{future::pending, pin::pin, sync::Arc};

use futures_util::{
    Stream, StreamExt as _,
    future::{Either, select},
    stream,
};
use http::{HeaderValue, Response, StatusCode};
use somahub_wire::{Era, Message, RpcError, Slices, code, sse};

use super::{
    Handled,
    body::{self, Body},
    checks::Accepts,
};
use crate::{
    door::{
        Door,
        conversation::Conversation,
        exchange::Exchange,
        incoming::Incoming,
        reply,
        routing::{Routed, Source},
    },
    provider::Identity,
    runtime,
};

/// The code of the Language Server Protocol; MCP has none, as it expects silence.
const REQUEST_CANCELLED: i64 = -32800;

impl Door {
    pub(super) async fn respond(
        &self,
        incoming: Incoming,
        source: Source,
        accepts: Accepts,
    ) -> Handled {
        let (era, can_stream) = (source.client.version.era(), source.can_stream);
        let resumable_in =
            (self.0.options.resumable && can_stream).then(|| source.conversation.clone()).flatten();
        let mut exchange = match self.route(incoming, source) {
            Routed::Reply(reply) => return Ok(whole(&reply, era, accepts)),
            Routed::Later(reply) => return Ok(whole(&reply.await, era, accepts)),
            Routed::Subscription(messages) => {
                accepts.require_events()?;
                return Ok(self.stream(messages, None));
            }
            Routed::Call(exchange) => exchange,
        };
        let silence = async {
            match self.0.options.keepalive.filter(|_| can_stream) {
                // Only a stream that has begun can be resumed.
                _ if resumable_in.is_some() => {}
                Some(interval) => runtime::sleep(interval).await,
                None => pending().await,
            }
        };
        let first = match select(exchange.next(), pin!(silence)).await {
            Either::Left((Some(reply @ (Message::Response { .. } | Message::Error { .. })), _)) => {
                return Ok(whole(&reply, era, accepts));
            }
            Either::Left((first, _)) => first,
            Either::Right(_) => None,
        };
        if !can_stream {
            return Ok(cancelled(&exchange, accepts));
        }
        exchange.run_in_background();
        Ok(self.stream(stream::iter(first).chain(exchange), resumable_in.as_deref()))
    }

    /// A legacy session's GET: change notifications, or the rest of a broken stream.
    pub(super) fn standing_stream(
        &self,
        conversation: &Conversation,
        last_event: Option<&HeaderValue>,
        caller: &Arc<Identity>,
    ) -> Handled {
        let options = &self.0.options;
        let Some(last_event) = last_event.filter(|_| options.resumable) else {
            let notifications = conversation.watch.attach(caller);
            return Ok(self.stream(notifications, options.resumable.then_some(conversation)));
        };
        let rest = last_event.to_str().ok().and_then(|id| conversation.replays.resume(id));
        let rest = rest.ok_or(RpcError::invalid_request("that stream can no longer be resumed"))?;
        Ok(body::events(opening_comment().chain(rest), options.keepalive))
    }

    fn stream(
        &self,
        messages: impl Stream<Item = Message> + Send + Unpin + 'static,
        resumable_in: Option<&Conversation>,
    ) -> Response<Body> {
        let keepalive = self.0.options.keepalive;
        match resumable_in {
            Some(conversation) => {
                let version = conversation.client().version;
                let events = conversation.replays.record(messages.boxed(), version);
                body::events(opening_comment().chain(events), keepalive)
            }
            None => body::events(opening_comment().chain(messages.map(|it| event(&it))), keepalive),
        }
    }
}

/// A reply with nothing before it.
pub(super) fn whole(reply: &Message, era: Era, accepts: Accepts) -> Response<Body> {
    let status = match reply {
        Message::Error { error, .. } if era == Era::Modern => match error.code {
            code::METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
            code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION => {
                StatusCode::BAD_REQUEST
            }
            _ => StatusCode::OK,
        },
        _ => StatusCode::OK,
    };
    if accepts.json || status != StatusCode::OK {
        body::json(status, reply)
    } else {
        body::events(stream::iter([event(reply)]), None)
    }
}

/// A stream can end without a reply, but JSON has to say something.
fn cancelled(exchange: &Exchange, accepts: Accepts) -> Response<Body> {
    let error = RpcError::new(REQUEST_CANCELLED, "the request was cancelled");
    whole(&reply::message(exchange.id().clone(), Err(error)), Era::Legacy, accepts)
}

/// Some proxies and runtimes hold the headers back until the body begins.
fn opening_comment() -> impl Stream<Item = Slices> + Unpin {
    stream::iter([sse::KEEPALIVE.into()])
}

fn event(message: &Message) -> Slices {
    sse::event(None, message.encode())
}
