//! The latest changes to agents' files, which can still be taken back.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use somahub_api::Undo;
use somahub_config::Change;
use somahub_kit::runtime;
use somahub_policy::AgentName;

/// Each holds two texts of a file.
const MAX_UNDOABLE: usize = 32;

/// Oldest first.
#[derive(Default)]
pub(crate) struct Undoable(Mutex<VecDeque<Arc<Made>>>);

pub(crate) struct Made {
    pub(crate) undo: Undo,
    pub(crate) agent: AgentName,
    pub(crate) change: Change,
}

impl Undoable {
    pub(crate) fn remember(&self, agent: AgentName, change: Change, summary: String) -> Undo {
        let (undo, mut all) = (Undo { id: runtime::random_id().into(), summary }, self.0.lock());
        if all.len() == MAX_UNDOABLE {
            all.pop_front();
        }
        all.push_back(Arc::new(Made { undo: undo.clone(), agent, change }));
        undo
    }

    pub(crate) fn find(&self, id: &str) -> Option<Arc<Made>> {
        self.0.lock().iter().find(|made| made.undo.id == id).cloned()
    }

    pub(crate) fn forget(&self, id: &str) {
        self.0.lock().retain(|made| made.undo.id != id);
    }
}
