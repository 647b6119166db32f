//! The task that connects one instance, keeps it connected, and reports how it is doing.

use std::{
    future::pending,
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, SystemTime},
};

use somahub_kit::{
    provider::Notice,
    runtime::{self, Instant},
};
use somahub_wire::Method;
use tokio::sync::{mpsc, oneshot};

use super::{
    breaker::{Breaker, Pause},
    common::Common,
    health::{Health, Stage, State, Trouble},
    instance::{Command, Instance},
    upkeep::{End, Live},
};
use crate::{
    Instances, Target, Transport,
    connection::{self, Connection, Memory},
    context::Owner,
    error::Error,
};

/// Some clients list once and never again, so tools stay listed through an outage this long.
const WITHDRAW_AFTER: Duration = Duration::from_secs(300);

struct Supervisor {
    instance: Arc<Instance>,
    common: Arc<Common>,
    commands: mpsc::UnboundedReceiver<Command>,
    breaker: Breaker,
    memory: Memory,
    withdraw_at: Option<Instant>,
    /// Those who wait for the end of the next attempt.
    callers: Vec<oneshot::Sender<Result<Arc<Connection>, Error>>>,
    operators: Vec<oneshot::Sender<()>>,
}

enum Phase {
    Connecting,
    Connected(Live),
    /// Stopped for lack of use.
    Idle,
    Waiting {
        error: Error,
        pause: Pause,
    },
    Retired,
}

/// What a call that needs a connection is told.
enum Reception<'a> {
    /// To wait for the attempt that is under way.
    Join,
    Use(&'a Arc<Connection>),
    /// To fail at once, or from the given moment to start an attempt.
    Refuse(&'a Error, Instant),
    Wake,
}

enum Interruption {
    Wanted,
    Reconnect,
    Tripped(Error),
    Retire,
}

/// Starts an instance. It connects once the one that it `replaces`, and the server's own
/// predecessors, have ended.
pub(super) fn start(
    common: &Arc<Common>,
    owner: Owner,
    replaces: Option<Arc<Instance>>,
) -> Arc<Instance> {
    let (instance, commands) = Instance::new(&common.server, &common.listeners, owner);
    let (breaker, memory, withdraw_at, callers, operators) = Default::default();
    let mut supervisor = Supervisor {
        instance: Arc::clone(&instance),
        common: Arc::clone(common),
        commands,
        breaker,
        memory,
        withdraw_at,
        callers,
        operators,
    };
    let is_disabled = common.settings().target == Target::Disabled;
    if is_disabled {
        supervisor.commands.close();
    }
    runtime::spawn(common.supervisors.track_future(async move {
        let _ended = supervisor.instance.ended.clone().drop_guard();
        for predecessor in &supervisor.common.predecessors {
            predecessor.wait().await;
        }
        if let Some(replaced) = replaces {
            replaced.ended.cancelled().await;
        }
        if !is_disabled {
            supervisor.run().await;
        }
    }));
    instance
}

impl Supervisor {
    async fn run(mut self) {
        let mut phase = Phase::Connecting;
        loop {
            phase = match phase {
                Phase::Connecting if self.instance.is_retired() => Phase::Retired,
                Phase::Connecting => Box::pin(self.connect()).await,
                Phase::Connected(live) => self.keep(live).await,
                Phase::Idle => self.sleep().await,
                Phase::Waiting { error, pause } => self.wait(&error, pause).await,
                Phase::Retired => break,
            };
        }
        self.report(|health| health.first_attempt = false);
        self.instance.requests.wait().await;
    }

    async fn connect(&mut self) -> Phase {
        let (instance, common) = (Arc::clone(&self.instance), Arc::clone(&self.common));
        let (mut memory, mut opened) = (self.memory, None);
        let attempt = async {
            let connection = connection::open(&instance.context, &mut memory).await;
            let connection = Arc::new(connection.map_err(|error| (Stage::Handshake, error))?);
            opened = Some(Arc::clone(&connection));
            Live::prepare(connection, &instance, &common)
                .await
                .map_err(|error| (Stage::List, error))
        };
        let outcome = self.attend(Reception::Join, attempt).await;
        self.memory = memory;
        if let (Some(connection), false) = (opened, matches!(outcome, Ok(Ok(_)))) {
            connection.close().await;
        }
        let (phase, reply) = match outcome {
            Err(interruption) => return self.obey(&interruption),
            Ok(Ok(live)) => {
                let connection = Arc::clone(&live.connection);
                self.report_connected(&connection);
                (Phase::Connected(live), Ok(connection))
            }
            Ok(Err((stage, error))) => {
                let pause = self.breaker.not_connected(&error, runtime::random_fraction());
                self.report_trouble(stage, &error, &pause);
                (Phase::Waiting { error: error.clone(), pause }, Err(error))
            }
        };
        self.callers.drain(..).for_each(|caller| _ = caller.send(reply.clone()));
        self.operators.clear();
        phase
    }

    async fn keep(&mut self, live: Live) -> Phase {
        let (instance, common) = (Arc::clone(&self.instance), Arc::clone(&self.common));
        let (since, connection) = (Instant::now(), Arc::clone(&live.connection));
        let end = self.attend(Reception::Use(&connection), live.keep(&instance, &common)).await;
        instance.connection.store(None);
        drop(live);
        let mut lost = |stage, error| {
            let pause = self.breaker.lost(&error, since.elapsed(), runtime::random_fraction());
            self.report_trouble(stage, &error, &pause);
            Phase::Waiting { error, pause }
        };
        let next = match end {
            Ok(End::Lost(stage, error)) => lost(stage, error),
            Err(Interruption::Tripped(error)) => lost(Stage::Call, error),
            Ok(End::Unused) => Phase::Idle,
            Err(interruption) => self.obey(&interruption),
        };
        // Calls on streamable HTTP do not depend on each other: the session ends after the last.
        // A process must be gone before the next starts, as it may hold a port or a lock.
        if connection.transport() != Transport::StreamableHttp || matches!(next, Phase::Retired) {
            connection.close().await;
        }
        next
    }

    async fn sleep(&mut self) -> Phase {
        self.report(|health| health.idle = true);
        let mut wanted = self.instance.wanted.clone();
        let subscribed = async { _ = wanted.wait_for(|wanted| !wanted.uris.is_empty()).await };
        match self.attend(Reception::Wake, subscribed).await {
            Ok(()) => Phase::Connecting,
            Err(interruption) => self.obey(&interruption),
        }
    }

    async fn wait(&mut self, error: &Error, pause: Pause) -> Phase {
        let reception = Reception::Refuse(error, Instant::now() + pause.probe);
        let outcome = self.attend(reception, runtime::sleep(pause.retry)).await;
        self.report(|health| health.next_try = None);
        outcome.map_or_else(|interruption| self.obey(&interruption), |()| Phase::Connecting)
    }

    /// Runs `work` while answering commands, until it ends or one of them ends the phase.
    async fn attend<T>(
        &mut self,
        reception: Reception<'_>,
        work: impl Future<Output = T>,
    ) -> Result<T, Interruption> {
        let (instance, mut work) = (Arc::clone(&self.instance), pin!(work));
        let left_over = std::mem::take(&mut self.callers).into_iter().map(Command::Connect);
        let outcomes: Vec<_> = left_over.map(|command| self.handle(command, &reception)).collect();
        outcomes.into_iter().collect::<Result<(), _>>()?;
        loop {
            let flood = instance.health.borrow().flood;
            tokio::select! {
                biased;
                () = instance.requests.wait() => return Err(Interruption::Retire),
                Some(command) = self.commands.recv() => self.handle(command, &reception)?,
                output = &mut work => return Ok(output),
                () = moment(self.withdraw_at) => {
                    self.withdraw_at = None;
                    self.report(|health| health.listed = false);
                }
                () = instance.context.throttle().change_from(flood) => self.report(|_| {}),
            }
        }
    }

    fn handle(&mut self, command: Command, reception: &Reception<'_>) -> Result<(), Interruption> {
        match (command, reception) {
            (Command::Connect(caller), Reception::Join) => {
                self.callers.retain(|caller| !caller.is_closed());
                self.callers.push(caller);
            }
            (Command::Connect(caller), Reception::Use(connection)) if !connection.is_broken() => {
                _ = caller.send(Ok(Arc::clone(connection)));
            }
            // The loss is about to be noticed, and the phase after it is the one to answer.
            (Command::Connect(caller), Reception::Use(_)) => self.callers.push(caller),
            (Command::Connect(caller), Reception::Refuse(error, until))
                if Instant::now() < *until =>
            {
                _ = caller.send(Err(Error::clone(error)));
            }
            (Command::Connect(caller), _) => {
                self.callers.push(caller);
                return Err(Interruption::Wanted);
            }
            (Command::Reconnect(operator), _) => {
                self.operators.push(operator);
                return Err(Interruption::Reconnect);
            }
            (Command::Strike(error), Reception::Use(_)) => {
                if self.breaker.is_last_strike() {
                    return Err(Interruption::Tripped(error));
                }
                let trouble = Trouble::new(&error, Stage::Call, &self.instance.context);
                self.report(|health| health.trouble = Some(trouble));
            }
            (Command::Strike(_), _) => {}
            (Command::Answered, _) => {
                self.breaker.answered();
                if let Reception::Use(_) = reception {
                    self.report(|health| health.trouble = None);
                }
            }
        }
        Ok(())
    }

    fn obey(&mut self, interruption: &Interruption) -> Phase {
        match interruption {
            Interruption::Retire => return Phase::Retired,
            Interruption::Reconnect => {
                (self.breaker, self.memory) = Default::default();
                self.report(|health| health.state = State::Pending);
            }
            Interruption::Wanted | Interruption::Tripped(_) => {}
        }
        Phase::Connecting
    }

    fn report_connected(&mut self, connection: &Arc<Connection>) {
        self.instance.connection.store(Some(Arc::clone(connection)));
        self.breaker.connected();
        self.withdraw_at = None;
        let before = self.instance.health.borrow().clone();
        let (transport, version, now) =
            (connection.transport(), connection.version(), SystemTime::now());
        self.report(|health| {
            *health = Health {
                state: State::Connected,
                first_attempt: false,
                transport: Some(transport),
                version: Some(version),
                last_connected: Some(now),
                ..Health::starting(false)
            };
        });
        let (server, agent) = (&self.common.settings().name, self.instance.context.agent());
        tracing::info!(%server, agent, transport = transport.as_str(), %version, "mcp.hub.connected");
        // We keep no copy of these lists to compare, and they may have changed while it was away.
        if !before.first_attempt && !before.idle {
            let lists =
                [("prompts", Method::PromptsChanged), ("resources", Method::ResourcesChanged)];
            for (_, change) in lists.into_iter().filter(|(list, _)| connection.offers(list)) {
                self.instance.context.announce(Notice::new(change));
            }
        }
    }

    fn report_trouble(&mut self, stage: Stage, error: &Error, pause: &Pause) {
        let trouble = Trouble::new(error, stage, &self.instance.context);
        let before = self.instance.health.borrow().clone();
        if before.trouble.as_ref() != Some(&trouble) {
            let (server, agent) = (&self.common.settings().name, self.instance.context.agent());
            let (stage, cause) = (trouble.stage.as_str(), &trouble.message);
            tracing::warn!(%server, agent, stage, ?cause, "mcp.hub.connect_failed");
        }
        let is_new = before.state == State::Connected || before.trouble.is_none();
        // Where each agent has a login or values of its own, this instance may have none.
        let is_agents_affair =
            self.common.settings().instances != Instances::Shared && error.needs_operator();
        if is_agents_affair {
            self.withdraw_at = None;
        } else if is_new {
            self.withdraw_at = Some(Instant::now() + WITHDRAW_AFTER);
        }
        let now = SystemTime::now();
        self.report(|health| {
            health.state = pause.state;
            health.listed &=
                is_agents_affair || !matches!(pause.state, State::NeedsAuth | State::Disabled);
            (health.idle, health.first_attempt) = (false, false);
            health.since = if is_new { now } else { health.since };
            health.trouble = Some(trouble);
            health.next_try = Some(now + pause.retry);
        });
    }

    fn report(&self, change: impl FnOnce(&mut Health)) {
        let before = self.instance.health.borrow().clone();
        let mut health = before.clone();
        change(&mut health);
        health.failures = if health.trouble.is_some() { self.breaker.failures() } else { 0 };
        health.log_tail = self.instance.context.log_tail();
        health.flood = self.instance.context.throttle().flood();
        self.instance.has_strikes.store(self.breaker.failures() > 0, Relaxed);
        if health == before {
            return;
        }
        let owner = &self.instance.context.owner;
        if let (Some(flood), None, None) = (health.flood, before.flood, &owner.agent) {
            tracing::warn!(server = %self.common.settings().name, %flood, "mcp.hub.server_floods");
        }
        let tools_changed = health.listed != before.listed;
        // One session's trouble, such as a missing directory, is not its agent's.
        if !owner.is_session || health.state == State::Connected {
            self.common.update_agent(&self.instance, |state| state.health = health.clone());
        }
        self.instance.health.send_replace(health);
        if tools_changed {
            self.common.announce_tools(self.instance.context.agent());
        }
    }
}

async fn moment(at: Option<Instant>) {
    match at {
        Some(at) => tokio::time::sleep_until(at).await,
        None => pending().await,
    }
}
