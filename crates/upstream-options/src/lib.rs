//! The options of an upstream server that mean the same in its config entry and in the gateway.
//!
//! They are here because neither of those two crates knows the other.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which of the server's tools are imported, by their upstream names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ToolFilter {
    /// Import only these. Empty means all.
    pub include: Vec<String>,
    /// Never import these.
    pub exclude: Vec<String>,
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
