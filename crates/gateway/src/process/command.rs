//! The command that starts a server: its few variables, its folder and its sandbox.

use std::{
    env,
    ffi::OsString,
    fmt::Display,
    path::{Path, PathBuf},
    process::Command,
};

use somahub_sandbox::{self as sandbox, Witness, paths_in};

use crate::{Program, error::Error};

pub(super) const WAY_OUT: &str = "`sandbox: off` would run it unconfined";

/// What any program needs to find its files, its language and the certificates to trust.
const INHERITED: &[&str] = &[
    "HOME",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "LOGNAME",
    "NODE_EXTRA_CA_CERTS",
    "PATH",
    "SHELL",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TERM",
    "TMPDIR",
    "TZ",
    "USER",
];
const PROXY_VARIABLES: &[&str] = &["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"];

pub(super) fn of(
    program: &Program,
    fallback_cwd: Option<&Path>,
) -> Result<(Command, Option<Witness>), Error> {
    let mut command = Command::new(&program.command);
    command.args(&program.args);
    command.env_clear().envs(env::vars_os().filter(is_inherited)).envs(program.env.iter().cloned());
    if let Some(cwd) = program.cwd.as_deref().or(fallback_cwd) {
        // The system would report this as if the command were missing.
        if !cwd.is_dir() {
            return Err(cannot_run(
                program,
                format_args!("there is no directory {}", cwd.display()),
            ));
        }
        command.current_dir(cwd);
    }
    let Some(sandbox) = &program.sandbox else { return Ok((command, None)) };
    sandbox.confine(command, &named_paths(program)).map_err(|error| match error {
        sandbox::Error::Exposed { .. } => {
            cannot_run(program, format_args!("{error}; give it a narrower folder, or {WAY_OUT}"))
        }
        sandbox::Error::Io(_) => cannot_run(program, error),
    })
}

pub(super) fn cannot_run(program: &Program, why: impl Display) -> Error {
    Error::Spawn(format!("`{}` cannot be run: {why}", program.command))
}

/// Only the operator's words count. A client's working directory is whatever the client says.
fn named_paths(program: &Program) -> Vec<PathBuf> {
    let values = program.env.iter().map(|(_, value)| value);
    let words = [&program.command].into_iter().chain(&program.args).chain(values);
    let paths = words.flat_map(|word| paths_in(word, program.cwd.as_deref()));
    program.cwd.iter().cloned().chain(paths).collect()
}

fn is_inherited((name, value): &(OsString, OsString)) -> bool {
    // A proxy's password is a secret of the hub's.
    let is_open_proxy = PROXY_VARIABLES.iter().any(|proxy| name.eq_ignore_ascii_case(proxy))
        && !value.as_encoded_bytes().contains(&b'@');
    is_open_proxy || INHERITED.iter().any(|inherited| name == inherited)
}
