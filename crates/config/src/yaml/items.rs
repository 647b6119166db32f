//! Adds and removes the items of a list or mapping in the text, in the layout that it has.
//!
//! Removing what was just added gives back the same bytes.

use std::ops::Range;

use crate::text;

/// Changes to a text, all addressed by positions in the original.
pub(super) struct Patch<'a> {
    source: &'a str,
    changes: Vec<(Range<usize>, String)>,
}

impl<'a> Patch<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        Self { source, changes: Vec::new() }
    }

    pub(super) fn finish(mut self) -> String {
        self.changes.sort_by_key(|(range, _)| range.start);
        let mut result = String::with_capacity(self.source.len());
        let mut done = 0;
        for (range, replacement) in &self.changes {
            result.push_str(self.slice(done..range.start));
            result.push_str(replacement);
            done = done.max(range.end);
        }
        result + self.slice(done..self.source.len())
    }

    /// Empty for a range that makes no sense, so that the edit fails its check and not the process.
    pub(super) fn slice(&self, range: Range<usize>) -> &'a str {
        self.source.get(range).unwrap_or_default()
    }

    pub(super) fn replace(&mut self, range: Range<usize>, replacement: impl Into<String>) {
        self.changes.push((range, replacement.into()));
    }

    /// The part of its line that comes before `at`.
    pub(super) fn before(&self, at: usize) -> &'a str {
        self.slice(0..at).rsplit(['\r', '\n']).next().unwrap_or_default()
    }

    /// The part of its line that comes after `at`.
    pub(super) fn after(&self, at: usize) -> &'a str {
        self.slice(at..self.source.len()).split(['\r', '\n']).next().unwrap_or_default()
    }

    /// The spaces that start the line of `at`.
    pub(super) fn indent(&self, at: usize) -> &'a str {
        let before = self.before(at);
        &before[..before.len() - before.trim_start().len()]
    }

    /// Skips the comment lines below `at` that are indented under the entry which ends there.
    pub(super) fn past_inner_comments(&self, at: usize, indent: usize) -> usize {
        let mut end = at + self.after(at).len();
        loop {
            let start = end + text::newline(self.source).len();
            let line = self.after(start);
            let comment = line.trim_start();
            if !comment.starts_with('#') || line.len() - comment.len() <= indent {
                return end;
            }
            end = start + line.len();
        }
    }

    /// Adds lines below the line of `at`, each behind `prefix`.
    pub(super) fn add_lines(&mut self, at: usize, prefix: &str, lines: &[String]) {
        let newline = text::newline(self.source);
        let end = at + self.after(at).len();
        let added: String = lines.iter().map(|line| format!("{newline}{prefix}{line}")).collect();
        self.replace(end..end, added);
    }

    /// Removes the lines that `span` touches, with their comments.
    pub(super) fn remove_lines(&mut self, span: &Range<usize>) {
        let start = span.start - self.before(span.start).len();
        let end = span.end + self.after(span.end).len();
        let line_end = |text: &str| if text == "\r\n" { 2 } else { 1 };
        if start == 0 {
            self.replace(0..end + line_end(self.slice(end..end + 2)), "");
        } else {
            self.replace(start - line_end(self.slice(start.saturating_sub(2)..start))..end, "");
        }
    }

    /// Adds `new` to the bracketed collection that opens at `bracket` and holds `items`.
    pub(super) fn add_flow(&mut self, bracket: usize, items: &[Range<usize>], new: &[String]) {
        let Some(last) = items.last() else {
            return self.replace(bracket + 1..bracket + 1, new.join(", "));
        };
        if !self.has_own_line(last) {
            let tight = matches!(items, [.., a, b] if self.slice(a.end..b.start) == ",");
            let separator = if tight { "," } else { ", " };
            return self.replace(last.end..last.end, format!("{separator}{}", new.join(separator)));
        }
        let mut lines: Vec<_> = new.iter().map(|item| format!("{item},")).collect();
        if self.comma_after(last.end).is_none() {
            self.replace(last.end..last.end, ",");
            lines.last_mut().map(String::pop);
        }
        self.add_lines(last.end, self.indent(last.start), &lines);
    }

    /// Adds `new` just before `item`, which is in a bracketed collection if `flow`.
    pub(super) fn insert_before(&mut self, item: &Range<usize>, new: &[String], flow: bool) {
        let (newline, lead) = (text::newline(self.source), self.before(item.start));
        let separator = match flow {
            true if !self.has_own_line(item) => ", ".to_owned(),
            true => format!(",{newline}{lead}"),
            false => format!("{newline}{lead}"),
        };
        self.replace(item.start..item.start, new.join(&separator) + &separator);
    }

    /// Removes the `doomed` among the `items` of a bracketed collection, each with one comma.
    pub(super) fn remove_flow(&mut self, items: &[Range<usize>], doomed: impl Fn(usize) -> bool) {
        let mut last_kept = None;
        // The end of the previous item, while the comma that follows it is still there.
        let mut spare_comma = None;
        for (index, item) in items.iter().enumerate() {
            if !doomed(index) {
                (last_kept, spare_comma) = (Some(item), Some(item.end));
                continue;
            }
            let own_comma = self.comma_after(item.end);
            match spare_comma.take() {
                _ if self.has_own_line(item) => {
                    self.remove_lines(item);
                    let dangling = last_kept.and_then(|kept| self.comma_after(kept.end));
                    if let (None, Some(comma)) = (own_comma, dangling) {
                        self.replace(comma..comma + 1, "");
                    }
                }
                Some(from) if !self.slice(from..item.start).contains('#') => {
                    self.replace(from..item.end, "");
                    spare_comma = Some(item.end);
                }
                _ => {
                    let end = own_comma.map_or(item.end, |comma| self.skip_spaces(comma + 1));
                    // A comment needs a space before it.
                    let gap = if self.slice(end..end + 1) == "#" { " " } else { "" };
                    self.replace(item.start..end, gap);
                }
            }
        }
    }

    fn skip_spaces(&self, at: usize) -> usize {
        self.source.len() - self.slice(at..self.source.len()).trim_start_matches([' ', '\t']).len()
    }

    fn comma_after(&self, at: usize) -> Option<usize> {
        let next = self.skip_spaces(at);
        (self.slice(next..next + 1) == ",").then_some(next)
    }

    fn has_own_line(&self, item: &Range<usize>) -> bool {
        let before = self.slice(0..item.start).trim_end_matches([' ', '\t']);
        let rest = self.comma_after(item.end).map_or(item.end, |comma| comma + 1);
        let rest = self.slice(self.skip_spaces(rest)..self.source.len());
        before.ends_with(['\r', '\n']) && rest.starts_with(['\r', '\n', '#'])
    }
}
