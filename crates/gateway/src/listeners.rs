//! Who listens for a server's changes, and how many of them want each resource.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use compact_str::CompactString;
use futures_util::Stream;
use parking_lot::Mutex;
use somahub_kit::provider::{Filter, Notice};
use somahub_wire::{Json, Method};
use tokio::sync::{mpsc, watch};

use crate::connection::Wanted;

/// A listener that falls further behind than this misses notices.
const BACKLOG: usize = 1024;
/// One that is behind gets this many whole, if they are small. After that it is told only what has
/// changed, and each thing once.
const WHOLE_BACKLOG: usize = 64;
const SMALL_NOTICE: usize = 4 << 10;

/// The agent whose own instances are meant, or `None` for the shared one.
type Audience = Option<CompactString>;

#[derive(Default)]
pub(crate) struct Listeners(Mutex<State>);

#[derive(Default)]
struct State {
    last_id: u64,
    listeners: HashMap<u64, Listener>,
    subscriptions: HashMap<Audience, Subscriptions>,
}

struct Listener {
    audience: Audience,
    filter: Filter,
    notices: mpsc::Sender<Notice>,
    /// What the bare notices in its backlog are about.
    untold: HashSet<Subject>,
}

/// A kind of change, with its resource if it has one.
type Subject = (Method, Option<Json>);

#[derive(Default)]
struct Subscriptions {
    counts: BTreeMap<String, usize>,
    wanted: watch::Sender<Wanted>,
}

/// Unsubscribes when dropped.
pub(crate) struct Listening {
    id: u64,
    listeners: Arc<Listeners>,
    notices: mpsc::Receiver<Notice>,
}

impl Listeners {
    pub(crate) fn add(self: &Arc<Self>, audience: Audience, filter: Filter) -> Listening {
        let mut state = self.0.lock();
        let subscriptions = state.subscriptions.entry(audience.clone()).or_default();
        filter.resource_subscriptions.iter().for_each(|uri| subscriptions.add(uri));
        state.last_id += 1;
        let (id, (sender, notices)) = (state.last_id, mpsc::channel(BACKLOG));
        let listener = Listener { audience, filter, notices: sender, untold: HashSet::new() };
        state.listeners.insert(id, listener);
        Listening { id, listeners: Arc::clone(self), notices }
    }

    pub(crate) fn wanted_by(&self, audience: Audience) -> watch::Receiver<Wanted> {
        self.0.lock().subscriptions.entry(audience).or_default().wanted.subscribe()
    }

    /// What comes from an agent's own instance is for that agent alone.
    pub(crate) fn tell(&self, only: Option<&str>, notice: &Notice) {
        for listener in self.0.lock().listeners.values_mut() {
            let may_hear = only.is_none() || only == listener.audience.as_deref();
            if may_hear && listener.filter.admits(notice) {
                listener.tell(notice);
            }
        }
    }

    pub(crate) fn end_all(&self) {
        self.0.lock().listeners.clear();
    }
}

impl Listener {
    fn tell(&mut self, notice: &Notice) {
        let behind = BACKLOG - self.notices.capacity();
        let Ok(place) = self.notices.try_reserve() else { return };
        if behind == 0 || behind < WHOLE_BACKLOG && is_small(notice) {
            return place.send(notice.clone());
        }
        let bare = notice.bare();
        if is_small(&bare) && self.untold.insert(subject(&bare)) {
            place.send(bare);
        }
    }
}

fn is_small(notice: &Notice) -> bool {
    let sizes = notice.params.iter().map(|(key, value)| key.len() + value.as_bytes().len());
    sizes.sum::<usize>() <= SMALL_NOTICE
}

fn subject(notice: &Notice) -> Subject {
    (notice.method.clone(), notice.params.get("uri").cloned())
}

impl Subscriptions {
    fn add(&mut self, uri: &str) {
        let count = self.counts.entry(uri.to_owned()).or_default();
        *count += 1;
        if *count == 1 {
            self.revise(|wanted| wanted.uris.insert(uri.to_owned()));
        }
    }

    fn remove(&mut self, uri: &str) {
        match self.counts.get_mut(uri) {
            Some(count @ 2..) => *count -= 1,
            _ => {
                self.counts.remove(uri);
                self.revise(|wanted| wanted.uris.remove(uri));
            }
        }
    }

    fn revise(&self, change: impl FnOnce(&mut Wanted) -> bool) {
        self.wanted.send_modify(|wanted| wanted.revision += u64::from(change(wanted)));
    }
}

impl Stream for Listening {
    type Item = Notice;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Notice>> {
        let Some(notice) = ready!(self.notices.poll_recv(cx)) else { return Poll::Ready(None) };
        if let Some(listener) = self.listeners.0.lock().listeners.get_mut(&self.id) {
            listener.untold.remove(&subject(&notice));
        }
        Poll::Ready(Some(notice))
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let mut state = self.listeners.0.lock();
        let Some(Listener { audience, filter, .. }) = state.listeners.remove(&self.id) else {
            return;
        };
        if let Some(subscriptions) = state.subscriptions.get_mut(&audience) {
            filter.resource_subscriptions.iter().for_each(|uri| subscriptions.remove(uri));
        }
    }
}
