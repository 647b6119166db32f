//! Follows a path as the system does, and notes each step.

use std::{
    fs,
    io::ErrorKind,
    path::{self, Component, Path, PathBuf},
};

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

pub(crate) struct Trail {
    /// Where the path leads, free of links: to its target, to the first name that is missing, or
    /// to a folder that cannot be searched.
    pub(crate) end: PathBuf,
    /// The folders and links that were passed. Whoever replaces one decides where the path leads.
    pub(crate) way: Vec<PathBuf>,
}

impl Trail {
    pub(crate) fn of(path: &Path) -> Self {
        let mut rest = path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let (mut end, mut way, mut links) = (PathBuf::new(), Vec::new(), 0);
        loop {
            let mut components = rest.components();
            let Some(step) = components.next() else { break };
            rest = match step {
                Component::Normal(name) => {
                    let next = end.join(name);
                    let found = next.symlink_metadata().map_err(|error| error.kind());
                    if matches!(found, Err(ErrorKind::PermissionDenied | ErrorKind::NotADirectory))
                    {
                        break;
                    }
                    way.push(end.clone());
                    match fs::read_link(&next) {
                        Ok(target) if links < MAX_LINKS => {
                            links += 1;
                            way.push(next);
                            target.join(components)
                        }
                        _ if found.is_ok_and(|found| found.is_dir()) => {
                            end = next;
                            components.as_path().to_owned()
                        }
                        _ => return Self { end: next, way },
                    }
                }
                Component::ParentDir => {
                    way.push(end.clone());
                    end.pop();
                    components.as_path().to_owned()
                }
                Component::CurDir => components.as_path().to_owned(),
                Component::RootDir | Component::Prefix(_) => {
                    end.push(step);
                    components.as_path().to_owned()
                }
            };
        }
        Self { end, way }
    }
}
