//! Whose move it is on a connection, told by flags so that a request needs no clock or timer.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use http_body::{Body, Frame, SizeHint};
use tokio::io::{AsyncRead, AsyncReadExt as _, AsyncWrite, ReadBuf};

/// hyper doubles its buffer whenever a read fills it, and an idle connection keeps that buffer. Reads
/// that stay just short of 32 KiB stop it there.
const MAX_READ: u64 = (32 << 10) - 1;

#[derive(Debug)]
pub(super) struct Activity {
    /// Requests from their head to the end of their response.
    open: AtomicUsize,
    /// Those of them that wait for the service.
    with_service: AtomicUsize,
    /// Those of them for which the service waits for more of the body.
    uploading: AtomicUsize,
    awaits_head: AtomicBool,
    has_moved: AtomicBool,
}

/// What a connection waits for its client to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wait {
    /// To send its first request's head, TLS handshake included, or to finish a later one.
    Head,
    /// To send more of a body, or to read a response.
    Transfer,
    NextRequest,
}

impl Activity {
    pub(super) fn new() -> Self {
        let (open, with_service, uploading, has_moved) = Default::default();
        Self { open, with_service, uploading, awaits_head: true.into(), has_moved }
    }

    /// `None` while the service has a move to make.
    pub(super) fn wait(&self) -> Option<Wait> {
        if self.with_service.load(Relaxed) > self.uploading.load(Relaxed) {
            None
        } else if self.open.load(Relaxed) > 0 {
            Some(Wait::Transfer)
        } else if self.awaits_head.load(Relaxed) {
            Some(Wait::Head)
        } else {
            Some(Wait::NextRequest)
        }
    }

    /// Whether anything has got on since this was last asked.
    pub(super) fn take_progress(&self) -> bool {
        self.has_moved.swap(false, Relaxed)
    }

    /// A head that comes byte by byte is not getting on.
    fn moved(&self) {
        if !self.awaits_head.load(Relaxed) {
            self.has_moved.store(true, Relaxed);
        }
    }
}

/// A request that has not been answered in full.
pub(super) struct OpenRequest {
    activity: Arc<Activity>,
    is_with_service: bool,
}

impl OpenRequest {
    pub(super) fn new(activity: Arc<Activity>) -> Self {
        activity.open.fetch_add(1, Relaxed);
        activity.with_service.fetch_add(1, Relaxed);
        activity.awaits_head.store(false, Relaxed);
        activity.moved();
        Self { activity, is_with_service: true }
    }

    pub(super) fn answered_by<B>(self, body: B) -> Download<B> {
        Download { body, request: self }
    }

    fn set_with_service(&mut self, is_with_service: bool) {
        match (std::mem::replace(&mut self.is_with_service, is_with_service), is_with_service) {
            (false, true) => _ = self.activity.with_service.fetch_add(1, Relaxed),
            (true, false) => _ = self.activity.with_service.fetch_sub(1, Relaxed),
            _ => {}
        }
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.set_with_service(false);
        self.activity.open.fetch_sub(1, Relaxed);
    }
}

/// The service waits for more of a request's body.
#[derive(Debug)]
pub(super) struct Uploading(Arc<Activity>);

impl Uploading {
    pub(super) fn new(activity: Arc<Activity>) -> Self {
        activity.uploading.fetch_add(1, Relaxed);
        Self(activity)
    }
}

impl Drop for Uploading {
    fn drop(&mut self) {
        self.0.uploading.fetch_sub(1, Relaxed);
    }
}

/// A response's body. Once it has given a frame, the next is asked for when the client has room.
pub(super) struct Download<B> {
    body: B,
    request: OpenRequest,
}

impl<B: Body + Unpin> Body for Download<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        self.request.set_with_service(frame.is_pending());
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// A connection's bytes, which tell of its progress.
pub(super) struct Watched<T> {
    pub(super) stream: T,
    pub(super) activity: Arc<Activity>,
    /// On HTTP/1, what comes between requests begins a head. On HTTP/2 it may be a ping.
    pub(super) is_http1: bool,
}

impl<T: AsyncRead + Unpin> AsyncRead for Watched<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut (&mut self.stream).take(MAX_READ)).poll_read(context, buffer))?;
        self.activity.moved();
        if self.is_http1 && self.activity.open.load(Relaxed) == 0 {
            self.activity.awaits_head.store(true, Relaxed);
        }
        Poll::Ready(Ok(()))
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Watched<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write(context, bytes));
        self.activity.moved();
        Poll::Ready(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write_vectored(context, slices));
        self.activity.moved();
        Poll::Ready(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
