//! What a command is granted, and the shell that runs it.

use std::{io, path::Path, process::Stdio};

use somahub_kit::{Error, Result};
use somahub_sandbox::{Enclosure, Grants, HoldsHidden, NotInstalled};
use tokio::process::Command;

use super::{Exec, Settings};
use crate::{Workspaces, workspace::Workspace};

/// Why commands cannot be run on this machine.
#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    #[error("exec needs bubblewrap, and {0}")]
    NotInstalled(#[from] NotInstalled),
    #[error("cannot start bubblewrap: {0}")]
    Start(#[from] io::Error),
    #[error("bubblewrap does not work here: {0}")]
    Broken(String),
}

pub(super) struct Sandbox {
    enclosure: Enclosure,
    shell: &'static str,
    settings: Settings,
}

impl Sandbox {
    pub(super) async fn prove(settings: Settings) -> Result<Self, Unavailable> {
        let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
        let sandbox = Self { enclosure: Enclosure::find()?, shell, settings };
        let mut trial = sandbox.enclosed(Grants::default()).map_err(io::Error::other)?;
        let trial = trial.args([shell, "-c", ":"]).output().await?;
        if !trial.status.success() {
            return Err(Unavailable::Broken(
                String::from_utf8_lossy(&trial.stderr).trim().to_owned(),
            ));
        }
        Ok(sandbox)
    }

    pub(super) fn command(
        &self,
        workspaces: &dyn Workspaces,
        agent: &str,
        exec: &Exec,
    ) -> Result<Command> {
        let workspace = Workspace::of(workspaces, agent)?;
        let cwd = workspace.resolve(exec.cwd.as_deref().unwrap_or("."))?;
        if !cwd.path().is_dir() {
            return Err(cwd.blame(Error::not_found("there is no such folder")));
        }
        let own = exec.env.iter().flatten().map(|(name, value)| (name.as_str(), value.as_str()));
        let variables: Vec<_> = own.chain(exec.pty.then_some(("TERM", "xterm"))).collect();
        if let Some((name, _)) =
            variables.iter().find(|(name, _)| name.is_empty() || name.contains('='))
        {
            return Err(Error::invalid(format!("`{name}` is not a variable's name")));
        }

        let enclosed = self.enclosed(Grants {
            // Also as they are named, since the links that lead to them must not be replaced.
            except: &[workspace.forbidden(), &workspaces.forbidden()].concat(),
            write: &[workspace.root()],
            folder: Some(cwd.path()),
            variables: &variables,
            ..Grants::default()
        });
        let mut command = enclosed.map_err(|HoldsHidden(held)| {
            Error::auth(format!("commands cannot run in a workspace that holds {}", held.display()))
                .suggest("Ask the user for a narrower workspace.path.")
        })?;
        if exec.pty {
            command.args(["script", "-qefc", &exec.command, "/dev/null"]);
        } else {
            command.args([self.shell, "-c", &exec.command]);
        }
        Ok(command)
    }

    /// Adds what the settings grant to every command.
    fn enclosed(&self, grants: Grants<'_>) -> Result<Command, HoldsHidden> {
        let Settings { network, env, read_only } = &self.settings;
        let grants = Grants { read: read_only, network: *network, ..grants };
        let mut command = Command::from(self.enclosure.command(grants)?);
        // The operator's values may be secrets, so they stay off the command line.
        let usual = [
            ("PATH", Enclosure::PATH),
            ("HOME", "/tmp"),
            ("LANG", "C.UTF-8"),
            ("SHELL", self.shell),
        ];
        command.envs(usual).envs(env).stdin(Stdio::null()).process_group(0).kill_on_drop(true);
        Ok(command)
    }
}
