//! A server's entry as a text for a person to edit: its own lines, with its secrets masked.
//!
//! What is typed takes the place of those lines, so comments and layout are the person's to keep or
//! change. An entry in braces has no lines of its own. It is shown written out, and only the values
//! that differ are saved.

use std::path::Path;

use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::{Change, EditError, servers::existing};
use crate::{
    Config, Env, Home, Problem, ServerEntry,
    home::CONFIG_FILE,
    import::{self, Secrets},
    masks::Masks,
    server, text,
    yaml::{self, de::Reader, excerpt, excerpt::Excerpt, render, splice},
};

#[derive(Clone, PartialEq, Eq)]
pub struct EntryText {
    pub yaml: String,
    /// Changes with the entry, and must come back unchanged.
    pub version: String,
}

impl Home {
    pub fn server_text(&self, name: &str) -> Result<EntryText, EditError> {
        let source = self.read(CONFIG_FILE)?.unwrap_or_default();
        let config = Config::parse(&source, &self.config_file())?;
        Ok(Shown::of(&source, &config, name)?.text)
    }

    /// Secrets that are new in `typed` go to the env file. Those that were masked stay in place.
    pub fn save_server_text(&self, name: &str, typed: &EntryText) -> Result<Change, EditError> {
        let env = self.env();
        let rewrite = |source: &str, config: &Config| {
            let shown = Shown::of(source, config, name)?;
            if shown.text.version != typed.version {
                return Err(self.stale(CONFIG_FILE));
            }
            shown.replace_by(&typed.yaml, &env)
        };
        // A trial run, so that a refused entry leaves no secret behind.
        let mut secrets = Secrets::new();
        self.edit_config(|source, config| {
            (_, secrets) = rewrite(source, config)?;
            Ok(source.to_owned())
        })?;
        self.add_secrets(&secrets)?;
        self.edit_config(|source, config| Ok(rewrite(source, config)?.0))
    }
}

struct Shown<'a> {
    source: &'a str,
    file: &'a Path,
    path: [&'a str; 3],
    entry: &'a Json,
    /// The comment on the line of the entry's name, which is shown first.
    remark: Option<&'a str>,
    masks: Masks,
    text: EntryText,
}

impl<'a> Shown<'a> {
    fn of(source: &'a str, config: &'a Config, name: &'a str) -> Result<Self, EditError> {
        let (entry, path) = (existing(config, name)?, ["mcp", "servers", name]);
        let sheet = match Excerpt::of(source, &path) {
            Some(_) => source.to_owned(),
            None => paste(&blank_sheet(name), &path, &render::document(entry))?,
        };
        let remark = excerpt::remark(source, &path);
        let whole = |sheet: &str, remark: Option<&str>| {
            let lines = Excerpt::of(sheet, &path).map(|it| it.text()).unwrap_or_default();
            remark.map(|remark| format!("{remark}\n")).unwrap_or_default() + &lines
        };
        let digest = Sha256::digest(whole(&sheet, remark));
        let mut masks = Masks::of(entry);
        let masked_remark = remark.map(|remark| masks.hide_in_comment(remark));
        let text = EntryText {
            yaml: whole(&masks.hide(&sheet, &path)?, masked_remark.as_deref()),
            version: text::hex(&digest),
        };
        Ok(Self { source, file: &config.file, path, entry, remark, masks, text })
    }

    /// The whole file with `typed` as the entry, and the secrets that it now needs in the env file.
    fn replace_by(&self, typed: &str, env: &Env) -> Result<(String, Secrets), EditError> {
        let (path, name) = (&self.path, self.path[2]);
        let (remark, body) = self.split_remark(typed);
        let is_braced = body.trim_start().starts_with('{');
        let in_place = Excerpt::of(self.source, path).filter(|it| it.is_braced() == is_braced);
        let base = if in_place.is_some() { self.source.to_owned() } else { blank_sheet(name) };

        let first_line = Excerpt::of(&base, path).map_or(1, |it| it.first_line());
        let in_typed = |problem: Problem| {
            let line = problem.line.and_then(|line| (line + 1).checked_sub(first_line));
            let line =
                line.filter(|line| *line > 0).map(|line| line + usize::from(remark.is_some()));
            EditError::Typed(import::in_entry(Problem { line, ..problem }).into())
        };
        let sheet = self.masks.reveal(&paste(&base, path, body)?, path).map_err(in_typed)?;
        let mut config = Config::parse(&sheet, self.file).map_err(in_typed)?;
        if let Some(problem) = config.parked.shift_remove(name) {
            return Err(in_typed(problem));
        }
        let (sheet, secrets) = self.without_new_secrets(&sheet, env)?;

        let mut edited = if in_place.is_some() { sheet } else { self.transfer(&sheet)? };
        if self.remark.is_some() && (remark.is_some() || !is_braced) {
            let remark = remark.map(|remark| self.masks.unmask(remark));
            edited = excerpt::with_remark(&edited, path, remark.as_deref());
        }
        splice::require_same_elsewhere(self.source, &edited, path)?;
        Ok((edited, secrets))
    }

    /// The first line is the remark if there was one, unless it is one of the other lines shown.
    fn split_remark<'t>(&self, typed: &'t str) -> (Option<&'t str>, &'t str) {
        let (first, rest) = typed.split_once('\n').unwrap_or((typed, ""));
        let mut shown = self.text.yaml.lines().map(|line| line == first.trim_end());
        let is_remark = shown.next() == Some(true) || !shown.any(|is_same| is_same);
        if self.remark.is_some() && first.starts_with('#') && is_remark {
            (Some(first.trim_end()), rest)
        } else {
            (None, typed)
        }
    }

    fn without_new_secrets(&self, sheet: &str, env: &Env) -> Result<(String, Secrets), EditError> {
        let root = yaml::parse(sheet)?;
        let node = root.at(&self.path).unwrap_or(&root);
        let mut entry =
            ServerEntry::read(node, &self.path.join("."), &Reader::new(server::stray_key))?;
        let typed = entry.to_json();
        let secrets =
            import::extract_secrets(self.path[2], &mut entry, env, self.masks.secrets()).0;
        Ok((splice::reconcile(sheet, &self.path, &typed, &entry.to_json())?, secrets))
    }

    /// Takes the entry from a sheet of its own into the file.
    fn transfer(&self, sheet: &str) -> Result<String, EditError> {
        let root = yaml::parse(sheet)?;
        let typed = Excerpt::of(sheet, &self.path).filter(Excerpt::has_comments);
        let Some(typed) = typed else {
            let new = server::as_written(root.at(&self.path).unwrap_or(&root));
            return splice::reconcile(self.source, &self.path, self.entry, &new);
        };
        // Comments need lines, so the entry becomes a block, if what holds it is one.
        let block = splice::set(self.source, &self.path, serde_json::json!({"-": 0}))?;
        paste(&block, &self.path, &typed.text())
    }
}

/// A config with nothing but this entry, empty.
fn blank_sheet(name: &str) -> String {
    format!("mcp:\n  servers:\n    {}:\n", render::flow(&name.into()))
}

fn paste(source: &str, path: &[&str], text: &str) -> Result<String, EditError> {
    let no_place = "this part of config.yaml is written in braces, with no place for a comment";
    let excerpt =
        Excerpt::of(source, path).ok_or_else(|| EditError::Unsupported(no_place.into()))?;
    Ok(excerpt.replaced_by(text))
}
