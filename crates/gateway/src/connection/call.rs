//! An agent's request, and what its failure says about the connection.

use http::StatusCode;
use somahub_kit::provider::{Answer, Delivery, LogLevel, Notice, Request};
use somahub_wire::{Era, Json, Message, Method, Object, code};

use super::{
    Connection, Party,
    translate::{self, Headers},
};
use crate::{
    CredentialError, Terms,
    deadline::{Deadline, within},
    error::{Clearance, Error},
};

impl Connection {
    /// `clearance` is the owner's, and is asked for before the `terms` are checked.
    pub(crate) async fn call(
        &self,
        request: &Request,
        terms: Terms<'_>,
        deadline: &Deadline,
        clearance: Clearance<'_>,
    ) -> Result<Answer, Error> {
        if let Some(level) = request.envelope.client.log_level
            && self.era() == Era::Legacy
            && self.log_level.lock().is_none_or(|lowest| level < lowest)
        {
            Box::pin(self.lower_log_level(level)).await;
        }
        if self.is_outdated_for(terms) {
            Box::pin(self.catch_up_with_tools()).await?;
        }
        let settings = &self.context().settings();
        let id = self.channel.next_id();
        let params = translate::params(request, id, self.version(), settings);
        let method = request.envelope.method.clone();
        let message = Message::Request { id: id.into(), method, params };
        let headers = self.mirrored_headers(request);
        let clearance = || {
            clearance()?;
            self.check(terms)?;
            deadline.set_delivery(Delivery::Sent);
            Ok(())
        };
        self.context().throttle().count_request();
        let party = Party::Agent(request, deadline);
        match self.channel.exchange(&message, &headers, party, &clearance).await {
            Ok(result) => translate::answer(result, self.era(), settings),
            Err(error) => {
                let error = Box::pin(self.interpret(error)).await;
                if error.ran_nothing() {
                    deadline.set_delivery(Delivery::NotSent);
                }
                self.draw_conclusions(&error);
                Err(error)
            }
        }
    }

    /// Marks the connection broken if `error` shows that, and doubted if it might.
    pub(crate) fn draw_conclusions(&self, error: &Error) {
        match error {
            _ if error.is_held_back() => {}
            Error::Rpc(error) if error.code == code::SESSION_NOT_FOUND => self.doubt(),
            Error::Rpc(_) | Error::TooLarge | Error::NotRelayed(_) => {}
            Error::Credential(CredentialError::Passing(_)) => {}
            // A 403 may be about this one request.
            Error::Status(refusal) if refusal.status != StatusCode::UNAUTHORIZED => self.doubt(),
            Error::Timeout(_) | Error::BadReply(_) => self.doubt(),
            _ => self.channel.router.mark_broken(error.clone()),
        }
    }

    fn is_outdated_for(&self, terms: Terms<'_>) -> bool {
        terms.needs_current_list && !self.has_current_list()
    }

    fn check(&self, terms: Terms<'_>) -> Result<(), Error> {
        if self.is_outdated_for(terms) {
            return Err(Error::Outdated);
        }
        let Some(permit) = terms.permit else { return Ok(()) };
        permit(&self.listed.load().listing).map_err(|refusal| Error::NotPermitted(refusal.into()))
    }

    fn mirrored_headers(&self, request: &Request) -> Headers {
        if !self.channel.mirrors_headers(self.version()) {
            return Headers::new();
        }
        let (method, name) = (&request.envelope.method, request.envelope.name.as_deref());
        let mut headers = translate::modern_headers(self.version(), method, name);
        if *method == Method::CallTool {
            let listed = self.listed.load();
            let marks = name.and_then(|name| listed.listing.tool(name)).map(|tool| &tool.marks);
            // Those that the schema accounts for are made anew, so they cannot contradict the body.
            let received = request.envelope.param_headers.iter().flatten();
            let unknown =
                received.filter(|(name, _)| marks.is_none_or(|marks| !marks.covers(name)));
            headers.extend(unknown.cloned());
            headers.extend(marks.into_iter().flat_map(|marks| marks.headers(request.arguments())));
        }
        headers
    }

    /// Separates the server's own errors, which the agent gets, from those about our hop.
    async fn interpret(&self, error: Error) -> Error {
        let is_modern = self.era() == Era::Modern;
        match error.rpc().map(|error| error.code) {
            _ if error.needs_login() => return error,
            Some(code::UNSUPPORTED_VERSION) if is_modern => return Error::Stale,
            Some(code::HEADER_MISMATCH) if is_modern => {
                self.context().announce(Notice::new(Method::ToolsChanged));
                return Error::BadReply(format!("it refused our headers: {error}"));
            }
            Some(code::METHOD_NOT_FOUND | code::INVALID_PARAMS | code::MISSING_CAPABILITY) => {}
            // Many servers answer an unknown session with 400. If a ping fares the same, the
            // refusal was not about the request.
            _ if may_be_about_session(&error) => {
                let ping = within(self.context().settings().connect_timeout, self.ping());
                if let Err(Error::Stale) = ping.await {
                    return Error::Stale;
                }
            }
            _ => {}
        }
        error.rpc().cloned().map_or(error, Error::Rpc)
    }

    /// All agents share the server's level, and the door drops what is below each one's own.
    async fn lower_log_level(&self, level: LogLevel) {
        *self.log_level.lock() = Some(level);
        if let (true, Ok(level)) = (self.offers("logging"), Json::encode(&level)) {
            let params = Object::new().with("level", level);
            let request = self.request(Method::SetLogLevel, params, Party::Gateway);
            _ = within(super::changes::PATIENCE, request).await;
        }
    }
}

pub(super) fn may_be_about_session(error: &Error) -> bool {
    matches!(error.status().map(|status| status.as_u16()), Some(400 | 404 | 405 | 410))
}
