//! Builds the telemetry that the config asks for.

use somahub_config::{self as config, CaptureLevel, Env, ExpandError};
use somahub_kit::{
    redact::Redactor,
    telemetry::{Capture, Composite, Console, NdjsonFile, Otlp, Telemetry, Tracing},
};
use somahub_policy::full_name;

use crate::proposal;

/// A sink that cannot be set up is logged and left out: telemetry never stops the hub.
pub(super) fn sinks(wanted: &config::Telemetry, env: &Env) -> Composite {
    let mut sinks = Composite::new();
    if wanted.console {
        sinks = sinks.with(Console::new());
    }
    if wanted.tracing {
        sinks = sinks.with(Tracing);
    }
    match wanted.file.as_ref().map(NdjsonFile::open) {
        Some(Ok(file)) => sinks = sinks.with(file),
        Some(Err(error)) => tracing::error!(%error, "cannot open `telemetry.file`"),
        None => {}
    }
    match wanted.otlp.as_ref().map(|otlp| exporter(otlp, env)) {
        Some(Ok(exporter)) => sinks = sinks.with(exporter),
        Some(Err(error)) => tracing::error!(%error, "cannot use `telemetry.otlp`"),
        None => {}
    }
    sinks
}

pub(super) fn over(sinks: Composite, wanted: &config::Telemetry, redactor: Redactor) -> Telemetry {
    let capture = |own: &config::Capture| {
        let capture = match own.capture_level.unwrap_or(wanted.capture_level) {
            CaptureLevel::Full => Capture::full(),
            CaptureLevel::Metadata => Capture::metadata(),
            CaptureLevel::None => Capture::none(),
        };
        let capture =
            capture.redact(wanted.redact_input_fields.iter().chain(&own.redact_input_fields));
        own.max_output_size.or(wanted.max_output_size).into_iter().fold(capture, Capture::max_size)
    };
    let usual = config::Capture::default();
    let proposals = capture(wanted.tools.get(proposal::TOOL).unwrap_or(&usual));
    let telemetry = Telemetry::new(sinks).redactor(redactor).capture(capture(&usual));
    let telemetry = wanted.tools.iter().fold(telemetry, |telemetry, (tool, own)| {
        // Records use the full name, and the config may use either.
        telemetry.capture_tool(full_name(tool).into_owned(), capture(own))
    });
    telemetry.capture_tool(proposal::TOOL, proposals.redact(proposal::TEXTS))
}

fn exporter(wanted: &config::Otlp, env: &Env) -> Result<Otlp, ExpandError> {
    let exporter = Otlp::new(&env.expand(&wanted.endpoint)?, &wanted.service_name);
    wanted
        .headers
        .iter()
        .try_fold(exporter, |exporter, (name, value)| Ok(exporter.header(name, env.expand(value)?)))
}
