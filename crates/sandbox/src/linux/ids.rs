//! Enters new user and mount namespaces, in which everybody keeps their ids.

use std::{
    fs,
    io::{self, Read as _, Write as _},
    os::unix::process::parent_id,
    process::{Command, Stdio},
};

use caps::{Capability, CapsHashSet};
use nix::{
    sched::{self, CloneFlags},
    unistd::{getegid, geteuid},
};

/// The one argument of a launcher that is to call [`map_for_parent`].
pub(crate) const MAP_FOR_PARENT: &str = "map-ids";

const NAMESPACES: CloneFlags = CloneFlags::CLONE_NEWUSER.union(CloneFlags::CLONE_NEWNS);

pub(super) fn unshare(held: &CapsHashSet, launcher: Command) -> io::Result<()> {
    if held.contains(&Capability::CAP_SETUID) && held.contains(&Capability::CAP_SETGID) {
        return unshare_with_all_ids(launcher);
    }
    let (user, group) = (geteuid(), getegid());
    sched::unshare(NAMESPACES)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

/// Root has its say only over files whose owners are mapped, and only a process that stays outside
/// may map other ids than its own.
fn unshare_with_all_ids(mut launcher: Command) -> io::Result<()> {
    let mut helper = launcher.arg(MAP_FOR_PARENT).stdin(Stdio::piped()).spawn()?;
    let signal = helper.stdin.take().ok_or(io::ErrorKind::BrokenPipe);
    let entered = sched::unshare(NAMESPACES).map_err(io::Error::from);
    let told = entered.and_then(|()| signal?.write_all(b"!"));
    let is_mapped = helper.wait()?.success();
    told?;
    if is_mapped { Ok(()) } else { Err(io::Error::other("the user ids cannot be mapped")) }
}

/// Waits for the parent to enter its namespace, and maps each id that exists here to itself.
pub(crate) fn map_for_parent() -> io::Result<()> {
    io::stdin().read_exact(&mut [0])?;
    for map in ["uid_map", "gid_map"] {
        let ours = fs::read_to_string(format!("/proc/self/{map}"))?;
        let ranges = ours.lines().filter_map(|line| {
            let mut fields = line.split_whitespace();
            let (first, count) = (fields.next()?, fields.nth(1)?);
            Some(format!("{first} {first} {count}\n"))
        });
        fs::write(format!("/proc/{}/{map}", parent_id()), ranges.collect::<String>())?;
    }
    Ok(())
}
