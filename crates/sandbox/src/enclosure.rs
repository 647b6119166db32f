//! Gives a program the system's programs and what is granted, and nothing else, with bubblewrap.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{hidden::Hidden, trail::Trail};

/// The system's programs, and from `/etc` only what they need to run.
const SYSTEM: [&str; 23] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/ca-certificates",
    "/etc/fonts",
    "/etc/group",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/resolv.conf",
    "/etc/services",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
];

/// Its processes see no others, and end with the first of them or with the thread that started it.
pub struct Enclosure {
    bwrap: PathBuf,
}

/// What a program gets beside the system's programs and an empty `/tmp`.
#[derive(Clone, Copy, Default)]
pub struct Grants<'a> {
    /// Those that do not exist are left out.
    pub read: &'a [PathBuf],
    /// What stays out of sight, even inside the folders to read.
    pub except: &'a [PathBuf],
    /// Free of links.
    pub write: &'a [&'a Path],
    /// The host's whole network, loopback included.
    pub network: bool,
    pub folder: Option<&'a Path>,
    /// Set only once inside, since some would change how bubblewrap itself is loaded. Other
    /// processes can read these on the command line.
    pub variables: &'a [(&'a str, &'a str)],
}

#[derive(Debug, thiserror::Error)]
#[error("there is no `bwrap` on PATH")]
pub struct NotInstalled;

/// Hiding it would not do: the program could move the folder above it, and the next one look again.
#[derive(Debug, thiserror::Error)]
#[error("a folder to write in holds {}", .0.display())]
pub struct HoldsHidden(pub PathBuf);

impl Enclosure {
    /// Where the system's programs are, inside.
    pub const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

    /// Many systems have bubblewrap and do not let it work, so try a command before relying on it.
    pub fn find() -> Result<Self, NotInstalled> {
        let folders = env::var_os("PATH").unwrap_or(Self::PATH.into());
        let mut candidates = env::split_paths(&folders).map(|folder| folder.join("bwrap"));
        let bwrap = candidates.find(|path| path.is_absolute() && path.is_file());
        Ok(Self { bwrap: bwrap.ok_or(NotInstalled)? })
    }

    /// A command with no variables. The program and its arguments are to be added as arguments.
    pub fn command(&self, grants: Grants<'_>) -> Result<Command, HoldsHidden> {
        let hidden = Hidden::of(grants.except);
        if let Some(held) = grants.write.iter().find_map(|folder| hidden.within(folder)) {
            return Err(HoldsHidden(held.to_owned()));
        }
        let mut command = Command::new(&self.bwrap);
        command.env_clear().current_dir("/");
        command.args(["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
        command.args(grants.network.then_some("--share-net"));
        command.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]);
        let granted = grants.read.iter().map(PathBuf::as_path);
        for path in SYSTEM.into_iter().map(Path::new).chain(granted).filter(|path| path.exists()) {
            show(&mut command, path, &hidden);
        }
        for folder in grants.write {
            command.arg("--bind").args([folder, folder]);
        }
        command.arg("--chdir").arg(grants.folder.unwrap_or(Path::new("/")));
        for (name, value) in grants.variables {
            command.args(["--setenv", name, value]);
        }
        command.arg("--");
        Ok(command)
    }
}

/// Piece by piece, since a cover on a file is dropped when the file is replaced.
fn show(command: &mut Command, path: &Path, hidden: &Hidden) {
    let real = Trail::of(path).end;
    let pieces = hidden.around(&real);
    // A folder of our own, since the links made in it may be there already.
    let is_split = pieces != [real.as_path()] && real.is_dir();
    if is_split {
        command.arg("--tmpfs").arg(path);
    }
    for piece in &pieces {
        let Ok(rest) = piece.strip_prefix(&real) else { continue };
        match fs::read_link(piece) {
            Ok(target) => command.arg("--symlink").arg(target),
            Err(_) => command.arg("--ro-bind-try").arg(piece),
        };
        command.arg(path.iter().chain(rest).collect::<PathBuf>());
    }
    if is_split {
        command.arg("--remount-ro").arg(path);
    }
}
