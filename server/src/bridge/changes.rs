//! The hub's change notifications, followed across its restarts.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use somahub_gateway::{ConduitError, Subscriptions};
use somahub_kit::{
    provider::{BoxFuture, BoxStream, Filter, Notice},
    runtime::{self, Task},
};
use tokio::time::{sleep, timeout};

use super::target::Target;

const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// How long anything waits for the hub to hear of a subscription.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Changes {
    subscriptions: Arc<Subscriptions>,
    /// From the first listener on.
    following: OnceLock<Task>,
}

impl Changes {
    pub(super) fn listen(
        &self,
        target: &Arc<Target>,
        filter: Filter,
    ) -> BoxStream<'static, Notice> {
        let notices = self.subscriptions.listen(filter);
        self.following.get_or_init(|| {
            runtime::spawn_owned(follow(Arc::clone(&self.subscriptions), Arc::clone(target)))
        });
        notices
    }

    pub(super) fn subscribing(&self) -> Option<BoxFuture<'static, ()>> {
        let in_place = self.following.get().map(|_| self.subscriptions.in_place())?;
        Some(Box::pin(async { _ = timeout(PATIENCE, in_place).await }))
    }
}

async fn follow(subscriptions: Arc<Subscriptions>, target: Arc<Target>) {
    let once = async || subscriptions.follow(target.settings()?).await;
    while !matches!(once().await, Err(ConduitError::Unauthorized)) {
        sleep(RETRY_INTERVAL).await;
    }
    subscriptions.end();
}
