//! A conversation with one server, in the era that it speaks.
//!
//! A connection never mends itself. It marks itself broken, and its owner opens another.

mod call;
mod changes;
mod exchange;
mod handshake;
mod list;
mod translate;

use std::sync::{Arc, atomic::Ordering::Relaxed};

use arc_swap::ArcSwap;
pub(crate) use changes::Wanted;
use exchange::{Channel, Party};
pub(crate) use handshake::{Memory, open};
use list::Listed;
use parking_lot::Mutex;
use somahub_kit::provider::LogLevel;
use somahub_wire::{Era, Json, Method, Object, Payload, Version, code};
use tokio::sync::Notify;

use crate::{Transport, context::Context, error::Error};

pub(crate) struct Connection {
    channel: Channel,
    greeting: Greeting,
    listed: ArcSwap<Listed>,
    /// Held by the call that reads the list again, so that those behind it need not.
    catching_up: tokio::sync::Mutex<()>,
    /// The lowest level that a legacy server was asked to log.
    log_level: Mutex<Option<LogLevel>>,
    doubted: Notify,
}

/// What the server said of itself.
struct Greeting {
    version: Version,
    capabilities: Object,
    instructions: Option<String>,
    server_info: Option<Json>,
}

impl Connection {
    fn new(channel: Channel, greeting: Greeting) -> Self {
        let (listed, catching_up, log_level, doubted) = Default::default();
        Self { channel, greeting, listed, catching_up, log_level, doubted }
    }

    pub(crate) fn version(&self) -> Version {
        self.greeting.version
    }

    pub(crate) fn transport(&self) -> Transport {
        self.channel.link.transport()
    }

    pub(crate) fn offers(&self, capability: &str) -> bool {
        self.greeting.capabilities.get(capability).is_some_and(|value| !value.is_null())
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.channel.router.is_broken()
    }

    pub(crate) async fn broken(&self) -> Error {
        self.channel.router.broken().await
    }

    /// Asks for a ping, because something went wrong that may or may not be the connection's fault.
    pub(crate) fn doubt(&self) {
        self.doubted.notify_one();
    }

    pub(crate) async fn doubted(&self) {
        self.doubted.notified().await;
    }

    /// Any answer in JSON-RPC shows that the server is there, since not all of them know `ping`.
    pub(crate) async fn ping(&self) -> Result<(), Error> {
        let method = if self.era() == Era::Modern { Method::Discover } else { Method::Ping };
        let Err(error) = self.request(method, Object::new(), Party::Gateway).await else {
            return Ok(());
        };
        match (error.rpc().map(|error| error.code), &error) {
            (Some(code::SESSION_NOT_FOUND | code::UNSUPPORTED_VERSION), _)
                if !error.needs_login() =>
            {
                Err(Error::Stale)
            }
            (Some(code::METHOD_NOT_FOUND), _) | (_, Error::Rpc(_)) => Ok(()),
            _ if call::may_be_about_session(&error) => Err(Error::Stale),
            _ => Err(error),
        }
    }

    pub(crate) fn may_be_busy(&self) -> bool {
        self.channel.has_abandoned_call.load(Relaxed)
    }

    /// A server need not stop a cancelled call, nor say when it has. But one that does one thing at
    /// a time answers a ping only afterwards.
    pub(crate) async fn wait_until_free(&self) {
        _ = self.ping().await;
        self.channel.has_abandoned_call.store(false, Relaxed);
    }

    /// Ends the session or the process, and with it the calls in flight.
    pub(crate) async fn close(&self) {
        self.channel.link.close().await;
    }

    fn era(&self) -> Era {
        self.version().era()
    }

    fn context(&self) -> &Arc<Context> {
        self.channel.router.context()
    }

    /// A request of the gateway's own.
    async fn request(
        &self,
        method: Method,
        params: Object,
        party: Party<'_>,
    ) -> Result<Payload, Error> {
        self.channel.request(self.version(), method, params, party).await
    }
}
