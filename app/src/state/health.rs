//! The hub's status, with each server's, kept up to date.

use leptos::prelude::*;
use somahub_api::{ServerState, ServerStatus, Status};

use super::hub::Hub;

#[derive(Clone, Copy)]
pub(crate) struct Health {
    pub(crate) status: RwSignal<Status>,
    /// The servers' names: the most troubled first, and otherwise by name.
    pub(crate) servers: Memo<Vec<String>>,
}

impl Health {
    pub(crate) fn new(hub: Hub, first: Status) -> Self {
        let status = RwSignal::new(first);
        let latest = LocalResource::new(move || {
            _ = (hub.poll.servers.get(), hub.poll.recoveries.get());
            async move { hub.admin().status().await }
        });
        Effect::new(move || match latest.get() {
            Some(Ok(latest)) => {
                hub.clock.adjust(latest.now);
                status.set(latest);
            }
            Some(Err(error)) => _ = hub.poll.note(&error),
            None => {}
        });
        let servers = Memo::new(move |_| {
            let status = status.read();
            let in_state =
                |&state| status.servers.iter().filter(move |(_, server)| server.state == state);
            ServerState::ALL.iter().flat_map(in_state).map(|(name, _)| name.clone()).collect()
        });
        Self { status, servers }
    }

    pub(crate) fn of(self, server: String) -> Memo<ServerStatus> {
        Memo::new(move |_| self.status.read().servers.get(&server).cloned().unwrap_or_default())
    }
}
