//! The events of a response that is a stream.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::HeaderValue;
use somahub_kit::{memory::Charge, runtime};
use somahub_wire::sse::{Decoder, Event};

use super::{Body, Response};
use crate::{Flood, MAX_MESSAGE, context::Context, error::Error};

/// Some servers leave out the blank line after their last event, and keep the stream open.
const PATIENCE_FOR_BLANK_LINE: Duration = Duration::from_millis(250);

pub(crate) struct Events {
    body: Body,
    context: Arc<Context>,
    decoder: Decoder,
    /// For the event that is being read.
    charge: Charge,
    may_be_unterminated: bool,
}

impl Events {
    /// `agent` is the one whose request the stream answers.
    pub(crate) fn new(response: Response, context: &Arc<Context>, agent: Option<&str>) -> Self {
        Self {
            body: response.into_body(),
            context: Arc::clone(context),
            decoder: Decoder::new(MAX_MESSAGE),
            charge: context.charge(agent),
            may_be_unterminated: false,
        }
    }

    /// `None` at the end of the stream.
    pub(crate) async fn next(&mut self) -> Result<Option<Event>, Error> {
        let mut last_chunk = Bytes::new();
        loop {
            if let Some(event) = self.decoder.next_event().map_err(|_| Error::TooLarge)? {
                return Ok(Some(event));
            }
            if self.decoder.buffered() == 0 {
                // It held only comments and the like, which nobody else gets to see.
                for line in last_chunk.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
                    self.context.throttle().pay(Flood::Output, line.len()).await;
                }
            }
            self.charge.wait_for(self.decoder.buffered()).await;
            let chunk = if std::mem::take(&mut self.may_be_unterminated) {
                match runtime::timeout(PATIENCE_FOR_BLANK_LINE, self.body.chunk()).await {
                    Ok(chunk) => chunk,
                    Err(_) => match self.decoder.unterminated_event() {
                        Some(event) => return Ok(Some(event)),
                        None => self.body.chunk().await,
                    },
                }
            } else {
                self.body.chunk().await
            };
            let Some(chunk) = chunk? else { return Ok(self.decoder.unterminated_event()) };
            self.may_be_unterminated = !chunk.ends_with(b"\n\n");
            last_chunk.clone_from(&chunk);
            self.decoder.push(chunk);
        }
    }

    /// The id from which the server can carry on.
    pub(crate) fn last_id(&self) -> Option<HeaderValue> {
        self.decoder.last_id().filter(|id| !id.is_empty())?.parse().ok()
    }

    /// How long the server asked us to wait before that.
    pub(crate) fn retry_after(&self) -> Option<Duration> {
        self.decoder.retry_ms().map(Duration::from_millis)
    }

    /// Reads what is left, so that the connection can be used again.
    pub(crate) fn finish(self) {
        self.body.drain();
    }
}
