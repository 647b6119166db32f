//! A catalogue in which a tool is found by its name, however many there are.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;

use super::{Catalogue, Tool};

/// What one process or session listed.
#[derive(Default)]
pub struct Listing {
    catalogue: Arc<Catalogue>,
    positions: HashMap<CompactString, usize>,
}

impl Listing {
    pub(crate) fn new(catalogue: Arc<Catalogue>) -> Self {
        let names = catalogue.tools.iter().map(|tool| tool.name.as_str().into());
        Self { positions: names.zip(0..).collect(), catalogue }
    }

    pub fn catalogue(&self) -> &Arc<Catalogue> {
        &self.catalogue
    }

    /// By the server's own name for it.
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.catalogue.tools.get(*self.positions.get(name)?)
    }
}
