//! Matches tools against a list of exact names, trailing globs and `toolset:` tags.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::{Tool, full_name};

/// One entry of a list, with a name like `wiki__search` read as `mcp__wiki__search`.
#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    Exact(String),
    Prefix(String),
    Toolset(String),
}

impl Pattern {
    pub(crate) fn parse(entry: &str) -> Self {
        if let Some(tag) = entry.strip_prefix("toolset:") {
            Self::Toolset(tag.to_owned())
        } else if let Some(prefix) = entry.strip_suffix('*') {
            Self::Prefix(full_name(prefix).into_owned())
        } else {
            Self::Exact(full_name(entry).into_owned())
        }
    }
}

/// A compiled list of rules. A match costs a few hash lookups, however many there are.
#[derive(Clone, Debug, Default)]
pub struct Patterns {
    /// From a full name to each way in which the list spells it.
    exact: HashMap<String, Vec<String>>,
    prefixes: Groups,
    /// The lengths that the prefixes have, rising.
    prefix_lengths: Vec<usize>,
    toolsets: Groups,
}

/// Each with its place in the list, and as it is written.
type Groups = HashMap<String, (usize, String)>;

impl Patterns {
    pub fn new(entries: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut all = Self::default();
        for (place, entry) in entries.into_iter().enumerate() {
            let written = entry.as_ref().to_owned();
            match Pattern::parse(&written) {
                Pattern::Exact(name) => all.exact.entry(name).or_default().push(written),
                Pattern::Prefix(start) => _ = all.prefixes.entry(start).or_insert((place, written)),
                Pattern::Toolset(tag) => _ = all.toolsets.entry(tag).or_insert((place, written)),
            }
        }
        let lengths: BTreeSet<_> = all.prefixes.keys().map(String::len).collect();
        Self { prefix_lengths: lengths.into_iter().collect(), ..all }
    }

    pub fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.prefixes.is_empty() && self.toolsets.is_empty()
    }

    pub fn matches(&self, tool: &Tool) -> bool {
        self.find(tool).is_some()
    }

    /// The entry that covers `tool`, as written. An exact name comes before a group.
    pub fn find(&self, tool: &Tool) -> Option<&str> {
        self.exact_entries(tool).next().or_else(|| self.group_entry(tool))
    }

    pub(crate) fn exact_entries(&self, tool: &Tool) -> impl Iterator<Item = &str> {
        tool.spellings().filter_map(|name| self.exact.get(name)).flatten().map(String::as_str)
    }

    pub(crate) fn group_entry(&self, tool: &Tool) -> Option<&str> {
        let starts = self.prefix_lengths.iter().map_while(|&length| tool.name().get(..length));
        let prefixes = starts.filter_map(|start| self.prefixes.get(start));
        prefixes.chain(self.toolsets.get(tool.toolset())).min().map(|(_, entry)| entry.as_str())
    }

    pub(crate) fn names(&self, name: &str) -> bool {
        self.exact.contains_key(name)
    }
}
