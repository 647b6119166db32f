//! An upstream server's settings, checked and with every default filled in.

mod auth;
mod entry;
mod expand;
mod resolve;

use std::{fmt, time::Duration};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use somahub_policy::AgentName;

pub use auth::{Auth, Grant, Oauth, OauthRefresh};
pub use entry::ServerEntry;
pub(crate) use entry::{as_written, stray_key};

/// Two servers are equal when nothing about them changed, so a reload can leave one alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    pub enabled: bool,
    /// The only agents that may have it. With none, each agent's own rules alone decide.
    pub agents: Option<Vec<AgentName>>,
    /// Whether the secrets that it was given are taken out of its results.
    pub redact: bool,
    /// Still with its `${VAR}`s: see [`Transport::expand`].
    pub transport: Transport,
    pub tools: ToolFilter,
    pub timeout: Duration,
    pub connect_timeout: Duration,
    pub max_result_chars: usize,
    pub parallel: bool,
    pub instances: Instances,
    pub idle_stop: Option<Duration>,
    /// A protocol version, or none to negotiate one.
    pub protocol: Option<String>,
    pub relay: Relay,
    pub pin: bool,
    /// Made from a preset for a service that may change without notice.
    pub experimental: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transport {
    Http(Http),
    Stdio(Stdio),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Http {
    pub url: String,
    /// The names are in lower case.
    pub headers: IndexMap<String, String>,
    pub auth: Option<Auth>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Stdio {
    pub command: String,
    pub args: Vec<String>,
    pub env: IndexMap<String, String>,
    pub cwd: Option<String>,
    /// False only with `sandbox: off`.
    pub is_confined: bool,
}

/// Which of the server's tools are imported, by their upstream names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ToolFilter {
    /// Import only these. Empty means all.
    pub include: Vec<String>,
    /// Never import these.
    pub exclude: Vec<String>,
}

impl Server {
    /// Whether it is a local server that runs in the sandbox.
    pub fn is_confined(&self) -> bool {
        matches!(&self.transport, Transport::Stdio(stdio) if stdio.is_confined)
    }
}

impl ToolFilter {
    pub fn admits(&self, upstream_name: &str) -> bool {
        let names = |list: &[String]| list.iter().any(|name| name == upstream_name);
        !names(&self.exclude) && (self.include.is_empty() || names(&self.include))
    }
}

/// Who shares a process or connection, with its state and login.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Instances {
    #[default]
    Shared,
    PerAgent,
    PerSession,
}

/// What a server may ask of agents, besides elicitation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Relay {
    pub sampling: bool,
    pub roots: bool,
}

// Any value of a transport may hold a secret, so only names are printed.

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http").field("headers", &self.headers.keys()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Stdio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stdio").field("env", &self.env.keys()).finish_non_exhaustive()
    }
}
