//! Finds what a request is addressed to.

use compact_str::CompactString;
use somahub_gateway::State;
use somahub_identity::Caller;
use somahub_kit::provider::{ErrorCategory, Failure, Request};
use somahub_policy::Tool as Row;
use somahub_wire::{Method, RpcError};

use super::{error::CallError, seal::Seals, target::Target};
use crate::{
    resources::{self, Links, uris},
    snapshot::{Group, View},
};

pub(super) struct Locator<'s, 'a> {
    pub(super) view: &'s View,
    pub(super) caller: &'a Caller,
    pub(super) links: &'a Links,
    pub(super) seals: &'a Seals,
}

impl<'s> Locator<'s, '_> {
    pub(super) async fn locate(&self, request: &Request) -> Result<Target<'s>, CallError> {
        refuse_lookalike_keys(request)?;
        if request.envelope.method != Method::CallTool {
            let target = Box::pin(self.other(request)).await?;
            return target.ok_or_else(|| CallError::unknown(request, None));
        }
        let (scope, name) = (request.caller.scope.as_deref(), request.name()?);
        self.tool(scope, name).ok_or_else(|| match self.view.catalogue.withheld(scope, name) {
            Some(row) if self.view.sees(row) => CallError::Withheld,
            Some(_) => CallError::unknown(request, Some("withheld, and hidden too".into())),
            None => match self.trouble_with_server_of(scope, name) {
                Some(failure) => CallError::Failed(failure.into()),
                None => CallError::unknown(request, None),
            },
        })
    }

    /// A server that has not listed its tools to this agent may well have this one.
    fn trouble_with_server_of(&self, scope: Option<&str>, name: &str) -> Option<Failure> {
        let is_meant = |group: &Group| scope.map_or(group.could_have(name), |it| group.name == it);
        let group = self.view.catalogue.groups().find(|group| is_meant(group))?;
        let server = group.server().filter(|_| group.discovered().is_none())?;
        let prefix = format!("{}__", server.name);
        let own_name = name.split_once(&prefix).filter(|_| scope.is_none()).map_or(name, |it| it.1);
        let is_allowed =
            Row::of_server(&server.name, &[own_name]).iter().all(|row| self.view.sees(row));
        let health = server.health_for(&self.view.agent.name);
        let cause = match &health.trouble {
            _ if !is_allowed || health.state == State::Disabled => return None,
            Some(trouble) => trouble.message.trim_end_matches('.'),
            None => "it is still starting",
        };
        let (category, reason) = match health.state {
            State::NeedsAuth => (ErrorCategory::Auth, "needs-auth"),
            _ => (ErrorCategory::Gateway, "unavailable"),
        };
        let message = format!("Server `{}`: {cause}. Nothing ran.", server.name);
        Some(Failure::new(category, reason, message).not_sent())
    }

    async fn other(&self, request: &Request) -> Result<Option<Target<'s>>, RpcError> {
        Ok(match request.envelope.method {
            Method::GetPrompt => self.prompt(request, request.name()?).await,
            Method::GetTask | Method::UpdateTask | Method::CancelTask => self.task(request.name()?),
            Method::Complete => {
                let reference = request.params.object("ref").unwrap_or_default();
                match (reference.string("name"), reference.string("uri")) {
                    (Some(name), None) => self.prompt(request, &name).await,
                    (None, Some(uri)) => self.resource(request, &uri).await?,
                    _ => return Err(RpcError::invalid_params("`ref` needs a `name` or a `uri`")),
                }
            }
            _ => self.resource(request, request.name()?).await?,
        })
    }

    fn tool(&self, scope: Option<&str>, name: &str) -> Option<Target<'s>> {
        let (view, catalogue) = (self.view, &self.view.catalogue);
        let found =
            scope.map_or_else(|| catalogue.tool(name), |server| catalogue.tool_of(server, name));
        let (group, tool) = found.filter(|(group, _)| view.has(group))?;
        Some(Target { view, group, row: &tool.row, tool: Some(tool), own_name: None })
    }

    fn task(&self, sealed_id: &str) -> Option<Target<'s>> {
        let task = self.seals.open_task(sealed_id, self.caller)?;
        Some(Target { own_name: Some(task.id.into()), ..self.tool(None, &task.tool)? })
    }

    async fn resource(&self, request: &Request, uri: &str) -> Result<Option<Target<'s>>, RpcError> {
        let view = self.view;
        let (group, own_uri) = if let Some(scope) = &request.caller.scope {
            (view.catalogue.server(scope), None)
        } else if let Some((server, own_uri)) = uris::split(uri) {
            (view.catalogue.server(server), Some(own_uri))
        } else if let Some((group, gate)) = resources::skills::gate_of(view, uri) {
            return Ok(Some(self.at_row(group, gate, None)));
        } else {
            (self.links.owner_of(self.caller, view, request, uri).await?, None)
        };
        Ok(group.and_then(|group| Some(self.at_row(group, group.resources.as_ref()?, own_uri))))
    }

    async fn prompt(&self, request: &Request, name: &str) -> Option<Target<'s>> {
        let view = self.view;
        if let Some(scope) = &request.caller.scope {
            let group = view.catalogue.server(scope)?;
            return Some(self.at_row(group, group.prompts.as_ref()?, None));
        }
        let group = view.catalogue.groups().find(|group| group.could_have(name))?;
        let row = group.prompts.as_ref()?;
        // Policy is about to refuse a hidden row, and its server must not be asked anything.
        let own_name = match view.sees(row) {
            true => Some(resources::own_prompt_name(group.server()?, request, name).await?),
            false => None,
        };
        Some(self.at_row(group, row, own_name))
    }

    fn at_row(
        &self,
        group: &'s Group,
        row: &'s Row,
        own_name: Option<CompactString>,
    ) -> Target<'s> {
        Target { view: self.view, group, row, tool: None, own_name }
    }
}

/// Some JSON libraries match keys whatever their case, so a `Name` beside `name` could make a
/// server run something other than what policy judged.
fn refuse_lookalike_keys(request: &Request) -> Result<(), RpcError> {
    const JUDGED: [&str; 6] = ["name", "arguments", "uri", "ref", "taskId", "requestState"];
    let imitates = |key: &str| {
        let folded = key.to_uppercase().to_lowercase();
        JUDGED.iter().any(|judged| judged.eq_ignore_ascii_case(&folded))
    };
    match request.params.iter().find(|(key, _)| !JUDGED.contains(key) && imitates(key)) {
        Some((key, _)) => {
            Err(RpcError::invalid_params(format!("`{key}` has the wrong letter case")))
        }
        None => Ok(()),
    }
}
