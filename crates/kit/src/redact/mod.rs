//! Takes secrets out of text and JSON before it is stored or sent on.
//!
//! Most input holds none, so a search for a few telltale words comes first. When that finds
//! nothing, the input is handed back borrowed, and no regular expression is even compiled.

mod json;
mod patterns;

use std::{borrow::Cow, fmt, ops::Range, sync::Arc};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
pub use json::replace_scalars;
pub use patterns::Pattern;
use serde::Serialize;
use somahub_wire::Json;

/// What stands in the place of a secret.
pub const REDACTED: &str = "[REDACTED]";

/// Shorter values, such as `1` or `true`, are all over ordinary text.
const SHORTEST_SECRET: usize = 5;

/// How far past a cut every pattern can be recognised.
const PATTERN_REACH: usize = 2048;

/// Finds and replaces secrets. Cloning is cheap.
#[derive(Clone)]
pub struct Redactor {
    secrets: Arc<[String]>,
    secret_finder: Option<AhoCorasick>,
    /// Patterns beside those for credentials. They have no telltale words, so they always run.
    patterns: Vec<Pattern>,
    keys: Vec<String>,
}

/// How often one kind of secret was replaced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Detail {
    pub name: String,
    pub count: usize,
}

struct Finding<'a> {
    range: Range<usize>,
    name: &'a str,
    replacement: &'a str,
}

impl Redactor {
    /// Replaces well-known forms of credential, and in JSON the values of password-like keys.
    pub fn credentials() -> Self {
        Self { secrets: Arc::new([]), secret_finder: None, patterns: Vec::new(), keys: Vec::new() }
    }

    /// For text that leaves the organisation: also e-mail addresses, private IPv4 addresses and
    /// internal host names.
    pub fn personal() -> Self {
        Self { patterns: patterns::personal(), ..Self::credentials() }
    }

    /// Also replaces these values, as they are and as JSON escapes them. Those of fewer than five
    /// bytes are ignored.
    #[must_use]
    pub fn with_secrets(self, secrets: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut all = self.secrets.to_vec();
        for secret in secrets {
            let secret = secret.as_ref().trim();
            if secret.len() >= SHORTEST_SECRET {
                let quoted = Json::from(secret);
                all.push(quoted.text()[1..quoted.text().len() - 1].to_owned());
                all.push(secret.to_owned());
            }
        }
        all.sort_unstable();
        all.dedup();
        let secret_finder = (!all.is_empty()).then(|| {
            let mut builder = AhoCorasick::builder();
            let compact = builder.kind(Some(AhoCorasickKind::ContiguousNFA));
            compact.build(&all).expect("secrets total less than a gigabyte")
        });
        Self { secrets: all.into(), secret_finder, ..self }
    }

    /// Adds a pattern to those already in use.
    #[must_use]
    pub fn with_pattern(mut self, pattern: Pattern) -> Self {
        self.patterns.push(pattern);
        self
    }

    /// Also replaces the values of these JSON keys, at any depth and in any letter case, and in
    /// JSON that is quoted inside a string.
    #[must_use]
    pub fn with_keys(mut self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        for key in keys {
            let key = key.into();
            self.patterns.extend(patterns::quoted_member(&key));
            self.keys.push(key);
        }
        self
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.text_capped(text, usize::MAX)
    }

    /// Keeps what the first `max` bytes become, and marks the cut. A secret that lies across the
    /// cut is replaced whole, and text far beyond it is not read.
    pub fn text_capped<'a>(&self, text: &'a str, max: usize) -> Cow<'a, str> {
        let kept = self.start_of(text, max);
        if text.len() <= max { kept } else { format!("{kept}{}", cut_marker(text.len())).into() }
    }

    /// The redacted text, and what was taken out of it.
    pub fn text_with_details(&self, text: &str) -> (String, Vec<Detail>) {
        let findings = self.find(text);
        let mut details: Vec<Detail> = Vec::new();
        for finding in &findings {
            match details.iter_mut().find(|detail| detail.name == finding.name) {
                Some(detail) => detail.count += 1,
                None => details.push(Detail { name: finding.name.to_owned(), count: 1 }),
            }
        }
        (replace(text, &findings).into_owned(), details)
    }

    /// The text of the redacted value, which is valid JSON.
    pub fn json<'a>(&self, json: &'a Json) -> Cow<'a, str> {
        self.json_capped(json, usize::MAX)
    }

    /// Like [`Redactor::json`], but ends after about `max` bytes with a marker, and closes what is
    /// open there, so that the result is still valid JSON.
    pub fn json_capped<'a>(&self, json: &'a Json, max: usize) -> Cow<'a, str> {
        let bytes = json.as_bytes();
        if bytes.len() <= max && !self.may_match(bytes) {
            return Cow::Borrowed(json.text());
        }
        Cow::Owned(json::rewrite(self, bytes, max))
    }

    fn may_match(&self, text: &[u8]) -> bool {
        !self.patterns.is_empty()
            || patterns::has_telltale(text)
            || self.secret_finder.as_ref().is_some_and(|finder| finder.is_match(text))
    }

    fn hides_key(&self, key: &str) -> bool {
        patterns::is_password_like(key) || self.keys.iter().any(|own| own.eq_ignore_ascii_case(key))
    }

    /// How many bytes past a cut must be read to recognise a secret that starts before it.
    fn reach(&self) -> usize {
        self.secret_finder.as_ref().map_or(0, AhoCorasick::max_pattern_len).max(PATTERN_REACH)
    }

    fn start_of<'a>(&self, text: &'a str, max: usize) -> Cow<'a, str> {
        let window = &text[..text.floor_char_boundary(max.saturating_add(self.reach()))];
        replace(&text[..text.floor_char_boundary(max)], &self.find(window))
    }

    /// In order of position, with overlapping findings joined under the name of the first.
    fn find(&self, text: &str) -> Vec<Finding<'_>> {
        if !self.may_match(text.as_bytes()) {
            return Vec::new();
        }
        let secrets = self.secret_finder.iter().flat_map(|all| all.find_overlapping_iter(text));
        let mut findings: Vec<_> = secrets
            .map(|found| Finding { range: found.range(), name: "secret", replacement: REDACTED })
            .collect();
        patterns::find_credentials(text, &mut findings);
        for pattern in &self.patterns {
            pattern.find(text, &mut findings);
        }
        findings.sort_by_key(|finding| finding.range.start);
        findings.dedup_by(|next, kept| {
            let overlaps = next.range.start < kept.range.end;
            if overlaps {
                kept.range.end = kept.range.end.max(next.range.end);
            }
            overlaps
        });
        findings
    }
}

impl Default for Redactor {
    fn default() -> Self {
        Self::credentials()
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Redactor").finish_non_exhaustive()
    }
}

/// Findings may reach, or lie, beyond the end of `text`.
fn replace<'a>(text: &'a str, findings: &[Finding<'_>]) -> Cow<'a, str> {
    if findings.is_empty() {
        return Cow::Borrowed(text);
    }
    let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
    for finding in findings.iter().take_while(|finding| finding.range.start < text.len()) {
        out.push_str(&text[copied..finding.range.start]);
        out.push_str(finding.replacement);
        copied = finding.range.end.min(text.len());
    }
    out.push_str(&text[copied..]);
    Cow::Owned(out)
}

fn cut_marker(total: usize) -> String {
    format!("...[truncated, {total} total bytes]")
}
