//! The transports: each carries messages to a server, and knows nothing of their meaning.

#[cfg(not(target_arch = "wasm32"))]
mod lines;
#[cfg(not(target_arch = "wasm32"))]
mod pipe;
mod router;
mod sse;
mod streamable;

use std::sync::Arc;

#[cfg(not(target_arch = "wasm32"))]
pub(crate) use pipe::Pipe;
pub(crate) use router::{Letter, MessageRouter, Role, is_change};
use somahub_wire::{Message, Payload};
pub(crate) use sse::Sse;
pub(crate) use streamable::Streamable;

use crate::{
    error::{CLEARED, Clearance, Error},
    http::Header,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    StreamableHttp,
    Sse,
    Stdio,
    InProcess,
}

impl Transport {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::StreamableHttp => "streamable-http",
            Self::Sse => "sse",
            Self::Stdio => "stdio",
            Self::InProcess => "in-process",
        }
    }
}

/// A request on its way out.
#[derive(Clone, Copy)]
pub(crate) struct Departure<'a> {
    pub(crate) message: &'a Message,
    /// Empty unless this is modern HTTP.
    pub(crate) modern_headers: &'a [Header],
    pub(crate) clearance: Clearance<'a>,
    /// Whose request it is, unless it is the gateway's own.
    pub(crate) agent: Option<&'a str>,
}

pub(crate) enum Link {
    Streamable(Arc<Streamable>),
    Sse(Arc<Sse>),
    #[cfg(not(target_arch = "wasm32"))]
    Pipe(Pipe),
}

impl Link {
    pub(crate) fn transport(&self) -> Transport {
        match self {
            Self::Streamable(_) => Transport::StreamableHttp,
            Self::Sse(_) => Transport::Sse,
            #[cfg(not(target_arch = "wasm32"))]
            Self::Pipe(pipe) => pipe.transport(),
        }
    }

    /// Sends a request. `None` means that its answer will come through the router.
    ///
    /// `aside` gets whatever else arrives on the request's own stream.
    pub(crate) async fn request(
        &self,
        request: Departure<'_>,
        aside: impl Fn(Message),
    ) -> Result<Option<Payload>, Error> {
        match self {
            Self::Streamable(link) => link.request(request, aside).await,
            Self::Sse(link) => {
                Box::pin(link.send(request.message, request.clearance)).await.map(|()| None)
            }
            #[cfg(not(target_arch = "wasm32"))]
            Self::Pipe(pipe) => pipe.send(request.message, request.clearance).await.map(|()| None),
        }
    }

    /// Returns once the message is on its way, ahead of any later one.
    pub(crate) async fn send(&self, message: &Message) -> Result<(), Error> {
        match self {
            Self::Streamable(link) => link.send(message).await,
            Self::Sse(link) => link.send(message, CLEARED).await,
            #[cfg(not(target_arch = "wasm32"))]
            Self::Pipe(pipe) => pipe.send(message, CLEARED).await,
        }
    }

    /// Sends a message whose loss can be borne, without waiting.
    pub(crate) fn send_later(&self, message: Message) {
        match self {
            Self::Streamable(link) => link.send_later(message),
            Self::Sse(link) => link.send_later(message),
            #[cfg(not(target_arch = "wasm32"))]
            Self::Pipe(pipe) => pipe.send_later(&message),
        }
    }

    /// Ends the session, the stream or the process.
    pub(crate) async fn close(&self) {
        match self {
            Self::Streamable(link) => link.end_session().await,
            Self::Sse(link) => link.close(),
            #[cfg(not(target_arch = "wasm32"))]
            Self::Pipe(pipe) => pipe.close().await,
        }
    }
}

/// The outcome of a request, if `message` is one.
pub(crate) fn into_outcome(message: Message) -> Result<Result<Payload, Error>, Message> {
    match message {
        Message::Response { result, .. } => Ok(Ok(result)),
        Message::Error { error, .. } => Ok(Err(Error::Rpc(error))),
        other => Err(other),
    }
}
