//! How long to wait after a failure. There is no clock or I/O here: the supervisor does the waiting.

use std::time::Duration;

use super::health::State;
use crate::error::Error;

/// This many faults in a row open the breaker.
const OPENS_AT: u32 = 3;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const OPEN_RETRY: Duration = Duration::from_secs(60);
const PARKED_RETRY: Duration = Duration::from_secs(300);
/// With the handshake that follows, a server that is back answers a call within 5 s.
const PROBE_INTERVAL: Duration = Duration::from_secs(4);
/// A connection that lasted this long was no crash loop.
const STABLE_AFTER: Duration = Duration::from_secs(10);

/// Counts a server's own faults, never an agent's bad arguments.
#[derive(Debug, Default)]
pub(super) struct Breaker {
    failed_connects: u32,
    /// Faults after a good handshake. Only an answered call clears them, or a server that falls
    /// over at every call would never trip the breaker.
    strikes: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Pause {
    pub(super) state: State,
    /// When to try again unasked.
    pub(super) retry: Duration,
    /// When a call may bring that forward.
    pub(super) probe: Duration,
}

impl Breaker {
    pub(super) fn failures(&self) -> u32 {
        self.failed_connects.saturating_add(self.strikes)
    }

    pub(super) fn connected(&mut self) {
        self.failed_connects = 0;
    }

    pub(super) fn answered(&mut self) {
        self.strikes = 0;
    }

    /// A call failed by the server's fault, on a connection that still stands. Returns whether that
    /// is one too many, in which case the connection is to be given up as [`Breaker::lost`].
    pub(super) fn is_last_strike(&mut self) -> bool {
        let is_last = self.strikes >= OPENS_AT - 1;
        self.strikes += u32::from(!is_last);
        is_last
    }

    /// `jitter` is from 0 to 1.
    pub(super) fn not_connected(&mut self, error: &Error, jitter: f64) -> Pause {
        self.failed_connects = self.failed_connects.saturating_add(1);
        self.pause(error, jitter)
    }

    pub(super) fn lost(&mut self, error: &Error, lasted: Duration, jitter: f64) -> Pause {
        if lasted >= STABLE_AFTER && error.status().is_none() {
            self.strikes = 0;
        }
        // Forgetting a session is no fault.
        self.strikes = self.strikes.saturating_add(u32::from(!matches!(error, Error::Stale)));
        let pause = self.pause(error, jitter);
        if self.strikes >= OPENS_AT || error.needs_operator() {
            return pause;
        }
        Pause { state: State::Pending, retry: self.backoff(jitter), probe: Duration::ZERO }
    }

    fn pause(&self, error: &Error, jitter: f64) -> Pause {
        let state = match error {
            Error::Disabled => State::Disabled,
            _ if error.needs_login() => State::NeedsAuth,
            _ => State::Failed,
        };
        let (retry, probe) = match error {
            _ if error.needs_operator() => (PARKED_RETRY, PARKED_RETRY),
            // That is also what a laptop without a network is told.
            Error::UnknownHost(_) => (PARKED_RETRY, PROBE_INTERVAL),
            _ => (self.backoff(jitter), PROBE_INTERVAL),
        };
        Pause { state, retry, probe: probe.min(retry) }
    }

    fn backoff(&self, jitter: f64) -> Duration {
        match self.failures() {
            OPENS_AT.. => OPEN_RETRY.mul_f64(1.0 + 0.2 * jitter),
            failures => {
                (FIRST_RETRY * (1 << failures.saturating_sub(1))).mul_f64(0.8 + 0.4 * jitter)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CredentialError;

    fn pause(state: State, retry_ms: u64, probe_ms: u64) -> Pause {
        Pause {
            state,
            retry: Duration::from_millis(retry_ms),
            probe: Duration::from_millis(probe_ms),
        }
    }

    #[test]
    fn the_wait_doubles_with_jitter_until_the_breaker_opens() {
        let (mut breaker, refused) = (Breaker::default(), Error::Unreachable("refused".into()));
        assert_eq!(breaker.not_connected(&refused, 0.0), pause(State::Failed, 800, 800));
        assert_eq!(breaker.not_connected(&refused, 1.0), pause(State::Failed, 2400, 2400));
        assert_eq!(breaker.not_connected(&refused, 0.0), pause(State::Failed, 60_000, 4000));
        assert_eq!(breaker.not_connected(&refused, 1.0), pause(State::Failed, 72_000, 4000));
    }

    #[test]
    fn what_will_not_pass_by_itself_is_probed_slowly() {
        let login = CredentialError::NeedsLogin("log in".into()).into();
        let cases = [
            (login, pause(State::NeedsAuth, 300_000, 300_000)),
            (Error::Unusable("no variable".into()), pause(State::Failed, 300_000, 300_000)),
            (Error::UnknownHost("no host".into()), pause(State::Failed, 300_000, 4000)),
        ];
        for (error, expected) in cases {
            assert_eq!(Breaker::default().not_connected(&error, 0.5), expected, "{error}");
        }
    }

    #[test]
    fn a_crash_loop_opens_the_breaker_and_rare_crashes_do_not() {
        for (lasted, third) in [(1, State::Failed), (3600, State::Pending)] {
            let (mut breaker, crash) = (Breaker::default(), Error::Lost("crash".into()));
            let states = [(); 3].map(|()| {
                breaker.connected();
                breaker.lost(&crash, Duration::from_secs(lasted), 0.5).state
            });
            assert_eq!(states, [State::Pending, State::Pending, third]);
        }
    }
}
