//! The files of a somahub home: read, watched and edited.
//!
//! Everything starts at a [`Home`], whose [`Documents`] are those files. A file that cannot be used gives a [`Problem`] with its line,
//! never a default that could grant more. An edit changes what was asked and no other byte. All
//! calls block; nothing here knows the database or the network.

mod agent;
mod config;
mod documents;
mod edit;
mod env;
mod home;
pub mod import;
mod masks;
mod outline;
mod problem;
mod roster;
pub mod schema;
pub mod secret;
mod server;
mod skill;
pub mod somora;
mod text;
mod watch;
mod yaml;

pub use agent::{Agent, AgentFile, Profile};
pub use config::{Config, listener::*, sections::*};
pub use documents::{Document, Documents, Version, WriteError};
pub use edit::{Change, EditError, EntryText, KeyEdit, keys_of, with_keys};
pub use env::{Env, ExpandError, Expanded};
pub use home::{Home, HomeError, HomeLock};
pub use outline::{Fact, Sighting};
pub use problem::{Cause, Problem, Severity};
pub use roster::{Hold, Roster, Rulebooks};
pub use server::{
    Auth, Grant, Http, Instances, Oauth, OauthRefresh, Relay, Server, ServerEntry, Stdio,
    ToolFilter, Transport,
};
pub use skill::{Requirements, Skill, SkillFile, SkillFileError, Skills, Unavailable};
pub use text::MAX_FILE_BYTES;
pub use watch::{Changed, SETTLE, Watcher};
