//! Streamable HTTP: each message is a POST, and a request is answered in JSON or in a stream.

use std::{
    ops::ControlFlow::{self, Break, Continue},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode};
use smallvec::SmallVec;
use somahub_kit::runtime;
use somahub_wire::{Message, Payload, Version, code, headers};

use super::{Departure, into_outcome};
use crate::{
    Flood,
    error::Error,
    http::{Endpoint, Events, Header, Outgoing, collect, is_event_stream},
};

/// For messages that nobody waits for.
pub(super) const COURTESY_TIMEOUT: Duration = Duration::from_secs(5);
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);
const USUAL_RESUME_DELAY: Duration = Duration::from_millis(500);
const SHORTEST_RESUME_DELAY: Duration = Duration::from_millis(50);

pub(crate) struct Streamable {
    endpoint: Arc<Endpoint>,
    /// These two are set by `initialize`, so only in the legacy era.
    session: OnceLock<HeaderValue>,
    version: OnceLock<HeaderValue>,
    session_ended: AtomicBool,
}

impl Streamable {
    pub(crate) fn new(endpoint: Arc<Endpoint>) -> Arc<Self> {
        let (session, version, session_ended) = Default::default();
        Arc::new(Self { endpoint, session, version, session_ended })
    }

    pub(crate) fn set_legacy_version(&self, version: Version) {
        _ = self.version.set(HeaderValue::from_static(version.as_str()));
    }

    pub(super) async fn request(
        &self,
        Departure { message: request, modern_headers, clearance, agent }: Departure<'_>,
        aside: impl Fn(Message),
    ) -> Result<Option<Payload>, Error> {
        let session = self.session_headers();
        let headers = if modern_headers.is_empty() { &session } else { modern_headers };
        let post = Outgoing { clearance, ..Outgoing::post(request, headers) };
        let response = self.endpoint.send(&post).await.map_err(|error| self.judge(error))?;
        if let Message::Request { method: somahub_wire::Method::Initialize, .. } = request
            && let Some(session) = response.headers().get(headers::SESSION_ID)
        {
            _ = self.session.set(detached(session));
        }
        if is_event_stream(&response) {
            let events = Events::new(response, self.endpoint.context(), agent);
            return self.read_stream(events, request, aside).await.map(Some);
        }
        let is_deferred = response.status() == StatusCode::ACCEPTED && self.version.get().is_some();
        let body = collect(response.into_body(), self.endpoint.context().charge(agent)).await?;
        match Message::parse(&body).map(into_outcome) {
            Ok(Ok(outcome)) => outcome.map(Some),
            _ if is_deferred => Ok(None),
            Ok(Err(_)) => Err(Error::BadReply("it is not an answer".into())),
            Err(malformed) => Err(Error::BadReply(malformed.error.message)),
        }
    }

    pub(super) async fn send(&self, message: &Message) -> Result<(), Error> {
        let response = self.endpoint.send(&Outgoing::post(message, &self.session_headers())).await;
        response.map(|response| response.into_body().drain()).map_err(|error| self.judge(error))
    }

    pub(crate) fn send_later(self: &Arc<Self>, message: Message) {
        let link = Arc::clone(self);
        runtime::spawn(
            async move { _ = runtime::timeout(COURTESY_TIMEOUT, link.send(&message)).await },
        );
    }

    /// The legacy GET stream, or with `last_id` the rest of an earlier stream.
    pub(crate) async fn open_stream(&self, last_id: Option<HeaderValue>) -> Result<Events, Error> {
        let mut headers = self.session_headers();
        headers.extend(last_id.map(|id| (headers::LAST_EVENT_ID, id)));
        self.endpoint.open_stream(&headers).await
    }

    pub(super) async fn end_session(&self) {
        if let Some(farewell) = self.farewell() {
            farewell.await;
        }
    }

    async fn read_stream(
        &self,
        mut events: Events,
        request: &Message,
        aside: impl Fn(Message),
    ) -> Result<Payload, Error> {
        let (mut last_id, mut delay) = (None, USUAL_RESUME_DELAY);
        loop {
            let end = match events.next().await {
                Ok(Some(event)) => match sort(&event.data, request, &aside) {
                    Break(outcome) => {
                        events.finish();
                        return outcome;
                    }
                    Continue(kind) => {
                        self.endpoint.context().throttle().pay(kind, event.data.len()).await;
                        continue;
                    }
                },
                Ok(None) => Error::Lost("the stream ended before the answer".into()),
                Err(error @ Error::Lost(_)) => error,
                Err(error) => return Err(error),
            };
            // A legacy server may close the stream on purpose, and have us come back for the rest.
            last_id = events.last_id().or(last_id).filter(|_| self.version.get().is_some());
            if last_id.is_none() {
                return Err(end);
            }
            delay = events.retry_after().unwrap_or(delay);
            Box::pin(runtime::sleep(delay.max(SHORTEST_RESUME_DELAY))).await;
            // Whatever stops the GET, the request itself did arrive.
            events = Box::pin(self.open_stream(last_id.clone())).await.map_err(|_| end)?;
        }
    }

    fn session_headers(&self) -> SmallVec<[Header; 2]> {
        let version = self.version.get().map(|value| (headers::PROTOCOL_VERSION, value.clone()));
        let session = self.session.get().map(|value| (headers::SESSION_ID, value.clone()));
        version.into_iter().chain(session).collect()
    }

    /// 404 means that the session is gone, unless the body says what else was not found.
    fn judge(&self, error: Error) -> Error {
        let about_request =
            [code::METHOD_NOT_FOUND, code::INVALID_PARAMS, code::RESOURCE_NOT_FOUND];
        if error.status() == Some(StatusCode::NOT_FOUND)
            && self.session.get().is_some()
            && error.rpc().is_none_or(|error| !about_request.contains(&error.code))
        {
            self.session_ended.store(true, Relaxed);
            return Error::Stale;
        }
        error
    }

    fn farewell(&self) -> Option<impl Future<Output = ()> + use<>> {
        self.session.get().filter(|_| !self.session_ended.swap(true, Relaxed))?;
        let (endpoint, headers) = (Arc::clone(&self.endpoint), self.session_headers());
        Some(async move {
            let delete = Outgoing::new(Method::DELETE, &headers);
            _ = runtime::timeout(FAREWELL_TIMEOUT, endpoint.send(&delete)).await;
        })
    }
}

impl Drop for Streamable {
    fn drop(&mut self) {
        if let Some(farewell) = self.farewell() {
            runtime::spawn(farewell);
        }
    }
}

/// The outcome of `request`, or else the kind of thing that this event holds.
fn sort(
    data: &Bytes,
    request: &Message,
    aside: impl Fn(Message),
) -> ControlFlow<Result<Payload, Error>, Flood> {
    let is_ours = |id: &somahub_wire::Id| id.as_u64() == request.id().and_then(|id| id.as_u64());
    match Message::parse(data) {
        Ok(message) => match &message {
            Message::Request { method, .. } | Message::Notification { method, .. } => {
                let kind = Flood::of(method);
                aside(message);
                Continue(kind)
            }
            _ if message.id().is_none_or(is_ours) => {
                into_outcome(message).map_or(Continue(Flood::Output), Break)
            }
            _ => Continue(Flood::Output),
        },
        Err(malformed) if malformed.id.as_ref().is_some_and(is_ours) => {
            Break(Err(Error::BadReply(malformed.error.message)))
        }
        Err(_) => Continue(Flood::Output),
    }
}

/// A received header shares the connection's read buffer, which it would keep alive.
fn detached(value: &HeaderValue) -> HeaderValue {
    HeaderValue::from_bytes(value.as_bytes()).unwrap_or_else(|_| value.clone())
}
