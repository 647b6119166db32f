//! Confines a child process, in one of two ways.
//!
//! - A [`Sandbox`] leaves a program all that it has, except some paths and other processes' memory.
//!   It needs nothing installed and no root.
//! - An [`Enclosure`] gives a program only what is granted. It needs bubblewrap.
//!
//! A process can only confine itself, and between `fork` and `exec` nothing is safe. So a sandbox
//! starts a second copy of the running program, which confines itself and then becomes the child,
//! with the same id, group and pipes. A program lends itself to that with [`launch_if_asked`].

mod aliases;
mod blame;
mod enclosure;
mod error;
mod hidden;
mod launcher;
#[cfg(target_os = "linux")]
mod linux;
mod mechanism;
mod mentions;
mod plan;
mod room;
mod sandbox;
mod seatbelt;
mod trail;

pub use blame::{Blame, Witness};
pub use enclosure::{Enclosure, Grants, HoldsHidden, NotInstalled};
pub use error::Error;
pub use launcher::{launch_if_asked, mechanism, own_program};
pub use mechanism::Mechanism;
pub use mentions::paths_in;
pub use sandbox::Sandbox;
