//! `process`: an agent's background jobs. Another agent's look as if they did not exist.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use somahub_kit::{Context, Error, Reply, Result, runtime};
use tokio::{process::Command, time::timeout};

use super::{
    Exec, MAX_OUTPUT,
    job::{Job, Signal},
};
use crate::first_chars;

const RUNNING_PER_AGENT: usize = 8;
const RUNNING_IN_ALL: usize = 32;
/// Beyond this, an agent's oldest ended job is forgotten.
const KEPT_PER_AGENT: usize = 24;
const WRITE_TIME: Duration = Duration::from_secs(10);

/// The background jobs of all agents.
#[derive(Default)]
pub struct Jobs(Mutex<Vec<Arc<Entry>>>);

struct Entry {
    id: String,
    agent: String,
    exec: Exec,
    job: Job,
}

impl Jobs {
    /// Returns the job's id and its process id.
    pub(super) fn start(
        &self,
        agent: String,
        exec: Exec,
        command: Command,
    ) -> Result<(String, Option<u32>)> {
        let mut all = self.0.lock();
        let running = || all.iter().filter(|entry| entry.job.state().is_running());
        if running().filter(|entry| entry.agent == agent).count() >= RUNNING_PER_AGENT
            || running().count() >= RUNNING_IN_ALL
        {
            let message = format!(
                "at most {RUNNING_PER_AGENT} jobs an agent may run, and {RUNNING_IN_ALL} in all"
            );
            return Err(Error::invalid(message).suggest("Wait for a job, or end one with process."));
        }
        if all.iter().filter(|entry| entry.agent == agent).count() >= KEPT_PER_AGENT
            && let Some(oldest) =
                all.iter().position(|entry| entry.agent == agent && !entry.job.state().is_running())
        {
            all.remove(oldest);
        }
        let entry = Arc::new(Entry {
            id: runtime::random_id().into(),
            agent,
            exec,
            job: Job::start(command, true)?,
        });
        all.push(entry.clone());
        Ok((entry.id.clone(), entry.job.pid))
    }

    /// Ends and forgets an agent's jobs, so that a later agent of that name finds none.
    pub fn end_all_of(&self, agent: &str) {
        self.0.lock().retain(|entry| entry.agent != agent);
    }

    fn of(&self, agent: &str) -> Vec<Arc<Entry>> {
        self.0.lock().iter().filter(|entry| entry.agent == agent).cloned().collect()
    }
}

impl Entry {
    fn describe(&self) -> Value {
        let state = self.job.state();
        json!({
            "job_id": self.id,
            "state": if state.is_running() { "running" } else { "exited" },
            "exit_code": state.exit_code,
            "pid": self.job.pid,
            "ms": state.millis(),
            "command": first_chars(&self.exec.command, 200),
            "description": self.exec.description,
        })
    }

    fn log(&self, lines: usize) -> Value {
        let state = self.job.state();
        let [(stdout, stdout_cut), (stderr, stderr_cut)] =
            [&state.stdout, &state.stderr].map(|output| output.last_lines(lines, MAX_OUTPUT / 2));
        json!({
            "stdout_tail": stdout,
            "stderr_tail": stderr,
            "total_stdout_bytes": state.stdout.total(),
            "total_stderr_bytes": state.stderr.total(),
            "truncated": stdout_cut || stderr_cut,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Process {
    action: Action,
    /// For every action but list.
    job_id: Option<String>,
    /// For write: goes to the job's stdin as it is, so end a line with \n.
    text: Option<String>,
    /// For log. By default 50.
    #[schemars(range(min = 1, max = 2000))]
    tail_lines: Option<usize>,
    /// For kill.
    #[serde(default)]
    signal: Signal,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Poll,
    Log,
    Write,
    Kill,
}

pub(super) async fn run(jobs: Arc<Jobs>, process: Process, context: Context) -> Result<Reply> {
    let own = jobs.of(&context.caller().name);
    let entry = || {
        let id =
            process.job_id.as_ref().ok_or_else(|| Error::invalid("this action needs `job_id`"))?;
        own.iter()
            .find(|entry| entry.id == *id)
            .ok_or_else(|| Error::not_found(format!("you have no job `{id}`")))
    };
    let mut result = match process.action {
        Action::List => {
            json!({"count": own.len(), "jobs": own.iter().map(|entry| entry.describe()).collect::<Value>()})
        }
        Action::Poll => entry()?.describe(),
        Action::Log => entry()?.log(process.tail_lines.unwrap_or(50)),
        Action::Write => {
            let text =
                process.text.as_deref().ok_or_else(|| Error::invalid("write needs `text`"))?;
            timeout(WRITE_TIME, entry()?.job.write(text))
                .await
                .map_err(|_| {
                    Error::timeout("the job is not reading; it may get a part of the text")
                })?
                .map_err(|_| Error::invalid("the job takes no more input"))?;
            json!({"ok": true, "bytes_written": text.len()})
        }
        Action::Kill => {
            let job = &entry()?.job;
            let was_running = job.state().is_running();
            job.signal(process.signal);
            json!({"ok": true, "signal_sent": process.signal, "was_running": was_running})
        }
    };
    result["action"] = json!(process.action);
    Reply::json(&result)
}
