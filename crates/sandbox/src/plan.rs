//! What one process is to lose and to keep, and how that travels to its launcher.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use crate::{
    Mechanism,
    hidden::{Hidden, folder_of, is_disk, outermost},
    trail::Trail,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    pub(crate) mechanism: Mechanism,
    /// No place is inside another.
    pub(crate) hidden: Hidden,
    /// Folders and links that stay, though they are inside a hidden folder.
    pub(crate) kept: BTreeSet<PathBuf>,
}

impl Plan {
    /// Of the `named` paths, a folder stays, and so does a file's folder, unless `hidden` depends on it.
    pub(crate) fn new(mechanism: Mechanism, hidden: &Hidden, named: &[PathBuf]) -> Self {
        let mut kept = BTreeSet::new();
        for Trail { end, way } in named.iter().map(|path| Trail::of(path)) {
            kept.insert(folder_of(&end).to_owned());
            kept.extend(way.into_iter().filter(|step| step.is_symlink()));
        }
        kept.retain(|path| hidden.hides(path) && !hidden.depends_on(path));
        Self { mechanism, hidden: hidden.outermost(), kept: outermost(&kept) }
    }

    pub(crate) fn hides(&self, real: &Path) -> bool {
        self.hidden.hides(real) && !real.ancestors().any(|folder| self.kept.contains(folder))
    }

    /// The folders that are hidden, or that hold a hidden file. Each comes before those inside it.
    pub(crate) fn covered_folders(&self) -> BTreeSet<&Path> {
        let places = self.hidden.places.iter().filter(|place| !is_disk(place));
        places.map(|place| folder_of(place)).collect()
    }

    /// Whether the process will be unable to make anything directly in this folder.
    pub(crate) fn closes(&self, real: &Path) -> bool {
        self.hides(real)
            || match self.mechanism {
                Mechanism::Namespaces => self.covered_folders().contains(real),
                Mechanism::Landlock => self.hidden.way.contains(real),
                Mechanism::Seatbelt => false,
            }
    }

    /// The mechanism, then each set with an empty word after it. No path is empty.
    pub(crate) fn to_words(&self) -> impl Iterator<Item = &OsStr> {
        let sets = [&self.hidden.places, &self.hidden.way, &self.kept].into_iter();
        let sets =
            sets.flat_map(|set| set.iter().map(|path| path.as_os_str()).chain([OsStr::new("")]));
        [OsStr::new(self.mechanism.as_str())].into_iter().chain(sets)
    }

    /// Leaves the words after the plan unread.
    pub(crate) fn from_words(words: &mut impl Iterator<Item = OsString>) -> Option<Self> {
        let name = words.next()?;
        let mechanism = *Mechanism::CANDIDATES.iter().find(|known| name == known.as_str())?;
        let mut set =
            || words.by_ref().take_while(|word| !word.is_empty()).map(PathBuf::from).collect();
        Some(Self { mechanism, hidden: Hidden { places: set(), way: set() }, kept: set() })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_named_folder_stays_only_if_nothing_hidden_depends_on_it() {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        for folder in ["agents/ada/notes", "data/deep", "empty"] {
            fs::create_dir_all(home.join(folder)).unwrap();
        }
        let hidden = Hidden::of([home.clone(), home.join("agents/ada"), home.join("token")]);
        for (named, kept) in [
            ("data", Some("data")),
            ("data/deep/new.db", Some("data/deep")),
            ("agents/ada/notes", Some("agents/ada/notes")),
            ("data/../agents", None),
            ("agents/ada/agent.yaml", None),
            ("agents/new", None),
            ("token", None),
            ("missing/file", None),
            (".", None),
            ("..", None),
        ] {
            let plan = Plan::new(Mechanism::CANDIDATES[0], &hidden, &[home.join(named)]);
            assert_eq!(plan.kept, kept.iter().map(|kept| home.join(kept)).collect(), "{named}");

            let mut words = plan.to_words().chain([OsStr::new("program")]).map(OsString::from);
            assert_eq!(Plan::from_words(&mut words).as_ref(), Some(&plan));
            assert_eq!(words.collect::<Vec<_>>(), ["program"]);
        }
    }
}
