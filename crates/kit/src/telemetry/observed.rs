//! Telemetry and metrics round any provider.

use std::{sync::Arc, time::Duration};

use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::RwLock;
use somahub_wire::Method;

use super::{CallMetrics, Metrics, Telemetry};
use crate::{
    Server,
    provider::{
        Answer, BoxFuture, BoxStream, Fault, Filter, Identity, Notice, Provider, Request, Status,
    },
    runtime::Instant,
};

/// Stands for every name that has never been answered, since clients can make up any number.
const UNKNOWN_TOOL: &str = "(unknown)";
const MAX_SERIES: usize = 10_000;

/// A provider whose requests are recorded. Made by [`Telemetry::wrap`].
pub struct Observed<P> {
    provider: P,
    telemetry: Telemetry,
    meter: Option<Meter>,
    /// Knows which gateway a tool belongs to.
    server: Option<Server>,
}

struct Meter {
    metrics: Metrics,
    server: String,
    tools: RwLock<HashMap<CompactString, CallMetrics>>,
}

impl<P: Provider> Observed<P> {
    pub(super) fn new(provider: P, telemetry: Telemetry) -> Self {
        Self { provider, telemetry, meter: None, server: None }
    }

    pub(crate) fn with_gateways_of(self, server: Server) -> Self {
        Self { server: Some(server), ..self }
    }

    /// Also counts tool calls, under this name for the server.
    #[must_use]
    pub fn metered(self, metrics: &Metrics, server: &str) -> Self {
        let meter =
            Meter { metrics: metrics.clone(), server: server.into(), tools: RwLock::default() };
        Self { meter: Some(meter), ..self }
    }
}

impl<P: Provider> Provider for Observed<P> {
    fn serve(&self, mut request: Request) -> BoxFuture<'_, Result<Answer, Fault>> {
        let mut span = self.telemetry.begin(&mut request).map(Box::new);
        let is_call = request.envelope.method == Method::CallTool;
        if let Some(span) = span.as_mut().filter(|_| is_call)
            && let Some((server, tool)) = self.server.as_ref().zip(request.name().ok())
            && let Some((gateway, remote_tool)) = server.origin(tool)
        {
            span.data("gateway", gateway);
            span.data("remoteTool", remote_tool);
        }
        let metered = self.meter.as_ref().filter(|_| is_call).zip(request.envelope.name.clone());
        let (started, serving) = (Instant::now(), self.provider.serve(request));
        Box::pin(async move {
            let outcome = serving.await;
            if let Some((meter, tool)) = metered {
                meter.observe(&tool, &outcome, started.elapsed());
            }
            if let Some(span) = span {
                span.end(&outcome);
            }
            outcome
        })
    }

    fn listen(&self, caller: Arc<Identity>, filter: Filter) -> BoxStream<'static, Notice> {
        self.provider.listen(caller, filter)
    }

    fn status(&self) -> Status {
        self.provider.status()
    }
}

impl Meter {
    fn observe(&self, tool: &str, outcome: &Result<Answer, Fault>, duration: Duration) {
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
