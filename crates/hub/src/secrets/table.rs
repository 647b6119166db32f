//! Finds known secrets in text and JSON, and puts the marker in their place.
//!
//! Nearly no message has one, so one pass over its bytes looks for their anchors first. Only what
//! has an anchor is decoded.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::{Arc, OnceLock},
};

use aho_corasick::AhoCorasick;
use regex::{Regex, RegexBuilder};
use somahub_identity::Authenticator;
use somahub_kit::redact::replace_scalars;
use somahub_policy::ServerName;
use somahub_store::{SECRET_LENGTH, SECRET_PREFIX};
use somahub_wire::Json;

use super::spellings;

/// What an agent reads in the place of a secret.
pub(crate) const MARKER: &str = "[somahub:redacted]";
/// In bytes. A shorter value may well be in a result by chance.
const SHORTEST: usize = 12;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Secret {
    pub(crate) value: String,
    /// The server that is given it, if any.
    pub(crate) server: Option<ServerName>,
}

pub(crate) struct Table {
    /// Differs from that of every other table of this hub, and is never zero.
    pub(crate) revision: u64,
    entries: Vec<Entry>,
    /// One for each entry, then the prefix of the hub's own tokens, then the escapes that may hide one.
    anchors: AhoCorasick,
    /// The hub has only the digests of its own tokens, so it is asked about each that may be one.
    authenticator: Arc<Authenticator>,
}

struct Entry {
    value: String,
    given_to: Vec<ServerName>,
    spellings: OnceLock<Regex>,
}

impl Table {
    pub(super) fn new(
        revision: u64,
        secrets: impl IntoIterator<Item = Secret>,
        authenticator: Arc<Authenticator>,
    ) -> Self {
        let mut by_value = BTreeMap::<String, Vec<ServerName>>::new();
        for Secret { value, server } in secrets {
            // A tool may show a key's lines one by one, as a search or a numbered listing does.
            let lines = value.lines().map(str::trim).filter(|line| !line.contains(' '));
            for part in lines.chain([value.trim()]).filter(|part| part.len() >= SHORTEST) {
                by_value.entry(part.into()).or_default().extend(server.clone());
            }
        }
        let anchors = by_value.keys().map(|value| spellings::anchor(value)).chain([SECRET_PREFIX]);
        let anchors = AhoCorasick::new(anchors.chain(spellings::ESCAPED_ANCHORS))
            .expect("anchors are short, and files are bounded");
        let entry = |(value, given_to)| Entry { value, given_to, spellings: OnceLock::new() };
        Self {
            revision,
            entries: by_value.into_iter().map(entry).collect(),
            anchors,
            authenticator,
        }
    }

    /// `None` if there is nothing to replace. What `spared` was given stays.
    pub(crate) fn redact_json(&self, json: &Json, spared: Option<&ServerName>) -> Option<Json> {
        if !self.anchors.is_match(&json.as_bytes()[..]) {
            return None;
        }
        replace_scalars(json, |text| self.redact_text(text, spared))
    }

    pub(crate) fn redact_text(&self, text: &str, spared: Option<&ServerName>) -> Option<String> {
        let mut places = self.find(text, spared);
        places.sort_by_key(|place| place.start);
        let (mut redacted, mut copied) = (String::new(), 0);
        for place in &places {
            // Secrets that overlap share one marker.
            if let Some(before) = text.get(copied..place.start) {
                redacted.extend([before, MARKER]);
            }
            copied = copied.max(place.end);
        }
        (!places.is_empty()).then(|| redacted + &text[copied..])
    }

    fn find(&self, text: &str, spared: Option<&ServerName>) -> Vec<Range<usize>> {
        let anchored = self.anchors.find_overlapping_iter(text).map(|hit| hit.pattern().as_usize());
        let mut places = Vec::new();
        for index in BTreeSet::from_iter(anchored) {
            match self.entries.get(index) {
                Some(entry) if spared.is_some_and(|server| entry.given_to.contains(server)) => {}
                Some(entry) => {
                    places.extend(entry.spellings().find_iter(text).map(|it| it.range()))
                }
                None if index == self.entries.len() => places.extend(self.own_tokens(text)),
                None => {}
            }
        }
        places
    }

    fn own_tokens(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let places = text.match_indices(SECRET_PREFIX).map(|(at, _)| at..at + SECRET_LENGTH);
        places.filter(|place| {
            text.get(place.clone()).is_some_and(|it| self.authenticator.accepts(it))
        })
    }
}

impl Entry {
    fn spellings(&self) -> &Regex {
        self.spellings.get_or_init(|| {
            let mut regex = RegexBuilder::new(&spellings::expression(&self.value));
            regex.size_limit(usize::MAX).build().expect("every character is escaped")
        })
    }
}
