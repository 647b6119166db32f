//! A server made of tools, resources and prompts written in Rust.
//!
//! [`Server`] holds them and is a [`Provider`]. It knows no transport.

mod backend;
mod bounds;
mod completion;
mod content;
mod context;
mod error;
mod handler;
mod listeners;
mod mount;
mod prompt;
mod reply;
mod resource;
mod routing;
mod schema;
mod tool;
mod uri_template;

use std::sync::Arc;

pub use content::{Content, Contents};
pub use context::{Context, Root};
pub use error::{Error, Result, classify};
use handler::Handler;
use indexmap::IndexMap;
use listeners::Listeners;
pub use mount::Mount;
pub(crate) use mount::list_all;
use parking_lot::RwLock;
pub use prompt::{IntoMessages, Message, Prompt};
pub use reply::{InputRequired, IntoAnswer, Reply, Structured};
pub use resource::{IntoContents, Resource, Template};
pub use schema::NoArgs;
use somahub_wire::{Json, Method, Object};
pub use tool::Tool;

use crate::provider::{Answer, Notice, Provider};

/// An MCP server. Clones share everything, so a clone kept aside can change a running server.
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    name: String,
    version: String,
    registry: RwLock<Registry>,
    listeners: Listeners,
}

#[derive(Default)]
struct Registry {
    instructions: Option<String>,
    extensions: Object,
    tools: IndexMap<String, Arc<Tool>>,
    resources: IndexMap<String, Arc<Resource>>,
    templates: IndexMap<String, Arc<Template>>,
    prompts: IndexMap<String, Arc<Prompt>>,
    mounts: Vec<Mount>,
    backend: Option<Arc<dyn Provider>>,
    methods: Vec<(Method, Handler)>,
}

impl Server {
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        let (name, version) = (name.into(), version.into());
        let (registry, listeners) = Default::default();
        Self(Arc::new(Shared { name, version, registry, listeners }))
    }

    /// Advice on using the server, which clients give to their model.
    #[must_use]
    pub fn instructions(self, instructions: impl Into<String>) -> Self {
        self.0.registry.write().instructions = Some(instructions.into());
        self
    }

    #[must_use]
    pub fn tool(self, tool: Tool) -> Self {
        self.add_tool(tool);
        self
    }

    #[must_use]
    pub fn resource(self, resource: Resource) -> Self {
        self.add_resource(resource);
        self
    }

    #[must_use]
    pub fn template(self, template: Template) -> Self {
        self.add_template(template);
        self
    }

    #[must_use]
    pub fn prompt(self, prompt: Prompt) -> Self {
        self.add_prompt(prompt);
        self
    }

    /// Serves another provider's tools as this server's own. Mount before serving: a client that
    /// is already listening does not hear of a later mount's changes.
    #[must_use]
    pub fn mount(self, mount: Mount) -> Self {
        self.change(Method::ToolsChanged, |registry| registry.mounts.push(mount));
        self
    }

    /// Leaves to `provider` whatever this server has nothing of its own for, under the same names.
    /// This is how a server written with another framework gets an [`App`](crate::App) round it.
    #[must_use]
    pub fn backend(self, provider: impl Provider) -> Self {
        self.0.registry.write().backend = Some(Arc::new(provider));
        self
    }

    /// Declares a protocol extension. Its methods are answered with [`Server::on`].
    #[must_use]
    pub fn extension(self, name: &str, settings: impl Into<Json>) -> Self {
        self.0.registry.write().extensions.set(name, settings);
        self
    }

    /// Answers every request for `method`, in place of whatever the server would have done.
    #[must_use]
    pub fn on<F, A>(
        self,
        method: Method,
        handler: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<A>> + Send + 'static,
        A: Into<Answer>,
    {
        let handler =
            Handler::new(move |context| Ok(handler(context)), |answer: A, _| Ok(answer.into()));
        self.0.registry.write().methods.insert(0, (method, handler));
        self
    }

    /// Adds a tool, or replaces the one of the same name, and tells the clients.
    pub fn add_tool(&self, tool: Tool) {
        self.change(Method::ToolsChanged, |all| all.tools.insert(tool.name().into(), tool.into()));
    }

    pub fn add_resource(&self, resource: Resource) {
        self.change(Method::ResourcesChanged, |all| {
            all.resources.insert(resource.uri().into(), resource.into())
        });
    }

    pub fn add_template(&self, template: Template) {
        self.change(Method::ResourcesChanged, |all| {
            all.templates.insert(template.uri_template().into(), template.into())
        });
    }

    pub fn add_prompt(&self, prompt: Prompt) {
        self.change(Method::PromptsChanged, |all| {
            all.prompts.insert(prompt.name().into(), prompt.into())
        });
    }

    /// Says whether there was such a tool. Calls in flight go on.
    pub fn remove_tool(&self, name: &str) -> bool {
        self.change(Method::ToolsChanged, |all| all.tools.shift_remove(name)).is_some()
    }

    pub fn remove_resource(&self, uri: &str) -> bool {
        self.change(Method::ResourcesChanged, |all| all.resources.shift_remove(uri)).is_some()
    }

    pub fn remove_template(&self, uri_template: &str) -> bool {
        self.change(Method::ResourcesChanged, |all| all.templates.shift_remove(uri_template))
            .is_some()
    }

    pub fn remove_prompt(&self, name: &str) -> bool {
        self.change(Method::PromptsChanged, |all| all.prompts.shift_remove(name)).is_some()
    }

    /// Tells the clients that subscribed to `uri` to read it again.
    pub fn resource_updated(&self, uri: &str) {
        self.notify(&Notice::resource_updated(uri));
    }

    /// Sends a change notification to the clients that asked for its kind.
    pub fn notify(&self, notice: &Notice) {
        self.0.listeners.send(notice);
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn version(&self) -> &str {
        &self.0.version
    }

    /// The server's own tools, without those of its mounts.
    pub fn tools(&self) -> Vec<Tool> {
        self.0.registry.read().tools.values().map(|tool| Tool::clone(tool)).collect()
    }

    pub fn mounts(&self) -> Vec<Mount> {
        self.0.registry.read().mounts.clone()
    }

    /// The mount that a tool's name points to, and the tool's name there.
    pub(crate) fn origin(&self, tool: &str) -> Option<(String, String)> {
        let registry = self.0.registry.read();
        let mut mounts = registry.mounts.iter().filter(|_| !registry.tools.contains_key(tool));
        let origin =
            |mount: &Mount| Some((mount.name().to_owned(), mount.inner_name(tool)?.to_owned()));
        // Where several prefixes fit, it takes their lists to tell.
        let only = mounts.find_map(origin)?;
        mounts.find_map(origin).is_none().then_some(only)
    }

    /// A way back to the server that does not keep it alive.
    pub(crate) fn downgrade(&self) -> impl Fn() -> Option<Self> + use<> {
        let weak = Arc::downgrade(&self.0);
        move || weak.upgrade().map(Self)
    }

    fn change<T>(&self, list: Method, edit: impl FnOnce(&mut Registry) -> T) -> T {
        let outcome = edit(&mut self.0.registry.write());
        self.notify(&Notice::new(list));
        outcome
    }
}
