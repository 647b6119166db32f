//! The hub: files and upstream catalogues compiled into one snapshot, and one path for every call.
//! It opens no socket and draws no page.
//!
//! Each part owns its state and is handed the parts that it uses. Imports run one way, from the
//! bottom of this list to the top:
//!
//! | Modules | Job |
//! |---|---|
//! | `agent`, `settings`, `server`, `credentials`, `secrets`, `proposal`, `inbox` | What the hub runs on |
//! | `snapshot` | All that a request needs, as one value |
//! | `resources`, `search`, `metrics`, `exit` | What is made from a snapshot |
//! | `call` | The call path |
//! | `builtins`, `mcp`, `functions` | The hub's own tools, and the two ways in |
//! | `sources` | Follows the files and the servers, and publishes each new snapshot |
//! | `hub` | Puts the parts together |

pub mod agent;
mod builtins;
pub mod call;
pub mod credentials;
mod exit;
mod functions;
mod hub;
pub mod inbox;
mod mcp;
mod metrics;
mod mode;
pub mod proposal;
mod rate;
mod resources;
pub mod search;
mod secrets;
pub mod server;
pub mod settings;
pub mod snapshot;
pub mod sources;

pub use hub::{Hub, OpenError, STOP_LIMIT, Summary};
pub use mode::Mode;

pub const NAME: &str = "somahub";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
