//! The latest switches, which can still be taken back.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use somahub_api::Undo;
use somahub_config::{Change, Changed};
use somahub_kit::runtime;

/// Each holds two texts of a file.
const MAX_UNDOABLE: usize = 32;

/// Oldest first.
#[derive(Default)]
pub(crate) struct Undoable(Mutex<VecDeque<Arc<Made>>>);

/// An edit of one file, and the part of the home that it changed.
pub(crate) type Step = (Changed, Change);

pub(crate) struct Made {
    pub(crate) undo: Undo,
    pub(crate) steps: Vec<Step>,
}

impl Undoable {
    pub(crate) fn remember(&self, steps: Vec<Step>, summary: String) -> Undo {
        let (undo, mut all) = (Undo { id: runtime::random_id().into(), summary }, self.0.lock());
        if all.len() == MAX_UNDOABLE {
            all.pop_front();
        }
        all.push_back(Arc::new(Made { undo: undo.clone(), steps }));
        undo
    }

    pub(crate) fn find(&self, id: &str) -> Option<Arc<Made>> {
        self.0.lock().iter().find(|made| made.undo.id == id).cloned()
    }

    pub(crate) fn forget(&self, id: &str) {
        self.0.lock().retain(|made| made.undo.id != id);
    }
}
