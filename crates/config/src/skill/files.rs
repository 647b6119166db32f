//! Lists and reads a skill's files. No path and no link leads outside its folder.
//!
//! Hidden files, such as `.git` and `.env`, are not part of a skill.

use std::{
    io::{self, Read},
    path::Path,
};

use cap_std::{ambient_authority, fs::Dir};

use super::Skill;

/// The limits of MCP's skills extension.
const MAX_FILES: usize = 512;
const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SkillFile {
    /// From the skill's folder, with `/` between names.
    pub path: String,
    pub size: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum SkillFileError {
    #[error("the skill has no file `{0}`")]
    NotFound(String),
    #[error("`{0}` leads outside the skill's folder")]
    Outside(String),
    #[error("the skill is over the limit of 512 files or 16 MiB")]
    TooLarge,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<SkillFileError> for io::Error {
    fn from(error: SkillFileError) -> Self {
        match error {
            SkillFileError::Io(error) => error,
            SkillFileError::TooLarge => Self::new(io::ErrorKind::FileTooLarge, error),
            SkillFileError::NotFound(_) | SkillFileError::Outside(_) => {
                Self::new(io::ErrorKind::NotFound, error)
            }
        }
    }
}

impl Skill {
    /// Sorted by path, with `SKILL.md` among them.
    pub fn files(&self) -> Result<Vec<SkillFile>, SkillFileError> {
        let root = Dir::open_ambient_dir(&self.folder, ambient_authority())?;
        let (mut files, mut bytes) = (Vec::new(), 0);
        let mut folders = vec![String::new()];
        while let Some(folder) = folders.pop() {
            for entry in root.read_dir(format!("./{folder}"))? {
                let entry = entry?;
                let name = entry.file_name();
                let Some(name) = name.to_str().filter(|name| !name.starts_with('.')) else {
                    continue;
                };
                let path = format!("{folder}{name}");
                // A link to a folder is not followed, since it could make a loop.
                if entry.file_type()?.is_dir() {
                    folders.push(path + "/");
                } else if let Some(file) = root.metadata(&path).ok().filter(|file| file.is_file()) {
                    bytes += file.len();
                    files.push(SkillFile { path, size: file.len() });
                }
                if files.len() > MAX_FILES || bytes > MAX_BYTES {
                    return Err(SkillFileError::TooLarge);
                }
            }
        }
        files.sort();
        Ok(files)
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>, SkillFileError> {
        read(&self.folder, path)
    }
}

fn is_failure(kind: io::ErrorKind) -> bool {
    use io::ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
    !matches!(kind, NotFound | NotADirectory | InvalidFilename | InvalidInput)
}

pub(super) fn read(folder: &Path, path: &str) -> Result<Vec<u8>, SkillFileError> {
    let not_found = || SkillFileError::NotFound(path.to_owned());
    if path.split('/').any(|name| name.starts_with('.') && name != "." && name != "..") {
        return Err(not_found());
    }
    let root = Dir::open_ambient_dir(folder, ambient_authority())?;
    match root.metadata(path) {
        Ok(file) if file.is_file() => {}
        // cap-std reports an escape as a refusal that did not come from the system.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            return Err(match error.raw_os_error() {
                Some(_) => error.into(),
                None => SkillFileError::Outside(path.to_owned()),
            });
        }
        Err(error) if error.raw_os_error().is_some() && is_failure(error.kind()) => {
            return Err(error.into());
        }
        _ => return Err(not_found()),
    }
    let mut bytes = Vec::new();
    root.open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES { Err(SkillFileError::TooLarge) } else { Ok(bytes) }
}
