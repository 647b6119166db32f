//! A request's body, which fails when its client stops sending it, or only trickles it.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::{Instant, Sleep, sleep};

use super::activity::{Activity, Uploading};

/// The longest pause. Waiting uses it up, and each byte earns some back.
const PATIENCE: Duration = Duration::from_secs(20);
/// So a client keeps its patience at 4,000 bytes a second.
const EARNED_BY_A_BYTE: Duration = Duration::from_micros(250);

/// The body of a request that [`serve`](super::serve) took. Too slow a one fails with
/// [`io::ErrorKind::TimedOut`]. One that never has to be waited for costs no timer.
#[derive(Debug)]
pub struct Upload {
    body: Incoming,
    activity: Arc<Activity>,
    patience: Duration,
    waiting: Option<(Pin<Box<Sleep>>, Uploading)>,
}

impl Upload {
    pub(super) fn new(body: Incoming, activity: Arc<Activity>) -> Self {
        Self { body, activity, patience: PATIENCE, waiting: None }
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Self { body, activity, patience, waiting } = self.get_mut();
        let Poll::Ready(frame) = Pin::new(body).poll_frame(context) else {
            let (timer, _) = waiting.get_or_insert_with(|| {
                (Box::pin(sleep(*patience)), Uploading::new(activity.clone()))
            });
            ready!(timer.as_mut().poll(context));
            *waiting = None;
            let problem = format!("it paused for {PATIENCE:?}, or came at under 4 KB a second");
            return Poll::Ready(Some(Err(io::Error::new(io::ErrorKind::TimedOut, problem))));
        };
        if let Some((timer, _)) = waiting.take() {
            *patience = timer.deadline().saturating_duration_since(Instant::now());
        }
        if let Some(data) = frame.iter().flatten().find_map(Frame::data_ref) {
            let earned = EARNED_BY_A_BYTE * u32::try_from(data.len()).unwrap_or(u32::MAX);
            *patience = PATIENCE.min(*patience + earned);
        }
        Poll::Ready(frame.map(|frame| frame.map_err(io::Error::other)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
