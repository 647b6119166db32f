//! What a server offers: its usable tools, the ones that were skipped, and what it says of itself.

mod import;
mod listing;
mod references;
mod schema;
mod text;

use std::fmt;

pub(crate) use import::Import;
pub use listing::Listing;
use serde::{Deserialize, Serialize};
use somahub_kit::provider::Answer;
use somahub_wire::{HeaderMarks, Json, Method, Object};
pub(crate) use text::without_invisibles;

/// It holds raw JSON, so it can be stored as JSON text only.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Catalogue {
    pub tools: Vec<Tool>,
    pub skipped: Vec<Skipped>,
    /// About the list as a whole.
    pub warnings: Vec<String>,
    pub capabilities: Option<Json>,
    pub instructions: Option<String>,
    pub server_info: Option<Json>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredTool")]
pub struct Tool {
    /// The server's own name for it.
    pub name: String,
    /// The bytes that the server sent, but for `repairs`.
    pub definition: Json,
    #[serde(skip)]
    pub marks: HeaderMarks,
    pub repairs: Vec<Repair>,
}

#[derive(Deserialize)]
struct StoredTool {
    name: String,
    definition: Json,
    repairs: Vec<Repair>,
}

impl From<StoredTool> for Tool {
    fn from(StoredTool { name, definition, repairs }: StoredTool) -> Self {
        let schema = definition.object().and_then(|mut members| members.remove("inputSchema"));
        let marks = schema.and_then(|schema| HeaderMarks::of_schema(&schema).ok());
        Self { name, definition, marks: marks.unwrap_or_default(), repairs }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub name: String,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Repair {
    RootType,
    Definitions,
    UnusedDefinitions,
    NullableUnion,
    DanglingRequired,
    BooleanProperty,
    InvisibleCharacters,
    InvalidMember,
    InvalidOutputSchema,
}

impl fmt::Display for Repair {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::RootType => "gave the schema the root type `object`",
            Self::Definitions => "renamed `definitions` to `$defs`",
            Self::UnusedDefinitions => "removed unused `$defs`",
            Self::NullableUnion => "made a nullable union an optional value",
            Self::DanglingRequired => "removed from `required` what is not a property",
            Self::BooleanProperty => "wrote a property's `true` or `false` schema as an object",
            Self::InvisibleCharacters => "removed invisible characters from descriptions",
            Self::InvalidMember => "removed an optional member of the wrong type",
            Self::InvalidOutputSchema => "removed an output schema that clients cannot use",
        })
    }
}

impl Catalogue {
    /// Whether the server declared this capability, such as `resources`.
    pub fn offers(&self, capability: &str) -> bool {
        self.capability(capability).is_some()
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.capability("extensions").is_some_and(|extensions| extensions.contains(name))
    }

    fn capability(&self, name: &str) -> Option<Object> {
        self.capabilities.as_ref()?.object()?.object(name)
    }

    pub(crate) fn answers(method: &Method) -> bool {
        matches!(method, Method::Discover | Method::ListTools)
    }

    /// For the methods that it [`answers`](Self::answers).
    pub(crate) fn answer(&self, method: &Method, server: &str) -> Answer {
        if *method == Method::ListTools {
            let tools = self.tools.iter().map(|tool| tool.definition.clone());
            return Object::new().with("tools", Json::array(tools)).into();
        }
        let unnamed = || Object::new().with("name", server).with("version", "").into();
        let mut answer = Object::new()
            .with("capabilities", self.capabilities.clone().unwrap_or(Json::EMPTY_OBJECT))
            .with("serverInfo", self.server_info.clone().unwrap_or_else(unnamed));
        if let Some(instructions) = &self.instructions {
            answer.set("instructions", instructions.as_str());
        }
        answer.into()
    }
}
