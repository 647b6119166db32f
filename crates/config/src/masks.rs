//! Stand-ins for the secrets that are written in an entry, so that it can be edited without them.
//!
//! A value is masked by what it means, whatever its quotes and escapes, and comes back as it was
//! spelled unless the person changed it.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use serde_json::Value as Json;

use crate::{
    Cause, Env, Problem,
    env::REFERENCE,
    secret::{self, Place},
    yaml::{
        excerpt::{self, Scalar, Written},
        render,
    },
};

const PREFIX: &str = "HIDDEN_SECRET_";
/// A shorter secret is masked only where it is one, since elsewhere it is likely an ordinary word.
const DISTINCTIVE: usize = 8;

#[derive(Default)]
pub(crate) struct Masks {
    /// The secrets in each of the entry's texts.
    by_text: HashMap<String, Vec<String>>,
    /// What each mask stands for, by its number.
    hidden: Vec<String>,
    /// From a masked value as it is shown, and whether in brackets, to how the file spells it.
    spellings: HashMap<(String, bool), String>,
}

impl Masks {
    pub(crate) fn of(entry: &Json) -> Self {
        let mut masks = Self::default();
        secret::walk("", entry, &mut |place, template| {
            // The default of a variable is written there for all to see.
            let text = Env::default().fill(template);
            let mut found: Vec<_> = secrets_in(place, &text).collect();
            for reference in REFERENCE.captures_iter(template) {
                let default = reference.get(2).map_or("", |default| default.as_str());
                let is_part = found.iter().any(|secret| secret.contains(default));
                found.extend((is_part && !default.is_empty()).then(|| default.to_owned()));
                found.extend(secrets_in(Place::Setting(&reference[1]), default));
            }
            found.retain(|secret| template.contains(secret) && !REFERENCE.is_match(secret));
            masks.by_text.entry(template.trim().to_owned()).or_default().extend(found);
        });
        masks
    }

    pub(crate) fn secrets(&self) -> HashSet<&str> {
        self.by_text.values().flatten().map(String::as_str).collect()
    }

    /// `source` with masks in the entry at `path`.
    pub(crate) fn hide(&mut self, source: &str, path: &[&str]) -> Result<String, Problem> {
        excerpt::rewrite(source, path, |written| match written {
            Written::Comment(comment) => Ok(self.hide_in_comment(comment)),
            Written::Scalar(scalar) => Ok(self.hide_in_scalar(scalar)),
        })
    }

    pub(crate) fn hide_in_comment(&mut self, comment: &str) -> String {
        let own = secrets_in(Place::After("-c"), comment).collect();
        let secrets = self.with_distinctive(own, comment);
        self.mask(comment, secrets)
    }

    /// `text` is one of the entry's values, as it reads once parsed.
    pub(crate) fn hide_in_text(&mut self, text: &str) -> String {
        self.mask(text, self.secrets_of(text))
    }

    fn secrets_of(&self, text: &str) -> Vec<String> {
        self.with_distinctive(self.by_text.get(text.trim()).cloned().unwrap_or_default(), text)
    }

    fn hide_in_scalar(&mut self, scalar: Scalar<'_>) -> String {
        let Scalar { text, spelling, is_in_brackets } = scalar;
        let secrets = self.secrets_of(text);
        let shown = if secrets.is_empty() || spelling.contains(text) {
            self.mask(spelling, secrets)
        } else if scalar.spans_bare_lines() {
            // Its lines are indented, and may be folded.
            let lines = secrets.iter().flat_map(|secret| secret.lines()).map(str::trim);
            let parts =
                lines.flat_map(|line| line.split(move |c| c == ' ' && !spelling.contains(line)));
            self.mask(spelling, parts.filter(|part| !part.is_empty()).map(String::from).collect())
        } else {
            render::flow(&self.mask(text, secrets).into())
        };
        self.spellings.insert((shown.clone(), is_in_brackets), spelling.to_owned());
        shown
    }

    fn with_distinctive(&self, mut secrets: Vec<String>, text: &str) -> Vec<String> {
        let all = self.by_text.values().flatten();
        secrets.extend(all.filter(|it| it.len() >= DISTINCTIVE && text.contains(*it)).cloned());
        secrets
    }

    fn mask(&mut self, text: &str, mut secrets: Vec<String>) -> String {
        // One may hold another.
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        substitute(text, |rest| {
            let secret = secrets.iter().find(|secret| rest.starts_with(*secret))?;
            let index = self.hidden.iter().position(|known| known == secret).unwrap_or_else(|| {
                self.hidden.push(secret.clone());
                self.hidden.len() - 1
            });
            Some((secret.len(), mask_of(index)))
        })
    }

    /// `source` with the secrets back in the entry at `path`.
    pub(crate) fn reveal(&self, source: &str, path: &[&str]) -> Result<String, Problem> {
        excerpt::rewrite(source, path, |written| match written {
            Written::Comment(comment) => Ok(self.unmask(comment)),
            Written::Scalar(scalar) if !scalar.text.contains(PREFIX) => Ok(scalar.spelling.into()),
            Written::Scalar(scalar) => {
                let as_shown = (scalar.spelling.to_owned(), scalar.is_in_brackets);
                let text = self.unmask(scalar.text);
                match self.spellings.get(&as_shown) {
                    Some(spelling) => Ok(spelling.clone()),
                    None if text.contains(PREFIX) => Err(Cause::Syntax(format!(
                        "a {PREFIX}… stands for no secret of this entry"
                    ))),
                    None if scalar.spans_bare_lines() => Ok(self.unmask(scalar.spelling)),
                    None => Ok(render::flow(&text.into())),
                }
            }
        })
    }

    pub(crate) fn unmask(&self, text: &str) -> String {
        substitute(text, |rest| {
            let mut hidden =
                self.hidden.iter().enumerate().rev().filter(|_| rest.starts_with(PREFIX));
            let (index, secret) = hidden.find(|(index, _)| rest.starts_with(&mask_of(*index)))?;
            Some((mask_of(index).len(), secret.clone()))
        })
    }
}

fn mask_of(index: usize) -> String {
    format!("{PREFIX}{:03}", index + 1)
}

fn secrets_in(place: Place<'_>, text: &str) -> impl Iterator<Item = String> {
    secret::spots(place, text).into_iter().map(|spot| text[spot.range].to_owned())
}

/// Asks at each position for the length of what is to go there, and for its replacement.
fn substitute(text: &str, mut at: impl FnMut(&str) -> Option<(usize, String)>) -> String {
    let (mut result, mut rest) = (String::new(), text);
    while let Some(letter) = rest.chars().next() {
        let (length, replacement) = at(rest).unwrap_or_else(|| (letter.len_utf8(), letter.into()));
        result.push_str(&replacement);
        rest = &rest[length..];
    }
    result
}
