//! The command line: every verb, and the module that carries it out.
//!
//! The verbs that operate a hub know only the `Admin` trait, as the window does.

mod agent;
mod audit;
mod call;
mod home;
mod import;
mod inbox;
mod input;
mod login;
mod output;
mod reach;
mod server;
mod service;
mod status;
mod time;
mod token;
mod tools;

use std::{
    io::{self, Write},
    path::PathBuf,
    thread,
};

use anyhow::{Result, ensure};
use clap::{
    CommandFactory, Parser, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use clap_complete::Shell;
use somahub_config::Home;
use tokio::runtime::Builder;
use tracing_subscriber::filter::LevelFilter;

use self::output::Output;
pub(crate) use self::output::printable;
use crate::{bridge, demo, logging, serve};

/// An MCP hub: list your servers once, and give each agent its own tools at one address
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "\
With no command, somahub runs the hub. To see it at work, try `somahub demo`."
)]
pub(crate) struct Cli {
    /// The folder with the config, agents and audit [default: $SOMAHUB_HOME, or ~/.somahub]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    home: Option<PathBuf>,
    /// Print results as JSON
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(flatten, next_help_heading = "With no command")]
    serve: serve::Arguments,
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(Subcommand)]
enum Verb {
    /// Run the hub
    Serve(serve::Arguments),
    /// Run a hub in a throw-away home, with example servers, agents and skills
    Demo(serve::Arguments),
    /// Be a stdio MCP server that forwards to the running hub
    Connect(bridge::Arguments),
    #[command(flatten)]
    Operate(Operation),
    /// Run the hub as a systemd user unit or a launchd agent
    #[command(subcommand)]
    Service(service::Verb),
    /// Print a shell's completion script
    Completions { shell: Shell },

    /// Ends a hub's child processes when the hub ends
    #[command(hide = true)]
    Keeper,
    /// Counts tokens for a hub, which would otherwise keep the tokenizer's tables
    #[command(hide = true)]
    CountTokens,
    /// Runs one of the demo's servers on stdio
    #[command(hide = true)]
    DemoServer { example: demo::Example },
}

#[derive(Subcommand)]
enum Operation {
    /// Log in to the hub's window in a browser
    Open {
        /// Only print the one-time login URL
        #[arg(long)]
        print: bool,
    },
    /// Show each server's health
    Status,
    /// Connect to a server now, forgetting its failures
    Reconnect { server: String },
    /// List every tool, or show one with its arguments
    Tools { name: Option<String> },
    /// Call a tool
    Call(call::Call),
    /// Manage agents, their tokens and their abilities
    #[command(subcommand)]
    Agent(agent::Verb),
    /// Add, change and remove servers
    #[command(subcommand)]
    Server(server::Verb),
    /// Add the servers in another client's config
    Import(import::Import),
    /// Log in to a server with OAuth
    Login(login::Account),
    /// Drop the login to a server
    Logout(login::Account),
    /// See and answer what waits for you: calls, questions, changed tools, proposed servers
    Inbox {
        #[command(subcommand)]
        verb: Option<inbox::Verb>,
    },
    /// Read the record of calls and changes
    #[command(subcommand)]
    Audit(audit::Verb),
    /// Manage named and read-only admin tokens
    #[command(subcommand)]
    Token(token::Verb),
    /// Check the home's files; exit 1 on an error
    Check,
    /// Copy the home, consistently, also while the hub runs
    Backup {
        /// A folder that does not exist yet
        #[arg(value_name = "DIR")]
        to: PathBuf,
    },
}

impl Cli {
    pub(crate) fn run(self) -> Result<()> {
        let out = Output { json: self.json };
        let home = || anyhow::Ok(Home::locate(self.home)?);
        match self.verb.unwrap_or(Verb::Serve(serve::Arguments::default())) {
            Verb::Serve(arguments) => as_hub(serve::run(home()?, arguments.or(self.serve))),
            Verb::Demo(arguments) => as_hub(demo::run(arguments.or(self.serve))),
            Verb::Connect(arguments) => as_tool(bridge::run(home()?, arguments)),
            Verb::Operate(operation) => as_tool(operation.run(&home()?, out)),
            Verb::Service(verb) => service::run(verb, home()?.root(), out),
            Verb::Completions { shell } => completions(shell),
            Verb::Keeper => {
                somahub_gateway::keeper::run();
                Ok(())
            }
            Verb::CountTokens => {
                Ok(somahub_admin::count_tokens(io::stdin().lock(), io::stdout().lock())?)
            }
            Verb::DemoServer { example } => as_tool(example.serve()),
        }
    }
}

impl Operation {
    async fn run(self, home: &Home, out: Output) -> Result<()> {
        use reach::{either, running};
        // These only read, so a home that is not there was mistyped.
        if matches!(self, Self::Audit(_) | Self::Backup { .. }) {
            ensure!(home.root().exists(), "there is no home at {}", home.root().display());
        }
        match self {
            Self::Open { print } => login::open(&running(home)?, out, print).await,
            Self::Status => status::overview(&running(home)?, out).await,
            Self::Reconnect { server } => status::reconnect(&running(home)?, out, server).await,
            Self::Tools { name: None } => either(home, async |a| tools::list(a, out).await).await,
            Self::Tools { name: Some(name) } => {
                either(home, async |a| tools::show(a, out, name).await).await
            }
            Self::Call(call) => call::run(call, &running(home)?, out).await,
            Self::Login(account) => login::login(&running(home)?, out, account).await,
            Self::Logout(account) => {
                either(home, async |a| login::logout(a, out, account).await).await
            }
            Self::Agent(verb) => either(home, async |a| agent::run(verb, a, out).await).await,
            Self::Server(verb) => either(home, async |a| server::run(verb, a, out).await).await,
            Self::Import(file) => either(home, async |a| import::run(file, a, out).await).await,
            Self::Inbox { verb } => {
                either(home, async |a| inbox::run(verb.unwrap_or_default(), a, out).await).await
            }
            Self::Audit(verb) => audit::run(verb, home, out).await,
            Self::Token(verb) => either(home, async |a| token::run(verb, a, out).await).await,
            Self::Check => home::check(home, out).await,
            Self::Backup { to } => either(home, async |a| home::backup(a, out, &to).await).await,
        }
    }
}

/// Runs a hub, telling what it does. Half of the cores are left to the servers and agents beside it:
/// threads that have to share a core with those cost more a call, and add nothing.
fn as_hub(verb: impl Future<Output = Result<()>>) -> Result<()> {
    let mut runtime = Builder::new_multi_thread();
    runtime.worker_threads(thread::available_parallelism()?.get().div_ceil(2));
    block_on(runtime, LevelFilter::INFO, verb)
}

/// Runs anything else: quick to start, and quiet.
fn as_tool(verb: impl Future<Output = Result<()>>) -> Result<()> {
    block_on(Builder::new_current_thread(), LevelFilter::ERROR, verb)
}

fn block_on(
    mut runtime: Builder,
    log_level: LevelFilter,
    verb: impl Future<Output = Result<()>>,
) -> Result<()> {
    logging::start(log_level)?;
    let runtime = runtime.enable_all().build()?;
    let outcome = runtime.block_on(async {
        crate::signals::survive_file_size_limit()?;
        verb.await
    });
    // Dropping it would wait for blocking reads, such as one of stdin.
    runtime.shutdown_background();
    outcome
}

fn completions(shell: Shell) -> Result<()> {
    // `generate` panics on a closed pipe, so it does not write to stdout itself.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "somahub", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// Parses one of the API's word enums.
fn word<T>(all: &'static [T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: Copy + Default + Send + Sync,
{
    PossibleValuesParser::new(all.iter().copied().map(name))
        .map(move |typed| all.iter().copied().find(|&one| name(one) == typed).unwrap_or_default())
}

/// The verb has printed what went wrong; only the exit code is left to set.
#[derive(Debug, thiserror::Error)]
#[error("failed")]
pub(crate) struct Failed;

impl Failed {
    pub(crate) fn unless(succeeded: bool) -> Result<()> {
        if succeeded { Ok(()) } else { Err(Self.into()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definition_is_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn a_random_id_may_start_with_a_hyphen() {
        for verb in ["allow", "refuse"] {
            assert!(Cli::try_parse_from(["somahub", "inbox", verb, "-Z4XPgYMI_r2"]).is_ok());
        }
    }

    #[test]
    fn the_manual_names_every_verb() {
        let manual = include_str!("../../../docs/cli.md");
        for verb in Cli::command().get_subcommands().filter(|verb| !verb.is_hide_set()) {
            let inner = verb.get_subcommands().map(|inner| format!("{verb} {inner}"));
            for name in inner.chain([verb.to_string()]) {
                assert!(manual.contains(&format!("`{name}")), "docs/cli.md lacks `{name}`");
            }
        }
    }
}
