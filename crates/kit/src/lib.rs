//! A library for writing MCP servers.

pub mod app;
mod client;
pub mod door;
#[cfg(target_arch = "wasm32")]
pub mod edge;
pub mod feedback;
pub mod memory;
#[cfg(not(target_arch = "wasm32"))]
pub mod net;
pub mod provider;
pub mod redact;
pub mod report;
pub mod runtime;
mod server;
pub mod telemetry;

pub use app::{App, Route};
pub use axum;
pub use client::http_client;
pub use server::{
    Content, Contents, Context, Error, InputRequired, IntoAnswer, IntoContents, IntoMessages,
    Message, Mount, NoArgs, Prompt, Reply, Resource, Result, Root, Server, Structured, Template,
    Tool, classify,
};
pub use somahub_wire as wire;
