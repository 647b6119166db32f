//! The [`Peer`] that a provider gets: a bounded queue of messages for one call's client.

use std::{
    collections::VecDeque,
    mem,
    sync::Arc,
    task::{Context, Waker},
    time::Duration,
};

use futures_channel::oneshot;
use parking_lot::Mutex;
use somahub_wire::{Era, Id, Json, Message, Method, Object, meta};

use super::{conversation::Conversation, questions};
use crate::{
    memory::Charge,
    provider::{BoxFuture, Client, Fault, LogLevel, Notice, Peer, Question},
    runtime,
};

/// How much may wait for a slow reader before notices are dropped. Questions never are.
const MAX_QUEUED_BYTES: usize = 1 << 20;

pub(super) struct Relay {
    era: Era,
    capabilities: Json,
    asking: Asking,
    state: Mutex<State>,
}

/// Which notices the client asked for.
pub(super) struct Audience {
    pub(super) progress_token: Option<Json>,
    pub(super) log_level: Option<LogLevel>,
}

/// How a question reaches the client.
pub(super) enum Asking {
    /// As a request on the call's stream.
    Directly {
        conversation: Arc<Conversation>,
        patience: Duration,
    },
    /// In an `input_required` reply, while the call waits for the retry.
    ByParking,
    Impossible,
}

/// A question for a modern client, and the provider's wait for the answer.
pub(super) struct OpenQuestion {
    pub(super) key: String,
    pub(super) question: Question,
    pub(super) answer: oneshot::Sender<Object>,
}

#[derive(Default)]
struct State {
    /// `None` while nobody is listening.
    audience: Option<Audience>,
    queue: VecDeque<(Message, usize)>,
    queued_bytes: usize,
    /// For the queue. `None` once the client has gone.
    charge: Option<Charge>,
    questions: Vec<OpenQuestion>,
    questions_asked: u64,
    reader: Option<Waker>,
    is_closed: bool,
    /// Dropped when the client has gone.
    until_closed: Vec<oneshot::Sender<()>>,
}

impl Relay {
    pub(super) fn new(
        client: &Client,
        audience: Option<Audience>,
        asking: Asking,
        charge: Charge,
    ) -> Self {
        let state = Mutex::new(State { audience, charge: Some(charge), ..State::default() });
        Self { era: client.version.era(), capabilities: client.capabilities.clone(), asking, state }
    }

    pub(super) fn set_audience(&self, audience: Option<Audience>) {
        self.state.lock().audience = audience;
    }

    /// Whether questions wait to be parked. The task is woken for the next question or message.
    pub(super) fn has_questions(&self, context: &Context<'_>) -> bool {
        let mut state = self.state.lock();
        if !state.reader.as_ref().is_some_and(|reader| reader.will_wake(context.waker())) {
            state.reader = Some(context.waker().clone());
        }
        state.questions.retain(|open| !open.answer.is_canceled());
        !state.questions.is_empty()
    }

    pub(super) fn take_questions(&self) -> Vec<OpenQuestion> {
        mem::take(&mut self.state.lock().questions)
    }

    pub(super) fn ask_again(&self, question: OpenQuestion) {
        self.state.lock().questions.push(question);
    }

    /// Once the call is no longer running, nothing new is taken in: the reply comes last.
    pub(super) fn next_message(&self, is_running: bool) -> Option<Message> {
        let mut state = self.state.lock();
        if !is_running {
            state.audience = None;
        }
        let (message, size) = state.queue.pop_front()?;
        state.queued_bytes -= size;
        state.count_queue(0);
        Some(message)
    }

    /// The client has gone. Questions that it never got fail at once.
    pub(super) fn close(&self) {
        let closed = State { is_closed: true, ..State::default() };
        let unsent = mem::replace(&mut *self.state.lock(), closed).queue;
        if let Asking::Directly { conversation, .. } = &self.asking {
            for id in unsent.iter().filter_map(|(message, _)| message.id()) {
                conversation.withdraw_question(id);
            }
        }
    }

    async fn ask_directly(
        &self,
        conversation: &Conversation,
        patience: Duration,
        Question { method, params }: Question,
    ) -> Result<Object, Fault> {
        let (id, answer) = conversation.expect_answer();
        let withdrawal = Withdrawal { relay: self, conversation, id: id.clone() };
        if !self.state.lock().push(Message::Request { id, method, params }, 0) {
            return Err(questions::client_gone().into());
        }
        let answer = runtime::timeout(patience, answer).await;
        drop(withdrawal);
        let answer = answer.map_err(|_| questions::unanswered(patience))?;
        Ok(answer.map_err(|_| questions::client_gone())??)
    }

    async fn ask_by_parking(&self, question: Question) -> Result<Object, Fault> {
        let (sender, answer) = oneshot::channel();
        {
            let mut state = self.state.lock();
            state.questions_asked += 1;
            let key = format!("question-{}", state.questions_asked);
            state.questions.push(OpenQuestion { key, question, answer: sender });
            state.wake_reader();
        }
        Ok(answer.await.map_err(|_| questions::client_gone())?)
    }
}

impl Peer for Relay {
    fn notify(&self, Notice { method, mut params }: Notice) {
        let mut state = self.state.lock();
        let Some(audience) = &state.audience else { return };
        let is_wanted = match method {
            Method::Progress => audience.progress_token.clone().is_some_and(|token| {
                params.set(meta::PROGRESS_TOKEN, token);
                true
            }),
            Method::Log => audience.log_level.is_some_and(|least| {
                let level = params.get("level").and_then(|level| level.decode().ok());
                level.is_some_and(|level: LogLevel| level >= least)
            }),
            Method::ElicitationComplete => self.era == Era::Legacy,
            _ => true,
        };
        let size = size_of::<Message>() + params.size();
        if is_wanted && state.queued_bytes < MAX_QUEUED_BYTES && state.count_queue(size) {
            state.push(Message::Notification { method, params }, size);
        }
    }

    fn ask(&self, question: Question) -> BoxFuture<'_, Result<Object, Fault>> {
        Box::pin(async move {
            questions::check(&question, &self.capabilities)?;
            let question = questions::in_era(question, self.era);
            match &self.asking {
                Asking::Directly { conversation, patience } => {
                    self.ask_directly(conversation, *patience, question).await
                }
                Asking::ByParking => self.ask_by_parking(question).await,
                Asking::Impossible => Err(questions::no_way_back().into()),
            }
        })
    }

    fn left(&self) -> BoxFuture<'_, ()> {
        let ((sender, closed), mut state) = (oneshot::channel(), self.state.lock());
        if !state.is_closed {
            state.until_closed.push(sender);
        }
        Box::pin(async { _ = closed.await })
    }
}

impl State {
    /// Whether the caller's share has room for the queue and `more`.
    fn count_queue(&mut self, more: usize) -> bool {
        let size = self.queued_bytes + more;
        self.charge.as_mut().is_some_and(|charge| charge.try_set(size).is_ok())
    }

    /// `false` when nobody is listening.
    fn push(&mut self, message: Message, size: usize) -> bool {
        if self.audience.is_some() {
            self.queue.push_back((message, size));
            self.queued_bytes += size;
            self.wake_reader();
        }
        self.audience.is_some()
    }

    fn wake_reader(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }
}

/// Tells the client when the provider stops waiting for an answer, so that it closes its dialog.
struct Withdrawal<'a> {
    relay: &'a Relay,
    conversation: &'a Conversation,
    id: Id,
}

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        if self.conversation.withdraw_question(&self.id) {
            let params = Object::new().with("requestId", self.id.as_json().clone());
            let cancelled = Message::Notification { method: Method::Cancelled, params };
            self.relay.state.lock().push(cancelled, 0);
        }
    }
}
