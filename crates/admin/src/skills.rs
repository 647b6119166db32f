//! Reads, writes and removes skills.

use somahub_api::{Done, Removed, SkillEdit, SkillText};
use somahub_config::Changed;

use crate::{
    error::{Error, Result, no_such},
    operations::{Deed, Operations},
};

impl Operations {
    pub(crate) async fn skill(&self, skill: &str) -> Result<SkillText> {
        let name = self.loaded_skill(skill)?;
        self.with_home(move |home| Ok(SkillText { text: home.skill_text(&name)? })).await
    }

    pub(crate) async fn save_skill(
        &self,
        skill: &str,
        SkillEdit { was, text }: SkillEdit,
    ) -> Result<Done> {
        let (action, verb) =
            if was.is_empty() { ("skill.add", "Added") } else { ("skill.edit", "Edited") };
        let name = skill.to_owned();
        if !self
            .edit(Changed::Skills, move |home| home.save_skill(&name, &was, &text))
            .await?
            .is_empty()
        {
            self.record(Deed {
                action,
                summary: &format!("{verb} the skill {skill}"),
                ..Deed::default()
            });
        }
        Ok(Done::OK)
    }

    pub(crate) async fn remove_skill(&self, skill: &str) -> Result<Removed> {
        let name = self.loaded_skill(skill)?;
        let place = self.edit(Changed::Skills, move |home| home.remove_skill(&name)).await?;
        let summary = &format!("Removed the skill {skill}");
        self.record(Deed { action: "skill.remove", summary, ..Deed::default() });
        Ok(Removed { moved_to: place.display().to_string() })
    }

    /// Only such a one is read, since the file of another may be a link to anywhere.
    fn loaded_skill(&self, name: &str) -> Result<String> {
        let snapshot = self.hub.snapshot();
        let names = || snapshot.settings.skills.skills.iter().map(|skill| skill.name.as_str());
        let found = names().find(|known| *known == name).map(String::from);
        found.ok_or_else(|| Error::not_found(no_such("skill", name, names())))
    }
}
