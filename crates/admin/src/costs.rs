//! What each tool's definition costs in tokens. It is counted when first asked for, and kept by the definition's hash.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use arc_swap::ArcSwap;
use foldhash::HashMap;
use somahub_hub::snapshot::{Catalogue, Snapshot, Tool};
use somahub_store::{Digest, Store};
use somahub_wire::Json;
use tokio::sync::Mutex;

use crate::{
    definition::Definition,
    error::Result,
    tokenizer::{self, Tokenizer},
};

/// Long enough to read counts that the store has, and too short to notice.
const BRIEF_WAIT: Duration = Duration::from_millis(30);

pub(crate) struct Costs {
    store: Store,
    tokenizer: OnceLock<Tokenizer>,
    counted: ArcSwap<Counted>,
    /// Held while a catalogue is being counted, so that it is counted once.
    counting: Mutex<()>,
}

/// The costs of one catalogue's tools.
#[derive(Default)]
pub(crate) struct Counted {
    /// That catalogue's.
    pub(crate) revision: u64,
    by_fingerprint: HashMap<u64, u32>,
}

impl Counted {
    pub(crate) fn of(&self, tool: &Tool) -> Option<u32> {
        self.by_fingerprint.get(&tool.fingerprint).copied()
    }
}

impl Costs {
    pub(crate) fn new(store: Store) -> Self {
        let (tokenizer, counted, counting) = Default::default();
        Self { store, tokenizer, counted, counting }
    }

    pub(crate) fn count_with(&self, tokenizer: Tokenizer) {
        self.tokenizer.get_or_init(|| tokenizer);
    }

    pub(crate) fn known(&self) -> Arc<Counted> {
        self.counted.load_full()
    }

    /// The costs that are known now. The rest are counted in the background.
    pub(crate) async fn so_far(self: &Arc<Self>, snapshot: Arc<Snapshot>) -> Arc<Counted> {
        if self.known().revision != snapshot.catalogue.revision && self.counting.try_lock().is_ok()
        {
            let costs = self.clone();
            let counting = tokio::spawn(async move { costs.count(&snapshot.catalogue).await });
            _ = tokio::time::timeout(BRIEF_WAIT, counting).await;
        }
        self.known()
    }

    /// The costs of all tools. What cannot be counted is tried again when the catalogue changes.
    pub(crate) async fn count(&self, catalogue: &Catalogue) -> Arc<Counted> {
        let _alone = self.counting.lock().await;
        let known = self.known();
        if known.revision >= catalogue.revision {
            return known;
        }
        let (mut by_fingerprint, mut fingerprints, mut definitions) =
            (HashMap::default(), Vec::new(), Vec::new());
        for tool in catalogue.tools_of_all() {
            if let Some(cost) = known.of(tool) {
                by_fingerprint.insert(tool.fingerprint, cost);
            } else {
                fingerprints.push(tool.fingerprint);
                definitions.push(tool.definition.clone());
            }
        }
        let counts = fingerprints.into_iter().zip(self.of_definitions(&definitions).await);
        by_fingerprint.extend(counts.filter_map(|(fingerprint, cost)| Some((fingerprint, cost?))));
        self.counted.store(Arc::new(Counted { revision: catalogue.revision, by_fingerprint }));
        self.known()
    }

    /// In order. What could not be counted has none.
    pub(crate) async fn of_definitions(&self, definitions: &[Json]) -> Vec<Option<u32>> {
        self.look_up_or_count(definitions).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "tokens could not be counted");
            vec![None; definitions.len()]
        })
    }

    async fn look_up_or_count(&self, definitions: &[Json]) -> Result<Vec<Option<u32>>> {
        let texts: Vec<_> = definitions
            .iter()
            .map(|definition| Definition::new(definition).seen_by_model())
            .collect();
        let digests: Vec<_> = texts.iter().map(|text| Digest::of(text.as_bytes())).collect();
        let mut known = self.store.token_costs(tokenizer::NAME, &digests).await?;
        let unknown = digests.iter().zip(&texts).filter(|(digest, _)| !known.contains_key(digest));
        let (unknown, unknown_texts): (Vec<Digest>, Vec<&str>) =
            unknown.map(|(digest, text)| (*digest, text.text())).unzip();
        if let Some(child) = self.tokenizer.get().filter(|_| !unknown.is_empty()) {
            let counts = unknown.into_iter().zip(child.count(&unknown_texts).await?);
            let counts: Vec<_> =
                counts.filter_map(|(digest, cost)| Some((digest, cost?))).collect();
            self.store.save_token_costs(tokenizer::NAME, &counts).await?;
            known.extend(counts);
        }
        Ok(digests.iter().map(|digest| known.get(digest).copied()).collect())
    }
}
