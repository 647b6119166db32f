//! `somahub import`: servers from another client's config.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use somahub_api::{AddServers, Added, Admin, Draft, Source};

use super::{
    input,
    output::{Output, indented, table},
};

#[derive(Args)]
pub(super) struct Import {
    /// A client's JSON or TOML, or - for stdin; without it, list the files found in the usual places
    file: Option<PathBuf>,
    /// Only this server, by its name in the hub (may be repeated)
    #[arg(long, value_name = "SERVER", requires = "file")]
    only: Option<Vec<String>>,
    #[command(flatten)]
    grant: Grant,
    /// Show what would be added, and change nothing
    #[arg(long, requires = "file")]
    dry_run: bool,
}

/// Who gets a new server.
#[derive(Args)]
pub(super) struct Grant {
    /// Give it to this agent alone, whichever come later (may be repeated) [default: each agent's rules decide]
    #[arg(long = "agent", value_name = "AGENT")]
    agents: Option<Vec<String>>,
}

pub(super) async fn run(import: Import, admin: &dyn Admin, out: Output) -> Result<()> {
    let Some(file) = import.file else { return offer(admin, out).await };
    let source = if file == Path::new("-") {
        Source { text: Some(input::file_or_stdin(&file)?), ..Source::default() }
    } else {
        Source { file: Some(input::absolute(&file)?), ..Source::default() }
    };
    if import.dry_run {
        return out.show(&admin.preview_servers(source).await?, |preview| {
            let entries = preview.servers.iter().map(|it| described(it) + &indented(&it.yaml));
            entries.collect::<String>() + &preview.notes.join("\n")
        });
    }
    if preview(admin, out, &source).await?.is_empty() {
        return out.done(&Added::default(), "Nothing to add.".into());
    }
    add(admin, out, source, import.only, import.grant).await
}

async fn offer(admin: &dyn Admin, out: Output) -> Result<()> {
    let files = admin.client_files().await?;
    out.show(&files, |files| {
        let rows = files.iter().map(|file| {
            let found = file.error.clone().unwrap_or_else(|| file.new_servers.join(", "));
            [file.client.clone(), file.path.clone(), found]
        });
        table(["client", "file", "new servers"], rows, "No client's config is in its usual place.")
    })?;
    out.note("Add a file's servers with `somahub import FILE`.");
    Ok(())
}

/// Shows what `source` would add.
pub(super) async fn preview(admin: &dyn Admin, out: Output, source: &Source) -> Result<Vec<Draft>> {
    let preview = admin.preview_servers(source.clone()).await?;
    preview.servers.iter().for_each(|draft| out.note(&described(draft)));
    // Otherwise they come with what was added.
    if preview.servers.is_empty() {
        preview.notes.iter().for_each(|note| out.note(note));
    }
    Ok(preview.servers)
}

pub(super) async fn add(
    admin: &dyn Admin,
    out: Output,
    source: Source,
    only: Option<Vec<String>>,
    Grant { agents }: Grant,
) -> Result<()> {
    out.show(&admin.add_servers(AddServers { source, only, agents }).await?, |added| {
        let mut lines = vec![format!("Added {}.", added.servers.join(", "))];
        if !added.secrets.is_empty() {
            lines.push(format!("Saved in the env file: {}.", added.secrets.join(", ")));
        }
        lines.extend(added.notes.iter().cloned());
        lines.join("\n")
    })
}

/// What will run, and what to beware of.
pub(super) fn described(draft: &Draft) -> String {
    let action = if draft.runs_command { "runs" } else { "calls" };
    let disabled = if draft.enabled { "" } else { " (disabled)" };
    let warnings = indented(&draft.warnings.join("\n"));
    format!("{}{disabled} {action} {}\n{warnings}", draft.name, draft.target)
}
