//! Puts a [`Server`] on a transport: stdio, or HTTP with authentication, health and your routes.

mod inspector;
#[cfg(not(target_arch = "wasm32"))]
mod native;
mod running;
#[cfg(feature = "http")]
mod web;

pub use inspector::Introspection;
pub use running::Running;
#[cfg(feature = "http")]
pub use web::{Page, Route, bearer_token};

#[cfg(feature = "metrics")]
use crate::telemetry::Metrics;
use crate::{
    Server,
    door::Options,
    provider::{Identity, Session},
    report::BuildInfo,
    telemetry::Telemetry,
};

type SessionCallback = Box<dyn Fn(&Session, &Identity) + Send + Sync>;

/// A server with all that surrounds it. The order of the calls that build it does not matter.
#[must_use]
pub struct App {
    server: Server,
    options: Options,
    #[cfg(feature = "http")]
    site: web::Site,
    telemetry: Telemetry,
    #[cfg(feature = "metrics")]
    metrics: Metrics,
    build: BuildInfo,
    introspection: Vec<Introspection>,
    introspection_prefix: String,
    on_connect: Option<SessionCallback>,
    on_disconnect: Option<SessionCallback>,
}

impl App {
    pub fn new(server: Server) -> Self {
        Self {
            server,
            options: Options::default(),
            #[cfg(feature = "http")]
            site: web::Site::default(),
            telemetry: Telemetry::default(),
            #[cfg(feature = "metrics")]
            metrics: Metrics::new(),
            build: BuildInfo::default(),
            introspection: vec![Introspection::Info],
            introspection_prefix: String::new(),
            on_connect: None,
            on_disconnect: None,
        }
    }

    /// Sessions, resumable streams, JSON replies, keepalive and limits.
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    pub fn telemetry(self, telemetry: Telemetry) -> Self {
        Self { telemetry, ..self }
    }

    /// Counts into `metrics`, to which you may add your own.
    #[cfg(feature = "metrics")]
    pub fn metrics(self, metrics: Metrics) -> Self {
        Self { metrics, ..self }
    }

    /// Each field that is set wins over its environment variable.
    pub fn build_info(self, build: BuildInfo) -> Self {
        Self { build, ..self }
    }

    /// Which tools about the server itself to offer; by default `info`.
    pub fn introspection(self, tools: impl IntoIterator<Item = Introspection>) -> Self {
        Self { introspection: tools.into_iter().collect(), ..self }
    }

    /// With `soma_`, the tool `info` is `soma_info`.
    pub fn introspection_prefix(self, prefix: impl Into<String>) -> Self {
        Self { introspection_prefix: prefix.into(), ..self }
    }

    /// Makes the app ready for requests, to be driven by you.
    ///
    /// # Panics
    ///
    /// As axum does, if two routes take the same method at the same path.
    pub fn start(self) -> Running {
        Running::start(self)
    }
}

impl From<Server> for App {
    fn from(server: Server) -> Self {
        Self::new(server)
    }
}
