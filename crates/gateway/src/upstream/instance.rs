//! One process or session of a server, as its callers see it.
//!
//! While it is connected, a call touches nothing of the supervisor's. Only a call that finds no
//! connection sends it a command.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use arc_swap::ArcSwapOption;
use somahub_kit::{
    provider::{Answer, Notice, Request},
    runtime::{self, Instant},
};
use somahub_wire::Method;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Common, Health, supervisor::Supervisor};
use crate::{
    Target, Terms,
    connection::{Connection, Wanted},
    context::{Context, Owner},
    deadline::Deadline,
    error::Error,
    queue::Queue,
};

/// How long a call waits for the server to hear of a subscription that was made before it.
const SUBSCRIPTION_PATIENCE: Duration = Duration::from_secs(2);

/// How often one call reads the tools again, for a server that keeps announcing changes.
const MAX_RELISTS: u32 = 3;

pub(super) struct Instance {
    pub(super) context: Arc<Context>,
    pub(super) connection: ArcSwapOption<Connection>,
    pub(super) health: watch::Sender<Health>,
    /// A retired instance is stopped once the requests that hold a token have finished.
    pub(super) requests: TaskTracker,
    retired: CancellationToken,
    pub(super) tools_changed: Arc<Notify>,
    pub(super) wanted: watch::Receiver<Wanted>,
    /// The revision of `wanted` that the present connection has subscribed to.
    pub(super) subscribed: watch::Sender<Option<u64>>,
    /// Whether the breaker wants to hear of the next answered call.
    pub(super) has_strikes: AtomicBool,
    calls: Queue,
    /// Lists, completions and tasks do not wait behind a long call.
    lookups: Queue,
    commands: mpsc::UnboundedSender<Command>,
}

pub(super) enum Command {
    Connect(oneshot::Sender<Result<Arc<Connection>, Error>>),
    /// The sender is dropped when the attempt has ended.
    Reconnect(oneshot::Sender<()>),
    Strike(Error),
    Answered,
}

impl Instance {
    pub(super) fn start(common: &Arc<Common>, owner: Owner) -> Arc<Self> {
        let settings = &common.settings;
        let tools_changed = Arc::new(Notify::new());
        let wanted = common.listeners.wanted_by(owner.agent.clone());
        let on_change = {
            let (listeners, agent) = (Arc::clone(&common.listeners), owner.agent.clone());
            let tools_changed = Arc::clone(&tools_changed);
            move |notice: Notice| match notice.method {
                // Listeners are told once the list has been read, and only if it differs.
                Method::ToolsChanged => tools_changed.notify_one(),
                _ => listeners.tell(agent.as_deref(), &notice),
            }
        };
        let is_disabled = settings.target == Target::Disabled;
        let (commands, inbox) = mpsc::unbounded_channel();
        let instance = Arc::new(Self {
            context: Context::new(Arc::clone(settings), owner, on_change),
            connection: ArcSwapOption::empty(),
            health: watch::Sender::new(Health::starting(is_disabled)),
            requests: TaskTracker::new(),
            retired: CancellationToken::new(),
            tools_changed,
            wanted,
            subscribed: watch::Sender::new(None),
            has_strikes: AtomicBool::new(false),
            calls: Queue::new(settings.parallel),
            lookups: Queue::new(true),
            commands,
        });
        if !is_disabled {
            let supervisor = Supervisor::new(Arc::clone(&instance), Arc::clone(common), inbox);
            runtime::spawn(common.supervisors.track_future(supervisor.run()));
        }
        instance
    }

    /// `queued` is set once the request has its turn.
    pub(super) async fn call(
        &self,
        request: &Request,
        terms: Terms<'_>,
        deadline: &Deadline,
        queued: &mut Option<Duration>,
    ) -> Result<Answer, Error> {
        let queue =
            if request.envelope.method.may_need_input() { &self.calls } else { &self.lookups };
        let _turn = self.unless_retired(queue.turn(&request.caller.name)).await?;
        *queued = Some(deadline.elapsed());
        let clearance = || {
            if self.is_retired() { Err(Error::Retired) } else { Ok(()) }
        };
        let (mut may_resend, mut relists) = (true, 1..MAX_RELISTS);
        loop {
            let connection = self.connect().await?;
            if *self.subscribed.borrow() < Some(self.wanted.borrow().revision) {
                Box::pin(self.catch_up_with_subscriptions()).await;
            }
            let outcome = connection.call(request, terms, deadline, &clearance).await;
            match &outcome {
                Err(Error::Outdated) if relists.next().is_some() => continue,
                Err(error) if error.allows_resend() && std::mem::take(&mut may_resend) => continue,
                Err(error) if error.status().is_some_and(|status| status.is_server_error()) => {
                    _ = self.commands.send(Command::Strike(error.clone()));
                }
                Ok(_) | Err(Error::Rpc(_)) if self.has_strikes.load(Relaxed) => {
                    _ = self.commands.send(Command::Answered);
                }
                _ => {}
            }
            return outcome;
        }
    }

    /// A call that timed out says nothing certain about the server, so a ping is to tell.
    pub(super) fn doubt(&self) {
        if let Some(connection) = &*self.connection.load() {
            connection.doubt();
        }
    }

    pub(super) async fn connect(&self) -> Result<Arc<Connection>, Error> {
        if let Some(connection) = self.connection.load_full().filter(|known| !known.is_broken()) {
            return Ok(connection);
        }
        let (reply, replied) = oneshot::channel();
        _ = self.commands.send(Command::Connect(reply));
        let unsupervised = |_| match self.context.settings.target {
            Target::Disabled => Err(Error::Disabled),
            _ => Err(Error::Retired),
        };
        Box::pin(self.unless_retired(async { replied.await.unwrap_or_else(unsupervised) })).await
    }

    /// Nothing more is sent, and the requests that wait are turned away. Those that run may finish.
    pub(super) fn retire(&self) {
        self.requests.close();
        self.retired.cancel();
    }

    pub(super) fn is_retired(&self) -> bool {
        self.requests.is_closed()
    }

    async fn unless_retired<T>(
        &self,
        waiting: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::select! {
            biased;
            outcome = waiting => outcome,
            () = self.retired.cancelled() => Err(Error::Retired),
        }
    }

    /// Takes effect at once. The future ends when the attempt has.
    pub(super) fn reconnect(&self) -> impl Future<Output = Health> + use<> {
        let ((reply, ended), health) = (oneshot::channel(), self.health.subscribe());
        _ = self.commands.send(Command::Reconnect(reply));
        async move {
            _ = ended.await;
            health.borrow().clone()
        }
    }

    /// `None` while a request runs.
    pub(super) fn idle_since(&self) -> Option<Instant> {
        Some(self.calls.idle_since()?.max(self.lookups.idle_since()?))
    }

    pub(super) async fn catch_up_with_subscriptions(&self) {
        let (revision, mut subscribed) =
            (self.wanted.borrow().revision, self.subscribed.subscribe());
        let caught_up =
            async { _ = subscribed.wait_for(|applied| *applied >= Some(revision)).await };
        _ = runtime::timeout(SUBSCRIPTION_PATIENCE, caught_up).await;
    }
}
