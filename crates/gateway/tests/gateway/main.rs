//! The gateway against scripted servers on loopback, and against real child processes.

mod catalogue;
mod changes;
mod chaos;
mod edits;
mod embedding;
mod floods;
mod handshake;
mod http;
mod instances;
mod lifecycle;
mod network;
mod permits;
mod processes;
mod protocol;
mod questions;
mod queue;
mod schemas;
mod secrets;
mod support;
