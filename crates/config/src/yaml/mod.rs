//! YAML as a tree that remembers where each node was written.
//!
//! One tree serves both directions: [`de`] turns it into typed values with a line for every
//! mistake, and [`splice`] edits the text around its spans.

mod compose;
pub(crate) mod de;
pub(crate) mod excerpt;
mod front_matter;
mod items;
pub(crate) mod render;
pub(crate) mod splice;

use std::{ops::Range, rc::Rc};

use serde_json::Value as Json;

pub(crate) use compose::parse;
pub(crate) use front_matter::front_matter;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// Shared with every alias of this node.
    pub(crate) value: Rc<Value>,
    pub(crate) line: usize,
    /// In bytes. For an alias, the `*name`.
    pub(crate) span: Range<usize>,
    pub(crate) is_alias: bool,
}

#[derive(Debug)]
pub(crate) enum Value {
    /// Only a plain scalar can be a null, a boolean or a number.
    Scalar {
        text: String,
        plain: bool,
    },
    List {
        items: Vec<Node>,
        flow: bool,
    },
    /// `merged` holds what `<<` brings in and `entries` does not override.
    Map {
        entries: Vec<Entry>,
        merged: Vec<Entry>,
        flow: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) key: Node,
    pub(crate) value: Node,
}

const MERGE_KEY: &str = "<<";

impl Entry {
    pub(crate) fn name(&self) -> &str {
        self.key.text().unwrap_or_default()
    }
}

impl Node {
    pub(crate) fn text(&self) -> Option<&str> {
        match &*self.value {
            Value::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(&*self.value, Value::Scalar { text, plain: true }
            if matches!(text.as_str(), "" | "~" | "null" | "Null" | "NULL"))
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(*self.value, Value::Map { .. })
    }

    pub(crate) fn items(&self) -> Option<&[Node]> {
        match &*self.value {
            Value::List { items, .. } => Some(items),
            _ => None,
        }
    }

    /// A mapping's entries with merges applied; nothing for any other node.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        let (own, merged): (&[_], &[_]) = match &*self.value {
            Value::Map { entries, merged, .. } => (entries, merged),
            _ => (&[], &[]),
        };
        own.iter().filter(|entry| entry.name() != MERGE_KEY).chain(merged)
    }

    pub(crate) fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().find(|entry| entry.name() == key)
    }

    /// The item of a list whose index `key` spells.
    fn item(&self, key: &str) -> Option<&Node> {
        self.items()?.get(key.parse::<usize>().ok()?)
    }

    pub(crate) fn at(&self, path: &[&str]) -> Option<&Node> {
        path.iter()
            .try_fold(self, |node, key| node.item(key).or_else(|| Some(&node.entry(key)?.value)))
    }

    /// The line of the last key of the dotted `path` that is written.
    pub(crate) fn line_of(&self, path: &str) -> Option<usize> {
        let (key, rest) = path.split_once('.').unwrap_or((path, ""));
        let entry = self.entry(key)?;
        entry.value.line_of(rest).or(Some(entry.key.line))
    }

    /// The value under YAML 1.2's core schema, where `yes` and dates are text.
    pub(crate) fn to_json(&self) -> Json {
        match &*self.value {
            _ if self.is_null() => Json::Null,
            Value::Scalar { text, plain: true } => match text.as_str() {
                "true" | "True" | "TRUE" => true.into(),
                "false" | "False" | "FALSE" => false.into(),
                text => text.parse().map_or_else(|_| text.into(), Json::Number),
            },
            Value::Scalar { text, .. } => text.as_str().into(),
            Value::List { items, .. } => items.iter().map(Self::to_json).collect(),
            Value::Map { .. } => {
                self.entries().map(|entry| (entry.name(), entry.value.to_json())).collect()
            }
        }
    }
}
