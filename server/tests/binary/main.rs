//! The real `somahub` binary, used as an operator and an agent use it.

#![allow(clippy::unwrap_used)]

mod access;
mod audit;
mod bridge;
mod cli;
mod confinement;
mod demo;
mod home;
mod lifecycle;
mod mcp;
mod network;
mod overload;
mod secrets;
mod support;
mod upgrade;
