//! The tools of one toolset or one server, named and encoded once for every agent.

use std::{
    hash::BuildHasher as _,
    ops::Range,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use compact_str::CompactString;
use somahub_config::AgentFile;
use somahub_dialects::{Dialect, Function};
use somahub_gateway as gateway;
use somahub_kit::{provider::Provider, telemetry::CallMetrics};
use somahub_policy::{Tool as Row, bare_name};
use somahub_toolsets::Toolset;
use somahub_wire::{Era, HeaderMarks, Json, Object};

use crate::{secrets, server::Server};

pub struct Group {
    /// The toolset's tag or the server's name.
    pub name: CompactString,
    pub(crate) source: Source,
    pub tools: Vec<Tool>,
    /// The row for all of a server's resources, where it has any.
    pub resources: Option<Row>,
    pub prompts: Option<Row>,
    /// The definitions, with commas between them, so that neighbours go out as one slice.
    encoded: Bytes,
    /// A pinned server's tools that wait for the operator to accept them, with their own names.
    pub(super) withheld: Vec<(Row, CompactString)>,
    /// The revision of the hub's secrets that the definitions were last found free of.
    free_of_secrets: AtomicU64,
}

/// What a client's list of tools depends on, besides its agent.
#[derive(Clone, Copy)]
pub(crate) struct Audience {
    pub(crate) era: Era,
    /// Such a client keeps the tools that are for apps from its model.
    pub(crate) shows_apps: bool,
}

pub(crate) enum Source {
    Toolset { server: somahub_kit::Server, needs: Needs },
    Server { server: Arc<Server>, catalogue: Option<Arc<gateway::Catalogue>> },
}

/// What an agent's file must say for a toolset to be of any use to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Needs {
    Nothing,
    Workspace,
    /// A workspace without the hub's home in it.
    Sandbox,
    HubTools,
    /// These tools stand in for the agent's list, so they are not rows that rules decide about.
    ToolSearch,
}

pub struct Tool {
    pub row: Row,
    /// The name that its toolset or server knows.
    pub own_name: CompactString,
    /// Under its listed name.
    pub definition: Json,
    /// Under its own name.
    pub(crate) own_definition: Json,
    pub(crate) marks: HeaderMarks,
    /// Changes when the definition does. Valid within this process only.
    pub fingerprint: u64,
    /// MCP Apps marks it as one that only a view may call, and that a model is never offered.
    pub(crate) is_for_apps_only: bool,
    /// Legacy clients refuse a list in which an output schema describes anything but an object.
    modern_only_output: bool,
    pub(crate) metrics: OnceLock<Box<CallMetrics>>,
    span: Range<usize>,
    functions: [OnceLock<Box<Function>>; Dialect::ALL.len()],
}

impl Group {
    pub(crate) fn of_toolset(Toolset { tag, server }: Toolset, needs: Needs) -> Self {
        let tools = server.tools().into_iter().map(|tool| {
            let row = Row::builtin(tool.name(), tag);
            (row, tool.name().into(), tool.definition(), HeaderMarks::default())
        });
        Self::new(tag, Source::Toolset { server, needs }, tools)
    }

    /// `withheld` names the tools that wait for the operator to accept them.
    pub(crate) fn of_server(
        server: Arc<Server>,
        catalogue: Option<Arc<gateway::Catalogue>>,
        withheld: impl Fn(&str) -> bool,
    ) -> Self {
        let name = server.name.clone();
        let known = catalogue.as_deref().map_or(&[][..], |catalogue| &catalogue.tools);
        let own_names: Vec<&str> = known.iter().map(|tool| tool.name.as_str()).collect();
        // A stored catalogue may be older than the filter.
        let tools = Row::of_server(&name, &own_names).into_iter().zip(known);
        let tools = tools.filter(|(_, tool)| server.entry.tools.admits(&tool.name));
        let (withheld, tools): (Vec<_>, Vec<_>) = tools.partition(|(_, tool)| withheld(&tool.name));
        let withheld = withheld.into_iter().map(|(row, tool)| (row, tool.name.as_str().into()));
        let tools = tools.into_iter().map(|(row, tool)| {
            (row, tool.name.as_str().into(), tool.definition.clone(), tool.marks.clone())
        });
        let offers = |what| catalogue.as_ref().is_some_and(|catalogue| catalogue.offers(what));
        let source = Source::Server { server: server.clone(), catalogue: catalogue.clone() };
        Self {
            resources: offers("resources").then(|| Row::resources(&name)),
            prompts: offers("prompts").then(|| Row::prompts(&name)),
            withheld: withheld.collect(),
            ..Self::new(&name, source, tools)
        }
    }

    fn new(
        name: &str,
        source: Source,
        definitions: impl Iterator<Item = (Row, CompactString, Json, HeaderMarks)>,
    ) -> Self {
        let (mut tools, mut encoded) = (Vec::new(), Vec::new());
        for (row, own_name, own_definition, marks) in definitions {
            let members = own_definition.object().unwrap_or_default().with("name", row.listed());
            let definition = members.to_json();
            let start = encoded.len();
            encoded.extend_from_slice(definition.as_bytes());
            tools.push(Tool {
                fingerprint: foldhash::quality::FixedState::default().hash_one(&definition),
                is_for_apps_only: is_for_apps_only(&members),
                modern_only_output: has_modern_only_output(&members),
                span: start..encoded.len(),
                functions: Default::default(),
                metrics: OnceLock::new(),
                row,
                own_name,
                definition,
                own_definition,
                marks,
            });
            encoded.push(b',');
        }
        let encoded = Bytes::from(encoded.into_boxed_slice());
        for tool in &mut tools {
            // The same text, now without a buffer of its own.
            if let Ok(shared) = Json::parse(encoded.slice(tool.span.clone())) {
                tool.definition = shared;
            }
        }
        let (resources, prompts, withheld, free_of_secrets) = Default::default();
        Self {
            name: name.into(),
            source,
            tools,
            resources,
            prompts,
            encoded,
            withheld,
            free_of_secrets,
        }
    }

    pub(crate) fn provider(&self) -> &dyn Provider {
        match &self.source {
            Source::Server { server, .. } => &server.upstream,
            Source::Toolset { server, .. } => server,
        }
    }

    /// Whether no definition has a secret in it.
    pub(crate) fn is_free_of(&self, secrets: &secrets::Table) -> bool {
        let has_none = |tool: &Tool| secrets.redact_json(&tool.own_definition, None).is_none();
        let is_free = self.free_of_secrets.load(Relaxed) == secrets.revision
            || self.tools.iter().all(has_none);
        if is_free {
            self.free_of_secrets.store(secrets.revision, Relaxed);
        }
        is_free
    }

    pub fn server(&self) -> Option<&Arc<Server>> {
        match &self.source {
            Source::Server { server, .. } => Some(server),
            Source::Toolset { .. } => None,
        }
    }

    /// What the server last said it has.
    pub fn discovered(&self) -> Option<&Arc<gateway::Catalogue>> {
        match &self.source {
            Source::Server { catalogue, .. } => catalogue.as_ref(),
            Source::Toolset { .. } => None,
        }
    }

    pub(crate) fn has_extension(&self, name: &str) -> bool {
        self.discovered().is_some_and(|catalogue| catalogue.has_extension(name))
    }

    /// Whether a listed name is in this server's namespace. No server's name has an underscore.
    pub fn could_have(&self, name: &str) -> bool {
        let name = bare_name(name);
        self.server().is_some()
            && name.strip_prefix(&*self.name).is_some_and(|rest| rest.starts_with("__"))
    }

    pub fn needs(&self) -> Needs {
        match self.source {
            Source::Toolset { needs, .. } => needs,
            Source::Server { .. } => Needs::Nothing,
        }
    }

    /// Every row of the matrix: the tools, then resources and prompts.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.tools.iter().map(|tool| &tool.row).chain(&self.resources).chain(&self.prompts)
    }

    /// Adds the chosen tools to a list, as few slices of the shared buffer as will hold them.
    pub(crate) fn slice_into(
        &self,
        list: &mut Vec<Bytes>,
        era: Era,
        chosen: impl Fn(&Tool) -> bool,
    ) {
        let shared = |tool: &Tool| chosen(tool) && (era == Era::Modern || !tool.modern_only_output);
        for run in self.tools.chunk_by(|left, right| shared(left) && shared(right)) {
            match run {
                [first, .., last] => list.push(self.encoded.slice(first.span.start..last.span.end)),
                [only] if chosen(only) => list.push(only.for_era(&only.definition, era)),
                _ => {}
            }
        }
    }
}

impl Tool {
    /// `definition` is one of this tool's two.
    pub(crate) fn for_era(&self, definition: &Json, era: Era) -> Bytes {
        if era == Era::Modern || !self.modern_only_output {
            return definition.as_bytes().clone();
        }
        let mut members = definition.object().unwrap_or_default();
        members.remove("outputSchema");
        members.to_json().as_bytes().clone()
    }

    /// The tool as that provider takes it, rewritten when first asked for.
    pub(crate) fn function(&self, dialect: Dialect) -> &Function {
        let export = || Box::new(dialect.export(self.row.name(), &self.definition));
        self.functions[dialect as usize].get_or_init(export)
    }

    pub(crate) fn members(&self) -> Object {
        self.definition.object().unwrap_or_default()
    }
}

impl Audience {
    pub(super) fn is_offered(self, tool: &Tool) -> bool {
        self.shows_apps || !tool.is_for_apps_only
    }
}

impl Needs {
    pub(crate) fn met_by(self, file: &AgentFile) -> bool {
        match self {
            Self::Nothing => true,
            Self::Workspace => file.workspace.is_some(),
            Self::Sandbox => file.workspace.is_some() && !file.workspace_holds_home,
            Self::HubTools => file.hub_tools,
            Self::ToolSearch => file.tool_search,
        }
    }
}

fn is_for_apps_only(definition: &Object) -> bool {
    let visibility = || definition.object("_meta")?.object("ui")?.get("visibility")?.items();
    visibility().is_some_and(|all| !all.iter().any(|one| one.string().as_deref() == Some("model")))
}

fn has_modern_only_output(definition: &Object) -> bool {
    definition.contains("outputSchema")
        && definition
            .object("outputSchema")
            .is_none_or(|schema| schema.string("type").as_deref() != Some("object"))
}
