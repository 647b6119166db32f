//! The paths that hold the hub's secrets and rules, which no program that it starts may reach.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::{Home, agent::RULES_FILE, env};

impl Home {
    /// The home, the hub's own files and folders in it, and each link to config or rules.
    ///
    /// It is an error if they cannot be listed, since a shorter list would leave something open.
    pub fn own_paths(&self) -> io::Result<Vec<PathBuf>> {
        let mut paths = vec![self.root().into(), self.config_file(), self.admin_token_file()];
        paths.extend(env::FILES.map(|name| self.path(name)));
        let is_stores = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"somahub."))
        };
        paths.extend(entries(self.root())?.into_iter().filter(is_stores));
        // SQLite keeps these beside the real file.
        if let Ok(database) = self.database_file().canonicalize() {
            paths.extend(["-wal", "-shm"].map(|suffix| {
                let mut name = database.clone().into_os_string();
                name.push(suffix);
                PathBuf::from(name)
            }));
        }

        for agent in folders(&self.agents_dir())? {
            let files = [RULES_FILE].into_iter().chain(env::FILES).map(|name| agent.join(name));
            paths.extend(files.filter(|file| file.is_symlink()));
            paths.push(agent);
        }
        // A skill that is kept elsewhere is no secret and no rule.
        if !self.skills_dir().is_symlink() {
            paths.extend(folders(&self.skills_dir())?.into_iter().filter(|it| !it.is_symlink()));
        }
        Ok(paths)
    }
}

/// `parent`, and the folders and links in it.
fn folders(parent: &Path) -> io::Result<Vec<PathBuf>> {
    let inside = entries(parent)?.into_iter().filter(|path| path.is_symlink() || path.is_dir());
    Ok(inside.chain([parent.into()]).collect())
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect(),
    }
}
