//! Decides what an agent may see and call, and what flipping a switch in the matrix changes.
//!
//! Listing and calling both go through [`Policy::decide`], so a hidden tool cannot be reached by
//! guessing its name. There are no files, clocks or sockets here: `somahub-config` loads the
//! [`Rules`] and the [`Gates`], and writes the [`Edits`] back.

mod decide;
mod gate;
mod guard;
mod lint;
mod names;
mod patterns;
mod renaming;
mod rules;
mod switch;
mod tool;
mod verdict;

pub use decide::{Access, Decision, Policy, Reason, is_builder_default};
pub use gate::{Gate, Gates};
pub use guard::{GuardRule, Otherwise, Violation};
pub use lint::{Finding, Known, Lint};
pub use names::{AgentName, NameError, ServerName, nearest};
pub use patterns::Patterns;
pub use renaming::Renaming;
pub use rules::{BUILDER_DEFAULTS, Kind, List, ListEdit, Lists, Rules};
pub use switch::{Edits, ReadOnly, Switch, SwitchError};
pub use tool::{MAX_LISTED_NAME, Tool, bare_name, full_name, server_in};
pub use verdict::{Allowed, Held, Verdict};
