//! The one poll. It brings a few revision numbers, and only the views of a revision that moved fetch anything.

use std::sync::Arc;
use std::time::Duration;

use leptos::prelude::*;
use leptos::task::spawn_local;
use somahub_api::{Admin, ApiError, ErrorKind, Revision, Revisions};

use super::signals::replace;

const PERIOD: Duration = Duration::from_secs(2);
/// A tab in the background polls once in so many periods, for the count in its title.
const BACKGROUND_PERIODS: u32 = 5;
/// A hub that leaves this many polls open is as good as gone.
const MOST_UNANSWERED: u32 = 3;

/// How this page stands with the hub.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Link {
    Up,
    Down,
    LoggedOut,
}

impl Link {
    /// What `error` says of the link, unless it is about the request.
    pub(crate) fn after(error: &ApiError) -> Option<Self> {
        match error.kind {
            ErrorKind::Unreachable => Some(Self::Down),
            ErrorKind::Unauthorized => Some(Self::LoggedOut),
            _ => None,
        }
    }
}

/// A resource that has one of the four revisions in its source is read again when that topic changes.
#[derive(Clone, Copy)]
pub(crate) struct Poll {
    pub(crate) abilities: Memo<Revision>,
    pub(crate) servers: Memo<Revision>,
    pub(crate) activity: Memo<Revision>,
    pub(crate) inbox: Memo<Revision>,
    pub(crate) latest: RwSignal<Revisions>,
    pub(crate) link: RwSignal<Link>,
    /// Notifies when the link is back, after which everything is read again.
    pub(crate) recoveries: RwSignal<u32>,
    admin: StoredValue<Arc<dyn Admin>>,
    unanswered: StoredValue<u32>,
}

impl Poll {
    pub(super) fn new(admin: StoredValue<Arc<dyn Admin>>, first: Revisions) -> Self {
        let latest = RwSignal::new(first);
        let topic =
            |revision: fn(&Revisions) -> Revision| Memo::new(move |_| latest.with(revision));
        let poll = Self {
            abilities: topic(|latest| latest.abilities),
            servers: topic(|latest| latest.servers),
            activity: topic(|latest| latest.activity),
            inbox: topic(|latest| latest.inbox),
            latest,
            link: RwSignal::new(Link::Up),
            recoveries: RwSignal::new(0),
            admin,
            unanswered: StoredValue::new(0),
        };
        Effect::new(move || poll.start());
        poll
    }

    /// Polls without waiting for the next period.
    pub(crate) fn now(self) {
        spawn_local(self.read());
    }

    /// Takes note of an error that is about the link, and says whether this is one.
    pub(super) fn note(self, error: &ApiError) -> bool {
        Link::after(error).map(|link| replace(self.link, link)).is_some()
    }

    fn start(self) {
        let periods = std::cell::Cell::new(0_u32);
        let each_period = move || {
            periods.set(periods.get().wrapping_add(1));
            if !document().hidden() || periods.get().is_multiple_of(BACKGROUND_PERIODS) {
                self.tick();
            }
        };
        set_interval(each_period, PERIOD);
        window_event_listener_untyped("visibilitychange", move |_| {
            if !document().hidden() {
                self.tick();
            }
        });
    }

    fn tick(self) {
        if self.unanswered.get_value() >= MOST_UNANSWERED {
            return replace(self.link, Link::Down);
        }
        self.unanswered.update_value(|count| *count += 1);
        spawn_local(async move {
            self.read().await;
            self.unanswered.update_value(|count| *count -= 1);
        });
    }

    async fn read(self) {
        match self.admin.get_value().revisions().await {
            Ok(latest) => {
                replace(self.latest, latest);
                if self.link.get_untracked() != Link::Up {
                    self.link.set(Link::Up);
                    self.recoveries.update(|count| *count += 1);
                }
            }
            Err(error) => replace(self.link, Link::after(&error).unwrap_or(Link::Down)),
        }
    }
}
