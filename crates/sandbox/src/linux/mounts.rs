//! Hides places in a mount namespace of our own, by covering folders with read-only ones.
//!
//! A mount on a file is dropped when another process renames a new file over it. So a file's whole
//! folder is covered, and its other entries are mounted back in.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use nix::{
    mount::{MsFlags, mount},
    unistd::chroot,
};

use super::handle::Handle;
use crate::{
    hidden::{entries, is_disk},
    plan::Plan,
};

const NOTHING: Option<&str> = None;

pub(super) fn hide(plan: &Plan) -> io::Result<()> {
    // First, while each place is still what it was.
    let covered = plan.covered_folders();
    for step in plan.hidden.way.iter().filter(|step| step.parent().is_some()) {
        pin(step).map_err(at(step))?;
    }
    for disk in plan.hidden.places.iter().filter(|place| is_disk(place)) {
        bind(Path::new("/dev/null"), disk).map_err(at(disk))?;
    }
    for &folder in &covered {
        let shown: Vec<_> = if plan.hidden.places.contains(folder) {
            plan.kept.iter().filter(|kept| kept.starts_with(folder)).cloned().collect()
        } else {
            // A hidden folder is shown for the moment, to be covered in its turn.
            let is_shown =
                |entry: &PathBuf| covered.contains(&**entry) || !plan.hidden.places.contains(entry);
            entries(folder).filter(is_shown).collect()
        };
        cover(folder, &shown).map_err(at(folder))?;
    }
    // In a further mount namespace the pins could be shed. The limit is our user namespace's own.
    fs::write("/proc/sys/user/max_mnt_namespaces", "0")
}

/// What has something mounted on it can be neither renamed nor removed.
fn pin(step: &Path) -> io::Result<()> {
    let step = Handle::open(step)?;
    bind(&step.path(), &step.path())
}

fn cover(folder: &Path, shown: &[PathBuf]) -> io::Result<()> {
    let beneath = Handle::open(folder)?;
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    mount(Some("tmpfs"), folder, Some("tmpfs"), flags, Some("mode=755"))?;
    // `/` stays the old root, and only a step up from there arrives in what covers it.
    let is_root = folder.parent().is_none();
    let cover = if is_root { Path::new("/..") } else { folder };
    for real in shown {
        let relative = real.strip_prefix(folder).map_err(io::Error::other)?;
        let source = beneath.path().join(relative);
        // It may have gone since it was listed.
        let Ok(entry) = Handle::open_through(&source, real) else { continue };
        let target = cover.join(relative);
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        if entry.kind.is_symlink() {
            symlink(fs::read_link(source)?, target)?;
            continue;
        }
        if entry.kind.is_dir() {
            fs::create_dir(&target)
        } else {
            File::create(&target).map(drop)
        }?;
        bind(&entry.path(), &target)?;
    }
    let read_only = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY;
    mount(NOTHING, cover, NOTHING, flags | read_only, NOTHING)?;
    if is_root {
        chroot(cover)?;
    }
    Ok(())
}

fn bind(source: &Path, target: &Path) -> io::Result<()> {
    Ok(mount(Some(source), target, NOTHING, MsFlags::MS_BIND | MsFlags::MS_REC, NOTHING)?)
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
