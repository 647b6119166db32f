//! How many rows match a filter, and which names a filter could ask for.

use super::{
    Audit, Filter, Kind,
    activity::{Order, Selection},
};
use crate::error::Result;

/// The names that occur in the audit, sorted. It outlives agents and servers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Names {
    /// Agents for calls, and operators for changes.
    pub agents: Vec<String>,
    pub servers: Vec<String>,
}

impl Audit {
    /// Stops counting at `most`, so that the answer is quick however many there are.
    pub async fn count(&self, filter: &Filter, most: u32) -> Result<usize> {
        self.catch_up().await;
        let selection =
            Selection { filter, ids: 0..=i64::MAX, order: Order::NewestFirst, limit: most };
        let db = &mut *self.database().reader().await?;
        Ok(selection.fetch_as::<(i64,)>("id", db).await?.len())
    }

    pub async fn names(&self, kind: Kind) -> Result<Names> {
        self.catch_up().await;
        let db = &mut *self.database().reader().await?;
        let agents =
            "SELECT DISTINCT agent FROM audit_series WHERE kind = ? AND agent != '' ORDER BY 1";
        let servers =
            "SELECT DISTINCT server FROM audit_series WHERE kind = ? AND server != '' ORDER BY 1";
        Ok(Names {
            agents: sqlx::query_scalar(agents).bind(kind).fetch_all(&mut *db).await?,
            servers: sqlx::query_scalar(servers).bind(kind).fetch_all(db).await?,
        })
    }
}
