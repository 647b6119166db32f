//! The one judge of what is a secret: by its name, its place or its shape.
//!
//! An import moves what it finds into the env file, the editor masks it, and the hub takes it out
//! of the audit and of tools' results. So both mistakes do harm. A miss is a leak, and a folder or
//! a region that passes for a secret spoils every result that mentions it.

mod names;
mod scan;
mod shapes;

use std::ops::Range;

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

use self::{names::Suspicion, scan::Scan};

/// A shorter secret is not looked for in results, where it could be any word.
const DISTINCTIVE: usize = 12;

/// Where a text stands.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    /// The value of a variable, or of a key in the config.
    Setting(&'a str),
    Header(&'a str),
    /// A word of a command line, which follows this other one.
    After(&'a str),
}

impl<'a> Place<'a> {
    /// The place of `arguments[index]`.
    pub(crate) fn among(arguments: &'a [impl AsRef<str>], index: usize) -> Self {
        Self::After(arguments[..index].last().map_or("", AsRef::as_ref))
    }
}

/// A secret within a text. One may lie inside another.
pub(crate) struct Spot {
    pub(crate) range: Range<usize>,
    /// What it is called there, which may be nothing.
    pub(crate) name: String,
}

/// In order, each before those inside it.
pub(crate) fn spots(place: Place<'_>, text: &str) -> Vec<Spot> {
    let mut scan = Scan::of(text);
    match place {
        Place::Setting(name) => scan.value(name, Suspicion::of(name), text),
        Place::Header(name) => scan.value(name, Suspicion::of_header(name), text),
        Place::After(previous) => scan.argument(previous, text),
    }
    scan.finish()
}

/// `text` with what `stand_in` gives for each secret. Where it gives none, those inside are tried.
pub(crate) fn replace(
    place: Place<'_>,
    text: &str,
    mut stand_in: impl FnMut(&Spot) -> Option<String>,
) -> String {
    let (mut replaced, mut done) = (String::new(), 0);
    for spot in spots(place, text) {
        if spot.range.start >= done
            && let Some(stand_in) = stand_in(&spot)
        {
            replaced.extend([&text[done..spot.range.start], &stand_in]);
            done = spot.range.end;
        }
    }
    replaced + &text[done..]
}

/// Free text, such as a command line or a client's JSON, with `marker` in place of each secret.
pub fn hide(text: &str, marker: &str) -> String {
    replace(Place::After("-c"), text, |_| Some(marker.to_owned()))
}

/// The texts that give a secret of `text` away: each as it is written, and as a program reads it.
pub(crate) fn values(place: Place<'_>, text: &str) -> Vec<String> {
    let mut values = Vec::new();
    for secret in spots(place, text).into_iter().map(|spot| &text[spot.range]) {
        values.push(secret.to_owned());
        values.extend(percent_decode_str(secret).decode_utf8().ok().map(String::from));
        values.extend(serde_json::from_str::<String>(&format!("\"{secret}\"")).ok());
        if secret.len() < DISTINCTIVE {
            values.push(text.trim().to_owned());
        }
    }
    distinct(values)
}

pub(crate) fn distinct(mut values: Vec<String>) -> Vec<String> {
    values.sort_unstable();
    values.dedup();
    values
}

/// Shows `visit` each text under `key` of the config, with its place. The value may have any
/// shape, since it may be an entry that does not load, or a section of another program's.
pub(crate) fn walk(key: &str, value: &Json, visit: &mut impl FnMut(Place<'_>, &str)) {
    match value {
        Json::Object(members) => members.iter().for_each(|(name, value)| match (key, value) {
            ("headers", Json::String(text)) => visit(Place::Header(name), text),
            ("env", Json::String(text)) => visit(Place::Setting(name), text),
            ("webhook", Json::String(text)) if name == "url" => visit(Place::Setting(key), text),
            // These describe a secret, or point to one.
            _ if matches!(&**name, "credentialKey" | "redactionPatterns" | "tls") => {}
            _ => walk(name, value, visit),
        }),
        Json::Array(items) => {
            let words: Vec<_> = items.iter().filter_map(Json::as_str).collect();
            words.iter().enumerate().for_each(|(at, word)| visit(Place::among(&words, at), word));
            items.iter().filter(|item| item.is_object()).for_each(|item| walk(key, item, visit));
        }
        Json::String(text) => visit(Place::Setting(key), text),
        Json::Number(number) => visit(Place::Setting(key), &number.to_string()),
        Json::Bool(_) | Json::Null => {}
    }
}
