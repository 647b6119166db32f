//! The two kinds of response: one JSON message of known length, and a stream of events.

use std::{
    convert::Infallible,
    fmt,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt as _, stream};
use http::{
    HeaderName, HeaderValue, Response, StatusCode,
    header::{CACHE_CONTROL, CONTENT_TYPE},
};
use http_body::{Frame, SizeHint};
use somahub_wire::{Id, Message, Slices, sse};

use super::Allowance;
use crate::{
    door::reply,
    memory::{Charge, SMALL},
    provider::BoxStream,
    runtime,
};

pub(super) const JSON: &str = "application/json";

/// Asks nginx and its like to pass each event on at once.
const ACCEL_BUFFERING: HeaderName = HeaderName::from_static("x-accel-buffering");

/// The body of a door's response. Each message counts against its caller until it has been written.
pub struct Body {
    message: Slices,
    charge: Option<Charge>,
    /// The events that follow, if this is a stream.
    events: Option<BoxStream<'static, Slices>>,
    allowance: Option<Allowance>,
    /// Of the request that this answers.
    id: Option<Id>,
}

impl Body {
    pub(super) fn answering(self, id: Id) -> Self {
        Self { id: Some(id), ..self }
    }

    pub(super) fn counted_against(mut self, allowance: Allowance) -> Self {
        self.allowance = Some(allowance);
        self.count_message();
        self
    }

    /// Calls that were let in earlier go on answering. Where there is no room left even for that,
    /// the client gets an error in place of the reply, and of the rest of its stream.
    fn count_message(&mut self) {
        let size = self.message.len();
        let Some(allowance) = self.allowance.as_ref().filter(|_| size >= SMALL) else { return };
        match allowance.charge_for_reply(size) {
            Ok(charge) => self.charge = Some(charge),
            Err(_) => {
                tracing::warn!(caller = %allowance.party, "dropping a reply, as too many are unread");
                let error = Message::Error { id: self.id.take(), error: reply::dropped() }.encode();
                let is_stream = self.events.take().is_some();
                self.message = if is_stream { sse::event(None, error) } else { error };
            }
        }
    }
}

pub(super) fn empty(status: StatusCode) -> Response<Body> {
    response(status, Slices::default(), None)
}

pub(super) fn json(status: StatusCode, message: &Message) -> Response<Body> {
    let mut response = response(status, message.encode(), None);
    response.headers_mut().insert(CONTENT_TYPE, const { HeaderValue::from_static(JSON) });
    response
}

pub(super) fn events(
    events: impl Stream<Item = Slices> + Send + Unpin + 'static,
    keepalive: Option<Duration>,
) -> Response<Body> {
    let kept_alive = stream::unfold(events, move |mut events| async move {
        let event = match keepalive {
            Some(interval) => runtime::timeout(interval, events.next()).await,
            None => Ok(events.next().await),
        };
        Some((event.unwrap_or_else(|_| Some(sse::KEEPALIVE.into()))?, events))
    });
    let mut response = response(StatusCode::OK, Slices::default(), Some(kept_alive.boxed()));
    response.headers_mut().extend([
        (CONTENT_TYPE, HeaderValue::from_static(sse::CONTENT_TYPE)),
        (CACHE_CONTROL, HeaderValue::from_static("no-cache, no-transform")),
        (ACCEL_BUFFERING, HeaderValue::from_static("no")),
    ]);
    response
}

fn response(
    status: StatusCode,
    message: Slices,
    events: Option<BoxStream<'static, Slices>>,
) -> Response<Body> {
    let mut response =
        Response::new(Body { message, charge: None, events, allowance: None, id: None });
    *response.status_mut() = status;
    response
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        loop {
            if let Some(chunk) = self.message.next() {
                // The last chunk is written last, so it holds the charge for all of them.
                let charge = if self.message.is_empty() { self.charge.take() } else { None };
                let chunk = match charge {
                    Some(charge) => charge.attach(chunk),
                    None => chunk,
                };
                return Poll::Ready(Some(Ok(Frame::data(chunk))));
            }
            let Some(events) = &mut self.events else { return Poll::Ready(None) };
            match ready!(events.poll_next_unpin(context)) {
                Some(event) => self.message = event,
                None => self.events = None,
            }
            self.count_message();
        }
    }

    fn is_end_stream(&self) -> bool {
        self.message.is_empty() && self.events.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        match self.events {
            None => SizeHint::with_exact(self.message.len() as u64),
            Some(_) => SizeHint::default(),
        }
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Body").finish_non_exhaustive()
    }
}
