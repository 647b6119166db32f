//! The time that one call may take, and whether it was sent before that ran out.

use std::{
    pin::Pin,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use parking_lot::Mutex;
use somahub_kit::{
    provider::Delivery,
    runtime::{self, Instant},
};

use crate::error::Error;

/// However often it is renewed, a call ends after this many times its timeout.
const HARD_CAP: u32 = 10;

pub(crate) struct Deadline {
    started: Instant,
    length: Duration,
    /// Counted from `started`.
    renewed: Mutex<Duration>,
    questions: Mutex<Questions>,
    sent: AtomicBool,
}

/// Times are counted from the call's start.
#[derive(Default)]
struct Questions {
    open: u32,
    /// Since when there has been one open.
    since: Duration,
    /// How long there was one open before that.
    earlier: Duration,
}

impl Deadline {
    pub(crate) fn new(length: Duration) -> Self {
        let (renewed, questions, sent) = Default::default();
        Self { started: Instant::now(), length, renewed, questions, sent }
    }

    /// Renewing touches no timer: the one timer is set again only if it fires too soon.
    pub(crate) async fn limit<T>(
        &self,
        mut work: Pin<&mut impl Future<Output = Result<T, Error>>>,
    ) -> Result<T, Error> {
        let mut left = self.length;
        loop {
            if let Ok(outcome) = runtime::timeout(left, work.as_mut()).await {
                return outcome;
            }
            let elapsed = self.elapsed();
            let from = if self.questions.lock().open > 0 { elapsed } else { *self.renewed.lock() };
            let due = from.saturating_add(self.length).min(self.length.saturating_mul(HARD_CAP));
            left = due.saturating_sub(elapsed);
            if left.is_zero() {
                return Err(Error::Timeout(due));
            }
        }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub(crate) fn renew(&self) {
        *self.renewed.lock() = self.elapsed();
    }

    /// The time that a person takes to answer is not the server's.
    pub(crate) async fn excuse<T>(&self, asking: impl Future<Output = T>) -> T {
        self.questions.lock().begin(self.elapsed());
        let answer = asking.await;
        self.questions.lock().end(self.elapsed());
        self.renew();
        answer
    }

    /// How long a question was open, also one that was never answered.
    pub(crate) fn excused(&self) -> Duration {
        match &*self.questions.lock() {
            Questions { open: 0, earlier, .. } => *earlier,
            Questions { since, earlier, .. } => *earlier + self.elapsed().saturating_sub(*since),
        }
    }

    pub(crate) fn set_delivery(&self, delivery: Delivery) {
        self.sent.store(delivery == Delivery::Sent, Relaxed);
    }

    pub(crate) fn delivery(&self) -> Delivery {
        if self.sent.load(Relaxed) { Delivery::Sent } else { Delivery::NotSent }
    }
}

impl Questions {
    fn begin(&mut self, now: Duration) {
        if self.open == 0 {
            self.since = now;
        }
        self.open += 1;
    }

    fn end(&mut self, now: Duration) {
        self.open -= 1;
        if self.open == 0 {
            self.earlier += now.saturating_sub(self.since);
        }
    }
}

/// A fixed limit, for the requests that the gateway makes itself.
pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    runtime::timeout(limit, Box::pin(work)).await.unwrap_or(Err(Error::Timeout(limit)))
}
