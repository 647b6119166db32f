//! The operator's side of the hub: every operation of [`somahub_api::Admin`], a file a subject.
//!
//! Reading never changes anything. An edit writes the file, has the hub read it again, records the change in the
//! audit, and only then answers, so an agent's very next call obeys it.

mod abilities;
mod activity;
mod additions;
mod agents;
mod backup;
mod calls;
mod check;
mod costs;
mod definition;
mod drafts;
mod entries;
mod error;
mod grid;
mod guards;
mod holds;
mod inbox;
mod leftovers;
mod login;
mod operations;
mod rehearsal;
mod revisions;
mod rules;
mod servers;
mod service;
mod skills;
mod snippets;
mod state;
mod switches;
mod text;
mod tokenizer;
mod tokens;
mod undo;

pub use service::AdminService;
pub use tokenizer::count_tokens;
