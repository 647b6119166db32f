//! Confinement on Linux, done by the launcher to itself.
//!
//! Either mechanism also keeps other processes' memory, environment, descriptors and folders in
//! `/proc` out of reach: the kernel shows those only within one user namespace or Landlock domain.

mod handle;
pub(crate) mod ids;
mod landlock;
mod mounts;

use std::{io, process::Command};

use caps::{CapSet, Capability, CapsHashSet};
use nix::sys::prctl::set_no_new_privs;

use crate::{Mechanism, plan::Plan};

/// What root keeps: its say over files, users and ports. Most of the rest would lead out.
const HARMLESS: [Capability; 8] = [
    Capability::CAP_CHOWN,
    Capability::CAP_DAC_OVERRIDE,
    Capability::CAP_FOWNER,
    Capability::CAP_FSETID,
    Capability::CAP_KILL,
    Capability::CAP_NET_BIND_SERVICE,
    Capability::CAP_SETGID,
    Capability::CAP_SETUID,
];

/// `launcher` starts a further copy of this program.
pub(crate) fn confine_self(plan: &Plan, launcher: Command) -> io::Result<()> {
    // Read first, since a new user namespace brings every capability.
    let held = caps::read(None, CapSet::Effective).map_err(io::Error::other)?;
    if plan.mechanism == Mechanism::Namespaces {
        ids::unshare(&held, launcher)?;
        mounts::hide(plan)?;
    } else {
        landlock::restrict(plan)?;
    }

    let kept: CapsHashSet = held.into_iter().filter(|held| HARMLESS.contains(held)).collect();
    caps::clear(None, CapSet::Inheritable)
        .and_then(|()| caps::set(None, CapSet::Effective, &kept))
        .and_then(|()| caps::set(None, CapSet::Permitted, &kept))
        .map_err(io::Error::other)?;
    // Without this, root would have them all back after `exec`.
    Ok(set_no_new_privs()?)
}
