//! Rewrites other clients' variables as `${VAR}`, and moves literal secrets into new ones.

use std::{collections::HashSet, path::Path, sync::LazyLock};

use regex::{Captures, Regex};

use super::Secrets;
use crate::{
    Env, ServerEntry,
    env::REFERENCE,
    secret::{self, Place},
    text::regex,
};

/// `${anything}`, OpenCode's `{env:NAME}`, and a shell's or Gemini CLI's `$NAME`.
static FOREIGN: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\$\{([^}]+)\}|\{(env:[A-Za-z0-9_]+)\}|(^|[ =/:])\$([A-Z_][A-Z0-9_]*)(?-u:\b)")
});

pub(super) struct Translator<'a> {
    pub(super) server: &'a str,
    pub(super) project: Option<&'a Path>,
    pub(super) notes: Vec<String>,
}

impl Translator<'_> {
    pub(super) fn translate(&mut self, entry: &mut ServerEntry) {
        // In a script for `sh -c`, a bare `$NAME` is the shell's to expand.
        let is_script = entry.args.iter().any(|argument| argument == "-c" || argument == "-lc");
        for text in entry.templates() {
            let translated = FOREIGN.replace_all(text, |found: &Captures<'_>| {
                match found.get(1).or(found.get(2)) {
                    Some(braced) => self.braced(braced.as_str()),
                    None if is_script && found[0].len() < text.len() => found[0].to_owned(),
                    None => format!("{}${{{}}}", &found[3], &found[4]),
                }
            });
            *text = translated.into_owned();
        }
    }

    fn braced(&mut self, inside: &str) -> String {
        let variable = match (inside, inside.split_once(':')) {
            (_, Some(("env", name))) => name.to_owned(),
            (_, Some(("input", id))) => variable_name(self.server, id),
            ("userHome", _) => "HOME".to_owned(),
            ("pathSeparator" | "/", _) => return "/".to_owned(),
            ("workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR", _) => match self.project {
                Some(project) => return project.display().to_string(),
                None => variable_name(self.server, "workspace_folder"),
            },
            ("workspaceFolderBasename", _) => match self.project.and_then(Path::file_name) {
                Some(name) => return name.to_string_lossy().into_owned(),
                None => variable_name(self.server, "workspace_name"),
            },
            _ => inside.to_owned(),
        };
        let reference = format!("${{{variable}}}");
        if !REFERENCE.is_match(&reference) {
            self.notes.push(format!("`{reference}` means nothing to somahub, and stays as it is."));
        }
        reference
    }
}

impl ServerEntry {
    /// Every value that takes `${VAR}`.
    pub(super) fn templates(&mut self) -> impl Iterator<Item = &mut String> {
        let secret = self.auth.iter_mut().flat_map(|auth| &mut auth.client_secret);
        let single = [&mut self.url, &mut self.command, &mut self.cwd].into_iter().flatten();
        let named = self.headers.values_mut().chain(self.env.values_mut());
        single.chain(&mut self.args).chain(named).chain(secret)
    }
}

/// `TRACKER_API_KEY` for the server `tracker` and the hint `api-key`.
fn variable_name(server: &str, hint: &str) -> String {
    let shout = |text: &str| {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty());
        words.collect::<Vec<_>>().join("_").to_ascii_uppercase()
    };
    let (server, hint) = (shout(server), shout(hint));
    let name = match hint.trim_start_matches("X_") {
        "" | "AUTHORIZATION" => format!("{server}_TOKEN"),
        hint if hint.starts_with(&format!("{server}_")) => hint.to_owned(),
        hint => format!("{server}_{hint}"),
    };
    if name.starts_with(|c: char| c.is_ascii_digit()) { format!("_{name}") } else { name }
}

/// Replaces the secrets in `entry`, but for the `spared`, by variables that are free or have that
/// very value. Gives those variables, and what the operator should know.
pub(crate) fn extract_secrets(
    server: &str,
    entry: &mut ServerEntry,
    env: &Env,
    spared: HashSet<&str>,
) -> (Secrets, Vec<String>) {
    let mut vault = Vault { server, env, spared, secrets: Secrets::new(), notes: Vec::new() };
    vault.extract(entry);
    (vault.secrets, vault.notes)
}

struct Vault<'a> {
    server: &'a str,
    env: &'a Env,
    spared: HashSet<&'a str>,
    secrets: Secrets,
    notes: Vec<String>,
}

impl Vault<'_> {
    fn extract(&mut self, entry: &mut ServerEntry) {
        for (name, value) in &mut entry.headers {
            self.hide(Place::Header(name), value);
        }
        for (name, value) in &mut entry.env {
            self.hide(Place::Setting(name), value);
        }
        if let Some(value) = entry.auth.as_mut().and_then(|auth| auth.client_secret.as_mut()) {
            self.hide(Place::Setting("client_secret"), value);
        }
        entry.command.iter_mut().for_each(|command| self.hide(Place::After(""), command));
        let words = entry.args.clone();
        for (index, argument) in entry.args.iter_mut().enumerate() {
            self.hide(Place::among(&words, index), argument);
        }
        entry.url.iter_mut().for_each(|url| self.hide(Place::Setting("url"), url));
    }

    fn hide(&mut self, place: Place<'_>, text: &mut String) {
        let written = self.without_secret_defaults(place, text);
        let references: Vec<_> = REFERENCE.find_iter(&written).map(|found| found.range()).collect();
        *text = secret::replace(place, &written, |spot| {
            let next = references.partition_point(|reference| reference.end <= spot.range.start);
            let is_literal = references.get(next).is_none_or(|it| it.start >= spot.range.end);
            let secret = &written[spot.range.clone()];
            (is_literal && !self.spared.contains(secret)).then(|| self.keep(secret, &spot.name))
        });
    }

    /// A `${VAR:-secret}` becomes a reference to whichever of the two is in force.
    fn without_secret_defaults(&mut self, place: Place<'_>, text: &str) -> String {
        if !text.contains(":-") {
            return text.to_owned();
        }
        let secrets = Env::default().secrets_in(place, text);
        let rewritten = REFERENCE.replace_all(text, |found: &Captures<'_>| {
            let (name, default) = (&found[1], found.get(2).map_or("", |it| it.as_str()));
            let is_spared = self.spared.iter().any(|secret| default.contains(secret));
            if is_spared || !secrets.iter().any(|secret| default.contains(secret)) {
                return found[0].to_owned();
            }
            let reference = match self.env.get(name) {
                Some(_) => format!("${{{name}}}"),
                None => self.keep(default, name),
            };
            self.notes.push(format!("The default of {name} is a secret, so {reference} is used."));
            reference
        });
        rewritten.into_owned()
    }

    /// The reference that now stands for `secret`.
    fn keep(&mut self, secret: &str, hint: &str) -> String {
        let stem = variable_name(self.server, hint);
        let mut name = stem.clone();
        for number in 2.. {
            match self.secrets.get(&name).map(String::as_str).or(self.env.get(&name)) {
                Some(value) if value == secret => break,
                None if !self.env.has(&name) => break,
                _ => name = format!("{stem}_{number}"),
            }
        }
        let reference = format!("${{{name}}}");
        self.secrets.insert(name, secret.to_owned());
        reference
    }
}
