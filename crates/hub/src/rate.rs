//! An agent's limit of calls a minute, over a sliding window, so that no minute ever holds more.

use std::{collections::VecDeque, num::NonZeroU32, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

const WINDOW: Duration = Duration::from_secs(60);

/// When the calls of the last minute were admitted. It outlives edits of the agent's file.
#[derive(Default)]
pub(crate) struct RecentCalls(Mutex<VecDeque<Instant>>);

impl RecentCalls {
    /// Counts a call, or says how long it must wait.
    pub(crate) fn admit(&self, limit: NonZeroU32) -> Result<(), Duration> {
        let mut calls = self.0.lock();
        let now = Instant::now();
        while calls.pop_front_if(|call| now - *call >= WINDOW).is_some() {}
        match calls.len().checked_sub(limit.get() as usize) {
            Some(excess) => Err(WINDOW - (now - calls[excess])),
            None => {
                calls.push_back(now);
                Ok(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_call_waits_until_the_oldest_one_is_a_minute_old() {
        let (calls, two) = (RecentCalls::default(), NonZeroU32::new(2).unwrap());
        assert_eq!(calls.admit(two), Ok(()));
        tokio::time::advance(Duration::from_secs(45)).await;
        assert_eq!(calls.admit(two), Ok(()));
        assert_eq!(calls.admit(two), Err(Duration::from_secs(15)));
        assert_eq!(calls.admit(NonZeroU32::MIN), Err(WINDOW));
        tokio::time::advance(Duration::from_secs(15)).await;
        assert_eq!(calls.admit(two), Ok(()));
        assert_eq!(calls.admit(two), Err(Duration::from_secs(45)));
    }
}
