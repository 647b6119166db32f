//! The idle poll. While nothing changes it reads a few counters, and touches neither files nor the database.

use std::sync::atomic::Ordering;

use somahub_api::{Revision, Revisions, Session};

use crate::{error::Result, operations::Operations, servers, text::count};

impl Operations {
    pub(crate) async fn revisions(&self) -> Result<Revisions> {
        let (hub, state, snapshot) = (&self.hub, &self.state, self.hub.snapshot());
        let audit_problems = self.audit_problems();
        let messages: Vec<_> = audit_problems.iter().map(|it| it.message.clone()).collect();
        let changes = state.revision((state.changes.load(Ordering::Relaxed), messages));
        let health = hub.current().health_revision();
        let search = self.search_status(&snapshot);
        let config = &snapshot.settings.config;
        let upstreams = snapshot.catalogue.servers();
        let troubled =
            upstreams.filter(|server| servers::state(&server.upstream.best_health()).is_troubled());
        let troubled_count = count(troubled.count() + config.failing().count());
        // A tool that waits to be accepted comes with a new catalogue.
        let inbox = state.revision((hub.inbox().revision(), snapshot.revision, changes));

        Ok(Revisions {
            abilities: state.revision((snapshot.revision, state.costs.known().revision, changes)),
            servers: state.revision((
                snapshot.revision,
                health,
                changes,
                search.state,
                search.percent,
                search.error,
            )),
            activity: state.revision(hub.audit().journal().revision()),
            inbox,
            inbox_count: self.inbox_count(inbox).await?,
            server_count: count(config.server_names().count()),
            troubled_count,
            audit_problems,
        })
    }

    pub(crate) async fn session(&self) -> Result<Session> {
        Ok(Session {
            operator: self.operator.name().to_owned(),
            read_only: self.operator.is_read_only(),
            version: somahub_hub::VERSION.into(),
            home: self.hub.home().root().display().to_string(),
            url: self.url(),
        })
    }

    /// Where agents reach the hub, or will once it runs.
    pub(crate) fn url(&self) -> String {
        if let Some(announced) = &*self.state.url.load() {
            return announced.to_string();
        }
        let snapshot = self.hub.snapshot();
        let listener = &snapshot.settings.config.server;
        listener.url(listener.address())
    }

    async fn inbox_count(&self, revision: Revision) -> Result<u32> {
        let cached = *self.state.inbox_count.lock();
        if let Some((_, waiting)) = cached.filter(|(counted_at, _)| *counted_at == revision) {
            return Ok(waiting);
        }
        let stored = self.pending_pins().await?.len() + self.hub.store().proposals().await?.len();
        let waiting =
            count(self.hub.inbox().approvals.count() + self.hub.inbox().questions.count() + stored);
        *self.state.inbox_count.lock() = Some((revision, waiting));
        Ok(waiting)
    }
}
