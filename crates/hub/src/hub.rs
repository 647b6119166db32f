//! Opens a home, puts the hub's parts together, and closes them again.

use std::{net::IpAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::future::join_all;
use somahub_config::{Config, Home, HomeError, Problem};
use somahub_dialects::{BadRequest, Dialect};
use somahub_identity::{Authenticator, Caller};
use somahub_kit::{
    memory::Budget,
    provider::{
        Answer, BoxFuture, BoxStream, Fault, Filter, Identity, Notice, Provider, Request, Status,
    },
    telemetry::{Kind, Record, Telemetry},
};
use somahub_store::{Audit, JournalError, Store, StoreError};
use somahub_wire::Json;

use crate::{
    Mode,
    builtins::{self, Builtins},
    call::{CallAudit, CallPath, Seals},
    credentials::ServerLogins,
    exit::{Exit, KeptResults},
    functions::FunctionApi,
    inbox::Inbox,
    mcp::McpApi,
    metrics::HubMetrics,
    resources::Links,
    search::ToolSearch,
    secrets::Secrets,
    snapshot::{Current, Snapshot},
    sources::{self, EditLog, Files, Launcher, Sources, Succession},
};

/// When the hub stops, a call in flight has its own timeout, but no longer than this.
pub const STOP_LIMIT: Duration = Duration::from_secs(300);

/// A handle to an open home. Clones share everything.
///
/// No part refers to this. It hands them out to whoever serves or administers the hub.
#[derive(Clone)]
pub struct Hub(Arc<Parts>);

struct Parts {
    home: Home,
    mode: Mode,
    store: Store,
    authenticator: Arc<Authenticator>,
    budget: Budget,
    current: Arc<Current>,
    inbox: Arc<Inbox>,
    logins: Arc<ServerLogins>,
    search: Arc<ToolSearch>,
    metrics: Arc<HubMetrics>,
    calls: Arc<CallPath>,
    exit: Arc<Exit>,
    sources: Arc<Sources>,
    mcp: McpApi,
    functions: FunctionApi,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Home(#[from] HomeError),
    #[error("{0}")]
    Config(Box<Problem>),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    pub tools: usize,
    pub servers_connected: usize,
    pub servers_total: usize,
}

impl Hub {
    /// Creates the home if need be, and never waits for a server. The caller holds the home's lock.
    pub async fn open(home: Home, mode: Mode) -> Result<Self, OpenError> {
        home.create()?;
        let seals = Seals::new(&home.admin_token()?);
        let store = Store::open(home.root()).await?;
        let authenticator = Arc::new(Authenticator::open(home.clone(), store.clone()).await?);
        let (mut files, edits) = Files::read(&home, mode).map_err(OpenError::Config)?;
        let current = Arc::new(Current::new(files.first_snapshot()));

        let inbox = Arc::new(Inbox::new(store.clone()));
        let logins = Arc::new(ServerLogins::default());
        let search = Arc::new(ToolSearch::new(&home, &store));
        let metrics = Arc::new(HubMetrics::default());
        let secrets = Arc::new(Secrets::new(authenticator.clone()));
        let (links, kept) = (Arc::new(Links::default()), Arc::new(KeptResults::default()));
        let exit = Arc::new(Exit::new(current.clone(), secrets.clone(), kept.clone()));
        let calls = Arc::new(CallPath {
            current: current.clone(),
            authenticator: authenticator.clone(),
            audit: CallAudit::new(store.audit().clone(), metrics.clone()),
            inbox: inbox.clone(),
            links: links.clone(),
            exit: exit.clone(),
            seals,
        });

        let builtins = Builtins::new(builtins::Uses {
            home: home.root().into(),
            store: store.clone(),
            current: Arc::downgrade(&current),
            calls: Arc::downgrade(&calls),
            inbox: inbox.clone(),
            search: search.clone(),
            kept,
        });
        let budget = Budget::default();
        let launcher = Launcher {
            home: home.clone(),
            mode,
            store: store.clone(),
            logins: logins.clone(),
            secrets,
            budget: budget.clone(),
            current: current.clone(),
        };
        let succession = Succession::open(
            home.clone(),
            store.clone(),
            authenticator.clone(),
            inbox.clone(),
            &mut files,
        )
        .await?;
        let followers =
            sources::Followers { search: search.clone(), inbox: inbox.clone(), succession };
        current.get().settings.telemetry.emit(Record::new(Kind::ServerStart, crate::NAME));
        let edit_log = EditLog::open(home.clone(), store.clone(), current.clone()).await?;
        let sources = Sources::start((files, edits), edit_log, builtins, launcher, followers).await;

        let mcp = McpApi {
            current: current.clone(),
            authenticator: authenticator.clone(),
            audit: store.audit().clone(),
            calls: calls.clone(),
            exit: exit.clone(),
            links,
        };
        let functions = FunctionApi {
            budget: budget.clone(),
            current: current.clone(),
            audit: store.audit().clone(),
            calls: calls.clone(),
            exit: exit.clone(),
        };
        Ok(Self(Arc::new(Parts {
            home,
            mode,
            store,
            authenticator,
            budget,
            current,
            inbox,
            logins,
            search,
            metrics,
            calls,
            exit,
            sources,
            mcp,
            functions,
        })))
    }

    pub fn home(&self) -> &Home {
        &self.0.home
    }

    pub fn mode(&self) -> Mode {
        self.0.mode
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    pub fn audit(&self) -> &Audit {
        self.0.store.audit()
    }

    /// Whether calls can be served and audited.
    pub fn readiness(&self) -> Result<(), JournalError> {
        self.audit().journal().check()
    }

    pub fn authenticator(&self) -> &Authenticator {
        &self.0.authenticator
    }

    /// The one bound on the messages that are being read from servers, and from and to clients.
    pub fn budget(&self) -> &Budget {
        &self.0.budget
    }

    pub fn current(&self) -> &Current {
        &self.0.current
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.0.current.get()
    }

    pub fn inbox(&self) -> &Inbox {
        &self.0.inbox
    }

    pub fn logins(&self) -> &ServerLogins {
        &self.0.logins
    }

    pub fn search(&self) -> &ToolSearch {
        &self.0.search
    }

    pub fn calls(&self) -> &CallPath {
        &self.0.calls
    }

    pub fn sources(&self) -> &Arc<Sources> {
        &self.0.sources
    }

    /// The last `config.yaml` that could be read.
    pub fn config(&self) -> Arc<Config> {
        self.snapshot().settings.config.clone()
    }

    /// As the config now sets it up, for events that only the front door sees.
    pub fn telemetry(&self) -> Telemetry {
        self.snapshot().settings.telemetry.clone()
    }

    /// The holder of a token, if its agent exists.
    pub fn agent_for(&self, token: &str, address: Option<IpAddr>) -> Option<Arc<Identity>> {
        let identity = self.0.authenticator.agent(token, address)?;
        self.0.current.peek().view_of(&identity).is_ok().then_some(identity)
    }

    /// Whether an identity's token and agent still exist.
    pub fn is_current(&self, identity: &Identity) -> bool {
        Caller::of(identity).is_some_and(|caller| self.0.authenticator.is_current(caller.proof()))
            && self.0.current.peek().view_of(identity).is_ok()
    }

    /// Whether `/mcp/servers/<name>` exists for this agent.
    pub fn has_server(&self, caller: &Identity, name: &str) -> bool {
        let snapshot = self.0.current.peek();
        snapshot.view_of(caller).is_ok_and(|view| view.reachable_server(name).is_some())
    }

    /// The body that `GET /v1/tools` answers with.
    pub async fn function_tools(&self, caller: &Identity, dialect: Dialect) -> Json {
        self.0.functions.tools(caller, dialect).await
    }

    /// Runs a model's calls side by side. Each gets a result, whatever went wrong with it.
    pub async fn function_calls(
        &self,
        caller: &Arc<Identity>,
        dialect: Dialect,
        body: Bytes,
    ) -> Result<Json, BadRequest> {
        self.0.functions.calls(caller, dialect, body).await
    }

    /// Takes the hub's secrets out of it, as out of all that goes to an agent.
    pub fn redact(&self, json: &mut Json) {
        self.0.exit.redaction(None).json(json);
    }

    /// In Prometheus's text format.
    pub fn metrics(&self) -> String {
        self.0.metrics.encode(&self.snapshot(), &self.0.inbox, self.audit())
    }

    pub fn summary(&self) -> Summary {
        let snapshot = self.snapshot();
        let connected = snapshot.catalogue.servers().filter(|server| server.is_connected());
        let config = &snapshot.settings.config;
        Summary {
            tools: snapshot.operator.tools().count(),
            servers_connected: connected.count(),
            servers_total: config.servers.len() + config.parked.len(),
        }
    }

    /// Lets calls in flight finish, stops every server, and moves the journal into the database.
    pub async fn shutdown(&self) {
        self.shutdown_within(STOP_LIMIT).await;
    }

    /// For a caller that has spent some of [`STOP_LIMIT`] already.
    pub async fn shutdown_within(&self, limit: Duration) {
        self.0.inbox.close();
        let retiring = self.0.sources.stop().await;
        if tokio::time::timeout(limit, join_all(retiring)).await.is_err() {
            tracing::warn!("some calls were still running when the hub had to stop");
        }
        self.0.logins.settle().await;
        let telemetry = self.telemetry();
        telemetry.emit(Record::new(Kind::ServerStop, crate::NAME));
        telemetry.flush().await;
        if let Err(error) = self.0.store.close().await {
            tracing::error!(%error, "the audit was not flushed; the next start recovers it");
        }
    }
}

impl Provider for Hub {
    fn serve(&self, request: Request) -> BoxFuture<'_, Result<Answer, Fault>> {
        self.0.mcp.serve(request)
    }

    fn listen(&self, caller: Arc<Identity>, filter: Filter) -> BoxStream<'static, Notice> {
        self.0.mcp.listen(caller, filter)
    }

    fn status(&self) -> Status {
        match self.readiness() {
            Ok(()) => Status::Running,
            Err(JournalError::Closed) => Status::Stopped,
            Err(_) => Status::Error,
        }
    }
}
