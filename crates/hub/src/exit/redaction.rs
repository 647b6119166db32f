//! Takes the hub's secrets out of each kind of message that an agent can get.

use std::{iter, sync::Arc};

use somahub_kit::provider::{Answer, BoxFuture, Fault, Notice, Peer, Question};
use somahub_policy::ServerName;
use somahub_wire::{Json, Object};

use crate::{
    secrets::{Secrets, Table},
    snapshot::{Current, View},
};

/// Knows the secrets of the moment it is made, and those of each moment it is used. So a call that
/// outlasts the change of a key shows neither the old one nor the new.
#[derive(Clone)]
pub(crate) struct Redaction {
    secrets: Arc<Secrets>,
    at_first: Arc<Table>,
    /// A server with `redact: false`, for as long as the snapshot says so.
    spared: Option<(ServerName, Arc<Current>)>,
}

impl Redaction {
    pub(super) fn new(secrets: Arc<Secrets>, spared: Option<(ServerName, Arc<Current>)>) -> Self {
        Self { at_first: secrets.table(), secrets, spared }
    }

    pub(crate) fn outcome(&self, mut outcome: Result<Answer, Fault>) -> Result<Answer, Fault> {
        match &mut outcome {
            Ok(answer) => _ = self.object(answer.payload_mut()),
            Err(fault) => self.fault(fault),
        }
        outcome
    }

    /// Returns whether anything was replaced.
    pub(crate) fn object(&self, object: &mut Object) -> bool {
        let mut changed = false;
        self.with_tables(|table, spared| {
            for (_, member) in object.iter_mut() {
                if let Some(redacted) = table.redact_json(member, spared) {
                    (*member, changed) = (redacted, true);
                }
            }
        });
        changed
    }

    pub(crate) fn json(&self, json: &mut Json) {
        self.with_tables(|table, spared| {
            if let Some(redacted) = table.redact_json(json, spared) {
                *json = redacted;
            }
        });
    }

    pub(crate) fn fault(&self, fault: &mut Fault) {
        match fault {
            Fault::Rpc(error) => {
                self.text(&mut error.message);
                error.data.iter_mut().for_each(|data| self.json(data));
            }
            Fault::Failure(failure) => {
                self.text(&mut failure.message);
                failure.suggestions.iter_mut().for_each(|advice| self.text(advice.to_mut()));
            }
        }
    }

    pub(crate) fn notice(&self, mut notice: Notice) -> Notice {
        self.object(&mut notice.params);
        notice
    }

    /// Whether a list of this view's tools may go out unread. Each group is read once for each
    /// change of the secrets, and not once a list.
    pub(crate) fn clears_tools_of(&self, view: &View) -> bool {
        let table = self.secrets.table();
        view.catalogue.listed().all(|group| group.is_free_of(&table))
    }

    /// The way back to a client, with this redaction on all that takes it.
    pub(crate) fn peer(&self, client: Arc<dyn Peer>) -> Arc<dyn Peer> {
        Arc::new(RedactingPeer { redaction: self.clone(), client })
    }

    fn text(&self, text: &mut String) {
        self.with_tables(|table, spared| {
            if let Some(redacted) = table.redact_text(text, spared) {
                *text = redacted;
            }
        });
    }

    fn with_tables(&self, mut apply: impl FnMut(&Table, Option<&ServerName>)) {
        let spared = self.spared.as_ref().and_then(|(server, current)| {
            let redacts = current.peek().settings.config.servers.get(server)?.redact;
            (!redacts).then_some(server)
        });
        let now = self.secrets.table();
        let earlier = (now.revision != self.at_first.revision).then_some(&self.at_first);
        iter::once(&now).chain(earlier).for_each(|table| apply(table, spared));
    }
}

struct RedactingPeer {
    redaction: Redaction,
    client: Arc<dyn Peer>,
}

impl Peer for RedactingPeer {
    fn notify(&self, notice: Notice) {
        self.client.notify(self.redaction.notice(notice));
    }

    fn ask(&self, mut question: Question) -> BoxFuture<'_, Result<Object, Fault>> {
        self.redaction.object(&mut question.params);
        self.client.ask(question)
    }

    fn left(&self) -> BoxFuture<'_, ()> {
        self.client.left()
    }
}
