//! The `somahub` binary: the command line, the socket and the routes around a hub.
//!
//! How a call is decided or relayed is not known here; that is `somahub-hub`.

mod bridge;
mod cli;
mod demo;
mod local;
mod logging;
mod outlet;
mod serve;
mod signals;
mod trust;
mod ui;

use std::{io, process::ExitCode};

use clap::Parser;

use crate::outlet::{STDERR, STDOUT};

fn main() -> ExitCode {
    somahub_sandbox::launch_if_asked();
    let code = match cli::Cli::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<cli::Failed>() => ExitCode::FAILURE,
        // The reader has had enough, as in `somahub audit export | head`.
        Err(error) if error.downcast_ref().is_some_and(is_broken_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            STDERR.say(&format!("error: {}", cli::printable(&format!("{error:#}"))));
            ExitCode::FAILURE
        }
    };
    STDOUT.finish();
    STDERR.finish();
    code
}

fn is_broken_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}
