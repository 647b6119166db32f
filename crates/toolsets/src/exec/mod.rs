//! `exec` and `process`: shell commands in a bubblewrap sandbox round the agent's workspace.
//!
//! There is no other way to run one. Every job ends when the toolset is dropped or the hub dies.

mod job;
mod output;
mod process;
mod sandbox;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Weak},
    time::Duration,
};

use job::Job;
pub use process::Jobs;
use sandbox::Sandbox;
pub use sandbox::Unavailable;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use somahub_kit::{Context, Reply, Result, Tool};
use tokio::time::timeout;

use crate::{Toolset, Workspaces, blocking, reply};

/// How much of a command's output is returned, both streams together.
const MAX_OUTPUT: usize = 60_000;

/// What commands get beside the workspace and the system's programs.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Settings {
    /// The host's whole network, loopback included.
    pub network: bool,
    pub env: BTreeMap<String, String>,
    pub read_only: Vec<PathBuf>,
}

struct Shell {
    sandbox: Sandbox,
    workspaces: Arc<dyn Workspaces>,
    jobs: Arc<Jobs>,
}

/// Tries the sandbox first, since many systems have bubblewrap and do not let it work.
pub async fn toolset(
    settings: Settings,
    workspaces: Arc<dyn Workspaces>,
) -> Result<(Toolset, Weak<Jobs>), Unavailable> {
    let network = settings.network;
    let run = format!(
        "Runs a shell command in a sandbox {} network. Only changes in your workspace last.",
        if network { "with" } else { "without" },
    );
    let manage =
        "Lists, polls, reads, writes to or ends the jobs that exec started in the background.";
    let (sandbox, jobs) = (Sandbox::prove(settings).await?, Arc::new(Jobs::default()));
    let shell = Arc::new(Shell { sandbox, workspaces, jobs: jobs.clone() });
    let tools = [
        Tool::with_state("exec", run, shell, exec),
        Tool::with_state("process", manage, jobs.clone(), process::run),
    ];
    Ok((Toolset::new("exec", tools.map(|tool| tool.open_world(network))), Arc::downgrade(&jobs)))
}

#[derive(Clone, Deserialize, JsonSchema)]
struct Exec {
    #[schemars(length(min = 1, max = 100_000))]
    command: String,
    /// A folder in the workspace. By default the workspace itself.
    cwd: Option<String>,
    /// Further environment variables.
    env: Option<BTreeMap<String, String>>,
    /// Return at once with a job_id for the tool `process`.
    #[serde(default)]
    background: bool,
    /// By default 60000. A background job has no limit.
    #[schemars(range(min = 100, max = 3_600_000))]
    timeout_ms: Option<u64>,
    /// Run it in a terminal, which merges stderr into stdout.
    #[serde(default)]
    pty: bool,
    /// What it is for.
    #[schemars(length(max = 200))]
    description: Option<String>,
}

async fn exec(shell: Arc<Shell>, exec: Exec, context: Context) -> Result<Reply> {
    let agent = context.caller().name.to_string();
    let command = {
        let (shell, exec, agent) = (shell.clone(), exec.clone(), agent.clone());
        blocking(move || shell.sandbox.command(&*shell.workspaces, &agent, &exec)).await?
    };
    if exec.background {
        let (job_id, pid) = shell.jobs.start(agent, exec, command)?;
        let hint = "Follow it with the tool process.";
        return reply(
            json!({"ok": true, "background": true, "job_id": job_id, "pid": pid, "hint": hint}),
        );
    }

    let job = Job::start(command, false)?;
    let limit = Duration::from_millis(exec.timeout_ms.unwrap_or(60_000));
    let timed_out = timeout(limit, job.ended()).await.is_err();
    if timed_out {
        job.signal(job::Signal::Kill);
        job.ended().await;
    }
    let state = job.state();
    let share = |other: &output::Output| MAX_OUTPUT - other.total().min(MAX_OUTPUT / 2);
    let (out_share, err_share) = (share(&state.stderr), share(&state.stdout));
    let mut result = json!({
        "ok": state.exit_code == Some(0) && !timed_out,
        "background": false,
        "exit_code": state.exit_code.filter(|_| !timed_out),
        "stdout": state.stdout.head_and_tail(out_share),
        "stderr": state.stderr.head_and_tail(err_share),
        "truncated": state.stdout.total() > out_share || state.stderr.total() > err_share,
        "ms": state.millis(),
    });
    if timed_out {
        result["hint"] =
            format!("It was ended after {limit:?}. Raise timeout_ms, or set background.").into();
    }
    Reply::json(&result)
}
