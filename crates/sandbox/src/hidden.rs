//! Where the things to hide really are, and what lies around them.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::FileTypeExt as _,
    path::{Path, PathBuf},
};

use crate::trail::Trail;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Hidden {
    /// Free of links. A place is hidden with all that is below it, and need not exist yet.
    pub(crate) places: BTreeSet<PathBuf>,
    /// The folders and links that lead there. They stay visible, and must stay where they are.
    pub(crate) way: BTreeSet<PathBuf>,
}

impl Hidden {
    pub(crate) fn of(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let mut hidden = Self::default();
        hidden.add(paths);
        hidden
    }

    pub(crate) fn add(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        for path in paths {
            let Trail { end, way } = Trail::of(path.as_ref());
            self.way.extend(way);
            // A link to `/dev/null` stands for an empty file, and every program needs the device.
            if !end.metadata().is_ok_and(|found| found.file_type().is_char_device()) {
                self.places.insert(end);
            }
        }
    }

    /// Without what is inside another place.
    pub(crate) fn outermost(&self) -> Self {
        let way = self.way.iter().filter(|path| !self.hides(path));
        Self { places: outermost(&self.places), way: way.cloned().collect() }
    }

    pub(crate) fn hides(&self, real: &Path) -> bool {
        real.ancestors().any(|folder| self.places.contains(folder))
    }

    /// A place, or a link that leads to one, that is `real` or lies below it.
    pub(crate) fn within(&self, real: &Path) -> Option<&Path> {
        let is_within = |path: &&PathBuf| path.starts_with(real);
        let links = self.way.iter().filter(is_within).filter(|step| step.is_symlink());
        self.places.iter().filter(is_within).chain(links).next().map(PathBuf::as_path)
    }

    /// Whether whoever has `real` has a place, or can change where one is.
    pub(crate) fn depends_on(&self, real: &Path) -> bool {
        self.places.contains(real) || self.way.contains(real)
    }

    /// The largest pieces of `real` that neither hold a place nor lead to one, and its links.
    pub(crate) fn around(&self, real: &Path) -> Vec<PathBuf> {
        if self.places.contains(real) {
            Vec::new()
        } else if self.way.contains(real) && !real.is_symlink() {
            entries(real).flat_map(|entry| self.around(&entry)).collect()
        } else {
            vec![real.to_owned()]
        }
    }
}

/// None, if the folder cannot be listed: what is not known is not shown.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub(crate) fn outermost(paths: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let is_inside = |path: &Path| path.ancestors().skip(1).any(|folder| paths.contains(folder));
    paths.iter().filter(|path| !is_inside(path)).cloned().collect()
}

/// The folder that must be watched over to hide `place`: itself, or else the one that holds it.
///
/// A file cannot be hidden alone, since it may be replaced by a rename or be made later.
pub(crate) fn folder_of(place: &Path) -> &Path {
    if place.is_dir() { place } else { place.parent().unwrap_or(place) }
}

pub(crate) fn is_disk(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.file_type().is_block_device())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_and_the_pieces_around_leave_every_place_out() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let at = |names: &[&str]| names.iter().map(|name| root.join(name)).collect::<BTreeSet<_>>();
        for folder in at(&["home/agents", "dots/hub", "dots/vim", "work/src"]) {
            fs::create_dir_all(folder).unwrap();
        }
        for (link, target) in [
            ("home/config", "../short/hub/config"),
            ("home/empty", "/dev/null"),
            ("home/loop", "loop"),
            ("short", "dots"),
        ] {
            symlink(target, root.join(link)).unwrap();
        }
        let named = ["home", "home/agents", "home/config", "home/empty", "home/loop", "later/key"];
        let hidden = Hidden::of(at(&named)).outermost();

        assert_eq!(hidden.places, at(&["dots/hub/config", "home", "later"]));
        assert!(hidden.way.is_superset(&at(&["", "short", "dots", "dots/hub"])));
        assert_eq!(BTreeSet::from_iter(hidden.around(&root)), at(&["dots/vim", "short", "work"]));
        assert_eq!(hidden.within(&root.join("dots")), Some(&*root.join("dots/hub/config")));
        assert_eq!(hidden.within(&root.join("dot")), None);
    }
}
