//! One message a line, to a child process or to a server in this process.

use std::{pin::pin, sync::Arc, time::Duration};

use somahub_kit::runtime;
use somahub_wire::{Message, Slices};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt as _},
    sync::{mpsc, watch},
};

use super::{
    MessageRouter, Transport,
    lines::{Line, Lines},
};
use crate::{
    Flood, MAX_MESSAGE, OpenPipe, Program,
    context::Context,
    error::{Clearance, Error},
    process::{self, Process},
};

/// How many messages may wait for a server that is not reading.
const OUTBOX_SIZE: usize = 1024;
const LONGEST_LOG_LINE: usize = 16 << 10;
/// A process's exit and the last of its output reach us in either order.
const LAST_WORDS: Duration = Duration::from_millis(250);

pub(crate) struct Pipe {
    transport: Transport,
    outbox: mpsc::Sender<Slices>,
    /// Setting or dropping this stops the server. Its receiver lives until that is done.
    stop: watch::Sender<()>,
}

impl Pipe {
    pub(crate) fn to_child(program: &Program, router: &Arc<MessageRouter>) -> Result<Self, Error> {
        let context = router.context();
        let (process, stdin, stdout, stderr) =
            process::spawn(program, context.owner.working_directory.as_deref())?;
        let log = tokio::spawn(keep_log(stderr, Arc::clone(context)));
        Ok(Self::start(stdout, stdin, Some(Child { process, log }), router))
    }

    pub(crate) fn in_process(open: &OpenPipe, router: &Arc<MessageRouter>) -> Result<Self, Error> {
        let stream =
            open().map_err(|error| Error::Spawn(format!("it cannot be started: {error}")))?;
        let (reader, writer) = tokio::io::split(stream);
        Ok(Self::start(reader, writer, None, router))
    }

    fn start(
        reader: impl AsyncRead + Unpin + Send + 'static,
        writer: impl AsyncWrite + Unpin + Send + 'static,
        mut child: Option<Child>,
        router: &Arc<MessageRouter>,
    ) -> Self {
        let transport = if child.is_some() { Transport::Stdio } else { Transport::InProcess };
        let (outbox, unsent) = mpsc::channel(OUTBOX_SIZE);
        let (stop, mut stopped) = watch::channel(());
        let (router, replies) = (Arc::clone(router), outbox.clone());
        runtime::spawn(async move {
            let mut reading = pin!(read(reader, &router, replies));
            let (mut is_read, mut is_wanted) = (false, true);
            // Leaving this closes the server's input, which asks it to exit.
            tokio::select! {
                () = &mut reading => is_read = true,
                () = write(writer, unsent) => {}
                () = exit(&mut child) => {}
                _ = stopped.changed() => is_wanted = false,
            }
            if is_wanted && !is_read {
                _ = runtime::timeout(LAST_WORDS, reading).await;
            }
            let end = match &mut child {
                Some(child) if is_wanted => child.cause_of_end(router.context()).await,
                _ => None,
            };
            router.hang_up(end.unwrap_or_else(|| Error::Lost("the pipe was closed".into())));
            if let Some(child) = child {
                child.process.stop().await;
            }
            drop(stopped);
        });
        Self { transport, outbox, stop }
    }

    pub(super) fn transport(&self) -> Transport {
        self.transport
    }

    pub(super) async fn send(
        &self,
        message: &Message,
        clearance: Clearance<'_>,
    ) -> Result<(), Error> {
        let place = self.outbox.reserve().await.map_err(|_| Error::Stale)?;
        clearance()?;
        place.send(message.encode().into_line());
        Ok(())
    }

    pub(super) fn send_later(&self, message: &Message) {
        _ = self.outbox.try_send(message.encode().into_line());
    }

    pub(super) async fn close(&self) {
        _ = self.stop.send(());
        self.stop.closed().await;
    }
}

struct Child {
    process: Process,
    log: tokio::task::JoinHandle<()>,
}

impl Child {
    async fn cause_of_end(&mut self, context: &Context) -> Option<Error> {
        let status = runtime::timeout(LAST_WORDS, self.process.wait()).await.ok()??;
        _ = runtime::timeout(LAST_WORDS, &mut self.log).await;
        Some(self.process.ended(status, &context.log_tail()))
    }
}

async fn exit(child: &mut Option<Child>) {
    match child {
        Some(child) => _ = child.process.wait().await,
        None => std::future::pending().await,
    }
}

async fn read(
    reader: impl AsyncRead + Unpin,
    router: &MessageRouter,
    replies: mpsc::Sender<Slices>,
) {
    let throttle = router.context().throttle();
    let mut lines = Lines::new(reader, MAX_MESSAGE, router.context().charge(None));
    while let Some(line) = lines.next().await {
        match line {
            Line::Whole(text) => {
                if let Some(reply) = router.receive(&text).await {
                    _ = replies.try_send(reply.encode().into_line());
                }
            }
            // Its id may come last, so it could be any request's answer.
            Line::TooLong(start) => {
                router.fail_requests(&Error::TooLarge);
                throttle.pay(Flood::Output, start.len()).await;
            }
            Line::Skipped(length) => throttle.pay(Flood::Output, length).await,
        }
    }
}

/// The only writer, so a caller that leaves never leaves half a line behind.
async fn write(mut writer: impl AsyncWrite + Unpin, mut unsent: mpsc::Receiver<Slices>) {
    while let Some(line) = unsent.recv().await {
        for chunk in line {
            if writer.write_all(&chunk).await.is_err() {
                return;
            }
        }
    }
}

async fn keep_log(stderr: impl AsyncRead + Unpin, context: Arc<Context>) {
    let mut lines = Lines::new(stderr, LONGEST_LOG_LINE, context.charge(None));
    while let Some(line) = lines.next().await {
        let length = match line {
            Line::Whole(text) | Line::TooLong(text) => {
                context.log(&text);
                text.len()
            }
            Line::Skipped(length) => length,
        };
        context.throttle().pay(Flood::Stderr, length).await;
    }
}
