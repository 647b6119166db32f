//! The open connections: who has them, and which must go for lack of room or of progress.
//!
//! Strangers and admitted callers have room of their own, so neither can crowd the other out. A new
//! stranger displaces the oldest, and a caller displaces one of the party that has the most.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::activity::{Activity, Wait};

pub(super) const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// The most requests at once on an HTTP/2 connection.
pub(super) const MAX_STREAMS: u32 = 200;

const HEAD_TIME: Duration = Duration::from_secs(10);
const TRANSFER_PAUSE: Duration = Duration::from_secs(60);
/// Longer than clients keep an idle connection, so that it is never closed under a request that is
/// on its way.
const IDLE_TIME: Duration = Duration::from_secs(300);
/// Stands for all three once the server is stopping.
const CLOSING_PAUSE: Duration = Duration::from_secs(2);

const MAX_STRANGERS: usize = 1_024;
/// A stranger's connection takes the room of this many HTTP/2 requests.
const CONNECTION_WEIGHT: usize = 4;

/// Changes when the connection is to end after its responses. When it closes, so must the connection.
pub(super) type Orders = watch::Receiver<()>;

/// By number, so the oldest is first.
type Entries = BTreeMap<u64, Entry>;

pub(super) struct Roster {
    max_strangers: usize,
    max_admitted: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    strangers: Entries,
    strangers_weight: usize,
    parties: HashMap<CompactString, Entries>,
    admitted: usize,
    last_number: u64,
    is_closing: bool,
}

struct Entry {
    activity: Arc<Activity>,
    orders: watch::Sender<()>,
    /// For the client, since it last made progress.
    waited: Duration,
    weight: usize,
}

/// A connection's place in the roster.
#[derive(Debug)]
pub(super) struct Place {
    pub(super) activity: Arc<Activity>,
    roster: Weak<Roster>,
    number: u64,
    party: OnceLock<CompactString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("callers have reached the limit of {0} connections, and you have the most; close some")]
pub struct TooManyConnections(usize);

impl Roster {
    pub(super) fn new(max_connections: usize) -> Self {
        let max_strangers = (max_connections / 4).clamp(1, MAX_STRANGERS);
        let max_admitted = max_connections.saturating_sub(max_strangers).max(1);
        Self { max_strangers, max_admitted, state: Mutex::default() }
    }

    pub(super) fn enter(self: &Arc<Self>) -> (Arc<Place>, Orders) {
        let (activity, (orders, obeyed)) = (Arc::new(Activity::new()), watch::channel(()));
        let entry = Entry { activity: activity.clone(), orders, waited: Duration::ZERO, weight: 0 };
        let mut state = self.state.lock();
        state.last_number += 1;
        let number = state.last_number;
        state.strangers.insert(number, entry);
        state.weigh(number, CONNECTION_WEIGHT, self.max_strangers * CONNECTION_WEIGHT);
        let (roster, party) = (Arc::downgrade(self), OnceLock::new());
        (Arc::new(Place { activity, roster, number, party }), obeyed)
    }

    /// Closes the connections that have waited too long for their clients.
    pub(super) fn sweep(&self) {
        let State { strangers, strangers_weight, parties, admitted, is_closing, .. } =
            &mut *self.state.lock();
        // Or a stranger could hold up the end by reading slowly.
        strangers.retain(|_, entry| entry.is_in_time(*is_closing, !*is_closing));
        for entries in parties.values_mut() {
            entries.retain(|_, entry| entry.is_in_time(*is_closing, true));
        }
        parties.retain(|_, entries| !entries.is_empty());
        *strangers_weight = strangers.values().map(|entry| entry.weight).sum();
        *admitted = parties.values().map(Entries::len).sum();
    }

    /// Tells each connection to end after its responses. Those with nothing to answer end now.
    pub(super) fn close(&self) {
        let State { strangers, parties, is_closing, .. } = &mut *self.state.lock();
        *is_closing = true;
        for entries in parties.values_mut().chain([strangers]) {
            entries.values_mut().for_each(|entry| {
                entry.waited = Duration::ZERO;
                entry.orders.send_replace(());
            });
        }
    }
}

impl State {
    fn weigh(&mut self, stranger: u64, more: usize, limit: usize) {
        let Some(entry) = self.strangers.get_mut(&stranger) else { return };
        // A connection that is alone is never too heavy.
        let more = more.min((MAX_STREAMS as usize).min(limit).saturating_sub(entry.weight));
        entry.weight += more;
        self.strangers_weight += more;
        while self.strangers_weight > limit
            && let Some(oldest) = self.strangers.keys().next().copied()
        {
            self.take_stranger(oldest);
        }
    }

    fn take_stranger(&mut self, number: u64) -> Option<Entry> {
        self.strangers.remove(&number).inspect(|entry| self.strangers_weight -= entry.weight)
    }

    /// Closes the longest idle connection of the party that has the most, or else its newest. But
    /// no party's new connection cuts off a call of its own.
    fn make_room_for(&mut self, party: &str) -> Option<()> {
        let parties = self.parties.iter_mut();
        let (name, entries) = parties.max_by_key(|(name, all)| (all.len(), *name == party))?;
        let idleness = |entry: &Entry| entry.activity.wait().map(|_| entry.waited);
        let (&number, entry) = entries.iter().max_by_key(|(_, entry)| idleness(entry))?;
        if name == party && entry.activity.wait() != Some(Wait::NextRequest) {
            return None;
        }
        entries.remove(&number);
        self.admitted -= 1;
        Some(())
    }
}

impl Entry {
    fn is_in_time(&mut self, is_closing: bool, progress_counts: bool) -> bool {
        let has_progressed = self.activity.take_progress() && progress_counts;
        let wait = self.activity.wait().filter(|_| !has_progressed);
        self.waited = wait.map_or(Duration::ZERO, |_| self.waited + SWEEP_INTERVAL);
        self.waited
            <= match wait {
                _ if is_closing => CLOSING_PAUSE,
                Some(Wait::Head) => HEAD_TIME,
                Some(Wait::Transfer) => TRANSFER_PAUSE,
                Some(Wait::NextRequest) | None => IDLE_TIME,
            }
    }
}

impl Place {
    /// The first party to be admitted keeps the connection, though a proxy sends others on it.
    pub(super) fn admit(&self, party: &str) -> Result<(), TooManyConnections> {
        let Some(roster) = self.roster_of_stranger() else { return Ok(()) };
        let mut state = roster.state.lock();
        if !state.strangers.contains_key(&self.number) {
            return Ok(());
        }
        if state.admitted >= roster.max_admitted {
            state.make_room_for(party).ok_or(TooManyConnections(roster.max_admitted))?;
        }
        if let Some(entry) = state.take_stranger(self.number) {
            let party = self.party.get_or_init(|| party.into());
            state.parties.entry(party.clone()).or_default().insert(self.number, entry);
            state.admitted += 1;
        }
        Ok(())
    }

    /// A stranger's HTTP/2 requests count for good, as nothing tells when a response has been read.
    pub(super) fn count_stream(&self) {
        if let Some(roster) = self.roster_of_stranger() {
            roster.state.lock().weigh(self.number, 1, roster.max_strangers * CONNECTION_WEIGHT);
        }
    }

    pub(super) fn leave(&self) {
        let Some(roster) = self.roster.upgrade() else { return };
        let mut state = roster.state.lock();
        state.take_stranger(self.number);
        let own = self.party.get().and_then(|party| state.parties.get_mut(party));
        if own.and_then(|entries| entries.remove(&self.number)).is_some() {
            state.admitted -= 1;
        }
    }

    fn roster_of_stranger(&self) -> Option<Arc<Roster>> {
        if self.party.get().is_some() { None } else { self.roster.upgrade() }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::activity::OpenRequest, *};

    fn is_open((_, orders): &(Arc<Place>, Orders)) -> bool {
        orders.has_changed().is_ok()
    }

    fn call(roster: &Arc<Roster>, party: &str) -> ((Arc<Place>, Orders), Option<OpenRequest>) {
        let connection = roster.enter();
        let request = OpenRequest::new(connection.0.activity.clone());
        let admitted = connection.0.admit(party);
        (connection, admitted.ok().map(|()| request))
    }

    #[test]
    fn strangers_displace_only_the_oldest_strangers() {
        let roster = Arc::new(Roster::new(8));
        let (caller, _request) = call(&roster, "ada");
        let strangers = [(); 4].map(|()| roster.enter());
        assert_eq!(strangers.each_ref().map(is_open), [false, false, true, true]);

        strangers[3].0.count_stream();
        assert!(!is_open(&strangers[2]) && is_open(&strangers[3]) && is_open(&caller));
    }

    #[test]
    fn the_party_with_the_most_connections_makes_room() {
        let roster = Arc::new(Roster::new(4));
        let mut greedy = [(); 3].map(|()| call(&roster, "greedy"));
        assert!(call(&roster, "greedy").1.is_none(), "it has no idle connection to give up");

        greedy[1].1 = None;
        let others = ["ada", "bob"].map(|party| call(&roster, party));
        assert!(
            others.iter().all(|(connection, request)| is_open(connection) && request.is_some())
        );
        assert_eq!(greedy.each_ref().map(|(it, _)| is_open(it)), [true, false, false]);

        others[0].0.0.leave();
        assert!(call(&roster, "greedy").1.is_some());
    }
}
