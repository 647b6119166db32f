//! Ranks an agent's own tools against a query. One index serves every agent.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use foldhash::HashSet;
use somahub_config::{Config, Home};
use somahub_kit::provider::BoxFuture;
use somahub_policy::bare_name;
use somahub_search::{Cache, Key, Model, Search, Status};
use somahub_store::{Digest, Store};

use crate::snapshot::{Catalogue, Needs, SearchIndex, Snapshot, Tool, View};

const MODELS_FOLDER: &str = "models";

pub struct ToolSearch {
    search: Search,
    home: PathBuf,
}

impl ToolSearch {
    pub(crate) fn new(home: &Home, store: &Store) -> Self {
        let search =
            Search::new(home.path(MODELS_FOLDER), Arc::new(StoredEmbeddings(store.clone())));
        Self { search, home: home.root().into() }
    }

    pub fn status(&self) -> Status {
        self.search.status()
    }

    /// Best first.
    pub(crate) async fn find<'v>(
        &self,
        view: &'v View,
        query: &str,
        limit: usize,
    ) -> Vec<&'v Tool> {
        let SearchIndex { index, places } = self.index_of(&view.catalogue);
        // The index has the names as clients see them.
        let query = bare_name(query.trim());
        let theirs = |position: usize| {
            let (group, at) = &places[position];
            let (group, tool) = view.catalogue.listed_copy(&group.tools[*at])?;
            (view.has(group) && view.sees(&tool.row)).then_some(tool)
        };
        let found = self.search.find(index, query, limit, |position| theirs(position).is_some());
        found.await.into_iter().filter_map(theirs).collect()
    }

    pub(crate) fn configure(&self, config: &Config) {
        let model = config.search.model.as_deref();
        self.search.set_model(model.map(|model| Model::parse(model, &self.home)));
    }

    /// Embedding takes a while, so with a model it starts before anyone searches.
    pub(crate) fn prepare(&self, snapshot: &Snapshot) {
        if snapshot.settings.config.search.model.is_some() {
            self.index_of(&snapshot.catalogue);
        }
    }

    /// One for all agents, so that each definition is embedded once.
    fn index_of<'c>(&self, catalogue: &'c Catalogue) -> &'c SearchIndex {
        catalogue.family.search_index.get_or_init(|| {
            let mut seen = HashSet::default();
            let groups =
                catalogue.family.listed().filter(|group| group.needs() != Needs::ToolSearch);
            let places: Vec<_> = groups
                .flat_map(|group| (0..group.tools.len()).map(|at| (group.clone(), at)))
                .filter(|(group, at)| !group.tools[*at].is_for_apps_only)
                .filter(|(group, at)| seen.insert(group.tools[*at].fingerprint))
                .collect();
            let tools = places.iter().map(|(group, at)| &group.tools[*at]);
            let documents = tools.map(|tool| {
                (bare_name(tool.row.name()).into(), tool.definition.as_bytes().clone())
            });
            SearchIndex { index: self.search.index(documents.collect()), places }
        })
    }
}

/// A store that fails only costs the time to embed again.
struct StoredEmbeddings(Store);

impl Cache for StoredEmbeddings {
    fn load<'a>(
        &'a self,
        model: &'a str,
        keys: &'a [Key],
    ) -> BoxFuture<'a, HashMap<Key, Vec<f32>>> {
        Box::pin(async move {
            let digests: Vec<Digest> = keys.iter().copied().map(Digest::from).collect();
            let found = self.0.embeddings(model, &digests).await.unwrap_or_default();
            found.into_iter().map(|(digest, vector)| (*digest.as_bytes(), vector)).collect()
        })
    }

    fn save<'a>(&'a self, model: &'a str, vectors: Vec<(Key, Vec<f32>)>) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let vectors: Vec<_> =
                vectors.into_iter().map(|(key, vector)| (key.into(), vector)).collect();
            if let Err(error) = self.0.save_embeddings(model, &vectors).await {
                tracing::warn!(%error, "embeddings were not stored");
            }
        })
    }
}
