//! MCP messages as raw JSON, in both protocol eras.
//!
//! Only the envelope of a message is parsed. Everything below it stays the text that arrived, so
//! unknown fields and long numbers survive a relay, and a large result is never copied or rebuilt.
//! There is no I/O here: transports live in `somahub-kit` and `somahub-gateway`.

mod era;
mod error;
pub mod headers;
mod json;
mod marks;
mod message;
pub mod meta;
mod method;
mod object;
mod payload;
mod slices;
pub mod sse;

pub use era::{Era, Version};
pub use error::{RpcError, code};
pub use json::{Json, Kind, MAX_NESTING};
pub use marks::{HeaderMarks, InvalidMark};
pub use message::{Id, Malformed, Message};
pub use method::Method;
pub use object::{MAX_MEMBERS, Object};
pub use payload::Payload;
pub use slices::Slices;
