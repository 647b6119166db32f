//! Reads a file that a person wrote, and the paths written in it.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use crate::{Cause, Problem};

pub const MAX_FILE_BYTES: usize = 4 << 20;

/// A link to nowhere is an error, not a missing file: missing rules would grant everything.
pub(crate) fn read_bytes(path: &Path, limit: usize) -> Result<Option<Vec<u8>>, Problem> {
    let read = || {
        // Opening a pipe would wait for ever.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    match read() {
        Ok(bytes) if bytes.len() > limit => Err(Cause::TooLarge.into_problem().in_file(path)),
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Err(error) => Err(Problem::unreadable(path, &error)),
    }
}

pub(crate) fn decode(path: &Path, bytes: &[u8]) -> Result<String, Problem> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed || text.contains('\0') {
        let line = lines(&text).position(|line| line.contains(['\u{fffd}', '\0'])).unwrap_or(0);
        return Err(Cause::Encoding.at(line + 1).in_file(path).suggest("save it as UTF-8"));
    }
    Ok(text.into_owned())
}

/// The line end that `text` uses.
pub(crate) fn newline(text: &str) -> &'static str {
    match text.find(['\r', '\n']).map(|at| &text[at..]) {
        Some(rest) if rest.starts_with("\r\n") => "\r\n",
        Some(rest) if rest.starts_with('\r') => "\r",
        _ => "\n",
    }
}

/// Splits at LF, CRLF and CR alike.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

/// Replaces a leading `~` with the user's home.
pub(crate) fn expand_tilde(text: &str) -> String {
    match (text.strip_prefix('~'), std::env::home_dir()) {
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => {
            format!("{}{rest}", home.display())
        }
        _ => text.to_owned(),
    }
}

/// A path as written in a file, where a relative one starts at `base`.
pub(crate) fn resolve(base: &Path, written: impl AsRef<Path>) -> PathBuf {
    base.join(expand_tilde(&written.as_ref().to_string_lossy()))
}

/// Compiles a pattern that is written in our source.
pub(crate) fn regex(pattern: &'static str) -> regex::Regex {
    regex::Regex::new(pattern).expect("our own patterns are valid")
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
