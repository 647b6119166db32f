//! `file_search`, on ripgrep's walker and searcher.

use std::{collections::VecDeque, io};

use grep_matcher::{Match, Matcher, NoCaptures, NoError};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use somahub_kit::{Context, Error, Reply, Result};

use super::{read::MAX_FILE, walk::Walk};
use crate::{reply, start_of_line, workspace::Workspace};

const MAX_LINE: usize = 500;
const MAX_TEXT: usize = 100_000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Search {
    /// A regular expression in Rust's syntax, matched within one line.
    pattern: String,
    /// A folder or a file. By default the workspace.
    path: Option<String>,
    /// By default 50.
    #[schemars(range(min = 1, max = 500))]
    limit: Option<usize>,
    /// Only files that fit this glob, such as `*.{ts,tsx}`.
    include: Option<String>,
    #[serde(default)]
    case_insensitive: bool,
    /// Lines to show before and after each hit.
    #[schemars(range(max = 5))]
    context: Option<usize>,
    /// Give only the names of the files that match.
    #[serde(default)]
    files_only: bool,
}

#[derive(Serialize)]
struct Hit {
    path: String,
    line: u64,
    col: usize,
    text: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    before: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    after: Vec<String>,
}

pub(super) fn run(workspace: &Workspace, search: Search, context: &Context) -> Result<Reply> {
    let matcher = RegexBuilder::new(&search.pattern)
        .case_insensitive(search.case_insensitive)
        .multi_line(true)
        .crlf(true)
        .build()
        .map(Pattern)
        .map_err(|error| Error::invalid(error).context("pattern"))?;
    let around = search.context.filter(|_| !search.files_only).unwrap_or(0);
    let mut searcher = SearcherBuilder::new()
        .before_context(around)
        .after_context(around)
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MAX_FILE))
        .build();

    let start = workspace.resolve(search.path.as_deref().unwrap_or("."))?;
    let walk = Walk {
        start: &start,
        glob: search.include.as_deref(),
        recursive: true,
        honours_ignore_files: true,
    };
    let mut found = Found { limit: search.limit.unwrap_or(50), ..Found::default() };
    let files = walk
        .entries(workspace, context)?
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    for place in files.filter_map(|entry| workspace.place(entry.into_path())) {
        let (path, first_hit) = (place.path().to_string_lossy().into_owned(), found.hits.len());
        let (recent, first_only) = (VecDeque::new(), search.files_only);
        let sink = InFile {
            found: &mut found,
            matcher: &matcher,
            path,
            first_hit,
            around,
            first_only,
            recent,
        };
        // Like a folder that cannot be read, such a file is passed over.
        place.open().and_then(|file| searcher.search_file(&matcher, &file, sink)).ok();
        if found.truncated {
            break;
        }
    }
    let Found { hits, truncated, .. } = found;
    let files = search.files_only.then(|| hits.iter().map(|hit| &hit.path).collect::<Vec<_>>());
    let shown = if search.files_only { &[][..] } else { &hits };
    reply(json!({"count": hits.len(), "truncated": truncated, "hits": shown, "files": files}))
}

struct Pattern(Regex);

impl Matcher for Pattern {
    type Captures = NoCaptures;
    type Error = NoError;

    /// The searcher gives one line at a time, and leaves the `\r` of a CRLF on it.
    fn find_at(&self, line: &[u8], at: usize) -> Result<Option<Match>, NoError> {
        let line = line.strip_suffix(b"\r").filter(|line| at <= line.len()).unwrap_or(line);
        Ok(self.0.find_at(line, at).map(|found| Match::new(found.start(), found.end())))
    }

    fn new_captures(&self) -> Result<NoCaptures, NoError> {
        Ok(NoCaptures::new())
    }
}

#[derive(Default)]
struct Found {
    hits: Vec<Hit>,
    limit: usize,
    text_size: usize,
    truncated: bool,
}

struct InFile<'a> {
    found: &'a mut Found,
    matcher: &'a Pattern,
    path: String,
    first_hit: usize,
    around: usize,
    first_only: bool,
    /// The last lines seen. The searcher shows those before a hit, so these are always its own.
    recent: VecDeque<String>,
}

impl InFile<'_> {
    /// Gives a line to the hits that it follows, and keeps it for the one that it may precede.
    fn pass(&mut self, number: u64, line: &str) {
        let line = start_of_line(line, MAX_LINE);
        let earlier =
            self.found.hits[self.first_hit..].iter_mut().rev().filter(|hit| hit.line < number);
        for hit in earlier.take_while(|hit| number - hit.line <= self.around as u64) {
            hit.after.push(line.to_owned());
            self.found.text_size += line.len();
        }
        self.recent.push_back(line.to_owned());
        if self.recent.len() > self.around {
            self.recent.pop_front();
        }
    }

    fn hit(&self, number: u64, bytes: &[u8], line: &str) -> Hit {
        let start = self.matcher.0.find(bytes).map_or(0, |found| found.start());
        let column = String::from_utf8_lossy(&bytes[..start]).chars().count();
        let spare = line.chars().count().saturating_sub(MAX_LINE);
        let text = line
            .chars()
            .skip(column.saturating_sub(MAX_LINE / 2).min(spare))
            .take(MAX_LINE)
            .collect();
        let (path, before) = (self.path.clone(), self.recent.iter().cloned().collect());
        Hit {
            path,
            line: number,
            col: column + 1,
            text,
            truncated: spare > 0,
            before,
            after: Vec::new(),
        }
    }
}

impl Sink for InFile<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, matched: &SinkMatch<'_>) -> io::Result<bool> {
        let (number, line) = (matched.line_number().unwrap_or(0), text_of(matched.bytes()));
        self.found.truncated =
            self.found.hits.len() == self.found.limit || self.found.text_size > MAX_TEXT;
        if !self.found.truncated {
            let hit = self.hit(number, matched.bytes(), &line);
            self.found.text_size +=
                hit.before.iter().chain([&hit.text]).map(String::len).sum::<usize>();
            self.found.hits.push(hit);
        }
        self.pass(number, &line);
        Ok(!self.found.truncated && !self.first_only)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        self.pass(context.line_number().unwrap_or(0), &text_of(context.bytes()));
        Ok(true)
    }
}

fn text_of(line: &[u8]) -> String {
    String::from_utf8_lossy(line).trim_end_matches(['\r', '\n']).to_owned()
}
