//! How a built-in tool learns of its caller: who that is, and what they see.

use std::{
    path::PathBuf,
    sync::{Arc, Weak},
};

use somahub_identity::Caller;
use somahub_kit::{Context, Error, Result};
use somahub_toolsets::Workspaces;

use crate::snapshot::{Current, Snapshot, View};

#[derive(Clone)]
pub(super) struct Views {
    pub(super) current: Weak<Current>,
    pub(super) home: PathBuf,
}

impl Views {
    pub(super) fn snapshot(&self) -> Result<Arc<Snapshot>> {
        Ok(self.current.upgrade().ok_or_else(stopping)?.get())
    }

    pub(super) fn of(&self, context: &Context) -> Result<Arc<View>> {
        Ok(self.snapshot()?.view_of(context.caller())?.clone())
    }
}

impl Workspaces for Views {
    fn workspace(&self, agent: &str) -> Option<PathBuf> {
        self.snapshot().ok()?.view(agent)?.agent.file.workspace.clone()
    }

    fn forbidden(&self) -> Vec<PathBuf> {
        let Ok(snapshot) = self.snapshot() else { return vec![self.home.clone()] };
        [snapshot.settings.sandbox.paths(), &snapshot.settings.config.secret_files()].concat()
    }
}

pub(super) fn caller(context: &Context) -> Result<&Caller> {
    Caller::of(context.caller()).ok_or_else(|| Error::internal("the caller is not authenticated"))
}

pub(super) fn stopping() -> Error {
    Error::internal("the hub is stopping")
}
