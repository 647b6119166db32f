//! What an app has been told to serve over HTTP, and to whom.

use super::{Route, auth::Gate};
use crate::door::Hosts;

/// What an app serves over HTTP by itself. Only [`Page::Health`] is public.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Page {
    /// `/mcp`, which is open only if the app has no authentication.
    Mcp,
    /// `/health`
    Health,
    /// `/health/detail`
    HealthDetail,
    /// `/info`
    Info,
    /// `/dashboard`
    Dashboard,
    /// `/metrics`
    Metrics,
}

pub(in crate::app) struct Site {
    pub(super) gate: Gate,
    pub(super) hosts: Hosts,
    pub(super) cors_origins: Vec<String>,
    pub(super) pages: Vec<(Page, String)>,
    pub(super) routes: Vec<Route>,
    #[cfg(not(target_arch = "wasm32"))]
    pub(super) tls: Option<crate::net::Tls>,
}

impl Default for Site {
    fn default() -> Self {
        let pages = [
            (Page::Mcp, "/mcp"),
            (Page::Health, "/health"),
            (Page::HealthDetail, "/health/detail"),
            (Page::Info, "/info"),
            (Page::Dashboard, "/dashboard"),
            (Page::Metrics, "/metrics"),
        ];
        Self {
            gate: Gate::default(),
            // An edge host routes only its own names to the program.
            hosts: if cfg!(target_arch = "wasm32") { Hosts::any() } else { Hosts::loopback() },
            cors_origins: Vec::new(),
            pages: pages.map(|(page, path)| (page, path.to_owned())).into(),
            routes: Vec::new(),
            #[cfg(not(target_arch = "wasm32"))]
            tls: None,
        }
    }
}
