//! What is kept for an agent: a builder's tasks and plan, and its allowances.

use crate::{Store, error::Result, now_ms};

#[derive(Debug, Clone, Default, PartialEq, Eq, sqlx::FromRow)]
pub struct BuilderState {
    pub tasks: Option<String>,
    pub plan: Option<String>,
    pub updated_ms: Option<i64>,
}

/// Leave for an agent to call a tool without asking, until a stated time.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct Allowance {
    pub agent: String,
    pub tool: String,
    pub until_ms: i64,
    pub granted_by: String,
}

impl Store {
    pub async fn save_tasks(&self, agent: &str, tasks: &str) -> Result<()> {
        self.update_builder(agent, Some(tasks), None).await
    }

    pub async fn save_plan(&self, agent: &str, plan: &str) -> Result<()> {
        self.update_builder(agent, None, Some(plan)).await
    }

    async fn update_builder(
        &self,
        agent: &str,
        tasks: Option<&str>,
        plan: Option<&str>,
    ) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO builders (agent, tasks, plan, updated_ms) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT DO UPDATE
             SET tasks = coalesce(?2, tasks), plan = coalesce(?3, plan), updated_ms = ?4",
        );
        let query = query.bind(agent).bind(tasks).bind(plan).bind(now_ms());
        query.execute(&mut *self.writer().await?).await?;
        Ok(())
    }

    pub async fn builder_state(&self, agent: &str) -> Result<BuilderState> {
        let query = sqlx::query_as("SELECT * FROM builders WHERE agent = ?").bind(agent);
        Ok(query.fetch_optional(&mut *self.reader().await?).await?.unwrap_or_default())
    }

    /// Replaces any earlier allowance of that tool for that agent.
    pub async fn grant_allowance(&self, allowance: &Allowance) -> Result<()> {
        sqlx::query(
            "INSERT OR REPLACE INTO approvals (agent, tool, until_ms, granted_by)
             VALUES (?, ?, ?, ?)",
        )
        .bind(&allowance.agent)
        .bind(&allowance.tool)
        .bind(allowance.until_ms)
        .bind(&allowance.granted_by)
        .execute(&mut *self.writer().await?)
        .await?;
        Ok(())
    }

    /// The allowances still in force, the first to end first.
    pub async fn allowances(&self) -> Result<Vec<Allowance>> {
        let query = sqlx::query_as("SELECT * FROM approvals WHERE until_ms > ? ORDER BY until_ms");
        Ok(query.bind(now_ms()).fetch_all(&mut *self.reader().await?).await?)
    }

    /// The one in force for this agent and tool.
    pub async fn allowance(&self, agent: &str, tool: &str) -> Result<Option<Allowance>> {
        let query =
            sqlx::query_as("SELECT * FROM approvals WHERE agent = ? AND tool = ? AND until_ms > ?");
        let query = query.bind(agent).bind(tool).bind(now_ms());
        Ok(query.fetch_optional(&mut *self.reader().await?).await?)
    }

    /// Returns whether there was one.
    pub async fn withdraw_allowance(&self, agent: &str, tool: &str) -> Result<bool> {
        let query = sqlx::query("DELETE FROM approvals WHERE agent = ? AND tool = ?");
        let withdrawn = query.bind(agent).bind(tool).execute(&mut *self.writer().await?).await?;
        Ok(withdrawn.rows_affected() > 0)
    }

    /// Removes all that a later agent of the same name must not inherit.
    pub async fn forget_agent(&self, agent: &str) -> Result<()> {
        let statements = [
            "DELETE FROM tokens WHERE role = 'agent' AND owner = ?",
            "DELETE FROM credentials WHERE agent = ? AND agent != ''",
            "DELETE FROM catalogues WHERE agent = ? AND agent != ''",
            "DELETE FROM listed_servers WHERE agent = ? AND agent != ''",
            "DELETE FROM definitions WHERE agent = ? AND agent != ''",
            "DELETE FROM definition_changes WHERE agent = ? AND agent != ''",
            "DELETE FROM approvals WHERE agent = ?",
            "DELETE FROM builders WHERE agent = ?",
            "DELETE FROM proposals WHERE agent = ?",
        ];
        self.forget(agent, &statements).await
    }
}
