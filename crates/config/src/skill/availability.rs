//! Whether a skill can be followed on this machine, and if not, the first reason why.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use super::{Skill, programs};
use crate::{Config, Env, text::regex};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("the program `{0}` is not installed")]
    MissingProgram(String),
    #[error("it needs `{required}`, and version {found} is installed")]
    WrongVersion { required: String, found: String },
    #[error("`{0}` is not set in config.yaml")]
    MissingConfig(String),
    #[error("the variable `{0}` is not set")]
    MissingVariable(String),
    /// A skill tells an agent how to work, not how to install things.
    #[error("line {line} of its body has {what}")]
    Lint { line: usize, what: &'static str },
}

pub(super) fn check(skill: &Skill, config: &Config, env: &Env) -> Result<(), Unavailable> {
    let requires = &skill.requires;
    requires.bins.iter().try_for_each(|requirement| programs::check(requirement, env))?;
    if let Some(key) = requires.config.iter().find(|key| !is_set(&config.written, key)) {
        return Err(Unavailable::MissingConfig(key.clone()));
    }
    if let Some(name) = requires.env_vars.iter().find(|name| env.get(name).is_none()) {
        return Err(Unavailable::MissingVariable(name.clone()));
    }
    lint(&skill.body)
}

fn is_set(config: &Json, dotted_key: &str) -> bool {
    match dotted_key.split('.').try_fold(config, |section, key| section.get(key)) {
        None | Some(Json::Null | Json::Bool(false)) => false,
        Some(value) => value != "",
    }
}

fn lint(body: &str) -> Result<(), Unavailable> {
    static SETUP: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i-u)^#{1,6}\s+setup\b"));
    static HTML: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i-u)^<(!doctype html|html)\b"));
    static SHELL: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^export +[A-Za-z0-9_]+=|^eval .*brew shellenv"));

    let mut in_code = false;
    for (text, line) in body.lines().map(str::trim).zip(1..) {
        in_code ^= text.starts_with("```") || text.starts_with("~~~");
        let what = match in_code {
            true if SHELL.is_match(text) => {
                "a command that sets up the shell; list variables under `requires.env_vars`"
            }
            false if SETUP.is_match(text) => "a Setup section; move it to BOOTSTRAP.md",
            false if line <= 50 && HTML.is_match(text) => "an HTML page where Markdown should be",
            _ => continue,
        };
        return Err(Unavailable::Lint { line, what });
    }
    Ok(())
}
