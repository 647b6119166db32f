//! The log: lines on stderr, as detailed as `SOMAHUB_LOG` asks. Writing one never waits.

use std::{
    env,
    io::{self, IsTerminal},
};

use anyhow::{Context, Result};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    fmt,
    prelude::*,
};

use crate::outlet;

pub(crate) fn start(default: LevelFilter) -> Result<()> {
    let level = match env::var("SOMAHUB_LOG") {
        Ok(level) if !level.is_empty() => level.trim().parse().context("SOMAHUB_LOG")?,
        _ => default,
    };
    // Libraries stay at warnings whatever is asked: below that, some print headers and tokens.
    let filter = Targets::new()
        .with_default(level.min(LevelFilter::WARN))
        .with_targets([("somahub", level), ("mcp", level)]);
    let colour = io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none();
    let lines = fmt::layer().with_writer(|| &outlet::STDERR).with_ansi(colour).with_target(false);
    Ok(tracing_subscriber::registry().with(lines).with(filter).try_init()?)
}
