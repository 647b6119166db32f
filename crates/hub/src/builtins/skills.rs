//! The home's skills, as the skills toolset sees them.

use std::io;

use somahub_config as config;
use somahub_kit::provider::Identity;
use somahub_toolsets::skills::{Library, Skill};

use super::views::Views;

impl Library for Views {
    fn visible(&self, caller: &Identity) -> Vec<Skill> {
        let Ok(snapshot) = self.snapshot() else { return Vec::new() };
        let view = snapshot.view_of(caller).ok();
        view.into_iter().flat_map(|view| snapshot.skills_of(view)).map(for_toolset).collect()
    }

    fn files(&self, skill: &str) -> io::Result<Vec<String>> {
        let files = self.with_skill(skill, config::Skill::files)?;
        Ok(files.into_iter().map(|file| file.path).collect())
    }

    fn read(&self, skill: &str, file: &str) -> io::Result<Vec<u8>> {
        self.with_skill(skill, |skill| skill.read(file))
    }
}

impl Views {
    fn with_skill<T>(
        &self,
        name: &str,
        read: impl FnOnce(&config::Skill) -> Result<T, config::SkillFileError>,
    ) -> io::Result<T> {
        let snapshot = self.snapshot().map_err(|_| io::ErrorKind::NotFound)?;
        let skill = snapshot.settings.skills.skills.iter().find(|skill| skill.name == name);
        read(skill.ok_or(io::ErrorKind::NotFound)?).map_err(io::Error::other)
    }
}

fn for_toolset(skill: &config::Skill) -> Skill {
    Skill {
        name: skill.name.clone(),
        description: skill.description.clone(),
        body: skill.body.clone(),
        when_to_use: skill.when_to_use.clone(),
        tags: skill.tags.clone(),
        requires_env_vars: skill.requires.env_vars.clone(),
        unavailable_reason: skill.unavailable.as_ref().map(ToString::to_string),
        front_matter: skill.front_matter.clone().into(),
    }
}
