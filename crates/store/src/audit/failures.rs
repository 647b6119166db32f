//! Counts failed attempts to authenticate, so that each is in a row and a flood makes few rows.
//!
//! The first from an address gets its row at once. Later ones share rows, at intervals that double.

use std::{
    mem,
    net::IpAddr,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::json;

use super::{
    call::Outcome,
    journal::{Journal, Note},
};

/// Addresses beyond these are counted together.
const MAX_SOURCES: usize = 32;
const FIRST_WAIT: Duration = Duration::from_secs(1);
/// Also how long a source must be quiet to be forgotten.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AuthFailure {
    /// A wrong token or code on the login page.
    Login,
    /// A request with a token that is unknown, revoked, expired or not good for its route.
    Token,
}

#[derive(Default)]
pub(super) struct Failures(Mutex<Vec<Source>>);

struct Source {
    failure: AuthFailure,
    address: Option<IpAddr>,
    /// Since the last row.
    count: u64,
    /// When that was written, and how long the next must wait.
    last_row: Option<(Instant, Duration)>,
}

impl Failures {
    pub(super) fn count(&self, failure: AuthFailure, address: Option<IpAddr>) {
        let mut sources = self.0.lock();
        let find =
            |address| sources.iter().position(|it| (it.failure, it.address) == (failure, address));
        let address = address.filter(|_| sources.len() < MAX_SOURCES || find(address).is_some());
        match find(address) {
            Some(index) => sources[index].count += 1,
            None => sources.push(Source { failure, address, count: 1, last_row: None }),
        }
    }

    /// Writes the rows that are due.
    pub(super) fn write_due(&self, journal: &Journal) {
        let now = Instant::now();
        let mut due = Vec::new();
        self.0.lock().retain_mut(|source| {
            let (written, wait) = source.last_row.unwrap_or((now, Duration::ZERO));
            if source.count == 0 {
                return now < written + LONGEST_WAIT;
            }
            if now >= written + wait {
                source.last_row = Some((now, (wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT)));
                due.push(Source { count: mem::take(&mut source.count), ..*source });
            }
            true
        });
        due.iter().for_each(|source| source.write(journal));
    }

    pub(super) fn write_all(&self, journal: &Journal) {
        let sources = mem::take(&mut *self.0.lock());
        sources.iter().filter(|source| source.count > 0).for_each(|source| source.write(journal));
    }
}

impl Source {
    fn write(&self, journal: &Journal) {
        let Self { failure, address, count, .. } = *self;
        let plural = if count == 1 { "" } else { "s" };
        let (action, what) = match failure {
            AuthFailure::Login => ("auth.login-failed", format!("failed login{plural}")),
            AuthFailure::Token => ("auth.bad-token", format!("request{plural} with a bad token")),
        };
        let from = address.map_or("other addresses".into(), |address| address.to_string());
        journal.note(Note {
            action,
            summary: &format!("{count} {what} from {from}"),
            details: json!({"count": count}),
            outcome: Outcome::Denied,
            address,
        });
    }
}
