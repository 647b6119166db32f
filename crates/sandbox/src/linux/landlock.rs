//! Hides places with Landlock, which can only grant, and always a whole tree.
//!
//! So each folder on the way to a place is granted piece by piece, and takes no new entries.

use std::{env::consts::ARCH, error::Error, io, path::Path};

use ::landlock::{
    ABI, Access as _, AccessFs, LandlockStatus, PathBeneath, Ruleset, RulesetAttr as _,
    RulesetCreatedAttr as _,
};
use nix::libc;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::handle::Handle;
use crate::plan::Plan;

/// The first version that guards against truncation. Later ones add nothing about a file's content.
const RIGHTS: ABI = ABI::V3;

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

pub(super) fn restrict(plan: &Plan) -> io::Result<()> {
    match grant_the_rest(plan).map_err(io::Error::other)? {
        LandlockStatus::Available { effective_abi, .. } if effective_abi >= RIGHTS => Ok(()),
        LandlockStatus::Available { .. } => forbid_unchecked_truncation().map_err(io::Error::other),
        _ => Err(io::Error::other("this kernel has no Landlock")),
    }
}

fn grant_the_rest(plan: &Plan) -> Fallible<LandlockStatus> {
    let root = Path::new("/");
    let mut rules = Ruleset::default().handle_access(AccessFs::from_all(RIGHTS))?.create()?;
    // The folders on the way must stay listable, and that cannot be granted without those below.
    rules = rules.add_rule(PathBeneath::new(Handle::open(root)?, AccessFs::ReadDir))?;
    for piece in plan.hidden.around(root).iter().chain(&plan.kept) {
        // A link needs no rule, since what it leads to decides.
        let Some(piece) = Handle::open(piece).ok().filter(|piece| !piece.kind.is_symlink()) else {
            continue;
        };
        let rights = if piece.kind.is_dir() { AccessFs::from_all } else { AccessFs::from_file };
        rules = rules.add_rule(PathBeneath::new(piece, rights(RIGHTS)))?;
    }
    Ok(rules.restrict_self()?.landlock)
}

/// Before Linux 6.2, Landlock lets any file be emptied that is not opened to be read or written,
/// and an empty file of rules forbids nothing. `ftruncate` needs an open file, and stays.
fn forbid_unchecked_truncation() -> Fallible<()> {
    let opened_for_neither = |flags_at| -> Fallible<_> {
        let neither = (libc::O_WRONLY | libc::O_RDWR) as u64;
        let has = SeccompCmpOp::MaskedEq(neither);
        let condition = SeccompCondition::new(flags_at, SeccompCmpArgLen::Dword, has, neither)?;
        Ok(vec![SeccompRule::new(vec![condition])?])
    };
    let calls = [
        (libc::SYS_truncate, Vec::new()),
        (libc::SYS_openat, opened_for_neither(2)?),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_open, opened_for_neither(1)?),
        // A filter cannot see the flags of these two, and their users know how to do without.
        (libc::SYS_openat2, Vec::new()),
        (libc::SYS_io_uring_setup, Vec::new()),
    ];
    // On x86-64, each call has a second number for programs with 32-bit pointers.
    let numbers = |call: libc::c_long| [call, call | 0x4000_0000].map(i64::from);
    let calls = calls.iter().flat_map(|(call, rules)| numbers(*call).map(|at| (at, rules.clone())));
    let refuse = SeccompAction::Errno(libc::ENOSYS.cast_unsigned());
    let filter =
        SeccompFilter::new(calls.collect(), SeccompAction::Allow, refuse, ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
