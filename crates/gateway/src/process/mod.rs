//! A server's child process, in a process group of its own that ends with it.

mod command;
pub mod keeper;

use std::{
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use somahub_kit::runtime;
use somahub_sandbox::{Blame, Witness};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use self::command::{WAY_OUT, cannot_run};
use crate::{Program, error::Error};

/// How long a process gets to exit after its input closes, and then after `SIGTERM`.
const PATIENCE_AFTER_EOF: Duration = Duration::from_millis(500);
const PATIENCE_AFTER_TERM: Duration = Duration::from_secs(1);
/// Only our own child can be waited for, so the rest of its group is polled.
const GROUP_POLL: Duration = Duration::from_millis(20);

/// Dropping it kills the whole group.
pub(crate) struct Process {
    child: Child,
    group: Pid,
    /// Of its confinement, if it has any.
    witness: Option<Witness>,
}

/// `fallback_cwd` is used when the program names no directory of its own.
pub(crate) fn spawn(
    program: &Program,
    fallback_cwd: Option<&Path>,
) -> Result<(Process, ChildStdin, ChildStdout, ChildStderr), Error> {
    let (command, witness) = command::of(program, fallback_cwd)?;
    let mut command = Command::from(command);
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| cannot_run(program, error))?;
    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let (Some(group), Some(stdin), Some(stdout), Some(stderr)) =
        (group, child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(cannot_run(program, "it has no pipes"));
    };
    keeper::watch(group);
    Ok((Process { child, group, witness }, stdin, stdout, stderr))
}

impl Process {
    pub(crate) async fn wait(&mut self) -> Option<ExitStatus> {
        self.child.wait().await.ok()
    }

    /// Words its end, and names its sandbox if that is why. `log` has its last lines.
    pub(crate) fn ended(&self, status: ExitStatus, log: &[String]) -> Error {
        let code = status.code();
        match self.witness.as_ref().and_then(|witness| witness.blame(code, log)) {
            Some(Blame::NotRun(why)) => Error::Spawn(why),
            Some(blame) => Error::Exited { code, how: format!("{status}; {blame}; {WAY_OUT}") },
            None => Error::Exited { code, how: status.to_string() },
        }
    }

    /// Ends the group, ever less politely. The process's input is already closed.
    pub(crate) async fn stop(mut self) {
        _ = runtime::timeout(PATIENCE_AFTER_EOF, self.wait()).await;
        if kill_process_group(self.group, Signal::TERM).is_ok() {
            _ = runtime::timeout(PATIENCE_AFTER_TERM, self.wait_for_group()).await;
            _ = kill_process_group(self.group, Signal::KILL);
        }
        _ = self.child.kill().await;
    }

    async fn wait_for_group(&mut self) {
        self.wait().await;
        while test_kill_process_group(self.group).is_ok() {
            runtime::sleep(GROUP_POLL).await;
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = kill_process_group(self.group, Signal::KILL);
        keeper::forget(self.group);
    }
}
