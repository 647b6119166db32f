//! A supervised server: connected in the background, mended when it breaks, and shared fairly.

mod breaker;
mod common;
mod health;
mod instance;
mod private;
mod supervisor;
mod upkeep;

use std::{collections::BTreeMap, pin::pin, sync::Arc, time::Duration};

pub use common::AgentState;
use common::Common;
use compact_str::CompactString;
use futures_util::{StreamExt as _, future::join_all};
pub use health::{Health, Stage, State, Trouble};
use instance::Instance;
use private::{Private, Visit};
use somahub_kit::{
    provider::{
        Answer, BoxFuture, BoxStream, Delivery, Fault, Filter, Identity, Notice, Provider, Request,
        Status,
    },
    runtime,
};
use somahub_wire::Method;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use crate::{
    Catalogue, Instances, Settings, Target, Terms,
    context::{Owner, Server},
    deadline::Deadline,
    error::Error,
};

/// One configured server. Clones share it, and dropping the last one retires it.
#[derive(Clone)]
pub struct Upstream(Arc<Inner>);

struct Inner {
    common: Arc<Common>,
    /// Serves everyone. Where agents have instances of their own, it only lists the tools for
    /// those whose own have not.
    shared: Arc<Instance>,
    private: Arc<Private>,
}

pub struct Dispatched {
    pub answer: Result<Answer, Fault>,
    /// The time spent waiting for other calls.
    pub queued: Duration,
    /// The time that the agent or its person took over the server's questions.
    pub asking: Duration,
}

/// How far a request got, which is wanted also when it is cut short.
#[derive(Default)]
struct Passage<'a> {
    visit: Option<Visit<'a>>,
    /// Set once it has its turn.
    queued: Option<Duration>,
}

impl Dispatched {
    fn at_once(answer: Result<Answer, Fault>) -> Self {
        Self { answer, queued: Duration::ZERO, asking: Duration::ZERO }
    }
}

impl Upstream {
    /// Connects in the background. Until then `stored`, from an earlier run, is the catalogue.
    pub fn start(settings: Settings, stored: Option<Catalogue>) -> Self {
        Self::start_after([], settings, stored)
    }

    /// Starts a server in the place of others, which the caller is to retire.
    ///
    /// A process may hold a port or a lock, so theirs end before this one's start. Calls wait.
    pub fn start_after<'a>(
        predecessors: impl IntoIterator<Item = &'a Self>,
        settings: Settings,
        mut stored: Option<Catalogue>,
    ) -> Self {
        if let Some(stored) = &mut stored {
            stored.tools.retain(|tool| settings.tools.admits(&tool.name));
        }
        let is_remote = |settings: &Settings| matches!(settings.target, Target::Http(_));
        let predecessors = (predecessors.into_iter())
            .filter(|old| !is_remote(&settings) && !is_remote(&old.settings()))
            .map(|old| old.0.common.supervisors.clone())
            .collect();
        let common = Arc::new(Common {
            server: Server::new(settings),
            catalogue: watch::Sender::new(stored.map(Arc::new)),
            agents: watch::Sender::default(),
            listeners: Arc::default(),
            supervisors: TaskTracker::new(),
            predecessors,
        });
        let shared = supervisor::start(&common, Owner::default(), None);
        let private = Private::new(Arc::clone(&common));
        Self(Arc::new(Inner { common, shared, private }))
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.0.common.settings()
    }

    /// Takes over what needs no restart: the two timeouts, `idle_stop` and `tools`.
    pub fn retune(&self, settings: &Settings) {
        let Inner { common, shared, private, .. } = &*self.0;
        let old = common.server.settings.rcu(|old| old.retuned(settings));
        for instance in private.all(None).iter().chain([shared]) {
            if old.idle_stop != settings.idle_stop {
                instance.retuned.notify_one();
            }
            if old.tools != settings.tools {
                instance.relist();
            }
        }
    }

    /// The shared instance's.
    pub fn health(&self) -> watch::Receiver<Health> {
        self.0.shared.health.subscribe()
    }

    /// For each agent that has had an instance of its own.
    pub fn agents(&self) -> watch::Receiver<BTreeMap<CompactString, AgentState>> {
        self.0.common.agents.subscribe()
    }

    /// The shared instance's, unless only an agent's own is connected.
    pub fn best_health(&self) -> Health {
        let (shared, agents) =
            (self.0.shared.health.borrow().clone(), self.0.common.agents.borrow());
        let own = agents.values().map(|agent| &agent.health);
        let working = own.filter(|own| own.state == State::Connected && shared.state != own.state);
        working.max_by_key(|own| own.last_connected).cloned().unwrap_or(shared)
    }

    /// The shared instance's. It changes only when its content does, and before the health says
    /// `Connected`.
    pub fn catalogue(&self) -> watch::Receiver<Option<Arc<Catalogue>>> {
        self.0.common.catalogue.subscribe()
    }

    /// The last lines that the server wrote for its operator.
    pub fn log_tail(&self) -> Vec<String> {
        self.0.shared.context.log_tail()
    }

    /// [`Provider::serve`], on the caller's terms.
    pub async fn dispatch(&self, request: &Request, terms: Terms<'_>) -> Dispatched {
        let settings = self.settings();
        let _in_flight = self.0.shared.requests.token();
        let deadline = Deadline::new(terms.timeout.unwrap_or(settings.timeout));
        let mut passage = Passage::default();
        let outcome = match Catalogue::answers(&request.envelope.method) {
            _ if self.0.shared.is_retired() => Err(Error::Retired),
            true => return Dispatched::at_once(Box::pin(self.describe(request)).await),
            false => {
                let sending = self.send(request, &settings, terms, &deadline, &mut passage);
                deadline.limit(pin!(sending)).await
            }
        };
        let Passage { visit, queued } = passage;
        let answer = outcome.map_err(|mut error| {
            let instance = visit.as_ref().map_or(&self.0.shared, |visit| &visit.instance);
            if let Error::Timeout(waited) = error {
                instance.note_timeout(deadline.delivery());
                error = if queued.is_some() { error } else { Error::NoTurn(waited) };
            }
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
        if self.settings().instances == Instances::Shared {
            return self.reconnect().await;
        }
        let running = self.0.private.all(Some(agent));
        join_all(running.iter().map(|instance| instance.reconnect())).await;
        self.start_agent(agent).await
    }

    /// Has an agent's own instance list its tools, with no call. The future need not be awaited.
    pub fn start_agent(&self, agent: &str) -> impl Future<Output = Health> + Send + use<> {
        let has_own = self.settings().instances != Instances::Shared;
        let own = has_own.then(|| self.0.private.own(agent).ok()).flatten();
        first_attempt(own.as_ref().unwrap_or(&self.0.shared).health.subscribe())
    }

    /// Has an agent's instances start anew when next used, once their running calls have finished.
    pub fn restart_agent(&self, agent: &str) {
        self.0.private.all(Some(agent)).iter().for_each(|instance| instance.retire());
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

    async fn send<'a>(
        &'a self,
        request: &Request,
        settings: &Settings,
        terms: Terms<'_>,
        deadline: &Deadline,
        Passage { visit, queued }: &mut Passage<'a>,
    ) -> Result<Answer, Error> {
        settings.check_tool(request)?;
        let instance = match settings.instances {
            Instances::Shared => &self.0.shared,
            _ => &visit.insert(self.visit(request).await?).instance,
        };
        instance.call(request, terms, deadline, queued).await
    }

    /// The caller's own instance.
    async fn visit(&self, Request { caller, envelope, .. }: &Request) -> Result<Visit<'_>, Error> {
        let is_per_session = self.settings().instances == Instances::PerSession;
        let session = envelope.client.session.as_ref().filter(|_| is_per_session);
        self.0.private.visit(&caller.name, session).await
    }

    /// Answers from a catalogue, and connects only where there is none yet.
    async fn describe(&self, request: &Request) -> Result<Answer, Fault> {
        let Inner { common, shared, .. } = &*self.0;
        let (catalogue, is_listed) = match self.own_catalogue(request).await {
            Some(own) => own,
            None => {
                if common.catalogue_for(None).is_none() {
                    let refuse =
                        |error: Error| error.into_fault(&shared.context, Delivery::NotSent);
                    shared.connect().await.map_err(refuse)?;
                }
                (common.catalogue_for(None).unwrap_or_default(), shared.health.borrow().listed)
            }
        };
        let method = &request.envelope.method;
        let is_withdrawn = *method == Method::ListTools && !is_listed;
        let catalogue = if is_withdrawn { Arc::default() } else { catalogue };
        Ok(catalogue.answer(method, &self.settings().name))
    }

    /// With whether its tools are to be listed now.
    async fn own_catalogue(&self, request: &Request) -> Option<(Arc<Catalogue>, bool)> {
        let known = || {
            let AgentState { catalogue, health } = self.0.common.agent(&request.caller.name)?;
            Some((catalogue?, health.listed))
        };
        let Settings { instances, timeout, .. } = *self.settings();
        if instances != Instances::Shared && known().is_none() {
            let connecting = async { self.visit(request).await?.instance.connect().await };
            _ = runtime::timeout(timeout, connecting).await;
        }
        known()
    }
}

impl Provider for Upstream {
    fn serve(&self, request: Request) -> BoxFuture<'_, Result<Answer, Fault>> {
        Box::pin(async move { self.dispatch(&request, Terms::default()).await.answer })
    }

    fn listen(&self, caller: Arc<Identity>, filter: Filter) -> BoxStream<'static, Notice> {
        let Inner { common, private, .. } = &*self.0;
        let Settings { instances, target, .. } = &*self.settings();
        let needs_instance =
            !filter.resource_subscriptions.is_empty() && *target != Target::Disabled;
        let audience = (*instances != Instances::Shared).then(|| caller.name.clone());
        let listening = common.listeners.add(audience, filter);
        if needs_instance && *instances == Instances::PerAgent {
            _ = private.own(&caller.name);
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

async fn first_attempt(mut health: watch::Receiver<Health>) -> Health {
    _ = health.wait_for(|health| !health.first_attempt).await;
    health.borrow().clone()
}

/// Connects once, lists, and stops the server again.
pub async fn probe(settings: Settings) -> Result<Arc<Catalogue>, Box<Health>> {
    let upstream = Upstream::start(settings, None);
    let health = first_attempt(upstream.health()).await;
    let catalogue = upstream.catalogue().borrow().clone();
    upstream.retire().await;
    catalogue.ok_or_else(|| Box::new(health))
}
