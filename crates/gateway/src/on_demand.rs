//! An HTTP server as a provider, with nothing running between requests.
//!
//! This is the gateway for edge runtimes, which stop a program once it has answered. It connects
//! when first asked and again after a failure, and so hears of no changes.

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::{StreamExt as _, stream};
use parking_lot::Mutex;
use somahub_kit::{
    provider::{
        Answer, BoxFuture, BoxStream, Fault, Filter, Identity, Notice, Provider, Request, Status,
    },
    runtime::Instant,
};

use crate::{
    Catalogue, Settings, Terms,
    connection::{self, Connection, Memory},
    context::{Context, Owner, Server},
    deadline::Deadline,
    error::{CLEARED, Error},
    queue::Queue,
};

/// A list that is older than this is read again.
const CATALOGUE_LIFETIME: Duration = Duration::from_secs(300);

/// `instances` and `idle_stop` do not apply: there is one connection, for all callers.
/// On wasm32, calls always overlap.
pub struct OnDemand {
    context: Arc<Context>,
    queue: Queue,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    memory: Memory,
    connected: Option<Connected>,
    has_failed: bool,
}

#[derive(Clone)]
struct Connected {
    connection: Arc<Connection>,
    catalogue: Arc<Catalogue>,
    listed_at: Instant,
}

impl OnDemand {
    pub fn new(mut settings: Settings) -> Self {
        // workerd cancels a request that is woken by another, so calls cannot queue at the edge.
        settings.parallel |= cfg!(target_arch = "wasm32");
        let queue = Queue::new(settings.parallel);
        let context = Context::new(Server::new(settings), Owner::default(), drop);
        Self { context, queue, state: Mutex::default() }
    }

    async fn answer(&self, request: &Request, deadline: &Deadline) -> Result<Answer, Error> {
        let settings = self.context.settings();
        settings.check_tool(request)?;
        let method = &request.envelope.method;
        if Catalogue::answers(method) {
            return Ok(self.connect().await?.catalogue.answer(method, &settings.name));
        }
        let _turn = self.queue.turn(&request.caller.name).await?;
        let send = async || {
            let connection = self.connect().await?.connection;
            connection.call(request, Terms::default(), deadline, CLEARED).await
        };
        match send().await {
            Err(error) if error.allows_resend() => send().await,
            outcome => outcome,
        }
    }

    /// Callers that come together each connect. An edge runtime does not let one request wait for
    /// the I/O of another.
    async fn connect(&self) -> Result<Connected, Error> {
        let (known, mut memory) = {
            let state = self.state.lock();
            (state.connected.clone().filter(|known| !known.connection.is_broken()), state.memory)
        };
        let outcome = match known {
            Some(known) if known.listed_at.elapsed() < CATALOGUE_LIFETIME => return Ok(known),
            _ => Box::pin(self.open(known, &mut memory)).await,
        };
        *self.state.lock() =
            State { memory, has_failed: outcome.is_err(), connected: outcome.clone().ok() };
        outcome
    }

    async fn open(
        &self,
        known: Option<Connected>,
        memory: &mut Memory,
    ) -> Result<Connected, Error> {
        let listed = async |connection: Arc<Connection>| {
            let catalogue = connection.list(None).await?;
            Ok(Connected { connection, catalogue, listed_at: Instant::now() })
        };
        if let Some(known) = known
            && let Ok(renewed) = listed(known.connection).await
        {
            return Ok(renewed);
        }
        listed(Arc::new(connection::open(&self.context, memory).await?)).await
    }
}

impl Provider for OnDemand {
    fn serve(&self, request: Request) -> BoxFuture<'_, Result<Answer, Fault>> {
        Box::pin(async move {
            let deadline = Deadline::new(self.context.settings().timeout);
            let outcome = deadline.limit(pin!(self.answer(&request, &deadline))).await;
            outcome.map_err(|error| error.into_fault(&self.context, deadline.delivery()))
        })
    }

    fn listen(&self, _: Arc<Identity>, _: Filter) -> BoxStream<'static, Notice> {
        stream::pending().boxed()
    }

    fn status(&self) -> Status {
        match &*self.state.lock() {
            State { has_failed: true, .. } => Status::Error,
            State { connected: Some(_), .. } => Status::Running,
            State { connected: None, .. } => Status::Stopped,
        }
    }
}
