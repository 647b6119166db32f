//! The dialogs about one agent: adding and removing it, connecting it, and its tokens.

mod connect;
mod lifecycle;
mod tokens;

pub(crate) use self::connect::ConnectDialog;
pub(crate) use self::lifecycle::{AddAgentDialog, RemoveAgentDialog};
pub(crate) use self::tokens::{AccessDialog, Tokens};
