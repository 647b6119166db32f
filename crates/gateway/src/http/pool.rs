//! The connections to one origin.
//!
//! An HTTP/1 connection has no task of its own. Whoever takes it from the pool drives it, so a call
//! never leaves its caller's task, and dropping the call closes the socket. An HTTP/2 connection
//! is shared, and does have one.

use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

use bytes::Bytes;
use futures_util::FutureExt as _;
use http::{Request, Response};
use http_body::Body as _;
use hyper::{
    body::Incoming,
    client::conn::{TrySendError, http1, http2},
};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use somahub_kit::runtime::{self, Instant};
use somahub_wire::Slices;
use url::Url;

use super::dial::{Dialer, Stream};
use crate::{
    context::Context as ServerContext,
    error::{Clearance, Error, with_causes},
};

/// Node and uvicorn close an idle connection after 5 s. A request that crossed that close could not
/// be told from one that ran, so we let go first.
const LONGEST_IDLE: Duration = Duration::from_secs(4);
/// A connection keeps the largest buffer that it has needed. This also bounds a reply's headers.
const MAX_BUFFER: usize = 32 << 10;
const LONGEST_DRAIN: Duration = Duration::from_secs(1);
/// A reply that waits for memory is left unread. The connection's window has room for as many of
/// those as can be in flight, or they would block the one that is to free it.
const HTTP2_STREAM_WINDOW: u32 = 512 << 10;
const HTTP2_CONNECTION_WINDOW: u32 = 2048 * HTTP2_STREAM_WINDOW;
const HTTP2_PING_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct Client {
    dialer: Dialer,
    pool: Arc<Mutex<Pool>>,
}

#[derive(Default)]
struct Pool {
    /// The most recently used is last.
    idle: VecDeque<(Instant, Box<Line>)>,
    shared: Option<http2::SendRequest<Slices>>,
}

/// An HTTP/1 connection.
struct Line {
    sender: http1::SendRequest<Slices>,
    /// `None` once it has closed.
    driver: Option<http1::Connection<Stream, Slices>>,
}

enum Carrier {
    Own(Box<Line>),
    Shared(http2::SendRequest<Slices>),
}

pub(crate) struct Body {
    incoming: Incoming,
    /// The line goes back to its pool at the end of the body.
    lease: Option<(Box<Line>, Arc<Mutex<Pool>>)>,
}

impl Client {
    pub(super) fn new(url: &Url, context: &Arc<ServerContext>) -> Result<Self, Error> {
        Ok(Self { dialer: Dialer::new(url, context)?, pool: Arc::default() })
    }

    /// The request's URI is a path and query. It is tried on another connection only if hyper hands
    /// it back unwritten.
    pub(super) async fn send(
        &self,
        mut request: Request<Slices>,
        clearance: Clearance<'_>,
    ) -> Result<Response<Body>, Error> {
        loop {
            let pooled = self.take();
            let is_fresh = pooled.is_none();
            let carrier = match pooled {
                Some(carrier) => carrier,
                None => Box::pin(self.connect()).await?,
            };
            clearance()?;
            self.dialer.address(&mut request, matches!(carrier, Carrier::Shared(_)));
            let mut failure = match self.send_on(carrier, request).await {
                Ok(response) => return Ok(response),
                Err(failure) => failure,
            };
            request = match failure.take_message() {
                Some(unsent) if !is_fresh => unsent,
                Some(_) => return Err(Error::Unreachable(with_causes(failure.error()))),
                None => return Err(Error::Lost(with_causes(failure.error()))),
            };
        }
    }

    async fn send_on(
        &self,
        carrier: Carrier,
        request: Request<Slices>,
    ) -> Result<Response<Body>, Box<TrySendError<Request<Slices>>>> {
        match carrier {
            Carrier::Own(mut line) => {
                let mut reply = pin!(line.sender.try_send_request(request));
                let response = poll_fn(|cx| line.drive(cx, |cx| reply.as_mut().poll(cx))).await?;
                let lease = Some((line, Arc::clone(&self.pool)));
                Ok(response.map(|incoming| Body { incoming, lease }))
            }
            Carrier::Shared(mut sender) => {
                let response = Box::pin(sender.try_send_request(request)).await;
                let response = response.inspect_err(|_| self.pool.lock().shared = None)?;
                Ok(response.map(|incoming| Body { incoming, lease: None }))
            }
        }
    }

    fn take(&self) -> Option<Carrier> {
        loop {
            let mut pool = self.pool.lock();
            if let Some(shared) = pool.shared.as_ref().filter(|shared| !shared.is_closed()) {
                return Some(Carrier::Shared(shared.clone()));
            }
            let (since, mut line) = pool.idle.pop_back()?;
            drop(pool);
            // This notices a close by the server, and forgets the waker of the line's last user.
            line.poll_driver(&mut Context::from_waker(Waker::noop()));
            if since.elapsed() < LONGEST_IDLE && line.sender.is_ready() {
                return Some(Carrier::Own(line));
            }
        }
    }

    async fn connect(&self) -> Result<Carrier, Error> {
        let unreachable = |error: hyper::Error| Error::Unreachable(with_causes(&error));
        let (stream, speaks_http2) = self.dialer.dial().await?;
        if !speaks_http2 {
            let opening = http1::Builder::new().max_buf_size(MAX_BUFFER).handshake(stream);
            let (sender, driver) = opening.await.map_err(unreachable)?;
            return Ok(Carrier::Own(Box::new(Line { sender, driver: Some(driver) })));
        }
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder.timer(TokioTimer::new()).keep_alive_interval(HTTP2_PING_INTERVAL);
        builder.initial_stream_window_size(HTTP2_STREAM_WINDOW);
        builder.initial_connection_window_size(HTTP2_CONNECTION_WINDOW);
        let (sender, driver) = builder.handshake(stream).await.map_err(unreachable)?;
        runtime::spawn(driver.map(drop));
        self.pool.lock().shared = Some(sender.clone());
        Ok(Carrier::Shared(sender))
    }
}

impl Pool {
    fn put(&mut self, line: Box<Line>) {
        let now = Instant::now();
        self.idle.pop_front_if(|(since, _)| now - *since >= LONGEST_IDLE);
        self.idle.push_back((now, line));
    }
}

impl Line {
    /// Runs the connection until `take` has something.
    ///
    /// Only the wait for the socket gets the task's waker. If hyper's channels had it, the task
    /// would wake itself at every step, and the runtime would wake a second thread to steal it.
    fn drive<T>(
        &mut self,
        cx: &mut Context<'_>,
        mut take: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let quiet = &mut Context::from_waker(Waker::noop());
        self.poll_driver(quiet);
        if let ready @ Poll::Ready(_) = take(quiet) {
            return ready;
        }
        self.poll_driver(cx);
        // A task that has used up its budget is refused by tokio's channels, and must be woken.
        take(if tokio::task::coop::has_budget_remaining() { quiet } else { cx })
    }

    fn poll_driver(&mut self, cx: &mut Context<'_>) {
        if self.driver.as_mut().is_some_and(|driver| driver.poll_unpin(cx).is_ready()) {
            // Dropping it tells the response and its body.
            self.driver = None;
        }
    }
}

impl Body {
    pub(super) fn length(&self) -> Option<usize> {
        self.incoming.size_hint().exact()?.try_into().ok()
    }

    pub(super) async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        poll_fn(|cx| self.poll_chunk(cx)).await
    }

    /// Usually the end has already arrived. If not, a task waits a moment for it.
    pub(crate) fn drain(mut self) {
        if self.lease.is_some() && self.skip_rest().now_or_never().is_none() {
            runtime::spawn(
                async move { _ = runtime::timeout(LONGEST_DRAIN, self.skip_rest()).await },
            );
        }
    }

    async fn skip_rest(&mut self) {
        while let Ok(Some(_)) = self.chunk().await {}
    }

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Error>> {
        while !self.incoming.is_end_stream() {
            let mut take = |cx: &mut Context<'_>| Pin::new(&mut self.incoming).poll_frame(cx);
            let frame = ready!(match &mut self.lease {
                None => take(cx),
                Some((line, _)) => match take(&mut Context::from_waker(Waker::noop())) {
                    Poll::Pending => line.drive(cx, take),
                    ready => ready,
                },
            });
            let Some(frame) = frame else { break };
            let frame = frame.map_err(|error| Error::Lost(with_causes(&error)))?;
            if let Ok(data) = frame.into_data()
                && !data.is_empty()
            {
                return Poll::Ready(Ok(Some(data)));
            }
        }
        if let Some((line, pool)) = self.lease.take().filter(|(line, _)| line.driver.is_some()) {
            pool.lock().put(line);
        }
        Poll::Ready(Ok(None))
    }
}
