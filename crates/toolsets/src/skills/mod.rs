//! Skills, offered twice from one [`Library`]: as tools, and through MCP's skills extension.
//!
//! To an agent, a hidden skill looks like one that does not exist.

mod extension;

use std::{io, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use somahub_kit::{Content, Context, Error, NoArgs, Reply, Result, Tool, provider::Identity};

use crate::{Toolset, blocking};

/// How the URI of every skill's file begins.
pub const SCHEME: &str = "skill://";

const ENTRY_FILE: &str = "SKILL.md";

/// The skills there are. Its methods are called on threads that may block.
pub trait Library: Send + Sync + 'static {
    /// Those that the caller may use, in the order to list them.
    fn visible(&self, caller: &Identity) -> Vec<Skill>;

    /// A skill's files, `SKILL.md` included, as relative paths with `/` between their parts.
    fn files(&self, skill: &str) -> io::Result<Vec<String>>;

    /// Only asked for what [`Library::files`] listed.
    fn read(&self, skill: &str, file: &str) -> io::Result<Vec<u8>>;
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// The text after the front matter.
    pub body: String,
    pub when_to_use: Option<String>,
    pub tags: Vec<String>,
    pub requires_env_vars: Vec<String>,
    pub unavailable_reason: Option<String>,
    /// All of the front matter, as written.
    pub front_matter: Value,
}

pub fn toolset(library: Arc<dyn Library>) -> Toolset {
    let load =
        "Loads a skill: instructions for one kind of task. Load it before you start such a task.";
    let list = "Lists your skills, and when to use each.";
    let tools = [
        Tool::with_state("skill", load, library.clone(), |library, arguments, context| {
            on_shelf(library, context, move |shelf, _| skill(shelf, arguments))
        }),
        Tool::with_state("skill_list", list, library.clone(), |library, _: NoArgs, context| {
            on_shelf(library, context, skill_list)
        }),
    ];
    let toolset = Toolset::new("skills", tools.map(|tool| tool.read_only().open_world(false)));
    Toolset { server: extension::add_to(toolset.server, &library), ..toolset }
}

/// One caller's part of the library. Nothing here reaches a skill or a file any other way.
struct Shelf {
    library: Arc<dyn Library>,
    skills: Vec<Skill>,
}

impl Shelf {
    fn skill(&self, name: &str) -> Result<&Skill> {
        self.skills.iter().find(|skill| skill.name == name).ok_or_else(|| {
            Error::not_found(format!("there is no skill named `{name}`"))
                .suggest("Call skill_list for the names.")
        })
    }

    fn files(&self, skill: &Skill) -> Result<Vec<String>> {
        Ok(self.library.files(&skill.name)?)
    }

    fn read(&self, skill: &Skill, file: &str) -> Result<Vec<u8>> {
        if !self.files(skill)?.iter().any(|listed| listed == file) {
            return Err(Error::not_found(format!(
                "the skill `{}` has no file `{file}`",
                skill.name
            )));
        }
        Ok(self.library.read(&skill.name, file)?)
    }
}

async fn on_shelf<T: Send + 'static>(
    library: Arc<dyn Library>,
    context: Context,
    work: impl FnOnce(&Shelf, &Context) -> Result<T> + Send + 'static,
) -> Result<T> {
    blocking(move || {
        let skills = library.visible(context.caller());
        work(&Shelf { library, skills }, &context)
    })
    .await
}

#[derive(Serialize)]
struct Summary<'a> {
    name: &'a str,
    description: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    when_to_use: Option<&'a str>,
    available: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unavailable_reason: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tags: &'a [String],
}

impl<'a> From<&'a Skill> for Summary<'a> {
    fn from(skill: &'a Skill) -> Self {
        Self {
            name: &skill.name,
            description: &skill.description,
            when_to_use: skill.when_to_use.as_deref(),
            available: skill.unavailable_reason.is_none(),
            unavailable_reason: skill.unavailable_reason.as_deref(),
            tags: &skill.tags,
        }
    }
}

fn skill_list(shelf: &Shelf, _: &Context) -> Result<Reply> {
    let skills: Vec<_> = shelf.skills.iter().map(Summary::from).collect();
    Reply::json(&json!({"count": skills.len(), "skills": skills}))
}

#[derive(Deserialize, JsonSchema)]
struct Load {
    name: String,
    /// One of the skill's other files, to read in place of its instructions.
    file: Option<String>,
}

#[derive(Serialize)]
struct Loaded<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    requires_env_vars: &'a [String],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<String>,
    body: String,
}

fn skill(shelf: &Shelf, Load { name, file }: Load) -> Result<Reply> {
    let skill = shelf.skill(name.trim())?;
    if let Some(file) = file.filter(|file| !file.is_empty()) {
        let text = String::from_utf8(shelf.read(skill, file.trim_start_matches("./"))?);
        let text = text.map_err(|_| Error::invalid(format!("`{file}` is not text")))?;
        return Ok(Reply::new([Content::text(text)]));
    }
    // The instructions are worth having even when the folder cannot be listed.
    let mut files = shelf.files(skill).unwrap_or_default();
    files.retain(|file| file != ENTRY_FILE);
    let body = match &skill.unavailable_reason {
        Some(reason) => format!("Warning: this skill is unavailable: {reason}\n\n{}", skill.body),
        None => skill.body.clone(),
    };
    let requires_env_vars = &skill.requires_env_vars;
    Reply::json(&Loaded { summary: skill.into(), requires_env_vars, files, body })
}
