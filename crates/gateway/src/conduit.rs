//! One client's requests, passed to a server as they are.
//!
//! There is no catalogue, queue, timeout or retry here. It is for a server that has those itself,
//! such as a hub, and its owner decides when to try again.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::StreamExt as _;
use http::StatusCode;
use somahub_kit::provider::{Answer, BoxStream, Client, Delivery, Fault, Filter, Notice, Request};
use somahub_wire::{Method, Object, Version, meta};
use tokio::sync::watch;

use crate::{
    Catalogue, Relay, Settings, Terms,
    connection::{self, Connection, Memory},
    context::{Context, Owner, Server},
    deadline::Deadline,
    error::{CLEARED, Error},
    listeners::Listeners,
};

/// A legacy session, in which the server sees the client's own name and capabilities.
pub struct Conduit {
    connection: Connection,
    context: Arc<Context>,
}

/// A server's changes, over one modern stream however many listen, and across its restarts.
#[derive(Default)]
pub struct Subscriptions {
    listeners: Arc<Listeners>,
    /// The revision of what is wanted that the server has heard of.
    applied: watch::Sender<Option<u64>>,
    has_followed: AtomicBool,
}

/// Divided by what has to happen next. After all but the last, nothing has run.
#[derive(Debug, thiserror::Error)]
pub enum ConduitError {
    #[error("{0}")]
    Unreachable(String),
    #[error("it no longer knows this session")]
    SessionLost,
    #[error("it refuses the token")]
    Unauthorized,
    #[error(transparent)]
    Other(Fault),
}

impl Conduit {
    /// `meta` goes with `initialize`.
    pub async fn open(
        settings: Settings,
        client: &Client,
        meta: Object,
    ) -> Result<Self, ConduitError> {
        let mut introduction = Object::new().with("capabilities", client.capabilities.clone());
        if let Some(info) = &client.info {
            introduction.set("clientInfo", info.clone());
        }
        if !meta.is_empty() {
            introduction.set(meta::KEY, meta);
        }
        let (protocol, relay) =
            (Some(Version::LATEST_LEGACY), Relay { sampling: true, roots: true });
        let server = Server::new(Settings { protocol, relay, ..settings });
        let context = Context::new(server, Owner { introduction, ..Owner::default() }, drop);
        Ok(Self { connection: connect(&context).await?, context })
    }

    /// Dropping the future cancels the request.
    pub async fn forward(&self, request: &Request) -> Result<Answer, ConduitError> {
        if request.envelope.method == Method::Discover {
            let description = self.connection.describe(Catalogue::default());
            return Ok(description.answer(&Method::Discover, &self.context.settings().name));
        }
        let deadline = Deadline::new(Duration::MAX);
        let outcome = self.connection.call(request, Terms::default(), &deadline, CLEARED).await;
        outcome.map_err(|error| ConduitError::new(error, &self.context, deadline.delivery()))
    }

    /// Ends the session.
    pub async fn close(&self) {
        self.connection.close().await;
    }
}

impl Subscriptions {
    /// Hears nothing unless [`Subscriptions::follow`] runs.
    pub fn listen(&self, filter: Filter) -> BoxStream<'static, Notice> {
        self.listeners.add(None, filter).boxed()
    }

    /// Ends once the server has heard of all that is listened for now.
    pub fn in_place(&self) -> impl Future<Output = ()> + Send + use<> {
        let wanted = Some(self.listeners.wanted_by(None).borrow().revision);
        let mut applied = self.applied.subscribe();
        async move { _ = applied.wait_for(|applied| *applied >= wanted).await }
    }

    /// Stays subscribed until the stream is lost. From the second time on, it first tells of every
    /// list, since anything may have changed in between.
    pub async fn follow(&self, settings: Settings) -> Result<(), ConduitError> {
        let server = Server::new(Settings { protocol: Some(Version::LATEST), ..settings });
        let listeners = Arc::clone(&self.listeners);
        let tell = move |notice| listeners.tell(None, &notice);
        let mut connection = connect(&Context::new(server, Owner::default(), tell)).await?;
        connection.expect_every_change();
        let connection = Arc::new(connection);
        let catch_up = async {
            self.in_place().await;
            if self.has_followed.swap(true, Relaxed) {
                connection.announce_gap();
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = connection.doubted() => {}
            () = catch_up => {}
            never = connection.follow_changes(self.listeners.wanted_by(None), &self.applied) => match never {},
        }
        self.applied.send_replace(None);
        Ok(())
    }

    /// Ends the streams of those who listen.
    pub fn end(&self) {
        self.listeners.end_all();
    }
}

impl ConduitError {
    fn new(error: Error, context: &Context, delivery: Delivery) -> Self {
        match error {
            Error::Stale => Self::SessionLost,
            Error::Unreachable(cause) | Error::UnknownHost(cause) => {
                Self::Unreachable(context.scrub(&cause))
            }
            _ if error.status() == Some(StatusCode::UNAUTHORIZED) => Self::Unauthorized,
            _ => Self::Other(error.into_fault(context, delivery)),
        }
    }
}

async fn connect(context: &Arc<Context>) -> Result<Connection, ConduitError> {
    let opened = Box::pin(connection::open(context, &mut Memory::default())).await;
    opened.map_err(|error| ConduitError::new(error, context, Delivery::NotSent))
}
