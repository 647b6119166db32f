//! What a server says about itself: its health, its build, and a page that shows both.
//!
//! These are plain data. [`App`](crate::App) fills and serves them, and so may any other server.

mod dashboard;
#[cfg(feature = "http")]
mod responses;

use std::env;

pub use dashboard::{Dashboard, Gateway, Item};
use serde::Serialize;

use crate::provider::Status;

/// All that a probe may know. As a response it is 200 while running, and otherwise 503.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Health {
    pub name: String,
    pub status: Status,
}

/// For operators. It has counts, and no addresses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HealthDetail {
    pub name: String,
    pub status: Status,
    /// Milliseconds since 1970.
    pub started_at: u64,
    /// Milliseconds.
    pub uptime: u64,
    pub active_sessions: usize,
    pub gateways: GatewayCounts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct GatewayCounts {
    pub connected: usize,
    pub total: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Info {
    pub name: String,
    pub version: String,
    pub build: BuildInfo,
    pub runtime: RuntimeInfo,
    pub capabilities: Counts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub tools: usize,
    pub resources: usize,
    pub prompts: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BuildInfo {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
}

impl BuildInfo {
    /// From `SOMAMCP_BUILD_COMMIT`, `SOMAMCP_BUILD_DATE`, `SOMAMCP_BUILD_BRANCH` and
    /// `SOMAMCP_ENVIRONMENT`.
    pub fn from_env() -> Self {
        Self::default().or_from(|name| env::var(name).ok())
    }

    /// Fills the fields that are unset from those same variables. An empty value counts as unset.
    #[must_use]
    pub fn or_from(self, variable: impl Fn(&str) -> Option<String>) -> Self {
        let pick = |own: Option<String>, name| {
            own.into_iter().chain(variable(name)).find(|value| !value.trim().is_empty())
        };
        Self {
            commit: pick(self.commit, "SOMAMCP_BUILD_COMMIT"),
            date: pick(self.date, "SOMAMCP_BUILD_DATE"),
            branch: pick(self.branch, "SOMAMCP_BUILD_BRANCH"),
            environment: pick(self.environment, "SOMAMCP_ENVIRONMENT"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct RuntimeInfo {
    pub arch: &'static str,
    pub platform: &'static str,
    /// `native`, or `edge` on wasm32.
    pub runtime: &'static str,
}

impl RuntimeInfo {
    pub fn current() -> Self {
        let is_edge = cfg!(target_arch = "wasm32");
        let (platform, runtime) =
            if is_edge { ("unknown", "edge") } else { (env::consts::OS, "native") };
        Self { arch: env::consts::ARCH, platform, runtime }
    }
}
