//! Limits how fast a server is read while it sends what answers no request.
//!
//! Nothing is dropped. A server that is read more slowly blocks in its own write, so its flood
//! takes neither our time nor the machine's.

use std::{
    fmt,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use parking_lot::Mutex;
use somahub_kit::runtime::{self, Instant};
use somahub_wire::Method;
use tokio::sync::Notify;

/// 10,000 messages or 40 MB a second.
const COST_OF_MESSAGE: Duration = Duration::from_micros(100);
const COST_OF_BYTE: Duration = Duration::from_nanos(25);
/// A busy server is not a flooding one, so each request pays for this many messages.
const MESSAGES_A_REQUEST: u32 = 16;
/// After a quiet time, this much is read at once.
const BURST: Duration = Duration::from_secs(1);
/// A debt is slept off in one piece, since timers are coarse and waking has a price.
const SHORTEST_PAUSE: Duration = Duration::from_millis(4);
/// A flood is over when the reading has not paused for this long.
const OVER_AFTER: Duration = Duration::from_secs(10);

/// What a server sends faster than it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flood {
    /// Output that is not MCP, or that answers no request.
    Output,
    Stderr,
    Progress,
    Logs,
    /// Other notifications, and requests of its own.
    Messages,
}

pub(crate) struct Throttle {
    state: Mutex<State>,
    /// Since the last charge.
    requests: AtomicU32,
    flood_began: Notify,
}

struct State {
    /// How long it takes, from the last charge, to pay for all that was read.
    debt: Duration,
    charged: Instant,
    /// With the time of its last pause.
    flood: Option<(Flood, Instant)>,
}

impl Flood {
    pub(crate) fn of(method: &Method) -> Self {
        match method {
            Method::Progress => Self::Progress,
            Method::Log => Self::Logs,
            _ => Self::Messages,
        }
    }
}

impl fmt::Display for Flood {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Output => "output that is not MCP",
            Self::Stderr => "lines on stderr",
            Self::Progress => "progress notifications",
            Self::Logs => "log messages",
            Self::Messages => "notifications or requests",
        })
    }
}

impl Throttle {
    pub(crate) fn new() -> Self {
        let state = State { debt: Duration::ZERO, charged: Instant::now(), flood: None };
        Self { state: Mutex::new(state), requests: 0.into(), flood_began: Notify::new() }
    }

    pub(crate) fn count_request(&self) {
        self.requests.fetch_add(1, Relaxed);
    }

    /// To be awaited between reading a message of this length and reading on.
    pub(crate) async fn pay(&self, kind: Flood, length: usize) {
        if let Some(pause) = self.charge(kind, length) {
            Box::pin(runtime::sleep(pause)).await;
        }
        // One read may bring thousands of lines, and others share this thread.
        #[cfg(not(target_arch = "wasm32"))]
        tokio::task::coop::consume_budget().await;
    }

    pub(crate) fn flood(&self) -> Option<Flood> {
        self.state.lock().flood_at(Instant::now())
    }

    /// Returns once [`Throttle::flood`] is no longer `known`.
    pub(crate) async fn change_from(&self, known: Option<Flood>) {
        loop {
            let began = self.flood_began.notified();
            match self.flood() {
                now if now != known => return,
                Some(_) => runtime::sleep(OVER_AFTER / 10).await,
                None => began.await,
            }
        }
    }

    fn charge(&self, kind: Flood, length: usize) -> Option<Duration> {
        let cost = COST_OF_MESSAGE + COST_OF_BYTE * u32::try_from(length).unwrap_or(u32::MAX);
        let (now, mut state) = (Instant::now(), self.state.lock());
        let earned = COST_OF_MESSAGE * MESSAGES_A_REQUEST * self.requests.swap(0, Relaxed);
        let paid = now.saturating_duration_since(state.charged) + earned;
        (state.debt, state.charged) = (state.debt.saturating_sub(paid) + cost, now);
        let pause = state.debt.saturating_sub(BURST);
        if pause < SHORTEST_PAUSE {
            return None;
        }
        let ongoing = state.flood_at(now);
        state.flood = Some((ongoing.unwrap_or(kind), now));
        if ongoing.is_none() {
            self.flood_began.notify_waiters();
        }
        Some(pause)
    }
}

impl State {
    fn flood_at(&self, now: Instant) -> Option<Flood> {
        let (kind, paused) = self.flood?;
        (now.saturating_duration_since(paused) < OVER_AFTER).then_some(kind)
    }
}
