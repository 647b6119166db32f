//! The streamable HTTP transport: POST, GET and DELETE of one URL, in both eras.

mod allowance;
mod body;
mod checks;
mod replay;
mod respond;

use std::{error::Error, sync::Arc};

pub use allowance::{Allowance, Metered, Unread};
pub use body::Body;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, header::ALLOW};
use somahub_wire::{Era, Message, RpcError, Version, code, headers};

use self::checks::Accepts;
pub(super) use self::{checks::Refusal, replay::Replays};
use super::{
    Door,
    conversation::Conversation,
    incoming::{self, Incoming, anonymous_client},
    routing::Source,
};
use crate::provider::{Client, Identity};

type Handled = Result<Response<Body>, Refusal>;

impl Door {
    /// Answers one HTTP request to the MCP endpoint, whatever its path.
    ///
    /// Dropping the future or the body, as a server does when the client goes, cancels a modern
    /// client's call. A legacy client's runs on.
    pub async fn handle<B>(&self, request: Request<B>, caller: Arc<Identity>) -> Response<Body>
    where
        B: http_body::Body<Error: Into<Box<dyn Error + Send + Sync>>>,
    {
        let (head, body) = request.into_parts();
        let has_sessions = !self.0.options.stateless;
        let allowance = self.allowance(&caller.name);
        if let Err(crowded) = allowance.claim_connection(&head.extensions) {
            return Refusal::from(crowded).into();
        }
        let handled = match head.method {
            http::Method::POST => self.post(&head.headers, body, caller, &allowance).await,
            http::Method::GET if has_sessions => self.get(&head.headers, &caller),
            http::Method::DELETE if has_sessions => self.delete(&head.headers, &caller),
            _ => Ok(self.not_allowed()),
        };
        handled.unwrap_or_else(Response::from).map(|body| body.counted_against(allowance))
    }

    /// A party's share of the door, for the embedder's own routes. A caller's party is its name.
    pub fn allowance(&self, party: &str) -> Allowance {
        let (budget, max_body) = (self.0.budget.clone(), self.0.options.max_body_bytes);
        Allowance { budget, party: party.into(), max_body }
    }

    async fn post<B>(
        &self,
        headers: &HeaderMap,
        body: B,
        caller: Arc<Identity>,
        allowance: &Allowance,
    ) -> Handled
    where
        B: http_body::Body<Error: Into<Box<dyn Error + Send + Sync>>>,
    {
        checks::content_type(headers)?;
        let accepts = Accepts::of(headers)?;
        let text = allowance.read(body).await?;
        let mut incoming = match incoming::parse(&text)? {
            Message::Request { id, method, params } => Incoming::new(id, method, params)?,
            message => return self.accept(message, headers, &caller),
        };
        if let Err(over) = allowance.admit() {
            return Err(Refusal::from(over).of(incoming.id));
        }
        if incoming.is_handshake() {
            // Boxed, so that this rare path does not enlarge the future of every request.
            return Box::pin(self.initialize(incoming, accepts, caller)).await;
        }
        let (client, conversation) = match self.identify(&mut incoming, headers, &caller) {
            Ok(identified) => identified,
            Err(refusal) => return Err(refusal.of(incoming.id)),
        };
        let can_stream = accepts.events && !self.0.options.json_only;
        let (id, source) =
            (incoming.id.clone(), Source { caller, client, conversation, can_stream });
        Ok(self.respond(incoming, source, accepts).await?.map(|body| body.answering(id)))
    }

    async fn initialize(
        &self,
        incoming: Incoming,
        accepts: Accepts,
        caller: Arc<Identity>,
    ) -> Handled {
        let id = incoming.id.clone();
        let (reply, begun) = self.handshake(incoming, caller, !self.0.options.stateless).await;
        let mut response = respond::whole(&reply, Era::Legacy, accepts);
        if let Some(conversation) = begun {
            let session = headers::encode(&conversation.session.id);
            response.headers_mut().insert(headers::SESSION_ID, session);
            if !self.0.sessions.insert(conversation) {
                let error = RpcError::internal("the server is shutting down");
                return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error).of(id));
            }
        }
        Ok(response)
    }

    /// Works out the request's era, and from that who its client is.
    fn identify(
        &self,
        incoming: &mut Incoming,
        headers: &HeaderMap,
        caller: &Identity,
    ) -> Result<(Client, Option<Arc<Conversation>>), Refusal> {
        if incoming.stands_alone() {
            checks::mirrored_version(headers, incoming)?;
            let client = incoming.declared_client()?;
            checks::mirrored_request(headers, incoming)?;
            incoming.param_headers = Some(headers::params(headers));
            return Ok((client, None));
        }
        let version = checks::version(headers)?;
        if version.is_some_and(|version| version.era() == Era::Modern) {
            checks::mirrored_version(headers, incoming)?;
            return Ok((incoming.declared_client()?, None));
        }
        Ok(match self.session(headers, caller)? {
            Some(conversation) => (conversation.client(), Some(conversation)),
            None if incoming.version.is_some() => (incoming.declared_client()?, None),
            // The header came after this version.
            None if self.0.options.stateless => {
                (anonymous_client(version.unwrap_or(Version::V2025_03_26)), None)
            }
            None => return Err(session_required()),
        })
    }

    /// Takes a notification, or the answer to a question.
    fn accept(&self, message: Message, headers: &HeaderMap, caller: &Identity) -> Handled {
        let is_modern = checks::version(headers)?.is_some_and(|it| it.era() == Era::Modern);
        if !is_modern && !self.0.options.stateless {
            self.session(headers, caller)?.ok_or_else(session_required)?.hear(message);
        }
        Ok(body::empty(StatusCode::ACCEPTED))
    }

    fn get(&self, headers: &HeaderMap, caller: &Arc<Identity>) -> Handled {
        let Some(conversation) = self.session(headers, caller)? else {
            return Ok(self.not_allowed());
        };
        Accepts::of(headers)?.require_events()?;
        checks::version(headers)?;
        self.standing_stream(&conversation, headers.get(headers::LAST_EVENT_ID), caller)
    }

    fn delete(&self, headers: &HeaderMap, caller: &Identity) -> Handled {
        let Some(conversation) = self.session(headers, caller)? else {
            return Ok(self.not_allowed());
        };
        self.0.sessions.end(&conversation);
        Ok(body::empty(StatusCode::OK))
    }

    /// The session that the request names, if it names one and we keep them.
    fn session(
        &self,
        headers: &HeaderMap,
        caller: &Identity,
    ) -> Result<Option<Arc<Conversation>>, Refusal> {
        let Some(id) = headers.get(headers::SESSION_ID).filter(|_| !self.0.options.stateless)
        else {
            return Ok(None);
        };
        let found = id.to_str().ok().and_then(|id| self.0.sessions.find(caller, id));
        found.map(Some).ok_or_else(|| {
            // Clients look for these words as well as for the code.
            let error = RpcError::new(code::SESSION_NOT_FOUND, "Session not found");
            Refusal::new(StatusCode::NOT_FOUND, error)
        })
    }

    fn not_allowed(&self) -> Response<Body> {
        let allowed = if self.0.options.stateless { "POST" } else { "GET, POST, DELETE" };
        let error = RpcError::invalid_request("this is an MCP endpoint: POST a JSON-RPC message");
        let mut response = Response::from(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, error));
        response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
        response
    }
}

fn session_required() -> Refusal {
    let problem = "send `initialize` and then its `Mcp-Session-Id`, or name a version in `_meta`";
    RpcError::invalid_request(problem).into()
}
