//! Bearer tokens for HTTP servers: from another program's file, or from a login of our own.
//!
//! A refresh token is often good for one use, so every refresh follows the same rules. It waits for
//! its turn, reads the credential again, runs to its end even if its caller leaves, and is stored
//! before its token is used. Only the authorization server's own verdict ends a credential.

mod address;
mod file;
mod grant;
mod holder;
mod issuers;
mod login;
mod vault;
mod web;

pub use file::{CredentialFile, FileSettings};
pub use holder::Turns;
pub use issuers::Issuers;
pub use login::{Attempt, Callback, Login, LoginError, LoginSettings};
pub use vault::{MemoryVault, Vault};
