//! The lines of one key's value, cut out of a YAML text with their comments, and put back.
//!
//! Putting back what was cut out gives the same bytes.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    Entry, Node, Value,
    items::Patch,
    parse,
    splice::{Place, descend},
};
use crate::{Cause, Problem, text};

pub(crate) struct Excerpt<'a> {
    source: &'a str,
    range: Range<usize>,
    /// What the file has before each line, and the excerpt has not.
    indent: String,
    /// It starts at the brace. Otherwise it starts at the end of the key's line.
    is_braced: bool,
    has_comments: bool,
}

impl<'a> Excerpt<'a> {
    /// None for a value that has no lines of its own: an alias, a scalar, or braces without comments.
    pub(crate) fn of(source: &'a str, path: &[&str]) -> Option<Self> {
        let (root, text) = (parse(source).ok()?, Patch::new(source));
        let (Entry { key, value }, in_flow) = own_entry(&root, path)?;
        let outer = text.indent(key.span.start);
        let (range, indent, is_braced) = match &*value.value {
            _ if value.is_alias => return None,
            Value::Map { flow: true, .. } => (value.span.clone(), outer.to_owned(), true),
            Value::Map { entries, .. } => {
                let indent = text.indent(entries.first()?.key.span.start);
                (lines_below(&text, key, value), indent.to_owned(), false)
            }
            _ if value.span.is_empty() && !in_flow => {
                (lines_below(&text, key, value), format!("{outer}  "), false)
            }
            _ => return None,
        };
        let has_comments = parts(source, value, &range).iter().any(|(_, scalar)| scalar.is_none());
        (has_comments || !is_braced).then_some(Self {
            source,
            range,
            indent,
            is_braced,
            has_comments,
        })
    }

    pub(crate) fn is_braced(&self) -> bool {
        self.is_braced
    }

    pub(crate) fn has_comments(&self) -> bool {
        self.has_comments
    }

    /// The number of its first line in the whole text.
    pub(crate) fn first_line(&self) -> usize {
        text::lines(&self.source[..self.range.start]).count() + usize::from(!self.is_braced)
    }

    pub(crate) fn text(&self) -> String {
        self.lines().map(|line| format!("{}\n", line.shown)).collect()
    }

    fn lines(&self) -> impl Iterator<Item = Line<'a>> {
        static LINE: LazyLock<Regex> = LazyLock::new(|| text::regex(r"(\r\n|\r|\n|^)([^\r\n]*)"));
        let lines =
            LINE.captures_iter(&self.source[self.range.clone()]).map(|found| found.extract());
        lines.filter(|(whole, _)| !whole.is_empty()).map(|(_, [line_break, written])| {
            let shown = written.strip_prefix(&self.indent).unwrap_or(written.trim_start());
            Line { line_break, written, shown }
        })
    }

    /// The whole text, with `typed` in this one's place.
    pub(crate) fn replaced_by(&self, typed: &str) -> String {
        let (mut old, mut new): (Vec<_>, _) = (self.lines().collect(), String::new());
        for line in text::lines(typed.trim_end_matches(['\r', '\n'])) {
            // A line that stays keeps its own break, and its place if it stands further left.
            let same = old.iter().position(|old| old.shown == line).map(|at| old.remove(at));
            let own_break = same.as_ref().or(old.first()).map(|old| old.line_break);
            let is_at_brace = self.is_braced && new.is_empty();
            if !is_at_brace {
                new += own_break.filter(|it| !it.is_empty()).unwrap_or(text::newline(self.source));
            }
            match same {
                Some(same) => new += same.written,
                None if line.is_empty() || is_at_brace => new += line,
                None => new.extend([&self.indent, line]),
            }
        }
        let mut patch = Patch::new(self.source);
        patch.replace(self.range.clone(), new);
        patch.finish()
    }
}

struct Line<'a> {
    /// The one before it.
    line_break: &'a str,
    written: &'a str,
    shown: &'a str,
}

/// The entry at `path` if it is written in place, and whether it is within brackets.
fn own_entry<'n>(root: &'n Node, path: &[&str]) -> Option<(&'n Entry, bool)> {
    let Place { entries, index, flow, .. } =
        descend(root, path).filter(|it| it.depth + 1 == path.len())?;
    Some((&entries[index?], flow))
}

/// From the end of the key's line to that of the last line or comment under it.
fn lines_below(text: &Patch<'_>, key: &Node, value: &Node) -> Range<usize> {
    let last = if value.span.is_empty() { key.span.end } else { value.span.end };
    let start = key.span.end + text.after(key.span.end).len();
    start..text.past_inner_comments(last, text.indent(key.span.start).len())
}

/// Where the comment on the line of the key at `path` is, with the spaces before it.
fn remark_at(source: &str, path: &[&str]) -> Option<Range<usize>> {
    let (root, text) = (parse(source).ok()?, Patch::new(source));
    let (Entry { key, value }, _) = own_entry(&root, path).filter(|(_, in_flow)| !in_flow)?;
    let end = key.span.end + text.after(key.span.end).len();
    let is_on_the_line = !value.span.is_empty() && value.span.start < end;
    let from = if is_on_the_line { value.span.end } else { key.span.end };
    let (before, _) = source.get(from..end)?.split_once('#')?;
    Some(from + before.trim_end().len()..end)
}

pub(crate) fn remark<'a>(source: &'a str, path: &[&str]) -> Option<&'a str> {
    remark_at(source, path).map(|at| source[at].trim())
}

/// Replaces or removes that comment, if there is one.
pub(crate) fn with_remark(source: &str, path: &[&str], remark: Option<&str>) -> String {
    let mut patch = Patch::new(source);
    if let Some(at) = remark_at(source, path) {
        let old = patch.slice(at.clone());
        patch.replace(at, remark.map(|new| old.replacen(old.trim(), new, 1)).unwrap_or_default());
    }
    patch.finish()
}

pub(crate) enum Written<'a> {
    Scalar(Scalar<'a>),
    /// From its `#`.
    Comment(&'a str),
}

#[derive(Clone, Copy)]
pub(crate) struct Scalar<'a> {
    pub(crate) text: &'a str,
    /// With its quotes and escapes.
    pub(crate) spelling: &'a str,
    pub(crate) is_in_brackets: bool,
}

impl Scalar<'_> {
    /// A block or a folded text, which has no escapes.
    pub(crate) fn spans_bare_lines(&self) -> bool {
        let is_quoted =
            self.spelling.starts_with(['"', '\'']) && !self.text.starts_with(['"', '\'']);
        !is_quoted && (self.spelling.contains(['\r', '\n']) || self.text.ends_with('\n'))
    }
}

/// The whole text, with each scalar and comment of the value at `path` as `respell` gives it.
pub(crate) fn rewrite(
    source: &str,
    path: &[&str],
    mut respell: impl FnMut(Written<'_>) -> Result<String, Cause>,
) -> Result<String, Problem> {
    let (root, mut patch) = (parse(source)?, Patch::new(source));
    let Some((Entry { key, value }, in_flow)) = own_entry(&root, path) else {
        return Ok(source.into());
    };
    let range = if in_flow { value.span.clone() } else { lines_below(&patch, key, value) };
    let range =
        if value.span.is_empty() { range } else { range.start.min(value.span.start)..range.end };
    for (at, scalar) in parts(source, value, &range) {
        let written = scalar.map_or_else(|| Written::Comment(&source[at.clone()]), Written::Scalar);
        let line = || text::lines(&source[..at.end]).count();
        patch.replace(at.clone(), respell(written).map_err(|cause| cause.at(line()))?);
    }
    Ok(patch.finish())
}

/// The scalars of `value` and the comments around them, within `range` and in order.
fn parts<'a>(
    source: &'a str,
    value: &'a Node,
    range: &Range<usize>,
) -> Vec<(Range<usize>, Option<Scalar<'a>>)> {
    let (text, mut scalars, mut parts) = (Patch::new(source), Vec::new(), Vec::new());
    collect_scalars(value, false, &mut scalars);
    let mut done = range.start;
    for next in scalars.into_iter().map(Some).chain([None]) {
        let until = next.map_or(range.end, |(node, _)| node.span.start);
        while let Some(hash) = text.slice(done..until).find('#').map(|at| done + at) {
            done = hash + text.after(hash).len();
            parts.push((hash..done, None));
        }
        if let Some((node, is_in_brackets)) = next {
            let (text, spelling) = (node.text().unwrap_or_default(), text.slice(node.span.clone()));
            parts.push((node.span.clone(), Some(Scalar { text, spelling, is_in_brackets })));
            done = node.span.end;
        }
    }
    parts
}

fn collect_scalars<'n>(node: &'n Node, in_flow: bool, scalars: &mut Vec<(&'n Node, bool)>) {
    match &*node.value {
        _ if node.is_alias || node.span.is_empty() => {}
        Value::Scalar { .. } => scalars.push((node, in_flow)),
        Value::List { items, flow } => {
            items.iter().for_each(|it| collect_scalars(it, *flow, scalars))
        }
        Value::Map { entries, flow, .. } => {
            let nodes = entries.iter().flat_map(|entry| [&entry.key, &entry.value]);
            nodes.for_each(|it| collect_scalars(it, *flow, scalars));
        }
    }
}
