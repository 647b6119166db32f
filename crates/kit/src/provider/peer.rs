//! The way back to the client while its request is being served.

use somahub_wire::{Method, Object, RpcError};

use super::{BoxFuture, Fault, Notice};

pub trait Peer: Send + Sync {
    /// Sends progress or a log message, without waiting.
    ///
    /// Progress carries no token: the door adds the client's, and drops what the client did not
    /// ask for or cannot keep up with.
    fn notify(&self, notice: Notice);

    /// Asks the client and waits for its result.
    ///
    /// This works in both eras: for a modern client the door parks the call and answers
    /// `input_required`. It fails at once when the client lacks the capability.
    fn ask(&self, question: Question) -> BoxFuture<'_, Result<Object, Fault>>;

    /// Completes when the client can no longer get the answer.
    ///
    /// A legacy client's call goes on when its connection breaks, as the protocol asks. Work that
    /// should not begin for nobody watches this.
    fn left(&self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::pending())
    }
}

/// An elicitation, sampling or roots request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    pub method: Method,
    pub params: Object,
}

/// The peer of a caller that only waits for the answer.
pub struct NoPeer;

impl Peer for NoPeer {
    fn notify(&self, _: Notice) {}

    fn ask(&self, question: Question) -> BoxFuture<'_, Result<Object, Fault>> {
        Box::pin(async move { Err(RpcError::method_not_found(&question.method).into()) })
    }
}
