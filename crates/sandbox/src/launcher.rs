//! The second copy of this program, which confines itself and then becomes the child.
//!
//! The child's variables travel under a prefix. As they are, one such as `LD_PRELOAD` would run
//! code in the launcher before it is confined.

use std::{
    env,
    ffi::{OsStr, OsString},
    io,
    os::{
        fd::RawFd,
        unix::{
            ffi::OsStrExt as _,
            process::{CommandExt as _, ExitStatusExt as _},
        },
    },
    path::{Path, PathBuf},
    process::{self, Command, Stdio},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use nix::{libc::SIGSYS, unistd::close};

#[cfg(target_os = "linux")]
use crate::linux;
use crate::{Error, Mechanism, hidden::Hidden, plan::Plan, seatbelt};

/// The name by which a process knows that it is a launcher.
pub(crate) const NAME: &str = "somahub-sandbox";
/// Its exit code if it never became the child. Its last line then says why.
pub(crate) const FAILED: i32 = 125;
const VARIABLE_PREFIX: &str = "CHILD_";

static IS_LENT: AtomicBool = AtomicBool::new(false);

/// Lends this program to [`Sandbox`](crate::Sandbox) as its launcher. Call it first in `main`, while
/// there is one thread. In a launcher it does not return.
pub fn launch_if_asked() {
    let mut words = env::args_os();
    if words.next().is_none_or(|name| name != NAME) {
        return IS_LENT.store(true, Relaxed);
    }
    match launch(words.collect()) {
        Ok(()) => process::exit(0),
        Err(error) => {
            eprintln!("{NAME}: {error}");
            process::exit(FAILED)
        }
    }
}

/// The best mechanism that works here, found once by trying: a system may have one and forbid it.
///
/// There is none in a program that has not called [`launch_if_asked`]. An error means that the
/// trial could not be made, which must not pass for a system without any.
pub fn mechanism() -> io::Result<Option<Mechanism>> {
    static FOUND: OnceLock<Option<Mechanism>> = OnceLock::new();
    if !IS_LENT.load(Relaxed) {
        return Ok(None);
    }
    if let Some(found) = FOUND.get() {
        return Ok(*found);
    }
    for &mechanism in Mechanism::CANDIDATES {
        if works(mechanism)? {
            return Ok(*FOUND.get_or_init(|| Some(mechanism)));
        }
    }
    Ok(*FOUND.get_or_init(|| None))
}

/// A path that starts this program. On Linux it does so even after an upgrade has replaced the file.
pub fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}

/// Without a `child`, the launcher only confines itself.
pub(crate) fn command(plan: &Plan, child: Option<&Command>) -> io::Result<Command> {
    let mut launcher = bare_launcher()?;
    launcher.args(plan.to_words());
    let Some(child) = child else { return Ok(launcher) };
    launcher.arg(child.get_program()).args(child.get_args());
    launcher.envs(child.get_envs().filter_map(|(name, value)| {
        Some((OsString::from_iter([OsStr::new(VARIABLE_PREFIX), name]), value?))
    }));
    if let Some(folder) = child.get_current_dir() {
        launcher.current_dir(folder);
    }
    Ok(launcher)
}

fn bare_launcher() -> io::Result<Command> {
    let mut launcher = Command::new(own_program()?);
    launcher.arg0(NAME).env_clear();
    Ok(launcher)
}

fn works(mechanism: Mechanism) -> io::Result<bool> {
    let plan = Plan::new(mechanism, &Hidden::of(["/usr/sbin"]), &[]);
    let mut trial = command(&plan, None)?;
    let status = trial.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status()?;
    match status.signal() {
        // A filter on system calls may refuse one by this signal.
        None | Some(SIGSYS) => Ok(status.success()),
        Some(_) => Err(io::Error::other(format!("its trial was ended ({status})"))),
    }
}

fn launch(words: Vec<OsString>) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if words == [linux::ids::MAP_FOR_PARENT] {
        return linux::ids::map_for_parent();
    }
    let mut words = words.into_iter();
    let plan = Plan::from_words(&mut words).ok_or(io::ErrorKind::InvalidInput)?;
    let program = words.next();
    let folder = env::current_dir().unwrap_or_else(|_| "/".into());
    let child =
        prepare(&plan, program.as_deref()).map_err(|error| io::Error::other(Error::Io(error)))?;
    let Some(mut child) = child else { return Ok(()) };
    enter_again(&folder)?;
    let error = child.args(words).env_clear().envs(childs_variables()).exec();
    Err(io::Error::other(format!("`{}` cannot be run: {error}", child.get_program().display())))
}

/// Returns what this process is to become.
fn prepare(plan: &Plan, program: Option<&OsStr>) -> io::Result<Option<Command>> {
    close_inherited_descriptors()?;
    match plan.mechanism {
        Mechanism::Seatbelt => Ok(Some(seatbelt::command(plan, program))),
        #[cfg(target_os = "linux")]
        _ => linux::confine_self(plan, bare_launcher()?).map(|()| program.map(Command::new)),
        #[cfg(not(target_os = "linux"))]
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

/// Whoever started our parent may have left it a hidden file open.
fn close_inherited_descriptors() -> io::Result<()> {
    let listing = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let open = Path::new(listing).read_dir()?.collect::<io::Result<Vec<_>>>()?;
    let numbers: Vec<RawFd> =
        open.into_iter().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // The listing's own is among them, and is closed already.
    numbers.into_iter().filter(|number| *number > 2).for_each(|number| _ = close(number));
    Ok(())
}

/// The working folder still leads to what has been covered since. It may now be hidden itself.
fn enter_again(folder: &Path) -> io::Result<()> {
    let entered = folder.ancestors().any(|folder| env::set_current_dir(folder).is_ok());
    if entered { Ok(()) } else { Err(io::ErrorKind::NotFound.into()) }
}

fn childs_variables() -> impl Iterator<Item = (OsString, OsString)> {
    env::vars_os().filter_map(|(name, value)| {
        let name = name.as_bytes().strip_prefix(VARIABLE_PREFIX.as_bytes())?;
        Some((OsStr::from_bytes(name).to_owned(), value))
    })
}
