//! One operator's hold on the hub, and the steps that many operations share.

use std::sync::{Arc, atomic::Ordering};

use serde_json::{Value, json};
use somahub_api::ErrorKind;
use somahub_config::{Changed, EditError, Home};
use somahub_hub::{
    Hub, Mode,
    snapshot::{Snapshot, View},
};
use somahub_identity::Operator;
use somahub_store::{CallEnd, CallStart, Kind, Outcome};

use crate::{
    error::{Error, Result, no_such},
    state::State,
};

/// In bytes.
const MAX_DETAILS: usize = 32 << 10;

/// Each subject's file adds its operations, under the names that the table gives them.
pub(crate) struct Operations {
    pub(crate) hub: Hub,
    pub(crate) state: Arc<State>,
    pub(crate) operator: Operator,
}

/// Something the operator did, as the audit keeps it.
#[derive(Default)]
pub(crate) struct Deed<'a> {
    /// Such as `token.issue`.
    pub(crate) action: &'a str,
    pub(crate) summary: &'a str,
    pub(crate) server: &'a str,
    pub(crate) details: Value,
    /// The row of the call that it decided.
    pub(crate) call: Option<i64>,
}

impl Operations {
    pub(crate) fn require_running(&self) -> Result<()> {
        match self.hub.mode() {
            Mode::Serve => Ok(()),
            Mode::Offline => Err(ErrorKind::Offline
                .because("the hub is not running; start it with `somahub serve`")
                .into()),
        }
    }

    /// Runs `work`, which reads or writes the home's files, on a thread that may block.
    pub(crate) async fn with_home<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Home) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let home = self.hub.home().clone();
        tokio::task::spawn_blocking(move || work(&home)).await?
    }

    /// Makes an edit, and has it in effect before returning.
    pub(crate) async fn edit<T: Send + 'static>(
        &self,
        changed: Changed,
        edit: impl FnOnce(&Home) -> Result<T, EditError> + Send + 'static,
    ) -> Result<T> {
        let edited = self.with_home(|home| Ok(edit(home)?)).await?;
        self.hub.sources().apply(changed).await;
        Ok(edited)
    }

    /// The change is made by now, so an audit that cannot be written is only logged.
    pub(crate) fn record(&self, Deed { action, summary, server, details, call }: Deed<'_>) {
        self.state.changes.fetch_add(1, Ordering::Relaxed);
        let mut arguments = json!({"summary": summary});
        if !details.is_null() {
            arguments["details"] = details;
        }
        let arguments = arguments.into();
        let start = CallStart {
            kind: Kind::Change,
            agent: self.operator.name(),
            credential: self.operator.proof().credential(),
            address: self.operator.proof().address(),
            parent: call,
            door: "admin",
            method: action,
            tool: action,
            server,
            arguments: &self.hub.snapshot().settings.redactor.json_capped(&arguments, MAX_DETAILS),
            ..CallStart::default()
        };
        if let Err(error) = self.hub.audit().journal().record(&start, &CallEnd::new(Outcome::Ok)) {
            tracing::error!(%error, action, "a change was made, and could not be audited");
        }
    }
}

pub(crate) fn view_of<'s>(snapshot: &'s Snapshot, agent: &str) -> Result<&'s Arc<View>> {
    snapshot.view(agent).ok_or_else(|| {
        let agents = snapshot.views().into_iter().map(|view| view.agent.name.as_str());
        Error::not_found(no_such("agent", agent, agents))
    })
}

/// The id of a row in the store, from a path.
pub(crate) fn row_id(id: &str) -> Result<i64> {
    id.parse().map_err(|_| Error::not_found(format!("`{id}` is not an id")))
}
