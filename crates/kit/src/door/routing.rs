//! Decides who answers a request: the door itself, a parked call or the provider.

use std::sync::Arc;

use futures_util::FutureExt as _;
use somahub_wire::{Era, Id, Json, Message, Method, Object, RpcError};

use super::{
    Door,
    conversation::Conversation,
    exchange::Exchange,
    incoming::{Incoming, log_level_named},
    reply, subscription,
};
use crate::provider::{BoxFuture, BoxStream, Client, Identity, NoPeer};

/// Where a request came from, as its transport established it.
pub(super) struct Source {
    pub(super) caller: Arc<Identity>,
    pub(super) client: Client,
    /// The legacy session that the request belongs to.
    pub(super) conversation: Option<Arc<Conversation>>,
    /// Whether other messages can precede the reply.
    pub(super) can_stream: bool,
}

pub(super) enum Routed {
    Reply(Message),
    /// A reply of the door's own that is not due yet.
    Later(BoxFuture<'static, Message>),
    Call(Exchange),
    Subscription(BoxStream<'static, Message>),
}

impl Door {
    pub(super) fn route(&self, incoming: Incoming, source: Source) -> Routed {
        let era = source.client.version.era();
        let outcome = match (&incoming.method, era) {
            (Method::Ping, Era::Legacy) => Ok(()),
            (Method::SetLogLevel, Era::Legacy) => set_log_level(&incoming, &source),
            (Method::Subscribe | Method::Unsubscribe, Era::Legacy) => {
                match (subscribe(&incoming, &source), self.0.provider.subscribing()) {
                    (Ok(()), Some(subscribing)) => {
                        let done = reply::message(incoming.id, Ok(Object::new().into()));
                        return Routed::Later(Box::pin(subscribing.map(|()| done)));
                    }
                    (outcome, _) => outcome,
                }
            }
            (Method::Listen, Era::Modern) => match subscription::open(self, &incoming, source) {
                Ok(stream) => return Routed::Subscription(stream),
                Err(error) => Err(error),
            },
            (Method::Discover | Method::Listen, Era::Legacy)
            | (Method::Initialize | Method::Ping | Method::SetLogLevel, _)
            | (Method::Subscribe | Method::Unsubscribe, _) => {
                Err(RpcError::method_not_found(&incoming.method))
            }
            _ => return Exchange::begin(self, incoming, source),
        };
        Routed::Reply(reply::message(incoming.id, outcome.map(|()| Object::new().into())))
    }

    /// Answers `initialize`. With `lasting`, success also begins a conversation.
    pub(super) async fn handshake(
        &self,
        mut incoming: Incoming,
        caller: Arc<Identity>,
        lasting: bool,
    ) -> (Message, Option<Arc<Conversation>>) {
        let client = match incoming.initializing_client() {
            Ok(client) => client,
            Err(error) => return (reply::message(incoming.id, Err(error)), None),
        };
        let directory = incoming.working_directory();
        (incoming.method, incoming.params) = (Method::Discover, Object::new());
        let conversation = lasting.then(|| self.converse(&caller, client.clone(), directory));
        let client = conversation.as_ref().map_or(client, |conversation| conversation.client());
        if let Some(conversation) = &conversation {
            // Listening starts now, or a change between the first list and the stream would be lost.
            conversation.watch.start(&caller);
        }
        let version = client.version;
        let (id, request) = incoming.into_request(client, caller, Arc::new(NoPeer));
        match self.0.provider.serve(request).await {
            Ok(answer) => {
                let result = reply::initialized(answer.into_payload(), version, lasting);
                (Message::Response { id, result }, conversation)
            }
            Err(fault) => (reply::message(id, Err(reply::error(fault))), None),
        }
    }

    pub(super) fn converse(
        &self,
        caller: &Arc<Identity>,
        client: Client,
        working_directory: Option<String>,
    ) -> Arc<Conversation> {
        let (provider, census) = (self.0.provider.clone(), self.0.census.clone());
        Conversation::begin(provider, census, caller.clone(), client, working_directory)
    }
}

impl Routed {
    pub(super) fn refusal(id: Id, error: RpcError) -> Self {
        Self::Reply(reply::message(id, Err(error)))
    }
}

fn set_log_level(incoming: &Incoming, source: &Source) -> Result<(), RpcError> {
    let level = log_level_named(&incoming.params.get("level").cloned().unwrap_or(Json::NULL))?;
    if let Some(conversation) = &source.conversation {
        conversation.set_log_level(level);
    }
    Ok(())
}

fn subscribe(incoming: &Incoming, source: &Source) -> Result<(), RpcError> {
    let Some(conversation) = &source.conversation else {
        return Err(RpcError::method_not_found(&incoming.method));
    };
    let uri = incoming.name.as_deref();
    let uri = uri.ok_or_else(|| RpcError::invalid_params("`uri` must be a string"))?;
    conversation.watch.set_subscribed(&source.caller, uri, incoming.method == Method::Subscribe)
}
