//! The hub's Prometheus metrics: calls as they end, and states as of each scrape.

use somahub_kit::telemetry::{
    CallMetrics, Metrics,
    prometheus_client::metrics::{family::Family, gauge::Gauge},
};
use somahub_policy::Tool as Row;

use crate::{inbox::Inbox, snapshot::Snapshot};

pub(crate) struct HubMetrics {
    registry: Metrics,
    connected: Family<[(&'static str, String); 1], Gauge>,
    waiting: Gauge,
    /// Calls to names that do not exist share one series, so a client cannot make new ones.
    pub(crate) unknown: CallMetrics,
}

impl HubMetrics {
    pub(crate) fn of(&self, row: &Row) -> CallMetrics {
        self.registry.tool(row.server().map_or("", |server| server.as_str()), row.name())
    }

    /// In the text format that [`Metrics::CONTENT_TYPE`] names.
    pub(crate) fn encode(&self, snapshot: &Snapshot, inbox: &Inbox) -> String {
        self.connected.clear();
        for server in snapshot.catalogue.servers().filter(|server| server.entry.enabled) {
            let labels = [("server", server.name.to_string())];
            self.connected.get_or_create(&labels).set(server.is_connected().into());
        }
        self.waiting.set(inbox.approvals.count() as i64);
        self.registry.encode()
    }
}

impl Default for HubMetrics {
    fn default() -> Self {
        let (registry, connected, waiting) = (Metrics::new(), Family::default(), Gauge::default());
        registry.register(
            "mcp_server_connected",
            "Whether the server is connected",
            connected.clone(),
        );
        registry.register("mcp_calls_awaiting_approval", "Calls in the inbox", waiting.clone());
        Self { unknown: registry.tool("", ""), registry, connected, waiting }
    }
}
