//! What stands between an agent and a server before the agent's own rules are asked.

use foldhash::HashMap;

use crate::ServerName;

/// One agent's gates. A server that has none is left to the agent's rules.
pub type Gates = HashMap<ServerName, Gate>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gate {
    /// The server's `agents` names this one. A builder then has its tools unless they are denied.
    Named,
    /// The server has an `agents` list without this one.
    LeftOut,
    /// Rules that restrict the server still have its old name, and so no longer would.
    Renamed { was: ServerName },
    /// The agent's allow rules were written for an earlier server of this name.
    Replaced,
}
