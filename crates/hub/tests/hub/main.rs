//! The hub as agents and operators meet it, with scripted servers behind it.
#![allow(clippy::unwrap_used)]

mod admin;
mod approvals;
mod audit;
mod builtins;
mod caps;
mod credentials;
mod doors;
mod edit_log;
mod edits;
mod instances;
mod interleavings;
mod pins;
mod redaction;
mod resources;
mod restarts;
mod rounds;
mod stopped;
mod support;
mod views;
