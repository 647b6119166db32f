//! The other ways to the same bytes: a second mount of the file system, and the disk itself.

use std::{
    ffi::OsString,
    fs, io,
    os::unix::{ffi::OsStringExt as _, fs::MetadataExt as _},
    path::{Path, PathBuf},
};

use nix::unistd::{AccessFlags, access};

use crate::hidden::{Hidden, entries, folder_of, is_disk};

/// A line of Linux's mount table.
struct Mount<'t> {
    device: &'t [u8],
    /// The folder of the file system that it shows.
    root: PathBuf,
    point: PathBuf,
}

pub(crate) fn of(hidden: &Hidden) -> io::Result<Vec<PathBuf>> {
    let table =
        if cfg!(target_os = "linux") { fs::read("/proc/self/mountinfo")? } else { Vec::new() };
    let mounts = parse(&table);
    let mut aliases: Vec<_> = readable_disks().collect();
    for place in &hidden.outermost().places {
        // A mount may be out of sight beneath another.
        let is_same = |alias: &PathBuf| identity(alias) == identity(place);
        aliases.extend(in_each_mount(place, &mounts).into_iter().filter(is_same));
    }
    Ok(aliases)
}

fn readable_disks() -> impl Iterator<Item = PathBuf> {
    entries(Path::new("/dev"))
        .filter(|device| is_disk(device) && access(device, AccessFlags::R_OK).is_ok())
}

fn identity(place: &Path) -> Option<(u64, u64)> {
    folder_of(place).metadata().ok().map(|found| (found.dev(), found.ino()))
}

fn in_each_mount(place: &Path, mounts: &[Mount<'_>]) -> Vec<PathBuf> {
    let rebase = |path: &Path, from: &Path, to: &Path| {
        Some(to.iter().chain(path.strip_prefix(from).ok()?).collect::<PathBuf>())
    };
    let mut paths = Vec::new();
    for own in mounts {
        let Some(inner) = rebase(place, &own.point, &own.root) else { continue };
        let others = mounts.iter().filter(|other| other.device == own.device);
        paths.extend(others.filter_map(|other| rebase(&inner, &other.root, &other.point)));
    }
    paths
}

fn parse(table: &[u8]) -> Vec<Mount<'_>> {
    let mounts = table.split(|byte| *byte == b'\n').filter_map(|line| {
        let mut fields = line.split(|byte| *byte == b' ').skip(2);
        let (device, root, point) = (fields.next()?, fields.next()?, fields.next()?);
        Some(Mount { device, root: unescape(root), point: unescape(point) })
    });
    mounts.collect()
}

/// Spaces and backslashes are written in octal, as `\040`.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|byte| *byte == b'\\');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for (code, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        path.extend(u8::from_str_radix(&String::from_utf8_lossy(code), 8));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_found_in_each_mount_of_its_file_system() {
        let table = b"1 0 8:1 / / rw - ext4 /dev/a rw\n\
            2 1 8:2 /@home /home rw - btrfs /dev/b rw\n\
            3 1 8:2 / /mnt/whole\\040disk rw - btrfs /dev/b rw\n\
            4 1 8:2 /@home/ada /srv/ada rw - btrfs /dev/b rw\n\
            5 1 8:2 /@home/bob /srv/bob rw - btrfs /dev/b rw\n";
        let mut found = in_each_mount(Path::new("/home/ada/.hub"), &parse(table));
        found.dedup();
        let expected = ["/home/ada/.hub", "/mnt/whole disk/@home/ada/.hub", "/srv/ada/.hub"];
        assert_eq!(found, expected.map(PathBuf::from));
    }
}
