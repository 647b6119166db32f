//! The one seam: anything that answers MCP requests is a [`Provider`].
//!
//! Local tools, an upstream server and the hub itself all implement it, and the front door serves
//! any of them. What crosses the seam belongs to neither protocol era. The door deals with the
//! client's era: ids, sessions, `initialize`, `ping`, log levels, progress tokens, `resultType`.
//! A gateway deals with its upstream's.

mod caller;
mod fault;
mod notice;
mod peer;
mod request;

use std::sync::Arc;

pub use caller::{Client, Identity, LogLevel, Principal, Session};
pub use fault::{Delivery, ErrorCategory, Failure, Fault};
pub use futures_util::{future::BoxFuture, stream::BoxStream};
pub use notice::{Filter, Notice};
pub use peer::{NoPeer, Peer, Question};
pub use request::{Answer, Envelope, Request};
use serde::Serialize;

pub trait Provider: Send + Sync + 'static {
    /// Answers any request, lists too. Dropping the future cancels it.
    ///
    /// Both `server/discover` and `initialize` arrive as `Method::Discover`, whose answer is
    /// `{capabilities, serverInfo, instructions?}`. Cache hints are optional in every answer.
    fn serve(&self, request: Request) -> BoxFuture<'_, Result<Answer, Fault>>;

    /// The changes that `filter` asks for and `caller` may know of, from the moment of this call.
    ///
    /// Dropping the stream unsubscribes. When it ends, the door closes the client's stream.
    fn listen(&self, caller: Arc<Identity>, filter: Filter) -> BoxStream<'static, Notice>;

    /// For a provider that has to pass a subscription on: ends once all that [`Provider::listen`]
    /// was asked for so far is in place. The door confirms a subscription only then.
    fn subscribing(&self) -> Option<BoxFuture<'static, ()>> {
        None
    }

    fn status(&self) -> Status;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Running,
    Stopped,
    Error,
}
