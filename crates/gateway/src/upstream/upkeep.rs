//! What is done for a connection while it stands: fresh lists, pings, and stopping it when unused.

use std::{
    convert::Infallible,
    future::pending,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use somahub_kit::runtime::{self, Instant, Task};

use super::{common::Common, health::Stage, instance::Instance};
use crate::{
    Catalogue, CredentialError, Transport, connection::Connection, deadline::within, error::Error,
};

/// Also for servers that announce changes, since not all of them announce every change.
const RELIST_INTERVAL: Duration = Duration::from_secs(300);
const RELIST_AFTER_FAILURE: Duration = Duration::from_secs(30);
const PING_AFTER_IDLE: Duration = Duration::from_secs(180);
/// How long an agent's process stays when all that it has done is list its tools.
const STANDBY: Duration = Duration::from_secs(30);
/// However often a server asks for a new list or gives cause for a ping.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(250);

/// A connection, with the task that keeps it subscribed.
pub(super) struct Live {
    pub(super) connection: Arc<Connection>,
    first_catalogue: Arc<Catalogue>,
    _following: Task,
}

pub(super) enum End {
    Lost(Stage, Error),
    Unused,
}

impl Live {
    /// Subscribes first and lists then, so that no change falls in between.
    pub(super) async fn prepare(
        connection: Arc<Connection>,
        instance: &Arc<Instance>,
        common: &Common,
    ) -> Result<Self, Error> {
        instance.subscribed.send_replace(None);
        let following = {
            let (connection, instance) = (Arc::clone(&connection), Arc::clone(instance));
            async move {
                match connection.follow_changes(instance.wanted.clone(), &instance.subscribed).await {}
            }
        };
        let _following = runtime::spawn_owned(following);
        instance.catch_up_with_subscriptions().await;
        let first_catalogue =
            connection.list(common.catalogue_for(instance.context.agent())).await?;
        common.publish(Arc::clone(&first_catalogue), instance);
        Ok(Self { connection, first_catalogue, _following })
    }

    pub(super) async fn keep(&self, instance: &Instance, common: &Common) -> End {
        tokio::select! {
            biased;
            error = self.connection.broken() => {
                End::Lost(if instance.idle_since().is_some() { Stage::Run } else { Stage::Call }, error)
            }
            error = self.keep_alive(instance) => End::Lost(Stage::Keepalive, error),
            () = self.wait_until_unused(instance) => End::Unused,
            never = self.keep_listed(instance, common) => match never {},
        }
    }

    async fn keep_listed(&self, instance: &Instance, common: &Common) -> Infallible {
        let (mut last, mut interval) = (Arc::clone(&self.first_catalogue), RELIST_INTERVAL);
        loop {
            _ = runtime::timeout(interval, instance.tools_changed.notified()).await;
            match self.connection.list(Some(Arc::clone(&last))).await {
                Ok(catalogue) => {
                    interval = RELIST_INTERVAL;
                    // Or two sessions that list different tools would take turns for ever.
                    if catalogue != last {
                        common.publish(Arc::clone(&catalogue), instance);
                        last = catalogue;
                    }
                }
                Err(error) => {
                    interval = RELIST_AFTER_FAILURE;
                    let (server, cause) =
                        (&common.settings().name, instance.context.scrub(&error.to_string()));
                    tracing::warn!(%server, ?cause, "mcp.hub.relist_failed");
                    self.connection.draw_conclusions(&error);
                }
            }
            runtime::sleep(SHORTEST_INTERVAL).await;
        }
    }

    async fn keep_alive(&self, instance: &Instance) -> Error {
        let settings = || instance.context.settings();
        loop {
            let busy_for = tokio::select! {
                () = idle_for(PING_AFTER_IDLE, instance) => Duration::ZERO,
                // A server that does one thing at a time answers only after the call it is busy with.
                () = self.connection.doubted() => settings().timeout,
            };
            match within(settings().connect_timeout.max(busy_for), self.connection.ping()).await {
                Ok(()) | Err(Error::Credential(CredentialError::Passing(_))) => {}
                Err(error) if error.status() == Some(http::StatusCode::TOO_MANY_REQUESTS) => {}
                Err(error) => return error,
            }
            runtime::sleep(SHORTEST_INTERVAL).await;
        }
    }

    async fn wait_until_unused(&self, instance: &Instance) {
        loop {
            let limit = self.idle_limit(instance);
            let unused = async {
                let Some(limit) = limit else { return pending().await };
                idle_for(limit.max(SHORTEST_INTERVAL), instance).await;
            };
            tokio::select! {
                () = unused => {}
                () = instance.retuned.notified() => continue,
            }
            if limit == self.idle_limit(instance) && instance.wanted.borrow().uris.is_empty() {
                // A call takes its turn and then the connection, so this order cannot miss one.
                let connection = instance.connection.swap(None);
                if instance.idle_since().is_some() {
                    return;
                }
                instance.connection.store(connection);
            }
        }
    }

    fn idle_limit(&self, instance: &Instance) -> Option<Duration> {
        let is_process = self.connection.transport() == Transport::Stdio;
        let standby = (is_process && instance.is_on_standby.load(Relaxed)).then_some(STANDBY);
        standby.into_iter().chain(instance.context.settings().idle_stop).min()
    }
}

/// Returns once no request has run for `length`, counting from now at the earliest.
async fn idle_for(length: Duration, instance: &Instance) {
    let mut left = length;
    while !left.is_zero() {
        runtime::sleep(left).await;
        left = length.saturating_sub(instance.idle_since().unwrap_or_else(Instant::now).elapsed());
    }
}
