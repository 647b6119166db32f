//! An entry of `mcp.servers` as it is written.

use std::{fmt, num::NonZeroU32};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use somahub_policy::AgentName;

use super::{Instances, ToolFilter, auth::AuthEntry};
use crate::{
    Problem,
    yaml::{
        Node,
        de::{Reader, Stray},
    },
};

/// An MCP server: a `url`, a `command` or a `preset`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ServerEntry {
    /// Fills in the url, auth and headers of a known service: `claude-design`.
    pub preset: Option<String>,
    /// The address of a hosted server.
    pub url: Option<String>,
    /// Not needed: it follows from `url` or `command`, and HTTP+SSE is found by trying.
    #[serde(alias = "type")]
    pub(crate) transport: Option<TransportName>,
    /// Sent with every request. Values take `${VAR}` and `${VAR:-default}`.
    pub headers: IndexMap<String, String>,
    pub(crate) auth: Option<AuthEntry>,
    /// The program of a local server, which speaks MCP on its standard streams.
    pub command: Option<String>,
    /// The program's arguments. No shell reads them.
    #[schemars(with = "Vec<crate::schema::Text>")]
    pub args: Vec<String>,
    /// Added to the program's minimal environment.
    #[schemars(with = "IndexMap<String, crate::schema::Text>")]
    pub env: IndexMap<String, String>,
    /// The program's working directory.
    pub cwd: Option<String>,
    /// `off` runs the program unconfined, so that it can read the hub's home and its secrets.
    #[schemars(with = "Option<String>", extend("enum" = ["off", null]))]
    pub(crate) sandbox: Option<Json>,
    /// `false` keeps the entry without connecting.
    pub enabled: Option<bool>,
    /// Only these agents get the server, whichever come later. `[]` is nobody.
    #[schemars(with = "Option<Vec<String>>")]
    pub agents: Option<Vec<AgentName>>,
    /// `false` lets its results show the secrets that it was given.
    pub redact: Option<bool>,
    pub tools: ToolFilter,
    /// How long a call may take, its wait in the queue included. Default 60000.
    pub timeout_ms: Option<NonZeroU32>,
    /// How long one attempt to connect may take. Default 15000.
    pub connect_timeout_ms: Option<NonZeroU32>,
    /// Longer text in a result is cut. Default 100000.
    pub max_result_chars: Option<NonZeroU32>,
    /// `true` lets calls overlap. By default they run one at a time.
    pub supports_parallel_tool_calls: Option<bool>,
    pub instances: Option<Instances>,
    /// Stops the server when it has been unused for this long. Its tools stay listed.
    pub idle_stop_ms: Option<NonZeroU32>,
    /// `auto`, or a protocol version such as `2025-11-25`.
    pub protocol: Option<String>,
    /// What the server may ask of agents besides elicitation. By default, neither.
    pub(crate) relay: Vec<Relayed>,
    /// `true` holds new and changed tools back until the operator accepts them.
    pub pin: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TransportName {
    #[serde(alias = "streamable-http")]
    Http,
    Sse,
    Stdio,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Relayed {
    Sampling,
    Roots,
    Elicitation,
}

impl ServerEntry {
    /// Reads `node`, which is at the dotted `path` of its file.
    pub(crate) fn read(node: &Node, path: &str, reader: &Reader) -> Result<Self, Problem> {
        let mut entry: Self = reader.read(node, path)?;
        // YAML reads a bare `~` as null, but as a folder it can only mean the user's home.
        if node.at(&["cwd"]).and_then(Node::text) == Some("~") {
            entry.cwd = Some("~".into());
        }
        // Deleting the last name of the list must not open the server to all.
        if node.entry("agents").is_some() {
            entry.agents.get_or_insert_default();
        }
        Ok(entry)
    }

    /// The keys that are set, as they go into the file.
    pub(crate) fn to_json(&self) -> Json {
        fn prune(key: &str, json: &mut Json) -> bool {
            match json {
                Json::Null => false,
                Json::Array(items) => !items.is_empty() || key == "agents",
                Json::Object(entries) => {
                    entries.retain(|key, value| prune(key, value));
                    !entries.is_empty()
                }
                _ => true,
            }
        }
        let mut json = serde_json::to_value(self).unwrap_or_default();
        prune("", &mut json);
        json
    }
}

impl fmt::Debug for ServerEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerEntry").finish_non_exhaustive()
    }
}

/// An entry with all its keys. What a server is handed stays text, so `1.10` does not become `1.1`.
pub(crate) fn as_written(entry: &Node) -> Json {
    fn texts(node: &Node) -> Json {
        match (node.text(), node.items()) {
            (Some(text), _) => text.into(),
            (_, Some(items)) => items.iter().map(texts).collect(),
            _ => node.entries().map(|entry| (entry.name(), texts(&entry.value))).collect(),
        }
    }
    let mut written = entry.to_json();
    for key in ["args", "env", "headers", "agents"] {
        if let Some(node) = entry.at(&[key]).filter(|node| !node.is_null()) {
            written[key] = texts(node);
        }
    }
    written
}

/// Judges an unknown key in a server's entry. Other clients' keys must not pass for comments:
/// ignoring `disabled` or `excludeTools` would run what its author switched off.
pub(crate) fn stray_key(section: &str, key: &str) -> Stray {
    match key {
        "disabled" => Stray::Means("enabled"),
        "timeout" => Stray::Means("timeoutMs"),
        "httpUrl" | "serverUrl" => Stray::Means("url"),
        "environment" => Stray::Means("env"),
        "include" | "includeTools" | "enabled_tools" | "allow" => Stray::Means("tools.include"),
        "exclude" | "excludeTools" | "disabled_tools" | "disabledTools" | "deny" => {
            Stray::Means("tools.exclude")
        }
        "allowedAgents" | "onlyAgents" => Stray::Means("agents"),
        "description" => Stray::Foreign,
        _ if section.matches('.').count() > 2 => Stray::Forbidden,
        _ => Stray::Unknown,
    }
}
