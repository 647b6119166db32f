//! An upstream MCP server as a [`Provider`](somahub_kit::provider::Provider).
//!
//! `Upstream` keeps one server connected over any transport, in whichever era it speaks, and
//! reports its health and its tools. [`OnDemand`] is the part of that which needs no background
//! task: HTTP only, and it also builds for wasm32. A [`Conduit`] passes one client's requests on,
//! and knows nothing of tools.
//!
//! From the bottom up: `http` and `process` move bytes, a `link` carries messages, a `connection`
//! speaks the server's era, and `upstream` decides when to connect and whose turn it is.
//!
//! A call runs in its caller's task, and one that may have arrived is never sent again.

// The portable layers also serve the supervisor, which wasm32 lacks.
#![cfg_attr(target_arch = "wasm32", allow(dead_code, unused_imports))]

#[cfg(all(feature = "auth", not(target_arch = "wasm32")))]
pub mod auth;
mod catalogue;
mod conduit;
mod connection;
mod context;
mod credentials;
mod deadline;
mod error;
mod http;
mod link;
mod listeners;
mod on_demand;
#[cfg(not(target_arch = "wasm32"))]
mod process;
mod queue;
mod settings;
mod terms;
mod throttle;
#[cfg(not(target_arch = "wasm32"))]
mod upstream;

pub use catalogue::{Catalogue, Listing, Repair, Skipped, Tool};
pub use conduit::{Conduit, ConduitError, Subscriptions};
pub use credentials::{Challenge, CredentialError, Credentials};
pub use link::Transport;
pub use on_demand::OnDemand;
pub use settings::{
    AgentTarget, Hook, Instances, OnSecret, Relay, Remote, Settings, Target, ToolFilter,
};
pub use terms::{Permit, Terms};
pub use throttle::Flood;
#[cfg(not(target_arch = "wasm32"))]
pub use {
    process::keeper,
    settings::{OpenPipe, Program},
    upstream::{AgentState, Dispatched, Health, Stage, State, Trouble, Upstream, probe},
};

/// The longest message that a server may send.
const MAX_MESSAGE: usize = 64 << 20;
