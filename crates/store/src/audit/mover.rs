//! The thread that does the audit's upkeep and its retention, so that no call waits for either.

use std::{thread::JoinHandle, time::Duration};

use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, timeout_at},
};

use super::{
    retention::{Pruner, Retention},
    upkeep::Upkeep,
};
use crate::error::{Result, StoreError};

/// How long records gather. With the commit, this is what a power cut can cost, and how long a
/// deleted file goes unnoticed.
const INTERVAL: Duration = Duration::from_millis(500);

type Reply = oneshot::Sender<Result<()>>;

enum Command {
    Flush(Reply),
    Retain(Retention),
    Close(Reply),
    Stop,
}

/// The handle to the mover's thread.
pub(super) struct Mover {
    commands: mpsc::UnboundedSender<Command>,
    thread: Option<JoinHandle<()>>,
}

impl Mover {
    pub(super) fn start(upkeep: Upkeep) -> Result<Self> {
        let home = upkeep.home().to_owned();
        let (commands, inbox) = mpsc::unbounded_channel();
        let spawn = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
            let thread = std::thread::Builder::new().name("audit-mover".into());
            thread.spawn(move || runtime.block_on(run(upkeep, inbox)))
        };
        Ok(Self { commands, thread: Some(spawn().map_err(StoreError::file(&home))?) })
    }

    pub(super) fn set_retention(&self, retention: Retention) {
        self.commands.send(Command::Retain(retention)).ok();
    }

    pub(super) async fn flush(&self) -> Result<()> {
        self.ask(Command::Flush).await.unwrap_or(Err(StoreError::Closed))
    }

    pub(super) async fn close(&self) -> Result<()> {
        self.ask(Command::Close).await.unwrap_or(Ok(()))
    }

    async fn ask(&self, command: fn(Reply) -> Command) -> Option<Result<()>> {
        let (reply, answer) = oneshot::channel();
        self.commands.send(command(reply)).ok()?;
        answer.await.ok()
    }
}

impl Drop for Mover {
    /// Waits for the pass under way, so that the home can be opened again at once.
    fn drop(&mut self) {
        self.commands.send(Command::Stop).ok();
        if let Some(thread) = self.thread.take() {
            thread.join().ok();
        }
    }
}

async fn run(mut upkeep: Upkeep, mut inbox: mpsc::UnboundedReceiver<Command>) {
    let mut pruner = Pruner::new(upkeep.shared());
    let mut next_pass = Instant::now() + INTERVAL;
    loop {
        let wake = pruner.due().map_or(next_pass, |due| due.min(next_pass));
        let mut asker = None;
        match timeout_at(wake, inbox.recv()).await {
            Ok(Some(Command::Flush(reply))) => asker = Some(reply),
            Ok(Some(Command::Retain(limits))) => pruner.set_limits(limits),
            Ok(Some(Command::Close(reply))) => {
                pruner.finish().await;
                return drop(reply.send(upkeep.last_pass().await));
            }
            Ok(Some(Command::Stop) | None) => return,
            Err(_elapsed) => {}
        }
        if asker.is_some() || next_pass <= Instant::now() {
            let result = upkeep.pass().await;
            asker.map(|asker| asker.send(result));
            pruner.notice_size(upkeep.row_bytes());
            next_pass = Instant::now() + INTERVAL;
        }
        pruner.step_if_due().await;
    }
}
