//! Measures the hub against nginx proxying the same upstream, in alternating runs on loopback.

mod answers;
mod audit;
mod budgets;
mod crashes;
mod doors;
mod endurance;
mod growth;
mod hub;
mod ledger;
mod library;
mod load;
mod nginx;
mod overload;
mod process;
mod traffic;
mod unruly;
mod upstream;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context as _, Result};
use clap::{Parser, ValueEnum};

use crate::{library::Library, load::Schedule, nginx::Nginx};

#[derive(Parser)]
#[command(about)]
struct Options {
    /// The tables to print
    #[arg(value_enum, default_values_t = [Table::Budgets])]
    tables: Vec<Table>,
    /// The somahub binary
    #[arg(long)]
    hub: Option<PathBuf>,
    /// The length of one run, in seconds
    #[arg(long, default_value_t = 2.0)]
    seconds: f64,
    /// Runs of each side; the median counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// The length of the endurance run
    #[arg(long, default_value_t = 30.0)]
    minutes: f64,
    /// For full-disk: a folder on a file system of at most 256 MiB, which will be filled
    #[arg(long)]
    disk: Option<PathBuf>,
    #[command(flatten)]
    overload: overload::Options,
    /// Be the server that misbehaves, on standard input and output
    #[arg(long, hide = true)]
    unruly: Option<unruly::Catalogue>,
    /// Be the upstream, on standard input and output
    #[arg(long, hide = true)]
    stdio_upstream: bool,
    /// Be the server of the library table, on this library and port
    #[arg(long, hide = true)]
    serve_on: Option<Library>,
    #[arg(long, hide = true, default_value_t = 0)]
    port: u16,
}

#[derive(Clone, Copy, ValueEnum)]
enum Table {
    /// The speed and memory budgets
    Budgets,
    /// Every door and kind of upstream, and large input
    Doors,
    /// The same call with 10 and 100 times the servers, tools, agents and streams
    Growth,
    /// A call and the Activity page with 10 million audit rows
    Audit,
    /// One agent's calls while a client, a server or a file goes past each limit
    Overload,
    /// A server on somahub-kit against the same on rmcp
    Library,
    /// Mixed load while servers die, files change, tokens rotate and clients vanish
    Endurance,
    /// 100 rounds of kill -9 at random moments
    Crashes,
    /// A disk that fills up and is then cleared
    FullDisk,
}

/// What every table is measured with.
struct Rig {
    hub_binary: PathBuf,
    upstream_port: u16,
    nginx: Nginx,
    schedule: Schedule,
}

fn main() -> Result<()> {
    match Options::parse() {
        Options { stdio_upstream: true, .. } => upstream::serve_stdio(),
        Options { unruly: Some(catalogue), port, .. } => unruly::serve(catalogue, port),
        Options { serve_on: Some(library), port, .. } => library::serve(library, port),
        options => measure(options),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn measure(options: Options) -> Result<()> {
    let upstream_port = upstream::serve_http()?;
    let rig = Rig {
        hub_binary: options.hub.context("name the somahub binary with --hub")?,
        upstream_port,
        nginx: Nginx::start(upstream_port).await?,
        schedule: Schedule {
            length: Duration::try_from_secs_f64(options.seconds)?,
            rounds: options.rounds,
        },
    };
    for table in options.tables {
        match table {
            Table::Budgets => budgets::print(&rig).await?,
            Table::Doors => doors::print(&rig).await?,
            Table::Growth => growth::print(&rig).await?,
            Table::Audit => audit::print(&rig).await?,
            Table::Overload => overload::print(&rig, &options.overload).await?,
            Table::Library => library::print(&rig).await?,
            Table::Endurance => {
                endurance::print(&rig, Duration::try_from_secs_f64(options.minutes * 60.0)?).await?
            }
            Table::Crashes => crashes::kill_at_random(&rig).await?,
            Table::FullDisk => {
                crashes::fill_disk(
                    &rig,
                    options.disk.as_deref().context("name a folder with --disk")?,
                )
                .await?
            }
        }
    }
    Ok(())
}
