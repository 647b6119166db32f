//! Gives each edit on disk to the rules or the config a row in the audit, with what it changed.
//!
//! An edit that the hub made itself has the row of whoever asked for it, and gets none here.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::json;
use somahub_config::{Changed, Fact, Home, Sighting};
use somahub_kit::redact::Redactor;
use somahub_store::{CallEnd, CallStart, Digest, Kind, Outcome, Store, StoreError};

use crate::snapshot::Current;

/// Of the facts that were added, and of those removed.
const MAX_IN_SUMMARY: usize = 3;
const MAX_IN_DETAILS: usize = 50;
/// In bytes.
const MAX_FACT: usize = 250;

pub(crate) struct EditLog {
    home: Home,
    store: Store,
    current: Arc<Current>,
    /// By file.
    outlines: BTreeMap<String, Outline>,
}

/// By a digest of each fact's exact text.
type Outline = BTreeMap<String, Seen>;

#[derive(Serialize, Deserialize)]
struct Seen {
    shown: String,
    server: Option<String>,
}

impl EditLog {
    /// Records what was edited while the home was closed.
    pub(crate) async fn open(
        home: Home,
        store: Store,
        current: Arc<Current>,
    ) -> Result<Self, StoreError> {
        let saved = store.outlines().await?.into_iter();
        let saved =
            saved.filter_map(|(file, text)| Some((file, serde_json::from_str(&text).ok()?)));
        let mut log = Self { outlines: saved.collect(), home, store, current };

        let agents = log.home.agent_names().unwrap_or_default().into_iter().map(Changed::Agent);
        let present = agents.chain([Changed::Config]).filter_map(|it| it.outlined_document());
        let files: BTreeSet<_> = log.outlines.keys().cloned().chain(present).collect();
        log.compare(files.into_iter().collect()).await;
        Ok(log)
    }

    pub(super) async fn notice(&mut self, changed: &Changed) {
        self.compare(changed.outlined_document().into_iter().collect()).await;
    }

    /// Takes in the hub's last edits, which the next start would take for edits on disk.
    pub(super) async fn close(&mut self) {
        self.compare(Vec::new()).await;
    }

    async fn compare(&mut self, files: Vec<String>) {
        let home = self.home.clone();
        let sightings = tokio::task::spawn_blocking(move || home.sightings(files)).await;
        let (snapshot, is_first_look) = (self.current.get(), self.outlines.is_empty());
        let mut changed = Vec::new();
        for Sighting { document: file, facts, is_own } in sightings.unwrap_or_default() {
            let (before, after) = (self.outlines.get(&file), facts.map(digested));
            if before.map(|it| Vec::from_iter(it.keys()))
                == after.as_ref().map(|it| it.keys().collect())
            {
                continue;
            }
            let after = after.map(|facts| redacted(facts, &snapshot.settings.redactor));
            if !is_own && !is_first_look {
                self.record(&file, before, after.as_ref());
            }
            changed.push((file.clone(), after.as_ref().map(|it| json!(it).to_string())));
            match after {
                Some(after) => self.outlines.insert(file, after),
                None => self.outlines.remove(&file),
            };
        }
        if !changed.is_empty()
            && let Err(error) = self.store.save_outlines(&changed).await
        {
            tracing::warn!(%error, "the next start may audit the last edits again");
        }
    }

    fn record(&self, file: &str, before: Option<&Outline>, after: Option<&Outline>) {
        let (added, removed) = (only_in(after, before), only_in(before, after));
        let verb = match (before, after) {
            (None, _) => "Created",
            (_, None) => "Removed",
            _ => "Edited",
        };
        let changes = [("added", &added), ("removed", &removed)].into_iter();
        let changes = changes.filter(|(_, facts)| !facts.is_empty());
        let changes: String = changes
            .map(|(how, facts)| format!("; {how} {}", listed(facts, MAX_IN_SUMMARY).join(", ")))
            .collect();
        let arguments = json!({
            "summary": format!("{verb} {file} on disk{changes}"),
            "details": {
                "file": file,
                "added": listed(&added, MAX_IN_DETAILS),
                "removed": listed(&removed, MAX_IN_DETAILS),
            },
        });
        let servers =
            BTreeSet::from_iter(added.iter().chain(&removed).map(|it| it.server.as_deref()));
        let start = CallStart {
            kind: Kind::Change,
            door: "disk",
            method: "file.edit",
            tool: "file.edit",
            server: servers
                .first()
                .copied()
                .flatten()
                .filter(|_| servers.len() == 1)
                .unwrap_or_default(),
            arguments: &arguments.to_string(),
            ..CallStart::default()
        };
        if let Err(error) = self.store.audit().journal().record(&start, &CallEnd::new(Outcome::Ok))
        {
            tracing::error!(%error, file, "an edit on disk could not be audited");
        }
    }
}

fn digested(facts: Vec<Fact>) -> Outline {
    let seen =
        |Fact { shown, exact, server }| (Digest::of(exact).to_string(), Seen { shown, server });
    facts.into_iter().map(seen).collect()
}

/// A secret from an env file can be in a place where nothing marks it as one.
fn redacted(mut outline: Outline, redactor: &Redactor) -> Outline {
    for seen in outline.values_mut() {
        seen.shown = redactor.text_capped(&seen.shown, MAX_FACT).into_owned();
    }
    outline
}

fn only_in<'a>(one: Option<&'a Outline>, other: Option<&Outline>) -> Vec<&'a Seen> {
    let is_shared = |digest| other.is_some_and(|other| other.contains_key(digest));
    let facts = one.into_iter().flatten().filter(|(digest, _)| !is_shared(*digest));
    let mut facts: Vec<_> = facts.map(|(_, seen)| seen).collect();
    facts.sort_by_key(|seen| &seen.shown);
    facts
}

/// The first few, and how many more there are.
fn listed(facts: &[&Seen], limit: usize) -> Vec<String> {
    let more = (facts.len() > limit).then(|| format!("and {} more", facts.len() - limit));
    facts.iter().take(limit).map(|seen| seen.shown.clone()).chain(more).collect()
}
