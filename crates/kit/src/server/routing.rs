//! Routes each request to the part of the server that answers it.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde_json::json;
use somahub_wire::{Json, Method, Object, RpcError, code};

use super::{Registry, Server, backend, completion, mount};
use crate::provider::{
    Answer, BoxFuture, BoxStream, Fault, Filter, Identity, Notice, Provider, Request, Status,
};

impl Provider for Server {
    fn serve(&self, request: Request) -> BoxFuture<'_, Result<Answer, Fault>> {
        let method = &request.envelope.method;
        let custom = self.read(|all| all.methods.iter().find(|(own, _)| own == method).cloned());
        if let Some((_, handler)) = custom {
            return Box::pin(async move { handler.run(request).await });
        }
        match method {
            Method::CallTool => match self.read(|all| all.tools.get(request.name().ok()?).cloned())
            {
                Some(tool) => Box::pin(async move { tool.call(request).await }),
                None => Box::pin(self.call_elsewhere(request)),
            },
            Method::Discover => Box::pin(self.describe(request)),
            Method::ReadResource => Box::pin(self.read_resource(request)),
            Method::GetPrompt => Box::pin(self.get_prompt(request)),
            Method::Complete => Box::pin(self.complete(request)),
            Method::ListTools
            | Method::ListResources
            | Method::ListResourceTemplates
            | Method::ListPrompts => Box::pin(self.list(request)),
            other => Box::pin(self.pass_on(RpcError::method_not_found(other), request)),
        }
    }

    fn listen(&self, caller: Arc<Identity>, filter: Filter) -> BoxStream<'static, Notice> {
        let mounts = if filter.tools_list_changed { self.mounts() } else { Vec::new() };
        let mounted = mounts.iter().map(|mount| mount.changes(caller.clone()));
        let backend = self.behind().map(|backend| backend.listen(caller.clone(), filter.clone()));
        stream::select_all(mounted.chain(backend).chain([self.0.listeners.add(filter)])).boxed()
    }

    /// A mount in trouble does not count, but a backend does.
    fn status(&self) -> Status {
        self.behind().map_or(Status::Running, |backend| backend.status())
    }
}

impl Server {
    /// Keeps the lock from being held across an `await`.
    fn read<T>(&self, look: impl FnOnce(&Registry) -> T) -> T {
        look(&self.0.registry.read())
    }

    fn behind(&self) -> Option<Arc<dyn Provider>> {
        self.read(|all| all.backend.clone())
    }

    async fn pass_on(&self, otherwise: RpcError, request: Request) -> Result<Answer, Fault> {
        self.behind().ok_or(otherwise)?.serve(request).await
    }

    async fn call_elsewhere(&self, request: Request) -> Result<Answer, Fault> {
        match mount::owner(self.mounts(), &request, self.behind().is_some()).await {
            Some(mount) => mount.call(request).await,
            None => self.pass_on(unknown("tool", request.name()?), request).await,
        }
    }

    /// Every kind is declared even while there is none of it, since one may be added later.
    async fn describe(&self, request: Request) -> Result<Answer, Fault> {
        let mut capabilities = Object::new()
            .with("tools", json!({"listChanged": true}))
            .with("resources", json!({"listChanged": true, "subscribe": true}))
            .with("prompts", json!({"listChanged": true}))
            .with("completions", Json::EMPTY_OBJECT)
            .with("logging", Json::EMPTY_OBJECT);
        let (extensions, instructions) =
            self.read(|all| (all.extensions.clone(), all.instructions.clone()));
        if !extensions.is_empty() {
            capabilities.set("extensions", extensions);
        }
        let mut description = Object::new()
            .with("capabilities", capabilities)
            .with("serverInfo", json!({"name": self.name(), "version": self.version()}));
        if let Some(instructions) = instructions {
            description.set("instructions", instructions);
        }
        if let Some(backend) = self.behind() {
            backend::describe(&*backend, request, &mut description).await?;
        }
        Ok(description.into())
    }

    async fn list(&self, request: Request) -> Result<Answer, Fault> {
        if request.params.string("cursor").is_some_and(|cursor| !cursor.is_empty()) {
            return Err(RpcError::invalid_params("this list has one page and no cursors").into());
        }
        let method = &request.envelope.method;
        let mut entries = match method {
            Method::ListTools => self.list_tools(&request).await,
            Method::ListPrompts => {
                self.read(|all| all.prompts.values().map(|one| one.definition()).collect())
            }
            Method::ListResources => {
                self.read(|all| all.resources.values().map(|one| one.definition()).collect())
            }
            _ => self.read(|all| all.templates.values().map(|one| one.definition()).collect()),
        };
        if let Some(backend) = self.behind() {
            entries.extend(backend::more_entries(&*backend, &request, &entries).await?);
        }
        Ok(Object::new().with(method.list_key().unwrap_or_default(), Json::array(entries)).into())
    }

    async fn list_tools(&self, request: &Request) -> Vec<Json> {
        let mut mounted = mount::list(&self.mounts(), request).await;
        self.read(|all| {
            mounted.retain(|name, _| !all.tools.contains_key(name));
            all.tools.values().map(|tool| tool.definition()).chain(mounted.into_values()).collect()
        })
    }

    async fn read_resource(&self, request: Request) -> Result<Answer, Fault> {
        let uri = request.name()?;
        let source = self.read(|all| {
            let template = || all.templates.values().find(|template| template.matches(uri));
            let exact = all.resources.get(uri).map(|resource| resource.source.clone());
            exact.or_else(|| template().map(|template| template.source.clone()))
        });
        let Some(source) = source else {
            let error =
                RpcError::new(code::RESOURCE_NOT_FOUND, format!("there is no resource `{uri}`"));
            return self.pass_on(error.with_data(json!({"uri": uri})), request).await;
        };
        source.read(request).await
    }

    async fn get_prompt(&self, request: Request) -> Result<Answer, Fault> {
        let name = request.name()?;
        match self.read(|all| all.prompts.get(name).map(|prompt| prompt.handler())) {
            Some(handler) => handler.run(request).await,
            None => self.pass_on(unknown("prompt", name), request).await,
        }
    }

    async fn complete(&self, request: Request) -> Result<Answer, Fault> {
        let (target, argument) = completion::subject(&request)?;
        let handler = self.read(|all| match &target {
            completion::Target::Prompt { name } => {
                let prompt = all.prompts.get(name).ok_or_else(|| unknown("prompt", name))?;
                Ok(prompt.completers.get(&argument))
            }
            completion::Target::Resource { uri } => match all.templates.get(uri) {
                Some(template) => Ok(template.completers.get(&argument)),
                None if all.resources.contains_key(uri) => Ok(None),
                None => Err(unknown("resource template", uri)),
            },
        });
        match handler {
            Ok(Some(handler)) => handler.run(request).await,
            Ok(None) => Ok(completion::answer(Vec::new())),
            Err(unknown) => self.pass_on(unknown, request).await,
        }
    }
}

fn unknown(kind: &str, name: &str) -> RpcError {
    RpcError::invalid_params(format!("there is no {kind} named `{name}`"))
}
