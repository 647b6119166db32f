//! The front door: serves any [`Provider`] over streamable HTTP and stdio, in both protocol eras.
//!
//! A transport reads a message and hands it to `routing`, which gives back a reply or a stream of
//! messages. What differs between the eras is settled there and below, once for both transports.
//!
//! | Module | Job |
//! |---|---|
//! | `incoming`, `reply` | Take the client's era off a request, and put it back on the answer |
//! | `exchange`, `relay` | One call in flight, and its way back to the client |
//! | `parking`, `rounds` | A provider's questions for a modern client, and for a legacy one |
//! | `conversation`, `sessions` | What lasts between requests, and who may use it |
//! | `subscription`, `watch` | Change notifications for a modern client, and for a legacy one |

mod conversation;
mod exchange;
mod hosts;
mod http;
mod incoming;
mod options;
mod parking;
mod questions;
mod relay;
mod reply;
mod rounds;
mod routing;
mod sessions;
#[cfg(not(target_arch = "wasm32"))]
mod stdio;
mod subscription;
mod watch;

use std::sync::{Arc, OnceLock};

pub use hosts::{Forbidden, Hosts};
pub use options::{Options, SessionEvent, SessionHook};
use tokio_util::sync::CancellationToken;

pub use self::http::{Allowance, Body, Metered, Unread};
use self::{conversation::Census, parking::Lot, reply::Signature, sessions::Sessions};
use crate::{
    memory::Budget,
    provider::{Identity, Provider},
};

/// A caller may hold this many bodies of the greatest size.
const BODIES_A_SHARE: usize = 8;

/// Serves one provider to any number of clients. Clones share their sessions.
///
/// The embedder authenticates each request, and checks it against its [`Hosts`].
#[derive(Clone)]
pub struct Door(Arc<Shared>);

struct Shared {
    provider: Arc<dyn Provider>,
    options: Options,
    sessions: Arc<Sessions>,
    census: Arc<Census>,
    budget: Budget,
    lot: Arc<Lot>,
    signature: OnceLock<Signature>,
    closing: CancellationToken,
}

impl Door {
    pub fn new(provider: Arc<dyn Provider>, options: Options) -> Self {
        let budget = Budget::new(options.max_body_bytes.saturating_mul(BODIES_A_SHARE));
        Self::within(budget, provider, options)
    }

    /// A door whose messages count against a budget that others draw on too.
    pub fn within(budget: Budget, provider: Arc<dyn Provider>, options: Options) -> Self {
        Self(Arc::new(Shared {
            provider,
            sessions: Arc::new(Sessions::new(options.max_sessions, options.session_idle)),
            census: Arc::new(Census::new(options.on_session.clone())),
            budget,
            lot: Arc::new(Lot::new(options.input_timeout)),
            signature: OnceLock::new(),
            closing: CancellationToken::new(),
            options,
        }))
    }

    /// How many legacy HTTP sessions and stdio connections are open.
    pub fn session_count(&self) -> usize {
        self.0.census.count()
    }

    /// Ends the HTTP sessions that these callers opened, with their streams and calls.
    pub fn end_sessions(&self, opened_by: impl Fn(&Identity) -> bool) {
        self.0.sessions.end_where(|conversation| opened_by(conversation.owner()));
    }

    /// Ends everything that would wait for ever: notification streams and unanswered questions.
    ///
    /// Calls in flight run on, so call this before an HTTP server's graceful shutdown.
    pub fn shutdown(&self) {
        self.0.closing.cancel();
        self.0.lot.close();
        self.0.sessions.close();
    }
}
