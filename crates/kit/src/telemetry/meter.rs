//! Counts one server's tool calls, in a bounded number of series.

use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::RwLock;

use super::{CallMetrics, Metrics};
use crate::provider::{Answer, Fault};

/// Stands for every name that has never been answered, since clients can make up any number.
const UNKNOWN_TOOL: &str = "(unknown)";
const MAX_SERIES: usize = 10_000;

pub(super) struct Meter {
    metrics: Metrics,
    server: String,
    tools: RwLock<HashMap<CompactString, CallMetrics>>,
}

impl Meter {
    pub(super) fn new(metrics: &Metrics, server: &str) -> Self {
        Self { metrics: metrics.clone(), server: server.into(), tools: RwLock::default() }
    }

    pub(super) fn observe(&self, tool: &str, outcome: &Result<Answer, Fault>, duration: Duration) {
        let word = if outcome.as_ref().is_ok_and(|answer| !answer.payload().is_error()) {
            "ok"
        } else {
            "error"
        };
        if let Some(known) = self.tools.read().get(tool) {
            return known.observe(word, duration);
        }
        let mut tools = self.tools.write();
        let is_real =
            !matches!(outcome, Err(Fault::Rpc(_))) && tool.len() <= 128 && tools.len() < MAX_SERIES;
        let tool = if is_real { tool } else { UNKNOWN_TOOL };
        let series =
            tools.entry(tool.into()).or_insert_with(|| self.metrics.tool(&self.server, tool));
        series.observe(word, duration);
    }
}
