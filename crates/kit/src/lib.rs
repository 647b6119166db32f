//! A library for writing MCP servers.
//!
//! The Cargo features `http`, `metrics` and `validation` are on by default. A server on stdio needs
//! none of them.

pub mod app;
#[cfg(feature = "http")]
mod client;
pub mod door;
#[cfg(all(feature = "http", target_arch = "wasm32"))]
pub mod edge;
pub mod feedback;
pub mod memory;
#[cfg(all(feature = "http", not(target_arch = "wasm32")))]
pub mod net;
pub mod provider;
pub mod redact;
pub mod report;
pub mod runtime;
mod server;
pub mod telemetry;

pub use app::App;
#[cfg(feature = "http")]
pub use app::Route;
#[cfg(feature = "http")]
pub use axum;
#[cfg(feature = "http")]
pub use client::http_client;
pub use server::{
    Content, Contents, Context, Error, InputRequired, IntoAnswer, IntoContents, IntoMessages,
    Message, Mount, NoArgs, Prompt, Reply, Resource, Result, Root, Server, Structured, Template,
    Tool, classify,
};
pub use somahub_wire as wire;
