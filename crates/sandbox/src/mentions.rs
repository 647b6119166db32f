//! Finds the paths in a command line.

use std::path::{Path, PathBuf};

/// The paths that a word may name, as in `/srv`, `--root=/srv` and a container's `/srv:/data`.
///
/// Relative ones start at `folder`. Without one they start at ours, and count only if they exist.
pub fn paths_in(word: &str, folder: Option<&Path>) -> Vec<PathBuf> {
    let pieces = word.split(['=', ':', ',']).filter(|piece| *piece != word);
    let pieces = [word].into_iter().chain(pieces).filter(|piece| !piece.is_empty());
    let paths = pieces.map(|piece| folder.unwrap_or(Path::new("")).join(piece));
    paths.filter(|path| folder.is_some() || path.is_absolute() || path.exists()).collect()
}
