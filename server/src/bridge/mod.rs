//! `somahub connect`: a stdio MCP server that forwards to the running hub.
//!
//! The library's door speaks to the client, in either era, and the hub is its [`Provider`].
//! Requests travel in a legacy HTTP session, the one kind that `per-session` servers can be tied to.

mod changes;
mod target;

use std::{env, sync::Arc, time::Duration};

use anyhow::Result;
use clap::Args;
use somahub_config::Home;
use somahub_gateway::{self as gateway, Conduit, ConduitError};
use somahub_kit::{
    door::{Door, Options},
    provider::{
        self, Answer, BoxFuture, BoxStream, Client, ErrorCategory, Failure, Fault, Filter,
        Identity, Notice, Provider, Request, Status,
    },
};
use somahub_policy::{AgentName, ServerName};
use somahub_wire::{Json, Object};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep, timeout},
};

use self::{changes::Changes, target::Target};
use crate::signals::StopSignals;

/// How long a request waits for a hub that is restarting.
const PATIENCE: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long the hub gets to end our sessions. Left alone, they expire.
const FAREWELL: Duration = Duration::from_secs(1);

#[derive(Args)]
#[group(id = "connect")]
#[command(after_help = "\
On the hub's machine, the agent's token is made on first use and kept in its folder. Elsewhere, set
SOMAHUB_URL and SOMAHUB_TOKEN, and for a self-signed hub SOMAHUB_CERT, the path of its certificate.")]
pub(crate) struct Arguments {
    /// The agent to be
    #[arg(long, value_name = "NAME")]
    agent: Option<AgentName>,
    /// Offer only this server, under its own names
    #[arg(long, value_name = "NAME")]
    server: Option<ServerName>,
}

pub(crate) async fn run(home: Home, Arguments { agent, server }: Arguments) -> Result<()> {
    let mut stop = StopSignals::new()?;
    let target = Arc::new(Target::find(home, agent, server)?);
    let bridge =
        Arc::new(Bridge { target, sessions: Mutex::default(), changes: Changes::default() });
    let door = Door::new(bridge.clone(), Options::default());
    tokio::select! {
        served = door.serve_stdio(Arc::default()) => served?,
        () = stop.next() => {}
    }
    timeout(FAREWELL, bridge.end_sessions()).await.ok();
    Ok(())
}

struct Bridge {
    target: Arc<Target>,
    /// One for each set of capabilities that the client has declared, which is nearly always one.
    sessions: Mutex<Vec<Arc<Session>>>,
    changes: Changes,
}

struct Session {
    hub: gateway::Target,
    capabilities: Json,
    conduit: Conduit,
}

impl Bridge {
    /// Repeats an attempt only while it is sure that nothing arrived.
    async fn forward(&self, request: &Request) -> Result<Answer, Fault> {
        let deadline = Instant::now() + PATIENCE;
        let (category, message) = loop {
            match self.try_forward(request).await {
                Ok(answer) => return Ok(answer),
                Err(ConduitError::Other(fault)) => return Err(fault),
                Err(ConduitError::Unauthorized) => {
                    let remedy = self.target.how_to_renew_token();
                    let message = format!("the hub refuses this agent's token; to go on, {remedy}");
                    break (ErrorCategory::Auth, message);
                }
                Err(cause) if Instant::now() >= deadline => {
                    let message = format!("cannot reach the hub, so nothing was sent: {cause}");
                    break (ErrorCategory::Gateway, message);
                }
                Err(_) => sleep(POLL_INTERVAL).await,
            }
        };
        Err(Failure::new(category, "bridge", message).not_sent().into())
    }

    async fn try_forward(&self, request: &Request) -> Result<Answer, ConduitError> {
        let session = self.session_for(&request.envelope.client).await?;
        // Or a change that the request causes, or that follows its list, could go untold.
        if let Some(subscribing) = self.changes.subscribing() {
            subscribing.await;
        }
        let outcome = session.conduit.forward(request).await;
        if let Err(ConduitError::SessionLost) = outcome {
            self.sessions.lock().await.retain(|other| !Arc::ptr_eq(other, &session));
        }
        outcome
    }

    async fn session_for(&self, client: &Client) -> Result<Arc<Session>, ConduitError> {
        let settings = self.target.settings()?;
        let mut sessions = self.sessions.lock().await;
        sessions.retain(|session| session.hub == settings.target);
        if let Some(session) = sessions.iter().find(|it| it.capabilities == client.capabilities) {
            return Ok(Arc::clone(session));
        }
        let (hub, capabilities) = (settings.target.clone(), client.capabilities.clone());
        let conduit = Conduit::open(settings, client, whereabouts()).await?;
        let session = Arc::new(Session { hub, capabilities, conduit });
        sessions.push(Arc::clone(&session));
        Ok(session)
    }

    /// Lets the hub stop these sessions' servers now.
    async fn end_sessions(&self) {
        for session in self.sessions.lock().await.drain(..) {
            session.conduit.close().await;
        }
    }
}

impl Provider for Bridge {
    fn serve(&self, request: Request) -> BoxFuture<'_, Result<Answer, Fault>> {
        Box::pin(async move { self.forward(&request).await })
    }

    fn listen(&self, _: Arc<Identity>, filter: Filter) -> BoxStream<'static, Notice> {
        self.changes.listen(&self.target, filter)
    }

    fn subscribing(&self) -> Option<BoxFuture<'static, ()>> {
        self.changes.subscribing()
    }

    fn status(&self) -> Status {
        Status::Running
    }
}

/// The `_meta` that tells the hub our working directory.
fn whereabouts() -> Object {
    match env::current_dir().unwrap_or_default().to_str() {
        None | Some("") => Object::new(),
        Some(folder) => Object::new().with(provider::Session::WORKING_DIRECTORY, folder),
    }
}
