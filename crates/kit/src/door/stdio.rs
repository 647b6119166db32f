//! The stdio transport: a message a line, over any pair of byte streams.

use std::{io, pin::pin, sync::Arc, time::Duration};

use futures_util::{Stream, StreamExt as _};
use somahub_wire::{Era, Id, Message, Method, RpcError, Version};
use tokio::{
    io::{
        AsyncBufRead, AsyncBufReadExt as _, AsyncRead, AsyncReadExt as _, AsyncWrite,
        AsyncWriteExt as _, BufReader, BufWriter,
    },
    sync::mpsc,
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use super::{
    Door,
    conversation::Conversation,
    incoming::{self, Incoming, anonymous_client},
    reply,
    routing::{Routed, Source},
};
use crate::{
    provider::{Client, Identity},
    runtime,
};

const OUTBOX_CAPACITY: usize = 64;

/// How long calls may run on after the input ends, as it does when requests are piped in.
const GRACE: Duration = Duration::from_secs(5);

struct Connection {
    door: Door,
    caller: Arc<Identity>,
    outbox: mpsc::Sender<Message>,
    /// Begun by the first request, and anew by `initialize`.
    conversation: Option<Arc<Conversation>>,
    tasks: JoinSet<()>,
    input_ended: CancellationToken,
}

enum Line {
    Text(Vec<u8>),
    TooLong,
}

impl Door {
    /// Serves the client on this process's standard input and output.
    ///
    /// A read of standard input cannot be cancelled, so after [`Door::shutdown`] exit the process
    /// rather than wait for the runtime to stop.
    pub async fn serve_stdio(&self, caller: Arc<Identity>) -> io::Result<()> {
        self.serve_io(tokio::io::stdin(), tokio::io::stdout(), caller).await
    }

    /// Serves one client until its input ends, it stops reading, or the door shuts down.
    pub async fn serve_io(
        &self,
        input: impl AsyncRead,
        output: impl AsyncWrite,
        caller: Arc<Identity>,
    ) -> io::Result<()> {
        let (outbox, outgoing) = mpsc::channel(OUTBOX_CAPACITY);
        let connection = Connection {
            door: self.clone(),
            caller,
            outbox,
            conversation: None,
            tasks: JoinSet::new(),
            input_ended: CancellationToken::new(),
        };
        match tokio::try_join!(connection.read(input), write(outgoing, output)) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(()),
        }
    }
}

impl Connection {
    async fn read(mut self, input: impl AsyncRead) -> io::Result<()> {
        let mut input = pin!(BufReader::new(input));
        let (closing, limit) = (self.door.0.closing.clone(), self.door.0.options.max_body_bytes);
        while let Some(line) = closing.run_until_cancelled(read_line(&mut input, limit)).await {
            let reply = match line? {
                None => {
                    self.input_ended.cancel();
                    break;
                }
                Some(Line::Text(text)) if text.trim_ascii().is_empty() => None,
                Some(Line::Text(text)) => self.receive(text).await,
                Some(Line::TooLong) => {
                    let problem = format!("the message is over the limit of {limit} bytes");
                    Some(Message::Error { id: None, error: RpcError::invalid_request(problem) })
                }
            };
            if let Some(reply) = reply {
                _ = self.outbox.send(reply).await;
            }
            while self.tasks.try_join_next().is_some() {}
        }
        if let Some(conversation) = &self.conversation {
            conversation.hang_up();
        }
        let calls = async { while self.tasks.join_next().await.is_some() {} };
        _ = runtime::timeout(GRACE, calls).await;
        Ok(())
    }

    /// The reply, if there is one at once.
    async fn receive(&mut self, text: Vec<u8>) -> Option<Message> {
        let incoming = match incoming::parse(&text.into()) {
            Ok(Message::Request { id, method, params }) => Incoming::new(id, method, params),
            Ok(message) => {
                self.conversation.as_ref()?.hear(message);
                return None;
            }
            Err(malformed) => Err(malformed),
        };
        match incoming {
            Ok(incoming) if incoming.is_handshake() => self.initialize(incoming).await,
            Ok(incoming) => {
                let id = incoming.id.clone();
                self.request(incoming).unwrap_or_else(|error| Some(reply::message(id, Err(error))))
            }
            Err(malformed) => Some(malformed.into()),
        }
    }

    async fn initialize(&mut self, incoming: Incoming) -> Option<Message> {
        let (reply, begun) = self.door.handshake(incoming, self.caller.clone(), true).await;
        let Some(conversation) = begun else { return Some(reply) };
        // Sent here, so that no notification gets ahead of it.
        _ = self.outbox.send(reply).await;
        let notifications = conversation.watch.attach(&self.caller);
        self.tasks.spawn(forward(notifications, self.outbox.clone()));
        if let Some(previous) = self.conversation.replace(conversation) {
            previous.end();
        }
        None
    }

    fn request(&mut self, mut incoming: Incoming) -> Result<Option<Message>, RpcError> {
        let source = self.source_of(&mut incoming)?;
        // An exchange in a legacy session can be cancelled already.
        let untracked = source.conversation.is_none().then(|| incoming.id.clone());
        match self.door.route(incoming, source) {
            Routed::Reply(reply) => return Ok(Some(reply)),
            Routed::Later(reply) => self.spawn(futures_util::stream::once(reply), untracked)?,
            Routed::Call(exchange) => self.spawn(exchange, untracked)?,
            Routed::Subscription(stream) => {
                let input_ended = self.input_ended.clone().cancelled_owned();
                self.spawn(stream.take_until(input_ended), untracked)?;
            }
        }
        Ok(None)
    }

    fn source_of(&mut self, incoming: &mut Incoming) -> Result<Source, RpcError> {
        let caller = self.caller.clone();
        let source =
            |client, conversation| Source { caller, client, conversation, can_stream: true };
        if let Some(conversation) = self.conversation.as_ref().filter(|_| !incoming.stands_alone())
        {
            let client = conversation.client();
            if client.version.era() == Era::Legacy {
                return Ok(source(client, Some(conversation.clone())));
            }
        }
        if incoming.method == Method::Ping && incoming.version.is_none() {
            return Ok(source(anonymous_client(Version::LATEST_LEGACY), None));
        }
        let client = incoming.declared_client()?;
        let conversation = self.conversation.get_or_insert_with(|| {
            self.door.converse(&self.caller, Client::default(), incoming.working_directory())
        });
        Ok(source(Client { session: Some(conversation.session.clone()), ..client }, None))
    }

    fn spawn(
        &mut self,
        messages: impl Stream<Item = Message> + Send + 'static,
        cancellable_as: Option<Id>,
    ) -> Result<(), RpcError> {
        let sending = forward(messages, self.outbox.clone());
        match self.conversation.as_ref().zip(cancellable_as) {
            Some((conversation, id)) => {
                let ticket = conversation.track(&id)?;
                self.tasks.spawn(async { _ = ticket.run(sending).await })
            }
            None => self.tasks.spawn(sending),
        };
        Ok(())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(conversation) = &self.conversation {
            conversation.end();
        }
    }
}

async fn forward(messages: impl Stream<Item = Message>, outbox: mpsc::Sender<Message>) {
    let mut messages = pin!(messages);
    while let Some(message) = messages.next().await
        && outbox.send(message).await.is_ok()
    {}
}

async fn write(mut outgoing: mpsc::Receiver<Message>, output: impl AsyncWrite) -> io::Result<()> {
    let mut output = pin!(BufWriter::new(output));
    while let Some(message) = outgoing.recv().await {
        for chunk in message.encode().into_line() {
            output.write_all(&chunk).await?;
        }
        if outgoing.is_empty() {
            output.flush().await?;
        }
    }
    output.shutdown().await
}

/// A line over the limit is skipped without being held in memory.
async fn read_line(
    input: &mut (impl AsyncBufRead + Unpin),
    limit: usize,
) -> io::Result<Option<Line>> {
    let (mut text, mut is_too_long) = (Vec::new(), false);
    loop {
        let room = (limit as u64).saturating_add(1);
        let length = (&mut *input).take(room).read_until(b'\n', &mut text).await?;
        if length <= limit || text.ends_with(b"\n") {
            let line = (length > 0).then_some(Line::Text(text));
            return Ok(if is_too_long { Some(Line::TooLong) } else { line });
        }
        is_too_long = true;
        text.clear();
    }
}
