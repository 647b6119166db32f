//! Edits one key of a YAML text and leaves every other byte alone.
//!
//! Each edit first works out the data that should result, then patches the text, then parses it
//! again. If the two differ, as when the edited list is also used through an alias, it is refused.

use std::{collections::HashSet, ops::Range};

use serde_json::{Map, Value as Json};
use similar::{Algorithm, DiffTag};

use super::{Entry, Node, Value, items::Patch, parse, render};
use crate::{EditError, text};

/// Sets the key at `path`, making the mappings that lead to it.
pub(crate) fn set(source: &str, path: &[&str], value: Json) -> Result<String, EditError> {
    let mut edit = Edit::new(source, path)?;
    if lookup(&edit.expected, path) == Some(&value) {
        return Ok(source.to_owned());
    }
    *slot(&mut edit.expected, path) = value;
    edit.rewrite();
    edit.finish()
}

/// Removes the key at `path` with all that is under it.
pub(crate) fn remove(source: &str, path: &[&str]) -> Result<String, EditError> {
    let mut edit = Edit::new(source, path)?;
    let (Some((key, parents)), Some(_)) = (path.split_last(), edit.root.at(path)) else {
        return Ok(source.to_owned());
    };
    let parent = slot(&mut edit.expected, parents);
    let emptied = parent.as_object_mut().is_some_and(|siblings| {
        siblings.shift_remove(*key);
        siblings.is_empty()
    });

    let root = edit.root.clone();
    match descend(&root, path).filter(|place| place.depth == parents.len()) {
        Some(Place { entries, index: Some(index), flow: true, .. }) => {
            let spans: Vec<_> = entries.iter().map(|entry| edit.span(entry)).collect();
            edit.patch.remove_flow(&spans, |other| other == index);
        }
        Some(Place { entries, index: Some(index), .. }) => {
            edit.patch.remove_lines(&edit.span(&entries[index]));
            if emptied {
                *slot(&mut edit.expected, parents) = Json::Null;
            }
        }
        _ => {}
    }
    edit.finish()
}

/// Appends names to the list at `path`, making it if need be.
pub(crate) fn append(source: &str, path: &[&str], names: &[String]) -> Result<String, EditError> {
    if names.is_empty() {
        return Ok(source.to_owned());
    }
    let mut edit = Edit::new(source, path)?;
    let list = slot(&mut edit.expected, path);
    let old = list.as_array().into_iter().flatten().cloned();
    *list = old.chain(names.iter().map(|name| name.as_str().into())).collect();

    let root = edit.root.clone();
    match own_list(&root, path) {
        Some((entry, items, flow)) => {
            let model = items.last().map_or("", |last| edit.patch.slice(last.span.clone()));
            let new: Vec<_> = names.iter().map(|name| render::scalar_like(name, model)).collect();
            match items.last() {
                // What `withdraw` leaves of a list with one name a line becomes such a list again.
                None if edit.patch.slice(edit.colon(entry)..entry.value.span.end) == " []" => {
                    edit.rewrite();
                }
                _ => edit.add_items(entry, items, flow, &new),
            }
        }
        None => edit.rewrite(),
    }
    edit.finish()
}

/// Removes names from the list at `path`. An emptied list is written as `[]`.
pub(crate) fn withdraw(source: &str, path: &[&str], names: &[String]) -> Result<String, EditError> {
    if names.is_empty() {
        return Ok(source.to_owned());
    }
    let names: HashSet<_> = names.iter().map(String::as_str).collect();
    remove_items(source, path, |_, item| item.text().is_some_and(|text| names.contains(text)))
}

fn remove_items(
    source: &str,
    path: &[&str],
    is_doomed: impl Fn(usize, &Node) -> bool,
) -> Result<String, EditError> {
    let mut edit = Edit::new(source, path)?;
    let root = edit.root.clone();
    let all = root.at(path).and_then(Node::items).unwrap_or_default();
    let (doomed, kept): (Vec<_>, Vec<_>) = (0..all.len()).partition(|&at| is_doomed(at, &all[at]));
    if doomed.is_empty() {
        return Ok(source.to_owned());
    }
    *slot(&mut edit.expected, path) = kept.iter().map(|&at| all[at].to_json()).collect();

    match own_list(&root, path) {
        Some((_, items, true)) => {
            edit.patch.remove_flow(&spans(items), |at| is_doomed(at, &items[at]))
        }
        Some((entry, items, false)) => {
            if kept.is_empty() {
                let colon = edit.colon(entry);
                edit.patch.replace(colon..colon, " []");
            }
            doomed.iter().for_each(|&at| edit.patch.remove_lines(&items[at].span));
        }
        None => edit.rewrite(),
    }
    edit.finish()
}

/// Makes the list at `path` hold `new`. The items that stay keep their spelling and comments.
pub(crate) fn set_items(source: &str, path: &[&str], new: &[Json]) -> Result<String, EditError> {
    let mut edit = Edit::new(source, path)?;
    let root = edit.root.clone();
    let Some((entry, items, flow)) = own_list(&root, path).filter(|(_, it, _)| !it.is_empty())
    else {
        return set(source, path, new.into());
    };
    // What a server is handed is compared as text, since `8080` may be a number or an argument.
    let key = |json: &Json| json.as_str().map_or_else(|| json.to_string(), String::from);
    let old =
        items.iter().map(|item| item.text().map_or_else(|| key(&item.to_json()), String::from));
    let (old, wanted): (Vec<_>, Vec<_>) = (old.collect(), new.iter().map(key).collect());
    let spell = |json: &Json, model: &Node| match json {
        Json::String(text) => {
            render::scalar_like(text, source.get(model.span.clone()).unwrap_or_default())
        }
        other => render::flow(other),
    };

    // Items are first changed and added, and only then removed, so that no two patches meet.
    let (mut grown, mut doomed) = (Vec::new(), HashSet::new());
    for step in similar::capture_diff_slices(Algorithm::Myers, &old, &wanted) {
        let (tag, from, to) = step.as_tag_tuple();
        let next = from.end;
        let mut newcomers = new[to].iter();
        for item in &items[from] {
            match newcomers.next() {
                Some(json) if tag != DiffTag::Equal => {
                    edit.patch.replace(item.span.clone(), spell(json, item));
                    grown.push(json.clone());
                    continue;
                }
                Some(_) => {}
                None => _ = doomed.insert(grown.len()),
            }
            grown.push(item.to_json());
        }
        let neighbour = &items[next.saturating_sub(1)];
        let added: Vec<_> = newcomers.clone().map(|json| spell(json, neighbour)).collect();
        grown.extend(newcomers.cloned());
        match items.get(next) {
            _ if added.is_empty() => {}
            Some(item) if flow || next == 0 => edit.patch.insert_before(&item.span, &added, flow),
            _ => edit.add_items(entry, &items[..next], flow, &added),
        }
    }
    *slot(&mut edit.expected, path) = grown.into();
    remove_items(&edit.finish()?, path, |at, _| doomed.contains(&at))
}

/// Turns `old`, at `path`, into `new` by changing only the keys and items that differ.
pub(crate) fn reconcile(
    source: &str,
    path: &[&str],
    old: &Json,
    new: &Json,
) -> Result<String, EditError> {
    let (old, new) = match (old, new) {
        _ if old == new => return Ok(source.to_owned()),
        (Json::Object(old), Json::Object(new)) => (old, new),
        (_, Json::Array(items)) => return set_items(source, path, items),
        _ => return set(source, path, new.clone()),
    };
    let mut source = source.to_owned();
    for (key, value) in new {
        let inner = [path, &[key]].concat();
        source = match old.get(key) {
            Some(old) => reconcile(&source, &inner, old, value)?,
            None => set(&source, &inner, value.clone())?,
        };
    }
    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        source = remove(&source, &[path, &[key]].concat())?;
    }
    Ok(source)
}

/// Refuses an edit of the value at `path` that changed another, as it does through an anchor.
pub(crate) fn require_same_elsewhere(
    source: &str,
    edited: &str,
    path: &[&str],
) -> Result<(), EditError> {
    let mut edit = Edit::new(source, path)?;
    *slot(&mut edit.expected, path) =
        lookup(&parse(edited)?.to_json(), path).cloned().unwrap_or_default();
    edit.patch.replace(0..source.len(), edited);
    edit.finish().map(drop)
}

struct Edit<'a> {
    source: &'a str,
    path: &'a [&'a str],
    root: Node,
    expected: Json,
    patch: Patch<'a>,
}

impl<'a> Edit<'a> {
    fn new(source: &'a str, path: &'a [&'a str]) -> Result<Self, EditError> {
        let root = parse(source)?;
        Ok(Self { source, path, expected: root.to_json(), root, patch: Patch::new(source) })
    }

    fn finish(self) -> Result<String, EditError> {
        let edited = self.patch.finish();
        match parse(&edited) {
            Ok(root) if root.to_json() == self.expected => Ok(edited),
            _ => Err(EditError::Unsupported(format!(
                "`{}` is written in a way that cannot be changed without touching something else",
                self.path.join(".")
            ))),
        }
    }

    /// Adds `new` to the list of `entry`, behind the last of `items`.
    fn add_items(&mut self, entry: &Entry, items: &[Node], flow: bool, new: &[String]) {
        match items.last() {
            Some(last) if !flow => {
                self.patch.add_lines(last.span.end, self.patch.before(last.span.start), new);
            }
            _ => self.patch.add_flow(entry.value.span.start, &spans(items), new),
        }
    }

    /// Writes the expected value afresh, at the deepest key of the path that can take it.
    fn rewrite(&mut self) {
        let root = self.root.clone();
        let step = self.step();
        let Some(place) = descend(&root, self.path) else { return self.start_document(step) };
        let key = self.path[place.depth];
        let value = lookup(&self.expected, &self.path[..=place.depth]).cloned().unwrap_or_default();

        match (place.index.map(|index| &place.entries[index]), place.entries.last()) {
            (Some(entry), _) => self.replace_value(entry, &value, place.flow, step),
            (None, Some(last)) if !place.flow => {
                let indent = self.patch.indent(last.key.span.start);
                let end = self.patch.past_inner_comments(self.span(last).end, indent.len());
                self.patch.add_lines(end, indent, &render::block_entry(key, &value, step));
            }
            (None, _) => {
                let spans: Vec<_> = place.entries.iter().map(|entry| self.span(entry)).collect();
                self.patch.add_flow(place.start, &spans, &[render::flow_entry(key, &value)]);
            }
        }
    }

    fn replace_value(&mut self, entry: &Entry, value: &Json, in_flow: bool, step: usize) {
        let (colon, old) = (self.colon(entry), &entry.value.span);
        let old_is_inline =
            old.is_empty() || !self.patch.slice(colon..old.end).contains(['\r', '\n']);
        let end = self.span(entry).end;
        let lines = if in_flow { Vec::new() } else { render::block(value, step) };
        match (lines.is_empty(), old_is_inline) {
            (true, true) if !old.is_empty() => self.patch.replace(old.clone(), render::flow(value)),
            (true, _) => self.patch.replace(colon..end, format!(" {}", render::flow(value))),
            (false, _) => {
                // The comment on the key's own line is about the key, and stays.
                let rest = self.patch.after(colon);
                if !old_is_inline && rest.trim_start().starts_with('#') {
                    self.patch.replace(colon + rest.len()..end, "");
                } else {
                    self.patch.replace(colon..end, "");
                }
                let indent = format!("{}{:step$}", self.patch.indent(entry.key.span.start), "");
                self.patch.add_lines(end, &indent, &lines);
            }
        }
    }

    /// Writes the first key of a file that has only comments, or nothing.
    fn start_document(&mut self, step: usize) {
        let newline = text::newline(self.source);
        let ends_a_line = self.source.is_empty() || self.source.ends_with(['\r', '\n']);
        let lead = if ends_a_line { "" } else { newline };
        let lines = render::block(&self.expected, step).join(newline);
        self.patch.replace(self.root.span.clone(), "");
        self.patch.replace(self.source.len()..self.source.len(), format!("{lead}{lines}{newline}"));
    }

    /// How far the file indents a nested mapping.
    fn step(&self) -> usize {
        let column = |entry: &Entry| self.patch.indent(entry.key.span.start).len();
        let steps = self
            .root
            .entries()
            .filter_map(|outer| column(outer.value.entries().next()?).checked_sub(column(outer)));
        steps.filter(|step| *step > 0).min().unwrap_or(2)
    }

    /// The position just after the entry's colon.
    fn colon(&self, entry: &Entry) -> usize {
        let key_end = entry.key.span.end;
        let rest = self.patch.slice(key_end..self.source.len());
        match rest.trim_start_matches([' ', '\t']).strip_prefix(':') {
            Some(after) => self.source.len() - after.len(),
            None => key_end,
        }
    }

    fn span(&self, entry: &Entry) -> Range<usize> {
        let value = &entry.value.span;
        let end = if value.is_empty() { self.colon(entry) } else { value.end };
        // A mapping whose last key has no value ends at that key, before its colon.
        let colon = usize::from(self.patch.slice(end..end + 1) == ":");
        entry.key.span.start..end + colon
    }
}

/// The deepest mapping on a path that is written out in place, and not through an alias.
pub(super) struct Place<'n> {
    pub(super) entries: &'n [Entry],
    /// Which entry has the key `path[depth]`.
    pub(super) index: Option<usize>,
    pub(super) depth: usize,
    start: usize,
    pub(super) flow: bool,
}

pub(super) fn descend<'n>(root: &'n Node, path: &[&str]) -> Option<Place<'n>> {
    let (mut node, mut place) = (root, None::<Place<'n>>);
    for (depth, key) in path.iter().enumerate() {
        if let Some(item) = node.item(key).filter(|_| !node.is_alias) {
            node = item;
            continue;
        }
        let Value::Map { entries, flow, .. } = &*node.value else { break };
        // An empty `{}` among blocks is better replaced by a block.
        if node.is_alias || (entries.is_empty() && place.as_ref().is_some_and(|up| !up.flow)) {
            break;
        }
        let index = entries.iter().position(|entry| entry.name() == *key);
        place = Some(Place { entries, index, depth, start: node.span.start, flow: *flow });
        let Some(index) = index else { break };
        node = &entries[index].value;
    }
    place
}

/// The entry at `path`, its items and whether they are bracketed, if it is a list written in place.
fn own_list<'n>(root: &'n Node, path: &[&str]) -> Option<(&'n Entry, &'n [Node], bool)> {
    let place = descend(root, path).filter(|place| place.depth + 1 == path.len())?;
    let entry = &place.entries[place.index?];
    match &*entry.value.value {
        Value::List { items, flow } if !entry.value.is_alias => Some((entry, items, *flow)),
        _ => None,
    }
}

fn spans(items: &[Node]) -> Vec<Range<usize>> {
    items.iter().map(|item| item.span.clone()).collect()
}

fn lookup<'j>(json: &'j Json, path: &[&str]) -> Option<&'j Json> {
    path.iter()
        .try_fold(json, |json, key| json.get(key).or_else(|| json.get(key.parse::<usize>().ok()?)))
}

fn slot<'j>(json: &'j mut Json, path: &[&str]) -> &'j mut Json {
    path.iter().fold(json, |json, key| {
        if let Some(index) = key.parse::<usize>().ok().filter(|index| json.get(index).is_some()) {
            return &mut json[index];
        }
        if !json.is_object() {
            *json = Map::new().into();
        }
        &mut json[key]
    })
}
