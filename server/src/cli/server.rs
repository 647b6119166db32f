//! `somahub server …`: the entries of `config.yaml`, and their secrets.

use std::{env, fs, io, path::PathBuf, process::Command};

use anyhow::{Context, Result, bail, ensure};
use clap::Subcommand;
use somahub_api::{
    Admin, Draft, Enabled, ErrorKind, Secret, ServerEntry, ServerState, SettleRules, Source,
    TryServer,
};

use super::{
    import::{self, Grant},
    input,
    output::Output,
    status,
};

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Add a server from a URL, a command line, or a client's JSON or TOML
    #[command(after_help = "\
Examples:
  somahub server add https://mcp.example.com/mcp
  somahub server add --name files -- npx -y @modelcontextprotocol/server-filesystem /srv/notes
  somahub server add - < snippet.json")]
    Add {
        /// Its name in the hub [default: made from the source]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        grant: Grant,
        /// Save it without connecting first
        #[arg(long)]
        no_test: bool,
        /// The URL, or -- and the command, or - to read stdin
        #[arg(required = true)]
        source: Vec<String>,
    },
    /// List the servers and their health
    List,
    /// Show a server's health, log, skipped tools and repairs
    Show { name: String },
    /// Change a server's entry in $EDITOR
    Edit {
        name: String,
        /// Take the new entry from this file, or from stdin with -
        #[arg(long)]
        file: Option<PathBuf>,
    },
    /// Connect a disabled server again
    Enable { name: String },
    /// Disconnect a server, and keep its entry
    Disable { name: String },
    /// Take a server out of the config, and drop its logins
    Remove { name: String },
    /// Carry agents' rules over to a server that was renamed, so that it is no longer held back
    Carry {
        /// Its new name
        name: String,
        /// Remove the old rules instead
        #[arg(long)]
        drop: bool,
    },
    /// Set a ${VARIABLE} in the env file; the value is read from stdin
    Secret { variable: String },
}

pub(super) async fn run(verb: Verb, admin: &dyn Admin, out: Output) -> Result<()> {
    match verb {
        Verb::Add { name, grant, no_test, source } => {
            let (text, directory) = (Some(pasted(source)?), Some(input::absolute(".".as_ref())?));
            let source = Source { text, name, directory, file: None };
            let drafts = import::preview(admin, out, &source).await?;
            ensure!(!drafts.is_empty(), "there is no new server in that");
            for draft in drafts.iter().filter(|draft| draft.enabled && !no_test) {
                test(admin, out, &source, draft).await?;
            }
            import::add(admin, out, source, None, grant).await
        }
        Verb::List => status::overview(admin, out).await,
        Verb::Show { name } => status::detail(admin, out, name).await,
        Verb::Edit { name, file } => {
            let entry = admin.server_entry(name.clone()).await?;
            let yaml = match file {
                Some(file) => input::file_or_stdin(&file)?,
                None => edited(&entry.yaml)?,
            };
            let saved = admin.edit_server(name.clone(), ServerEntry { yaml, ..entry }).await?;
            out.done(&saved, format!("Saved {name}."))
        }
        Verb::Enable { name } => {
            let done = admin.enable_server(name.clone(), Enabled { enabled: true }).await?;
            out.done(&done, format!("Enabled {name}."))
        }
        Verb::Disable { name } => {
            let done = admin.enable_server(name.clone(), Enabled { enabled: false }).await?;
            out.done(&done, format!("Disabled {name}."))
        }
        Verb::Remove { name } => {
            out.done(&admin.remove_server(name.clone()).await?, format!("Removed {name}."))
        }
        Verb::Carry { name, drop } => {
            let done = admin.settle_rules(name.clone(), SettleRules { drop }).await?;
            let verb = if drop { "Dropped the old rules for" } else { "Carried the rules over to" };
            out.done(&done, format!("{verb} {name}."))
        }
        Verb::Secret { variable } => {
            let value = input::secret(&format!("Value of {variable}: "))?;
            let done = admin.set_secret(variable.clone(), Secret { value }).await?;
            out.done(&done, format!("Set {variable}."))
        }
    }
}

/// The words of a command line as one text, which is what the window's paste box would get.
fn pasted(words: Vec<String>) -> Result<String> {
    Ok(match words.as_slice() {
        [dash] if dash == "-" => io::read_to_string(io::stdin()).context("cannot read stdin")?,
        [whole] => whole.clone(),
        words => shell_words::join(words),
    })
}

/// Connects once. A server that only wants a login passes, since it has to be saved to get one.
async fn test(admin: &dyn Admin, out: Output, source: &Source, draft: &Draft) -> Result<()> {
    let attempt = TryServer { source: source.clone(), server: draft.name.clone() };
    let trial = match admin.try_server(attempt).await {
        Err(error) if error.kind == ErrorKind::Offline => {
            out.note("The hub is not running, so the server was not tried.");
            return Ok(());
        }
        trial => trial?,
    };
    let health = status::health(&draft.name, &trial.status);
    if !matches!(trial.status.state, ServerState::Connected | ServerState::NeedsAuth) {
        bail!("{health}Nothing was saved. To add it all the same, use --no-test.");
    }
    let tools: Vec<_> = trial.tools.iter().map(|tool| tool.name.as_str()).collect();
    let cost = trial.tokens.map(|tokens| format!("{tokens} tokens")).unwrap_or_default();
    let report = [
        health,
        status::section("Tools", &tools.join(", ")),
        status::section("Cost", &cost),
        status::section("Warnings", &status::notes(&trial.warnings)),
    ];
    out.note(&report.concat());
    Ok(())
}

fn edited(yaml: &str) -> Result<String> {
    let editor = env::var("VISUAL").or_else(|_| env::var("EDITOR")).unwrap_or_else(|_| "vi".into());
    let file = tempfile::Builder::new().suffix(".yaml").tempfile()?;
    fs::write(&file, yaml)?;
    // As in git, the variable is a shell command and may have arguments of its own.
    let script = format!("{editor} \"$1\"");
    let exit = Command::new("sh").args(["-c", &script, "sh"]).arg(file.path()).status()?;
    ensure!(exit.success(), "`{editor}` ended with {exit}; nothing was saved");
    Ok(fs::read_to_string(&file)?)
}
