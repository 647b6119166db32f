//! Who is calling the hub. It knows nothing of tools.
//!
//! The [`Authenticator`] turns a secret into a [`Caller`], and nothing else makes one. So code that
//! holds a `Caller` need not ask whether a name or a claim can be trusted.

mod authenticator;
mod caller;
mod login_codes;
mod table;

pub use authenticator::Authenticator;
pub use caller::{AgentCaller, Caller, OPERATOR, Operator, Party, Proof};
pub use login_codes::LoginCode;
