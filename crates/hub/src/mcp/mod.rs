//! The hub as an MCP server: each agent's view, whole or one server at a time.

mod describe;
mod listen;

use std::sync::Arc;

use futures_util::StreamExt as _;
use somahub_identity::Authenticator;
use somahub_kit::provider::{
    Answer, BoxFuture, BoxStream, Fault, Filter, Identity, Notice, Request,
};
use somahub_store::Audit;
use somahub_wire::{Method, RpcError, meta::APPS_EXTENSION};

use self::listen::Listener;
use crate::{
    call::{CallPath, Channel},
    exit::{Exit, Redaction},
    resources::{self, Links},
    snapshot::{Audience, Current, View},
};

pub(crate) struct McpApi {
    pub(crate) current: Arc<Current>,
    pub(crate) authenticator: Arc<Authenticator>,
    pub(crate) audit: Audit,
    pub(crate) calls: Arc<CallPath>,
    pub(crate) exit: Arc<Exit>,
    pub(crate) links: Arc<Links>,
}

impl McpApi {
    pub(crate) fn serve(&self, request: Request) -> BoxFuture<'_, Result<Answer, Fault>> {
        use Method::*;
        match request.envelope.method {
            CallTool | ReadResource | ReadDirectory | GetPrompt | GetSkill | Complete | GetTask
            | UpdateTask | CancelTask => Box::pin(self.calls.call(Channel::Mcp, request)),
            Discover => Box::pin(self.describe(request)),
            _ => Box::pin(self.list(request)),
        }
    }

    pub(crate) fn listen(
        &self,
        caller: Arc<Identity>,
        filter: Filter,
    ) -> BoxStream<'static, Notice> {
        let (current, authenticator) = (self.current.clone(), self.authenticator.clone());
        let redaction = self.exit.redaction(None);
        let notices = Listener::start(current, authenticator, self.links.clone(), caller, filter);
        notices.map(move |notice| redaction.notice(notice)).boxed()
    }

    async fn describe(&self, request: Request) -> Result<Answer, Fault> {
        let scope = request.caller.scope.as_deref();
        let snapshot =
            if scope.is_some() { self.current.settled().await } else { self.current.get() };
        // The door asks once on its own account, to learn the server's name.
        let Ok(view) = snapshot.view_of(&request.caller) else {
            return Ok(describe::hub_alone().into());
        };
        self.audit.journal().seen(&request.caller.name);
        let description = match scope {
            None => describe::whole_view(view),
            Some(name) => {
                let unknown = || RpcError::invalid_params(format!("there is no server `{name}`"));
                describe::one_server(view, view.reachable_server(name).ok_or_else(unknown)?)
            }
        };
        self.redaction(view, scope).outcome(Ok(description.into()))
    }

    async fn list(&self, mut request: Request) -> Result<Answer, Fault> {
        let method = &request.envelope.method;
        let key = method.list_key().ok_or_else(|| RpcError::method_not_found(method))?;
        let snapshot = self.current.settled().await;
        let (view, scope) = (snapshot.view_of(&request.caller)?, request.caller.scope.as_deref());
        let redaction = self.redaction(view, scope);
        if *method != Method::ListTools {
            request.peer = redaction.peer(request.peer);
            return redaction.outcome(resources::list(view, request, key).await);
        }
        self.audit.journal().seen(&request.caller.name);
        let client = &request.envelope.client;
        let audience = Audience {
            era: client.version.era(),
            shows_apps: client.has_extension(APPS_EXTENSION),
        };
        let tools = view.list(scope, audience);
        if redaction.clears_tools_of(view) {
            return Ok(Answer::Complete(tools));
        }
        redaction.outcome(Ok(tools.into_object().into()))
    }

    fn redaction(&self, view: &View, scope: Option<&str>) -> Redaction {
        self.exit.redaction(scope.and_then(|name| view.catalogue.server(name)).map(Arc::as_ref))
    }
}
