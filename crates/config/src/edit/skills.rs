//! Edits of a skill's `SKILL.md`, and the skill's removal.

use std::path::PathBuf;

use super::{Change, EditError};
use crate::{
    Home,
    skill::{self, SKILL_FILE},
    text,
};

impl Home {
    /// Empty if there is no such skill.
    pub fn skill_text(&self, name: &str) -> Result<String, EditError> {
        Ok(self.read(&format!("{}/{SKILL_FILE}", folder(name)?))?.unwrap_or_default())
    }

    /// Puts `typed` in the place of `was`, which is empty for a new skill. The file keeps its kind of line end.
    pub fn save_skill(&self, name: &str, was: &str, typed: &str) -> Result<Change, EditError> {
        let document = format!("{}/{SKILL_FILE}", folder(name)?);
        skill::check_text(name, typed).map_err(|problem| problem.in_file(&self.path(&document)))?;
        self.edit(&document, |source| match source {
            _ if source == was => {
                Ok(typed.replace("\r\n", "\n").replace('\n', text::newline(source)))
            }
            _ if was.is_empty() => Err(EditError::Exists(name.to_owned())),
            _ => Err(self.stale(&document)),
        })
    }

    /// Moves its folder into `removed-skills/`, and says where. It may hold files that nobody here has seen.
    pub fn remove_skill(&self, name: &str) -> Result<PathBuf, EditError> {
        let folder = folder(name)?;
        self.set_aside(&format!("removed-skills/{name}"), |place| {
            self.documents.move_folder(&folder, place)
        })
    }
}

fn folder(name: &str) -> Result<String, EditError> {
    if skill::is_name(name) {
        Ok(format!("skills/{name}"))
    } else {
        Err(EditError::SkillName(name.to_owned()))
    }
}
