//! What is kept about servers: each one's last catalogue, and those that agents have proposed.

use crate::{
    Digest, Store,
    error::{Result, StoreError},
    now_ms,
};

const MAX_PROPOSALS_PER_AGENT: u32 = 10;

/// A server that an agent asks the operator to add.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct Proposal {
    /// Never reused, so accepting an id accepts exactly what was shown under it.
    pub id: i64,
    pub agent: String,
    pub name: String,
    pub definition: String,
    pub reason: String,
    pub time_ms: i64,
}

/// The instance of a server that a list came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lister<'a> {
    pub server: &'a str,
    /// `None` for the shared instance.
    pub agent: Option<&'a str>,
}

impl<'a> Lister<'a> {
    pub fn shared(server: &'a str) -> Self {
        Self { server, agent: None }
    }

    pub(crate) fn agent_column(self) -> &'a str {
        self.agent.unwrap_or_default()
    }
}

impl Store {
    /// `fingerprint` stands for the settings that say which server this is.
    pub async fn save_catalogue(
        &self,
        lister: Lister<'_>,
        fingerprint: Digest,
        body: &[u8],
    ) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO catalogues (server, agent, fingerprint, body) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT DO UPDATE
             SET fingerprint = ?3, body = ?4 WHERE fingerprint != ?3 OR body != ?4",
        );
        let query = query.bind(lister.server).bind(lister.agent_column());
        query.bind(fingerprint).bind(body).execute(&mut *self.writer().await?).await?;
        Ok(())
    }

    /// The last catalogue, unless the name has been pointed at another server since.
    pub async fn catalogue(
        &self,
        lister: Lister<'_>,
        fingerprint: Digest,
    ) -> Result<Option<Vec<u8>>> {
        let query = sqlx::query_scalar(
            "SELECT body FROM catalogues WHERE server = ? AND agent = ? AND fingerprint = ?",
        );
        let query = query.bind(lister.server).bind(lister.agent_column()).bind(fingerprint);
        Ok(query.fetch_optional(&mut *self.reader().await?).await?)
    }

    /// Removes the server's catalogue, pins, history and credentials. Audit rows stay.
    pub async fn forget_server(&self, server: &str) -> Result<()> {
        let statements = [
            "DELETE FROM catalogues WHERE server = ?",
            "DELETE FROM credentials WHERE server = ?",
            "DELETE FROM listed_servers WHERE server = ?",
            "DELETE FROM definitions WHERE server = ?",
            "DELETE FROM definition_changes WHERE server = ?",
        ];
        self.forget(server, &statements).await
    }

    /// Replaces the agent's earlier proposal of the same name.
    pub async fn propose_server(
        &self,
        agent: &str,
        name: &str,
        definition: &str,
        reason: &str,
    ) -> Result<Proposal> {
        let query = sqlx::query_as(
            "INSERT OR REPLACE INTO proposals (agent, name, definition, reason, time_ms)
             SELECT ?1, ?2, ?3, ?4, ?5
             WHERE (SELECT count(*) FROM proposals WHERE agent = ?1 AND name != ?2) < ?6
             RETURNING *",
        );
        let query = query.bind(agent).bind(name).bind(definition).bind(reason).bind(now_ms());
        let limit = MAX_PROPOSALS_PER_AGENT;
        let added = query.bind(limit).fetch_all(&mut *self.writer().await?).await?.pop();
        added.ok_or_else(|| StoreError::TooManyProposals { agent: agent.to_owned(), limit })
    }

    /// Oldest first.
    pub async fn proposals(&self) -> Result<Vec<Proposal>> {
        let query = sqlx::query_as("SELECT * FROM proposals ORDER BY id");
        Ok(query.fetch_all(&mut *self.reader().await?).await?)
    }

    /// Removes a proposal that has been decided.
    pub async fn take_proposal(&self, id: i64) -> Result<Option<Proposal>> {
        let query = sqlx::query_as("DELETE FROM proposals WHERE id = ? RETURNING *").bind(id);
        Ok(query.fetch_all(&mut *self.writer().await?).await?.pop())
    }
}
