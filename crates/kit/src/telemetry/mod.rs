//! Records of what a server does, and the sinks they go to.
//!
//! Each sink has a thread and a bounded queue of its own, so a slow or failing one loses records
//! but never holds up a call or another sink. On wasm32, which has no threads, sinks run in line.

#[cfg(not(target_arch = "wasm32"))]
mod file;
#[cfg(feature = "metrics")]
mod meter;
#[cfg(feature = "metrics")]
mod metrics;
mod observed;
#[cfg(all(feature = "http", not(target_arch = "wasm32")))]
mod otlp;
mod record;
mod sinks;
mod span;
mod trace;
mod worker;

use std::{collections::HashMap, io, sync::Arc};

#[cfg(not(target_arch = "wasm32"))]
pub use file::NdjsonFile;
#[cfg(feature = "metrics")]
pub use metrics::{CallMetrics, Metrics};
pub use observed::Observed;
#[cfg(all(feature = "http", not(target_arch = "wasm32")))]
pub use otlp::Otlp;
#[cfg(feature = "metrics")]
pub use prometheus_client;
pub use record::{Kind, Record};
pub use sinks::{Console, Noop, Tracing};
pub use span::Span;
pub use trace::Trace;
pub use worker::Composite;

use crate::{
    provider::{Provider, Request},
    redact::Redactor,
};

/// Where records go. Any `FnMut(&Record)` is a sink.
pub trait Sink: Send + 'static {
    /// May block. An error or a panic is logged, and the next record is offered all the same.
    fn record(&mut self, record: &Record) -> io::Result<()>;

    /// Called within a second of a record, and when the server stops.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Whether this sink exports spans. Only then do calls get a [`Trace`], and pass it on.
    fn exports_traces(&self) -> bool {
        false
    }
}

/// How much of a call is recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capture {
    level: Level,
    redacted_fields: Vec<String>,
    max_size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    None,
    Metadata,
    Full,
}

impl Capture {
    /// No record at all.
    pub const fn none() -> Self {
        Self::at(Level::None)
    }

    /// Name, caller, timing and any error, but no input or output. This is the default.
    pub const fn metadata() -> Self {
        Self::at(Level::Metadata)
    }

    /// Input and output too, redacted and capped.
    pub const fn full() -> Self {
        Self::at(Level::Full)
    }

    /// Also hides the values of these keys, at any depth of the input and the output.
    #[must_use]
    pub fn redact(mut self, fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.redacted_fields.extend(fields.into_iter().map(Into::into));
        self
    }

    /// How many bytes of the input, and of the output, are kept. By default 10,000.
    #[must_use]
    pub fn max_size(self, max_size: usize) -> Self {
        Self { max_size, ..self }
    }

    const fn at(level: Level) -> Self {
        Self { level, redacted_fields: Vec::new(), max_size: 10_000 }
    }
}

impl Default for Capture {
    fn default() -> Self {
        Self::metadata()
    }
}

/// Makes records and hands them to a sink. The default has none, and costs nothing.
#[derive(Clone, Default)]
pub struct Telemetry(Option<Arc<Settings>>);

#[derive(Clone)]
struct Settings {
    sink: Composite,
    redactor: Redactor,
    usual: Arc<Rule>,
    by_tool: HashMap<String, Arc<Rule>>,
}

/// A capture, with the redactor that knows its fields.
struct Rule {
    capture: Capture,
    redactor: Redactor,
}

impl Rule {
    fn new(capture: Capture, redactor: &Redactor) -> Arc<Self> {
        Arc::new(Self { redactor: redactor.clone().with_keys(&capture.redacted_fields), capture })
    }
}

impl Telemetry {
    /// Takes one [`Sink`], or a [`Composite`] of any number.
    pub fn new(sink: impl Into<Composite>) -> Self {
        let sink = sink.into();
        let (redactor, by_tool) = Default::default();
        let usual = Rule::new(Capture::default(), &redactor);
        Self((!sink.is_empty()).then(|| Arc::new(Settings { sink, redactor, usual, by_tool })))
    }

    /// Replaces [`Redactor::credentials`].
    #[must_use]
    pub fn redactor(self, redactor: Redactor) -> Self {
        self.with(|settings| {
            for rule in settings.by_tool.values_mut().chain([&mut settings.usual]) {
                *rule = Rule::new(rule.capture.clone(), &redactor);
            }
            settings.redactor = redactor;
        })
    }

    /// For everything that has no capture of its own.
    #[must_use]
    pub fn capture(self, capture: Capture) -> Self {
        self.with(|settings| settings.usual = Rule::new(capture, &settings.redactor))
    }

    #[must_use]
    pub fn capture_tool(self, name: impl Into<String>, capture: Capture) -> Self {
        self.with(|settings| {
            settings.by_tool.insert(name.into(), Rule::new(capture, &settings.redactor));
        })
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// Starts the record of a tool call, a resource read or a prompt, unless none is wanted.
    ///
    /// When traces are exported, this also writes the new span's `traceparent` into `request`.
    pub fn begin(&self, request: &mut Request) -> Option<Span> {
        Span::begin(self.0.as_ref()?, request, None)
    }

    /// Like [`Telemetry::begin`], where records know the tool by another name than the request's.
    pub fn begin_as(&self, name: &str, request: &mut Request) -> Option<Span> {
        Span::begin(self.0.as_ref()?, request, Some(name))
    }

    /// Sends a record of anything else. Its data and error are redacted on the way.
    pub fn emit(&self, record: Record) {
        if let Some(settings) = &self.0 {
            settings.sink.send(record.redacted(&settings.usual));
        }
    }

    /// Waits, for five seconds at most, until the sinks have written what they were sent.
    pub async fn flush(&self) {
        if let Some(settings) = &self.0 {
            settings.sink.flush().await;
        }
    }

    /// A provider that records all that `provider` serves.
    pub fn wrap<P: Provider>(&self, provider: P) -> Observed<P> {
        Observed::new(provider, self.clone())
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        if let Some(settings) = &mut self.0 {
            change(Arc::make_mut(settings));
        }
        self
    }
}
