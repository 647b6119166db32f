//! What one party may take of a door: its connections, and memory for the bodies that it sends and
//! the replies that it has not read.
//!
//! A body counts from the moment that it has to be waited for, or is known not to be small.

use std::{
    error::Error,
    io, iter,
    pin::{Pin, pin},
    task::{Context, Poll},
};

use bytes::{Buf as _, BufMut as _, Bytes};
use compact_str::CompactString;
use http::{Extensions, Request, StatusCode};
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt as _;

use crate::memory::{Budget, Charge, OverBudget, SMALL};

type Cause = Box<dyn Error + Send + Sync>;

/// Why a request was not taken.
#[derive(Debug, thiserror::Error)]
pub enum Unread {
    #[error("the body is over the limit of {0} bytes")]
    TooLarge(usize),
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
    #[cfg(all(feature = "http", not(target_arch = "wasm32")))]
    #[error(transparent)]
    TooManyConnections(#[from] crate::net::TooManyConnections),
    #[error("the body is too slow: {0}")]
    TooSlow(Cause),
    #[error("unreadable body: {0}")]
    Broken(Cause),
}

impl Unread {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::OverBudget(_) => StatusCode::TOO_MANY_REQUESTS,
            #[cfg(all(feature = "http", not(target_arch = "wasm32")))]
            Self::TooManyConnections(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::TooSlow(_) => StatusCode::REQUEST_TIMEOUT,
            Self::Broken(_) => StatusCode::BAD_REQUEST,
        }
    }

    fn caused_by(cause: Cause) -> Self {
        let chain = iter::successors(Some(&*cause as &dyn Error), |&error| error.source());
        let mut kinds = chain.filter_map(|error| error.downcast_ref().map(io::Error::kind));
        let timed_out = kinds.any(|kind| kind == io::ErrorKind::TimedOut);
        if timed_out { Self::TooSlow(cause) } else { Self::Broken(cause) }
    }
}

/// One party's share of a door.
#[derive(Clone, Debug)]
pub struct Allowance {
    pub(in crate::door) budget: Budget,
    pub(in crate::door) party: CompactString,
    pub(in crate::door) max_body: usize,
}

impl Allowance {
    /// Counts the request's connection as this party's.
    #[cfg_attr(any(not(feature = "http"), target_arch = "wasm32"), expect(unused_variables))]
    pub fn claim_connection(&self, extensions: &Extensions) -> Result<(), Unread> {
        #[cfg(all(feature = "http", not(target_arch = "wasm32")))]
        if let Some(connection) = extensions.get::<crate::net::Connection>() {
            connection.admit(&self.party)?;
        }
        Ok(())
    }

    /// Refuses more work for a party that does not read its replies.
    pub fn admit(&self) -> Result<(), Unread> {
        Ok(self.budget.admit(&self.party)?)
    }

    /// The whole body, which counts until its last slice is dropped. One that declares too great a
    /// length is refused unread, and one in one piece is not copied.
    pub async fn read(&self, body: impl Body<Error: Into<Cause>>) -> Result<Bytes, Unread> {
        let declared = declared_size(&body);
        if declared > self.max_body {
            return Err(Unread::TooLarge(self.max_body));
        }
        let body = pin!(body);
        let mut body = self.meter(body)?;
        let (mut first, mut whole) = (Bytes::new(), Vec::new());
        while let Some(frame) = body.frame().await {
            let Ok(mut chunk) = frame?.into_data() else { continue };
            let size = body.received;
            if size > self.max_body {
                return Err(Unread::TooLarge(self.max_body));
            }
            if size == chunk.remaining() {
                first = chunk.copy_to_bytes(size);
            } else {
                whole.reserve(declared.max(size) - whole.len());
                whole.put(std::mem::take(&mut first).chain(chunk));
            }
        }
        body.charge.try_set(body.received)?;
        Ok(body.charge.attach(if whole.is_empty() { first } else { whole.into() }))
    }

    /// For a route that reads its own body: that counts, up to the size of the largest message, for
    /// as long as the route keeps it.
    pub fn meter_request<B: Body>(
        &self,
        request: Request<B>,
    ) -> Result<Request<Metered<B>>, Unread> {
        let (head, body) = request.into_parts();
        Ok(Request::from_parts(head, self.meter(body)?))
    }

    /// The same bytes of a reply, which now count until they have been written.
    pub fn count_reply(&self, bytes: Bytes) -> Result<Bytes, OverBudget> {
        Ok(self.charge_for_reply(bytes.len())?.attach(bytes))
    }

    pub(in crate::door) fn charge_for_reply(&self, size: usize) -> Result<Charge, OverBudget> {
        let mut charge = self.budget.charge(&self.party);
        charge.try_stretch(size).map(|()| charge)
    }

    fn meter<B: Body>(&self, body: B) -> Result<Metered<B>, Unread> {
        let (mut charge, max_body) = (self.budget.charge(&self.party), self.max_body);
        let counted = declared_size(&body).min(max_body);
        charge.try_set(counted)?;
        Ok(Metered { body, charge, counted, received: 0, max_body })
    }
}

fn declared_size(body: &impl Body) -> usize {
    usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX)
}

/// A body that counts against its sender.
#[derive(Debug)]
pub struct Metered<B> {
    body: B,
    charge: Charge,
    counted: usize,
    received: usize,
    max_body: usize,
}

impl<B: Body<Error: Into<Cause>> + Unpin> Body for Metered<B> {
    type Data = B::Data;
    type Error = Unread;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, Unread>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        match &frame {
            // Many clients send a small call's head first. Uploads must not keep those out.
            Poll::Pending if self.counted < SMALL => {
                self.charge.try_stretch(SMALL)?;
                self.counted = SMALL;
            }
            Poll::Ready(Some(Ok(frame))) => {
                let more = frame.data_ref().map_or(0, |data| data.remaining());
                self.received = self.received.saturating_add(more);
                let size = self.counted.max(self.received.min(self.max_body));
                self.charge.try_set(size)?;
                self.counted = size;
            }
            _ => {}
        }
        frame.map_err(|cause| Unread::caused_by(cause.into()))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt as _, StreamExt as _, stream};
    use http_body_util::{Full, StreamBody};

    use super::*;

    const SHARE: usize = 1 << 20;

    fn allowance(max_body: usize) -> Allowance {
        Allowance { budget: Budget::new(SHARE), party: "ada".into(), max_body }
    }

    fn frames(
        pieces: &[&'static str],
    ) -> impl futures_util::Stream<Item = io::Result<Frame<Bytes>>> {
        stream::iter(pieces).map(|piece| Ok(Frame::data(Bytes::from(*piece))))
    }

    #[tokio::test]
    async fn a_body_counts_while_a_slice_of_it_is_kept_and_small_calls_get_by() {
        let ada = allowance(SHARE);
        let large = || Full::new(Bytes::from(vec![b'x'; SHARE]));
        let kept = ada.read(large()).await.unwrap().slice(..1);
        assert!(matches!(ada.read(large()).await, Err(Unread::OverBudget(_))));

        let late = frames(&["small"]).then(async |frame| {
            tokio::task::yield_now().await;
            frame
        });
        assert_eq!(ada.read(StreamBody::new(late)).await.unwrap(), "small");
        ada.admit().unwrap();
        drop(kept);
        ada.read(large()).await.unwrap();
    }

    #[test]
    fn unfinished_bodies_count_however_small_they_are() {
        let ada = allowance(SHARE);
        let unfinished = || StreamBody::new(frames(&["a"]).chain(stream::pending()));
        let mut reads: Vec<_> = (0..200).map(|_| Box::pin(ada.read(unfinished()))).collect();
        let refused = reads.iter_mut().filter_map(|read| read.now_or_never()).count();
        assert_eq!(200 - refused, 2 * SHARE / SMALL + 1);
        drop(reads);
        ada.admit().unwrap();
    }

    #[tokio::test]
    async fn a_body_in_pieces_is_joined_and_held_to_the_limit() {
        let ada = allowance(4);
        let read = async |pieces| ada.read(StreamBody::new(frames(pieces))).await;
        assert_eq!(read(&["", "a", "", "bc", "d"]).await.unwrap(), "abcd");
        assert!(matches!(read(&["abc", "de"]).await, Err(Unread::TooLarge(4))));
    }
}
