//! One process or session of a server, as its callers see it.
//!
//! While it is connected, a call touches nothing of the supervisor's. Only a call that finds no
//! connection sends it a command.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use arc_swap::ArcSwapOption;
use futures_util::FutureExt as _;
use somahub_kit::{
    provider::{Answer, Delivery, Notice, Request},
    runtime::{self, Instant},
};
use somahub_wire::Method;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::health::Health;
use crate::{
    Target, Terms,
    connection::{Connection, Wanted},
    context::{Context, Owner, Server},
    deadline::Deadline,
    error::Error,
    listeners::Listeners,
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
    /// Cancelled once its process or session is gone for good.
    pub(super) ended: CancellationToken,
    /// Whether it was started only to list an agent's tools, and has not been called since.
    pub(super) is_on_standby: AtomicBool,
    pub(super) retuned: Notify,
    pub(super) tools_changed: Arc<Notify>,
    pub(super) wanted: watch::Receiver<Wanted>,
    /// The revision of `wanted` that the present connection has subscribed to.
    pub(super) subscribed: watch::Sender<Option<u64>>,
    /// Whether the breaker wants to hear of the next answered call.
    pub(super) has_strikes: AtomicBool,
    /// How often calls had to wait for the server to get over one that was given up.
    recoveries: AtomicU64,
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
    /// It does nothing until a supervisor takes its commands.
    pub(super) fn new(
        server: &Arc<Server>,
        listeners: &Arc<Listeners>,
        owner: Owner,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Command>) {
        let settings = server.settings.load();
        let tools_changed = Arc::new(Notify::new());
        let wanted = listeners.wanted_by(owner.agent.clone());
        let on_change = {
            let (listeners, agent) = (Arc::clone(listeners), owner.agent.clone());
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
            is_on_standby: AtomicBool::new(owner.agent.is_some()),
            context: Context::new(Arc::clone(server), owner, on_change),
            connection: ArcSwapOption::empty(),
            health: watch::Sender::new(Health::starting(is_disabled)),
            requests: TaskTracker::new(),
            retired: CancellationToken::new(),
            ended: CancellationToken::new(),
            retuned: Notify::new(),
            tools_changed,
            wanted,
            subscribed: watch::Sender::new(None),
            has_strikes: AtomicBool::new(false),
            recoveries: AtomicU64::new(0),
            calls: Queue::new(settings.parallel),
            lookups: Queue::new(true),
            commands,
        });
        (instance, inbox)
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
        let recoveries = self.recoveries.load(Relaxed);
        let _turn = self.unless_retired(queue.turn(&request.caller.name)).await?;
        *queued = Some(deadline.elapsed());
        let clearance = || {
            if self.is_retired() { Err(Error::Retired) } else { Ok(()) }
        };
        let (mut may_resend, mut relists) = (true, 1..MAX_RELISTS);
        loop {
            let connection = self.connect().await?;
            if queue.is_serial() && connection.may_be_busy() {
                *queued = None;
                Box::pin(self.recover(&connection)).await?;
                *queued = Some(deadline.elapsed());
                continue;
            }
            // Another call used up this one's time, and what is sent must be waited for.
            if self.recoveries.load(Relaxed) != recoveries {
                deadline.renew();
            }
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
    pub(super) fn note_timeout(&self, delivery: Delivery) {
        if let Some(connection) = &*self.connection.load()
            && (delivery == Delivery::Sent || connection.may_be_busy())
        {
            connection.doubt();
        }
    }

    async fn recover(&self, connection: &Connection) -> Result<(), Error> {
        self.unless_retired(connection.wait_until_free().map(Ok)).await?;
        self.recoveries.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Has the tools read again, also where that takes waking the server.
    pub(super) fn relist(&self) {
        self.context.announce(Notice::new(Method::ToolsChanged));
        _ = self.commands.send(Command::Connect(oneshot::channel().0));
    }

    pub(super) async fn connect(&self) -> Result<Arc<Connection>, Error> {
        if let Some(connection) = self.connection.load_full().filter(|known| !known.is_broken()) {
            return Ok(connection);
        }
        let (reply, replied) = oneshot::channel();
        _ = self.commands.send(Command::Connect(reply));
        let unsupervised = |_| match self.context.settings().target {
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
