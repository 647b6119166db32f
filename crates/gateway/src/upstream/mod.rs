//! A supervised server: connected in the background, mended when it breaks, and shared fairly.

mod breaker;
mod health;
mod instance;
mod listeners;
mod private;
mod supervisor;
mod upkeep;

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use compact_str::CompactString;
use futures_util::{StreamExt as _, future::join_all};
pub use health::{Health, Stage, State, Trouble};
use instance::Instance;
use listeners::Listeners;
use parking_lot::Mutex;
use private::Private;
use somahub_kit::{
    provider::{
        Answer, BoxFuture, BoxStream, Delivery, Fault, Filter, Identity, Notice, Provider, Request,
        Status,
    },
    runtime::{self, Instant},
};
use somahub_wire::Method;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use crate::{
    Catalogue, Instances, Settings, Target, Terms,
    context::{Context, Owner},
    deadline::Deadline,
    error::Error,
};

/// How long a list waits for a server of which nothing is known yet.
const FIRST_LIST_PATIENCE: Duration = Duration::from_secs(3);

/// One configured server. Clones share it, and dropping the last one retires it.
#[derive(Clone)]
pub struct Upstream(Arc<Inner>);

struct Inner {
    common: Arc<Common>,
    /// Serves everyone. Where agents have instances of their own, it only keeps the catalogue.
    shared: Arc<Instance>,
    private: Arc<Private>,
    started: Instant,
}

/// What the instances of one server have in common.
struct Common {
    settings: Arc<Settings>,
    catalogue: watch::Sender<Option<Arc<Catalogue>>>,
    listeners: Arc<Listeners>,
    shared_is_connected: AtomicBool,
    /// The owner of each private instance that is connected, the earliest first.
    connected_agents: Mutex<Vec<CompactString>>,
    supervisors: TaskTracker,
}

pub struct Dispatched {
    pub answer: Result<Answer, Fault>,
    /// The time spent waiting for other calls.
    pub queued: Duration,
    /// The time that the agent or its person took over the server's questions.
    pub asking: Duration,
}

impl Dispatched {
    fn at_once(answer: Result<Answer, Fault>) -> Self {
        Self { answer, queued: Duration::ZERO, asking: Duration::ZERO }
    }
}

impl Upstream {
    /// Connects in the background. Until then `stored`, from an earlier run, is the catalogue.
    pub fn start(settings: Settings, mut stored: Option<Catalogue>) -> Self {
        if let Some(stored) = &mut stored {
            stored.tools.retain(|tool| settings.tools.admits(&tool.name));
        }
        let common = Arc::new(Common {
            settings: Arc::new(settings),
            catalogue: watch::Sender::new(stored.map(Arc::new)),
            listeners: Arc::default(),
            shared_is_connected: AtomicBool::new(false),
            connected_agents: Mutex::default(),
            supervisors: TaskTracker::new(),
        });
        let shared = Instance::start(&common, Owner::default());
        Self(Arc::new(Inner { common, shared, private: Arc::default(), started: Instant::now() }))
    }

    pub fn settings(&self) -> &Settings {
        &self.0.common.settings
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.0.shared.health.subscribe()
    }

    /// The health of an agent's own instance, once it has one.
    pub fn agent_health(&self, agent: &str) -> Option<Health> {
        Some(self.0.private.get(agent)?.health.borrow().clone())
    }

    /// Whether the agent or one of its sessions has an instance of its own.
    pub fn has_instance_of(&self, agent: &str) -> bool {
        !self.0.private.all(Some(agent)).is_empty()
    }

    /// Changes only when its content does, and before the health says `Connected`.
    pub fn catalogue(&self) -> watch::Receiver<Option<Arc<Catalogue>>> {
        self.0.common.catalogue.subscribe()
    }

    /// The last lines that the server wrote for its operator.
    pub fn log_tail(&self) -> Vec<String> {
        self.0.shared.context.log_tail()
    }

    /// Waits for a server with no catalogue, but only in the first 3 s of its first attempt.
    pub async fn first_catalogue(&self) {
        let patience = FIRST_LIST_PATIENCE.saturating_sub(self.0.started.elapsed());
        if !patience.is_zero() && self.0.common.catalogue.borrow().is_none() {
            _ = runtime::timeout(patience, self.first_attempt()).await;
        }
    }

    /// [`Provider::serve`], with another timeout if one is given.
    pub async fn dispatch(&self, request: Request, timeout: Option<Duration>) -> Dispatched {
        self.dispatch_on(&request, Terms { timeout, ..Terms::default() }).await
    }

    /// [`Provider::serve`], on the caller's terms.
    pub async fn dispatch_on(&self, request: &Request, terms: Terms<'_>) -> Dispatched {
        let private = match self.admit(request) {
            Ok(private) => private,
            Err(error) => return self.refuse(error),
        };
        let instance = private.as_ref().unwrap_or(&self.0.shared);
        let _in_flight = instance.requests.token();
        if instance.is_retired() {
            return self.refuse(Error::Retired);
        }
        if Catalogue::answers(&request.envelope.method) {
            return Box::pin(self.describe(&request.envelope.method)).await;
        }
        let deadline = Deadline::new(terms.timeout.unwrap_or(self.settings().timeout));
        let mut queued = None;
        let outcome =
            deadline.limit(pin!(instance.call(request, terms, &deadline, &mut queued))).await;
        let answer = outcome.map_err(|error| {
            let error = match (error, deadline.delivery()) {
                (Error::Timeout(waited), _) if queued.is_none() => Error::NoTurn(waited),
                (error @ Error::Timeout(_), Delivery::Sent) => {
                    instance.doubt();
                    error
                }
                (error, _) => error,
            };
            error.into_fault(&instance.context, deadline.delivery())
        });
        let queued = queued.unwrap_or_else(|| deadline.elapsed());
        Dispatched { answer, queued, asking: deadline.excused() }
    }

    /// Forgets all failures and what was learned of the server, and waits for a new attempt.
    pub async fn reconnect(&self) -> Health {
        let private = self.0.private.all(None);
        let private = join_all(private.iter().map(|instance| instance.reconnect()));
        tokio::join!(self.0.shared.reconnect(), private).0
    }

    /// The same for one agent's instances. Its own is started if need be.
    pub async fn reconnect_agent(&self, agent: &str) -> Health {
        let Inner { common, private, .. } = &*self.0;
        if self.settings().instances == Instances::Shared {
            return self.reconnect().await;
        }
        let running = private.all(Some(agent));
        join_all(running.iter().map(|instance| instance.reconnect())).await;
        match private.get_or_start(common, agent, None) {
            Ok(instance) => first_attempt(instance.health.subscribe()).await,
            Err(_) => self.health().borrow().clone(),
        }
    }

    /// Stops an agent's own instances, once their calls have finished.
    pub fn retire_agent(&self, agent: &str) {
        self.0.private.retire_agent(agent);
    }

    /// Sends nothing from now on, not even what is waiting. The future, which need not be awaited,
    /// ends when the requests in flight have finished and every process and session is gone.
    pub fn retire(&self) -> impl Future<Output = ()> + Send + use<> {
        self.0.retire();
        let supervisors = self.0.common.supervisors.clone();
        async move { supervisors.wait().await }
    }

    async fn first_attempt(&self) -> Health {
        first_attempt(self.health()).await
    }

    /// The caller's own instance, if this request is to go to one.
    fn admit(&self, request: &Request) -> Result<Option<Arc<Instance>>, Error> {
        let settings = self.settings();
        settings.check_tool(request)?;
        let session = match settings.instances {
            Instances::Shared => return Ok(None),
            _ if Catalogue::answers(&request.envelope.method) => return Ok(None),
            Instances::PerAgent => None,
            Instances::PerSession => request.envelope.client.session.as_ref(),
        };
        self.0.private.get_or_start(&self.0.common, &request.caller.name, session).map(Some)
    }

    fn refuse(&self, error: Error) -> Dispatched {
        let fault = error.into_fault(&self.0.shared.context, Delivery::NotSent);
        Dispatched::at_once(Err(fault))
    }

    async fn describe(&self, method: &Method) -> Dispatched {
        let known = || self.0.common.catalogue.borrow().clone();
        if known().is_none()
            && let Err(error) = self.0.shared.connect().await
        {
            return self.refuse(error);
        }
        let is_withdrawn = *method == Method::ListTools && !self.0.shared.health.borrow().listed;
        let catalogue = known().filter(|_| !is_withdrawn).unwrap_or_default();
        Dispatched::at_once(Ok(catalogue.answer(method, &self.settings().name)))
    }
}

impl Provider for Upstream {
    fn serve(&self, request: Request) -> BoxFuture<'_, Result<Answer, Fault>> {
        Box::pin(async move { self.dispatch_on(&request, Terms::default()).await.answer })
    }

    fn listen(&self, caller: Arc<Identity>, filter: Filter) -> BoxStream<'static, Notice> {
        let Inner { common, private, .. } = &*self.0;
        let Settings { instances, target, .. } = self.settings();
        let needs_instance =
            !filter.resource_subscriptions.is_empty() && *target != Target::Disabled;
        let audience = (*instances != Instances::Shared).then(|| caller.name.clone());
        let listening = common.listeners.add(audience, filter);
        if needs_instance && *instances == Instances::PerAgent {
            _ = private.get_or_start(common, &caller.name, None);
        }
        listening.boxed()
    }

    fn status(&self) -> Status {
        match self.0.shared.health.borrow().state {
            _ if self.0.shared.is_retired() => Status::Stopped,
            State::Connected => Status::Running,
            State::Pending | State::Disabled => Status::Stopped,
            State::Failed | State::NeedsAuth => Status::Error,
        }
    }
}

impl Inner {
    fn retire(&self) {
        self.shared.retire();
        self.private.retire();
        self.common.supervisors.close();
        self.common.listeners.end_all();
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.retire();
    }
}

impl Common {
    fn set_connected(&self, agent: &str, is_connected: bool) {
        let mut agents = self.connected_agents.lock();
        if is_connected {
            agents.push(agent.into());
        } else if let Some(position) = agents.iter().rposition(|other| other == agent) {
            agents.remove(position);
        }
    }

    fn has_connected_agent(&self) -> bool {
        !self.connected_agents.lock().is_empty()
    }

    fn publish(&self, mut catalogue: Arc<Catalogue>, from: &Context) {
        if let Some(agent) = from.agent() {
            // One agent's list stands in, and only where the shared instance cannot give one.
            let is_first = self.connected_agents.lock().first().is_none_or(|first| first == agent);
            if !is_first || self.shared_is_connected.load(Relaxed) {
                return;
            }
            // Its own may speak of its account, and every agent would read them.
            Arc::make_mut(&mut catalogue).instructions =
                self.catalogue.borrow().as_ref().and_then(|shared| shared.instructions.clone());
        }
        let old = self.catalogue.borrow().clone();
        if old.as_ref() == Some(&catalogue) {
            return;
        }
        let server = &self.settings.name;
        for tool in &catalogue.skipped {
            tracing::warn!(%server, tool = ?tool.name, reason = ?tool.reason, "mcp.hub.tool_skipped");
        }
        for warning in &catalogue.warnings {
            tracing::warn!(%server, warning, "mcp.hub.list_incomplete");
        }
        let tools_changed = old.as_ref().is_none_or(|old| old.tools != catalogue.tools);
        if tools_changed && old.is_some() {
            tracing::info!(%server, tools = catalogue.tools.len(), "mcp.hub.relist_changed");
        }
        self.catalogue.send_replace(Some(catalogue));
        if tools_changed {
            self.listeners.tell(None, &Notice::new(Method::ToolsChanged));
        }
    }
}

async fn first_attempt(mut health: watch::Receiver<Health>) -> Health {
    _ = health.wait_for(|health| !health.first_attempt).await;
    health.borrow().clone()
}

/// Connects once, lists, and stops the server again.
pub async fn probe(settings: Settings) -> Result<Arc<Catalogue>, Box<Health>> {
    let upstream = Upstream::start(settings, None);
    let health = upstream.first_attempt().await;
    let catalogue = upstream.catalogue().borrow().clone();
    upstream.retire().await;
    catalogue.ok_or_else(|| Box::new(health))
}
