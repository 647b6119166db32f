//! When agents last used each tool, and when they were last here. Neither scans the rows.

use std::collections::HashMap;

use super::{Audit, Outcome, PLAYGROUND_DOOR};
use crate::error::Result;

#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct LastUse {
    pub agent: String,
    pub tool: String,
    pub time_ms: i64,
}

impl Audit {
    /// The latest call of each tool, by one agent or by each. A refused call is no use, nor one in the playground.
    pub async fn last_uses(&self, agent: Option<&str>) -> Result<Vec<LastUse>> {
        self.catch_up().await;
        let query = sqlx::query_as(
            "SELECT agent, tool, max(last_ms) AS time_ms FROM audit_series
             WHERE (?1 IS NULL OR agent = ?1) AND kind = 'call' AND tool != '' AND door != ?3
               AND outcome NOT IN (SELECT value FROM json_each(?2))
             GROUP BY agent, tool",
        );
        Ok(query
            .bind(agent)
            .bind(Outcome::not_use())
            .bind(PLAYGROUND_DOOR)
            .fetch_all(&mut *self.database().reader().await?)
            .await?)
    }

    /// When each agent last made a call or was [`seen`](super::Journal::seen).
    pub async fn last_seen(&self) -> Result<HashMap<String, i64>> {
        self.catch_up().await;
        let query = sqlx::query_as::<_, (String, i64)>("SELECT agent, last_ms FROM agents_seen");
        Ok(query.fetch_all(&mut *self.database().reader().await?).await?.into_iter().collect())
    }

    /// So that a later agent of the same name reads as never seen. Its rows stay.
    pub async fn forget_agent(&self, agent: &str) -> Result<()> {
        self.catch_up().await;
        let query = sqlx::query("DELETE FROM agents_seen WHERE agent = ?").bind(agent);
        query.execute(&mut *self.database().writer().await?).await?;
        Ok(())
    }
}
