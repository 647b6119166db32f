//! The whole of each result that was cut, kept for a while for its caller alone.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use compact_str::CompactString;
use parking_lot::Mutex;
use somahub_identity::{Caller, Party};
use somahub_kit::runtime;
use tokio::time::Instant;

use crate::snapshot::View;

/// The tool that reads them.
pub(crate) const READ_RESULT: &str = "read_result";
const LIFETIME: Duration = Duration::from_mins(15);
/// In bytes, over all agents.
const CAPACITY: usize = 32 << 20;

/// Oldest first.
#[derive(Default)]
pub(crate) struct KeptResults(Mutex<VecDeque<Kept>>);

struct Kept {
    id: CompactString,
    owner: Party,
    text: Arc<str>,
    since: Instant,
}

impl KeptResults {
    /// Keeps the text if the caller could read it, and says how in a sentence for that caller.
    pub(super) fn keep(&self, caller: &Caller, view: &View, text: String) -> Option<String> {
        if !can_be_read_by(view) || text.len() > CAPACITY {
            return None;
        }
        let (id, mut kept) = (runtime::random_id(), self.0.lock());
        let mut size = text.len() + kept.iter().map(|result| result.text.len()).sum::<usize>();
        while let Some(oldest) =
            kept.pop_front_if(|oldest| size > CAPACITY || oldest.since.elapsed() > LIFETIME)
        {
            size -= oldest.text.len();
        }
        let hint = format!("Read the whole of it in pages with {READ_RESULT} and the id \"{id}\".");
        kept.push_back(Kept {
            id,
            owner: caller.party(),
            text: text.into(),
            since: Instant::now(),
        });
        Some(hint)
    }

    pub(crate) fn forget(&self, owner: &Party) {
        self.0.lock().retain(|kept| kept.owner != *owner);
    }

    pub(crate) fn get(&self, owner: &Party, id: &str) -> Option<Arc<str>> {
        let is_it = |kept: &&Kept| {
            kept.id == id && kept.owner == *owner && kept.since.elapsed() <= LIFETIME
        };
        self.0.lock().iter().find(is_it).map(|kept| kept.text.clone())
    }
}

pub(super) fn can_be_read_by(view: &View) -> bool {
    view.catalogue.tool(READ_RESULT).is_some_and(|(_, tool)| view.sees(&tool.row))
}
