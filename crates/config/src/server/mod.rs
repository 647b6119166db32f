//! An upstream server's settings, checked and with every default filled in.

mod auth;
mod entry;
mod expand;
mod resolve;

use std::{fmt, time::Duration};

use indexmap::IndexMap;
use somahub_policy::AgentName;

pub use auth::{Auth, Grant, Oauth, OauthRefresh};
pub use entry::ServerEntry;
pub(crate) use entry::{as_written, stray_key};
pub use somahub_upstream_options::{Instances, Relay, ToolFilter};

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

impl Server {
    /// Whether it is a local server that runs in the sandbox.
    pub fn is_confined(&self) -> bool {
        matches!(&self.transport, Transport::Stdio(stdio) if stdio.is_confined)
    }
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
