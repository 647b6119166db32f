//! Makes the folders that a confined process would make, where it will not be able to.

use std::{
    ffi::OsStr,
    fs::DirBuilder,
    os::unix::fs::{DirBuilderExt as _, MetadataExt as _},
    path::{Path, PathBuf},
    process::Command,
};

use nix::unistd::geteuid;

use crate::{plan::Plan, trail::Trail};

/// What `npx`, `uvx`, `mcp-remote` and browsers make in `HOME`. Each comes after its parent.
const RUNNERS_FOLDERS: [&str; 9] = [
    ".cache",
    ".cache/uv",
    ".config",
    ".local",
    ".local/share",
    ".local/share/uv",
    ".local/state",
    ".mcp-auth",
    ".npm",
];

/// Returns the folders that the process is to keep. It may be given another `TMPDIR`.
pub(crate) fn make(plan: &Plan, command: &mut Command) -> Vec<PathBuf> {
    let is_closed = |folder: &Path| folder.is_dir() && plan.closes(&Trail::of(folder).end);
    let home = variable(command, "HOME");
    let mut made = Vec::new();
    for folder in home.iter().flat_map(|home| RUNNERS_FOLDERS.map(|name| home.join(name))) {
        if folder.parent().is_some_and(is_closed) {
            make_private(&folder);
            made.push(folder);
        }
    }

    let temporary = variable(command, "TMPDIR").unwrap_or_else(|| "/tmp".into());
    if is_closed(&temporary) {
        let folder = temporary.join(format!("somahub-{}", geteuid()));
        make_private(&folder);
        // Another user may have taken the name first.
        let found = folder.symlink_metadata();
        if found.is_ok_and(|found| found.is_dir() && found.uid() == geteuid().as_raw()) {
            command.env("TMPDIR", &folder);
            made.push(folder);
        }
    }
    made
}

/// A process that needs a folder which could not be made says so itself.
pub(crate) fn make_private(folder: &Path) {
    _ = DirBuilder::new().recursive(true).mode(0o700).create(folder);
}

fn variable(command: &Command, name: &str) -> Option<PathBuf> {
    let (_, value) = command.get_envs().find(|(key, _)| *key == OsStr::new(name))?;
    value.map(PathBuf::from).filter(|path| path.is_absolute())
}
