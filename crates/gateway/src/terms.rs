//! The terms on which a request is sent, which are checked when nothing is left to wait for.

use std::time::Duration;

use somahub_kit::provider::Fault;

use crate::Listing;

/// Says whether a request may still be sent, given what the instance that would get it has listed.
///
/// It is asked after every wait: for a turn, a connection, a token and a socket. It is asked again
/// before a request is sent a second time. Its refusal is the request's answer.
pub type Permit<'a> = dyn Fn(&Listing) -> Result<(), Fault> + Sync + 'a;

#[derive(Clone, Copy, Default)]
pub struct Terms<'a> {
    /// In place of the server's own.
    pub timeout: Option<Duration>,
    pub permit: Option<&'a Permit<'a>>,
    /// Whether the tools are first listed again, if the server has announced a change since.
    pub needs_current_list: bool,
}
