//! Telemetry and metrics round any provider.

use std::sync::Arc;

use somahub_wire::Method;

use super::Telemetry;
#[cfg(feature = "metrics")]
use super::{Metrics, meter::Meter};
use crate::{
    Server,
    provider::{
        Answer, BoxFuture, BoxStream, Fault, Filter, Identity, Notice, Provider, Request, Status,
    },
};

/// A provider whose requests are recorded. Made by [`Telemetry::wrap`].
pub struct Observed<P> {
    provider: P,
    telemetry: Telemetry,
    #[cfg(feature = "metrics")]
    meter: Option<Meter>,
    /// Knows which gateway a tool belongs to.
    server: Option<Server>,
}

impl<P: Provider> Observed<P> {
    pub(super) fn new(provider: P, telemetry: Telemetry) -> Self {
        Self {
            provider,
            telemetry,
            #[cfg(feature = "metrics")]
            meter: None,
            server: None,
        }
    }

    pub(crate) fn with_gateways_of(self, server: Server) -> Self {
        Self { server: Some(server), ..self }
    }

    /// Also counts tool calls, under this name for the server.
    #[cfg(feature = "metrics")]
    #[must_use]
    pub fn metered(self, metrics: &Metrics, server: &str) -> Self {
        Self { meter: Some(Meter::new(metrics, server)), ..self }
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
        #[cfg(feature = "metrics")]
        let metered = self.meter.as_ref().filter(|_| is_call).zip(request.envelope.name.clone());
        #[cfg(feature = "metrics")]
        let started = crate::runtime::Instant::now();
        let serving = self.provider.serve(request);
        Box::pin(async move {
            let outcome = serving.await;
            #[cfg(feature = "metrics")]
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
