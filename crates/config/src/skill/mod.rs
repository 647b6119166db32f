//! Loads `skills/<name>/SKILL.md`. A bad skill is skipped alone, and unknown front matter is kept.

mod availability;
mod files;
mod programs;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value as Json};

pub use availability::Unavailable;
pub use files::{SkillFile, SkillFileError};

use crate::{
    Cause, Config, Env, Home, Problem,
    documents::subfolders,
    somora, text,
    yaml::{
        self, Node,
        de::{Reader, Stray},
    },
};

pub(crate) const SKILL_FILE: &str = "SKILL.md";
pub(crate) const NAME_RULE: &str =
    "must be at most 64 lowercase letters and digits, joined by single hyphens";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Skills {
    /// Sorted by name.
    pub skills: Vec<Skill>,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub when_to_use: Option<String>,
    pub tags: Vec<String>,
    /// The text after the front matter.
    pub body: String,
    /// All of it, whether we know a key or not.
    pub front_matter: Map<String, Json>,
    pub requires: Requirements,
    /// Such a skill is still listed, and can be loaded.
    pub unavailable: Option<Unavailable>,
    folder: PathBuf,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Requirements {
    /// Programs, each with an optional version such as `gh>=2.40`.
    pub bins: Vec<String>,
    /// Dotted keys of `config.yaml`.
    pub config: Vec<String>,
    pub env_vars: Vec<String>,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    description: String,
}

/// What a skill says beyond its name and description.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Extras {
    when_to_use: Option<String>,
    tags: Vec<String>,
    requires: Requirements,
}

impl Home {
    /// `config` and `env` are what the skills' requirements are held against.
    pub fn skills(&self, config: &Config, env: &Env) -> Skills {
        let mut found = Skills::default();
        let names = subfolders(&self.skills_dir()).map_err(|problem| found.problems.push(problem));
        for name in names.unwrap_or_default() {
            let folder = self.skills_dir().join(&name);
            match Skill::load(&name, &folder, config, &mut found.problems) {
                Ok(mut skill) => {
                    skill.unavailable = availability::check(&skill, config, env).err();
                    found.skills.push(skill);
                }
                Err(problem) => found.problems.push(problem.in_file(&folder.join(SKILL_FILE))),
            }
        }
        found
    }
}

impl Skill {
    fn load(
        folder_name: &str,
        folder: &Path,
        config: &Config,
        warnings: &mut Vec<Problem>,
    ) -> Result<Self, Problem> {
        let path = folder.join(SKILL_FILE);
        let bytes = files::read(folder, SKILL_FILE).map_err(|error| {
            let problem = Cause::Unusable(error.to_string()).into_problem();
            match error {
                SkillFileError::Io(error) => Problem::unreadable(&path, &error),
                SkillFileError::NotFound(_) => problem.into_warning(),
                SkillFileError::Outside(_) => problem.suggest("link the skill's folder instead"),
                SkillFileError::TooLarge => problem,
            }
        })?;
        let reader = reader();
        let Parts { front, header, extras, body } =
            Parts::of(folder_name, &text::decode(&path, &bytes)?, &reader)?;
        let Extras { when_to_use, tags, requires } = extras;

        warnings.extend(reader.into_warnings().into_iter().map(|warning| warning.in_file(&path)));
        if bytes.len() > config.skills.max_skill_file_bytes {
            let cause = Cause::invalid("skills.maxSkillFileBytes", "is less than this file's size");
            let problem = cause.into_problem().in_file(&path).into_warning();
            warnings.push(problem.suggest("move details into files beside it"));
        }
        Ok(Self {
            name: header.name,
            description: header.description.trim().to_owned(),
            front_matter: front
                .entries()
                .map(|e| (e.name().to_owned(), e.value.to_json()))
                .collect(),
            when_to_use,
            tags,
            body,
            requires,
            unavailable: None,
            folder: folder.to_owned(),
        })
    }
}

impl Header {
    /// The rules of the Agent Skills format, which MCP clients check too.
    fn check(&self, folder_name: &str, front: &Node) -> Result<(), Problem> {
        let (key, reason) = if !is_name(&self.name) {
            ("name", NAME_RULE.into())
        } else if self.name != folder_name {
            ("name", format!("must equal the name of its folder, `{folder_name}`"))
        } else if !(1..=1024).contains(&self.description.trim().chars().count()) {
            ("description", "must have 1 to 1024 characters".into())
        } else {
            return Ok(());
        };
        Err(Cause::invalid(key, reason).at(front.line_of(key).unwrap_or(1)))
    }
}

/// What a `SKILL.md` says.
struct Parts {
    front: Node,
    header: Header,
    extras: Extras,
    body: String,
}

impl Parts {
    fn of(folder_name: &str, text: &str, reader: &Reader) -> Result<Self, Problem> {
        let (front, body) = yaml::front_matter(text)?;
        let header: Header = reader.read(&front, "")?;
        header.check(folder_name, &front)?;
        let extras = front.at(&somora::SKILL_EXTRAS);
        let extras = extras.map(|node| reader.read(node, &somora::SKILL_EXTRAS.join(".")));
        Ok(Self { extras: extras.transpose()?.unwrap_or_default(), front, header, body })
    }
}

/// Whether `text` would load as the skill `name`.
pub(crate) fn check_text(name: &str, text: &str) -> Result<(), Problem> {
    Parts::of(name, text, &reader()).map(drop)
}

pub(crate) fn is_name(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit())
    };
    name.len() <= 64 && name.split('-').all(is_word)
}

fn reader() -> Reader {
    Reader::new(|section, _| if section.is_empty() { Stray::Foreign } else { Stray::Unknown })
}
