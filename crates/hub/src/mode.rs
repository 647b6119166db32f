//! Whether a hub serves, or only has its home open.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Connects to the servers, and watches the files.
    Serve,
    /// Starts nothing. Servers have the tools that they last had.
    Offline,
}
