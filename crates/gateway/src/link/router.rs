//! Sorts the messages that arrive outside any request's own stream.
//!
//! An answer or progress names its request. A question or a log message names nothing, and goes to
//! an agent only if it cannot be another agent's. Otherwise it is refused, or logged.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use compact_str::CompactString;
use foldhash::HashMap;
use futures_channel::mpsc::UnboundedSender;
use parking_lot::Mutex;
use somahub_kit::{provider::Notice, runtime::Instant};
use somahub_wire::{Id, Json, Message, Method, Object, RpcError, meta};
use tokio::sync::Notify;

use crate::{Flood, context::Context, error::Error};

/// A server need not stop a cancelled call, and need not say when it has. For this long, a
/// question may still be that call's.
const CANCELLED_CALL_LINGERS: Duration = Duration::from_secs(300);

pub(crate) type Letter = Result<Message, Error>;

pub(crate) enum Role {
    /// A request during which nobody can be asked.
    Plain,
    /// `subscriptions/listen`.
    Listen,
    /// A call by this agent.
    Call(CompactString),
}

pub(crate) struct MessageRouter {
    context: Arc<Context>,
    state: Mutex<State>,
    broken: OnceLock<Error>,
    on_broken: Notify,
}

#[derive(Default)]
struct State {
    waiting: HashMap<u64, (Role, UnboundedSender<Letter>)>,
    /// When each agent last left a call behind.
    abandoned: HashMap<CompactString, Instant>,
    hung_up: bool,
}

impl MessageRouter {
    pub(crate) fn new(context: &Arc<Context>) -> Arc<Self> {
        let (state, broken, on_broken) = Default::default();
        Arc::new(Self { context: Arc::clone(context), state, broken, on_broken })
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub(crate) fn expect(
        &self,
        id: u64,
        role: Role,
        mailbox: UnboundedSender<Letter>,
    ) -> Result<(), Error> {
        let mut state = self.state.lock();
        if state.hung_up {
            return Err(Error::Stale);
        }
        state.waiting.insert(id, (role, mailbox));
        Ok(())
    }

    pub(crate) fn forget(&self, id: u64, may_still_run: bool) {
        let mut state = self.state.lock();
        if let (Some((Role::Call(agent), _)), true) = (state.waiting.remove(&id), may_still_run) {
            state.abandoned.insert(agent, Instant::now());
        }
    }

    /// Takes one line or event, and gives the reply that the server is owed, if any.
    ///
    /// Anything but an awaited answer is paid for, so a flood makes this slow.
    pub(crate) async fn receive(&self, text: &Bytes) -> Option<Message> {
        let (kind, reply) = match Message::parse(text) {
            Ok(message) => match &message {
                Message::Request { method, .. } | Message::Notification { method, .. } => {
                    (Flood::of(method), self.route(message).and_then(|it| self.unclaimed(it)))
                }
                _ => (Flood::Output, self.unclaimed(self.route(message)?)),
            },
            Err(malformed) => {
                match malformed.id.and_then(|id| id.as_u64()) {
                    Some(id) if is_meant_as_answer(text) => {
                        self.deliver(Some(id), Err(Error::BadReply(malformed.error.message)));
                    }
                    _ => self.context.log(text),
                }
                (Flood::Output, None)
            }
        };
        self.context.throttle().pay(kind, text.len()).await;
        reply
    }

    /// Gives the message back if it belongs to no request in flight.
    fn route(&self, message: Message) -> Option<Message> {
        let addressee = match &message {
            Message::Response { id, .. } | Message::Error { id: Some(id), .. } => id.as_u64(),
            Message::Error { id: None, .. } | Message::Request { method: Method::Ping, .. } => None,
            Message::Request { .. } => self.only_possible_call(),
            Message::Notification { method, params } => match method {
                Method::Progress => number(params.get(meta::PROGRESS_TOKEN)),
                Method::ListenAcknowledged => params
                    .object(meta::KEY)
                    .and_then(|meta| number(meta.get(meta::SUBSCRIPTION_ID))),
                Method::Cancelled => number(params.get("requestId")).filter(|id| {
                    matches!(self.state.lock().waiting.get(id), Some((Role::Listen, _)))
                }),
                _ if is_change(method) => None,
                _ => self.only_possible_call(),
            },
        };
        self.deliver(addressee, Ok(message))?.ok()
    }

    /// Deals with a message that is no agent's, and gives the reply that it is owed, if any.
    pub(crate) fn unclaimed(&self, message: Message) -> Option<Message> {
        match message {
            Message::Request { id, method: Method::Ping, .. } => {
                return Some(Message::Response { id, result: Object::new().into() });
            }
            Message::Request { id, method, .. } => {
                let why = format!("`{method}` was not relayed: it belongs to no one agent's call");
                self.context.log(why.as_bytes());
                let error = RpcError { message: why, ..RpcError::method_not_found(&method) };
                return Some(Message::Error { id: Some(id), error });
            }
            Message::Notification { method, mut params } if is_change(&method) => {
                if let Some(mut meta) = params.remove(meta::KEY).and_then(|meta| meta.object()) {
                    meta.remove(meta::SUBSCRIPTION_ID);
                    if !meta.is_empty() {
                        params.set(meta::KEY, meta);
                    }
                }
                self.context.announce(Notice { method, params });
            }
            Message::Notification { method: Method::Log, params } => {
                self.context.log(params.to_json().as_bytes());
            }
            Message::Error { id: None, error } => self.context.log(error.to_string().as_bytes()),
            _ => {}
        }
        None
    }

    /// Fails the requests in flight, for a fault that cannot be traced to one of them.
    pub(crate) fn fail_requests(&self, error: &Error) {
        for (_, mailbox) in self.state.lock().waiting.values() {
            _ = mailbox.unbounded_send(Err(error.clone()));
        }
    }

    /// Nothing more will arrive.
    pub(crate) fn hang_up(&self, error: Error) {
        self.state.lock().hung_up = true;
        self.mark_broken(error.clone());
        self.fail_requests(&error);
    }

    /// The connection is not to be used for new requests. Those in flight may yet finish.
    pub(crate) fn mark_broken(&self, error: Error) {
        _ = self.broken.set(error);
        self.on_broken.notify_one();
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.broken.get().is_some()
    }

    /// For one waiter: the supervisor.
    pub(crate) async fn broken(&self) -> Error {
        loop {
            match self.broken.get() {
                Some(error) => return error.clone(),
                None => self.on_broken.notified().await,
            }
        }
    }

    /// Gives the letter back if nobody waits for it.
    fn deliver(&self, id: Option<u64>, letter: Letter) -> Option<Letter> {
        let state = self.state.lock();
        match id.and_then(|id| state.waiting.get(&id)) {
            Some((_, mailbox)) => {
                mailbox.unbounded_send(letter).err().map(|gone| gone.into_inner())
            }
            None => Some(letter),
        }
    }

    fn only_possible_call(&self) -> Option<u64> {
        let is_private = self.context.is_private();
        if !is_private && self.context.settings().parallel {
            return None;
        }
        let mut state = self.state.lock();
        state.abandoned.retain(|_, since| since.elapsed() < CANCELLED_CALL_LINGERS);
        let calls = state.waiting.iter().filter_map(|(id, (role, _))| match role {
            Role::Call(agent) => Some((*id, agent)),
            _ => None,
        });
        let (id, agent) = calls.max()?;
        (is_private || state.abandoned.keys().all(|other| other == agent)).then_some(id)
    }
}

pub(crate) fn is_change(method: &Method) -> bool {
    use Method::{PromptsChanged, ResourceUpdated, ResourcesChanged, ToolsChanged};
    matches!(method, ToolsChanged | PromptsChanged | ResourcesChanged | ResourceUpdated)
}

fn number(id: Option<&Json>) -> Option<u64> {
    Id::new(id?)?.as_u64()
}

/// A log line in JSON may have an `id` too.
fn is_meant_as_answer(text: &Bytes) -> bool {
    Object::parse(text).is_ok_and(|object| object.contains("jsonrpc") && !object.contains("method"))
}
