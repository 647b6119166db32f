//! What `config.yaml` and the agents' rules say, as facts that can be compared and shown.
//!
//! Comments, order and spelling make no difference to an outline. This process's own edits are
//! noted as they are made, so that whoever follows the files can tell them from anyone else's.

use std::{fmt, mem};

use parking_lot::Mutex;
use serde_json::Value as Json;

use crate::{
    Changed, Home, WriteError,
    agent::rules_file,
    home::CONFIG_FILE,
    secret::{self, Place},
    yaml,
};

const HIDDEN: &str = "[REDACTED]";

/// One setting, or one item of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fact {
    /// Such as `tools.deny: exec`, with no secret in it.
    pub shown: String,
    /// Differs whenever the value does, and so may hold a secret.
    pub exact: String,
    /// The server that it is about.
    pub server: Option<String>,
}

/// A state that a document has been in.
#[derive(Debug)]
pub struct Sighting {
    pub document: String,
    /// `None` if the document, or its agent, is not there.
    pub facts: Option<Vec<Fact>>,
    /// Whether this process made it so.
    pub is_own: bool,
}

/// The texts before and after each edit that nobody has asked about yet.
#[derive(Default)]
pub(crate) struct OwnEdits(Mutex<Vec<Text>>);

struct Text {
    document: String,
    content: Option<String>,
    is_own: bool,
}

impl fmt::Debug for OwnEdits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnEdits").finish_non_exhaustive()
    }
}

impl Changed {
    /// The document with an outline that this may be about.
    pub fn outlined_document(&self) -> Option<String> {
        match self {
            Self::Config => Some(CONFIG_FILE.into()),
            Self::Agent(name) => Some(rules_file(name)),
            Self::Env | Self::Skills => None,
        }
    }
}

impl Home {
    /// Oldest first: the states before and after each own edit since the last call, and then
    /// `documents` as they are now. One that cannot be read is left out, as it is not in effect.
    pub fn sightings(&self, documents: Vec<String>) -> Vec<Sighting> {
        let texts: Vec<_> = {
            let mut own_edits = self.own_edits.0.lock();
            let present = documents.into_iter().filter_map(|document| self.text_of(document));
            mem::take(&mut *own_edits).into_iter().chain(present).collect()
        };
        let sighting = |Text { document, content, is_own }| {
            let root = content.as_deref().map(yaml::parse).transpose().ok()?;
            let facts = root.map(|root| outline(&root.to_json(), document != CONFIG_FILE));
            Some(Sighting { document, facts, is_own })
        };
        texts.into_iter().filter_map(sighting).collect()
    }

    /// Runs `write`, which says whether it took the document from the one text to the other.
    pub(crate) fn own_edit(
        &self,
        document: &str,
        [before, after]: [Option<&str>; 2],
        write: impl FnOnce() -> Result<bool, WriteError>,
    ) -> Result<bool, WriteError> {
        // Held throughout, so that no reader has the new text without the word that it is ours.
        let mut own_edits = self.own_edits.0.lock();
        let is_written = write()?;
        if is_written && (document == CONFIG_FILE || agent_of(document).is_some()) {
            own_edits.extend([(before, false), (after, true)].map(|(content, is_own)| Text {
                document: document.into(),
                content: content.map(Into::into),
                is_own,
            }));
        }
        Ok(is_written)
    }

    fn text_of(&self, document: String) -> Option<Text> {
        let content = match agent_of(&document) {
            Some(agent) if !self.may_hold_agent(agent) => None,
            _ => Some(self.read(&document).ok()?.unwrap_or_default()),
        };
        Some(Text { document, content, is_own: false })
    }
}

/// The agent whose rules this document holds.
fn agent_of(document: &str) -> Option<&str> {
    document.split('/').nth(1).filter(|agent| rules_file(agent) == document)
}

fn outline(root: &Json, is_rules: bool) -> Vec<Fact> {
    let mut facts = Vec::new();
    flatten(root, &mut Vec::new(), &mut |keys, value| {
        let server = match keys {
            ["mcp", "servers", server, ..] => Some((*server).to_owned()),
            _ => None,
        };
        // Other sections may be another program's, whose secrets we would not know for such.
        let is_ours = is_rules || keys.first() == Some(&"mcp");
        let is_private = !is_ours || keys.iter().any(|key| matches!(*key, "env" | "headers"));
        let (path, place) = (keys.join("."), Place::Setting(keys.last().unwrap_or(&"")));
        let shown = format!("{path}: {}", show(value, place, is_private));
        facts.push(Fact { shown, exact: format!("{path}: {value}"), server });
    });
    facts
}

/// A list's items count one by one, but for a command line, where their order matters. A mapping
/// inside a list, such as a guard, is one item.
fn flatten<'a>(value: &'a Json, keys: &mut Vec<&'a str>, add: &mut impl FnMut(&[&str], &Json)) {
    match value {
        Json::Object(members) if !members.is_empty() => {
            for (key, member) in members {
                keys.push(key);
                flatten(member, keys, add);
                keys.pop();
            }
        }
        _ if keys.is_empty() => {}
        Json::Array(items) if !items.is_empty() && keys.last() != Some(&"args") => {
            items.iter().for_each(|item| add(keys, item));
        }
        _ => add(keys, value),
    }
}

fn show(value: &Json, place: Place<'_>, is_private: bool) -> String {
    let judged = |text: &str| secret::replace(place, text, |_| Some(HIDDEN.into()));
    match value {
        Json::String(_) if is_private => HIDDEN.into(),
        Json::String(text) => judged(text),
        Json::Array(items) => {
            let words = Vec::from_iter(items.iter().map(|item| item.as_str().unwrap_or_default()));
            let items = items.iter().enumerate();
            let shown = items.map(|(at, item)| show(item, Place::among(&words, at), is_private));
            format!("[{}]", Vec::from_iter(shown).join(", "))
        }
        Json::Object(members) => {
            let shown = members.iter().map(|(key, member)| {
                format!("{key}: {}", show(member, Place::Setting(key), is_private))
            });
            format!("{{{}}}", Vec::from_iter(shown).join(", "))
        }
        _ => judged(&value.to_string()),
    }
}
