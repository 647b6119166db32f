//! The hub's Prometheus metrics: calls as they end, and states as of each scrape.

use somahub_kit::telemetry::{
    CallMetrics, Metrics,
    prometheus_client::metrics::{family::Family, gauge::Gauge},
};
use somahub_policy::Tool as Row;
use somahub_store::{Audit, Trouble};

use crate::{inbox::Inbox, snapshot::Snapshot};

pub(crate) struct HubMetrics {
    registry: Metrics,
    connected: Family<[(&'static str, String); 1], Gauge>,
    waiting: Gauge,
    audit_writable: Gauge,
    audit_behind: Gauge,
    audit_damaged: Gauge,
    /// Calls to names that do not exist share one series, so a client cannot make new ones.
    pub(crate) unknown: CallMetrics,
}

impl HubMetrics {
    pub(crate) fn of(&self, row: &Row) -> CallMetrics {
        self.registry.tool(row.server().map_or("", |server| server.as_str()), row.name())
    }

    /// In the text format that [`Metrics::CONTENT_TYPE`] names.
    pub(crate) fn encode(&self, snapshot: &Snapshot, inbox: &Inbox, audit: &Audit) -> String {
        self.connected.clear();
        for server in snapshot.catalogue.servers().filter(|server| server.entry.enabled) {
            let labels = [("server", server.name.to_string())];
            let is_connected = server.is_connected();
            self.connected.get_or_create(&labels).set(is_connected.into());
        }
        self.waiting.set(inbox.approvals.count() as i64);
        let troubles = audit.troubles();
        let count = |is: fn(&&Trouble) -> bool| troubles.iter().filter(is).count() as i64;
        self.audit_writable.set(1 - count(|it| matches!(it, Trouble::Unwritable(_))));
        self.audit_behind.set(count(|it| matches!(it, Trouble::Behind(_))));
        self.audit_damaged.set(count(|it| matches!(it, Trouble::Damaged(_) | Trouble::Lost(_))));
        self.registry.encode()
    }
}

impl Default for HubMetrics {
    fn default() -> Self {
        let (registry, connected) = (Metrics::new(), Family::default());
        registry.register(
            "mcp_server_connected",
            "Whether the server is connected",
            connected.clone(),
        );
        let gauge = |name, help| {
            let gauge = Gauge::default();
            registry.register(name, help, gauge.clone());
            gauge
        };
        Self {
            waiting: gauge("mcp_calls_awaiting_approval", "Calls in the inbox"),
            audit_writable: gauge(
                "mcp_audit_writable",
                "Whether calls can be audited, and so made",
            ),
            audit_behind: gauge("mcp_audit_behind", "Whether the database is refusing audit rows"),
            audit_damaged: gauge(
                "mcp_audit_damaged_files",
                "Damaged or lost files not yet dismissed",
            ),
            unknown: registry.tool("", ""),
            registry,
            connected,
        }
    }
}
