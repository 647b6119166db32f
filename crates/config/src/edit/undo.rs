//! Takes a change back, and leaves alone what else has changed in its document since.

use std::collections::BTreeSet;

use serde_json::Value as Json;
use somahub_policy::server_in;

use super::{Change, EditError, keys_of};
use crate::{Home, yaml::splice};

impl Home {
    /// Gives back the same bytes if nothing else was changed since. Fails if one of the very values or list entries
    /// that it changed was changed again.
    pub fn undo(&self, change: &Change) -> Result<Change, EditError> {
        self.edit(&change.document, |source| self.without(change, source))
    }

    /// Fails as [`Home::undo`] would.
    pub fn check_undo(&self, change: &Change) -> Result<(), EditError> {
        self.without(change, &self.read(&change.document)?.unwrap_or_default()).map(drop)
    }

    fn without(&self, change: &Change, source: &str) -> Result<String, EditError> {
        if source == change.after {
            return Ok(change.before.clone());
        }
        let [before, after, now] = [&change.before, &change.after, source].map(keys_of);
        let (before, after, now) = (before?, after?, now?);
        let [denied_then, denied_now] = [&after, &now].map(|keys| &keys["servers"]["deny"]);
        let switched = [only_in(denied_then, denied_now), only_in(denied_now, denied_then)];
        let switched: Vec<_> = switched.into_iter().flatten().flatten().collect();
        invert(source.to_owned(), &[], [&before, &after, &now], &switched)
            .ok_or_else(|| self.stale(&change.document))
    }
}

/// What is missing counts as null, and null as an empty mapping or list. A server that was `switched` whole since has
/// changed what the entries about its tools mean.
fn invert(
    source: String,
    path: &[&str],
    [before, after, now]: [&Json; 3],
    switched: &[String],
) -> Option<String> {
    let all_are =
        |is: fn(&Json) -> bool| [before, after, now].iter().all(|json| json.is_null() || is(json));
    if before == after {
        Some(source)
    } else if all_are(Json::is_object) {
        let keys =
            before.as_object().into_iter().chain(after.as_object()).flat_map(|map| map.keys());
        BTreeSet::from_iter(keys).into_iter().try_fold(source, |source, key| {
            invert(
                source,
                &[path, &[key]].concat(),
                [&before[key], &after[key], &now[key]],
                switched,
            )
        })
    } else if all_are(Json::is_array) {
        let (added, removed) = (only_in(after, before)?, only_in(before, after)?);
        let present = only_in(now, &Json::Null)?;
        let is_overtaken = |name: &String| {
            present.contains(name) != added.contains(name)
                || switched.iter().any(|server| server_in(name) == Some(server))
        };
        if added.iter().chain(&removed).any(is_overtaken) {
            return None;
        }
        splice::withdraw(&splice::append(&source, path, &removed).ok()?, path, &added).ok()
    } else if now != after {
        None
    } else if before.is_null() {
        splice::remove(&source, path).ok()
    } else {
        splice::set(&source, path, before.clone()).ok()
    }
}

/// The names in `list` that `other` lacks. `None` if one of those is not a name.
fn only_in(list: &Json, other: &Json) -> Option<Vec<String>> {
    let lacks = |item: &&Json| other.as_array().is_none_or(|other| !other.contains(item));
    list.as_array()
        .into_iter()
        .flatten()
        .filter(lacks)
        .map(|item| item.as_str().map(String::from))
        .collect()
}
