//! The hub's clock, so that countdowns are right even where the browser's is not.

use std::time::Duration;

use leptos::prelude::*;
use somahub_api::Millis;

use crate::browser;

#[derive(Clone, Copy)]
pub(crate) struct Clock {
    now: RwSignal<Millis>,
    /// How far the hub is ahead of the browser.
    skew: StoredValue<Millis>,
}

impl Clock {
    pub(super) fn new(now: Millis) -> Self {
        let clock = Self { now: RwSignal::new(now), skew: StoredValue::new(0) };
        Effect::new(move || {
            clock.adjust(now);
            let tick = move || clock.now.set(browser::now() + clock.skew.get_value());
            set_interval(tick, Duration::from_secs(1));
        });
        clock
    }

    pub(super) fn adjust(self, hub_now: Millis) {
        self.skew.set_value(hub_now - browser::now());
        self.now.set(hub_now);
    }

    /// Ticks every second.
    pub(crate) fn now(self) -> Millis {
        self.now.get()
    }

    /// The time, without following it.
    pub(crate) fn peek(self) -> Millis {
        self.now.get_untracked()
    }
}
