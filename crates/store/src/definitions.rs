//! The history of tool definitions, and the pins that withhold a changed tool until it is accepted.
//!
//! Each tool has what its server offers and what was last accepted. A server's first list is
//! trusted. A tool that goes away keeps its accepted text, so it cannot come back changed unseen.
//!
//! Each instance that lists is compared with itself, but a text that is accepted or rejected for
//! one of a server's is so for all.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use sqlx::{Connection, SqliteConnection};

use crate::{Digest, Lister, Store, database::write_rows, error::Result, now_ms};

/// Settled changes kept for one server.
const HISTORY_LENGTH: u32 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(rename_all = "kebab-case")]
pub enum Review {
    /// It needed nobody's consent.
    Applied,
    Pending,
    Accepted,
    /// The tool stays withheld, and can still be accepted.
    Rejected,
    /// The server changed the tool again before it was accepted.
    Superseded,
}

#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct DefinitionChange {
    pub id: i64,
    pub server: String,
    /// Whose instance listed it; empty for the shared one.
    pub agent: String,
    pub tool: String,
    pub time_ms: i64,
    /// The definition accepted before; none for a new tool.
    pub previous: Option<String>,
    /// None for a tool that went away.
    pub current: Option<String>,
    pub review: Review,
}

/// What follows from one list of a server's tools.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Observation {
    /// Tools that agents must not be given.
    pub withheld: Vec<String>,
    /// What differs from the list before.
    pub changes: Vec<DefinitionChange>,
}

#[derive(Clone, Copy, Default)]
struct Known {
    offered: Option<Digest>,
    accepted: Option<Digest>,
}

#[derive(Clone, Copy)]
struct Offer<'a> {
    digest: Digest,
    text: &'a str,
}

impl<'a> Offer<'a> {
    /// Spacing and the order of keys are no change.
    fn new(text: &'a str) -> Self {
        let digest = match serde_json::from_str::<Value>(text) {
            Ok(mut value) => {
                value.sort_all_objects();
                Digest::of(value.to_string())
            }
            Err(_) => Digest::of(text),
        };
        Self { digest, text }
    }
}

impl Store {
    /// Compares a whole list of `(tool, definition)` with the last one. With `pin`, new and changed
    /// tools are withheld; without, they are accepted, as is all that was waiting.
    pub async fn observe_definitions(
        &self,
        lister: Lister<'_>,
        pin: bool,
        tools: &[(&str, &str)],
    ) -> Result<Observation> {
        // As in the catalogue, the first tool of a name is the one that counts.
        let mut names = HashSet::new();
        let unique = tools.iter().filter(|(tool, _)| names.insert(*tool));
        let offers: Vec<_> = unique.map(|&(tool, text)| (tool, Offer::new(text))).collect();

        let mut writer = self.writer().await?;
        let mut transaction = writer.begin().await?;
        let first =
            sqlx::query("INSERT OR IGNORE INTO listed_servers (server, agent) VALUES (?, ?)");
        let first = first.bind(lister.server).bind(lister.agent_column());
        let changes = if first.execute(&mut *transaction).await?.rows_affected() > 0 {
            trust(&mut transaction, lister, &offers).await?;
            Vec::new()
        } else {
            compare(&mut transaction, lister, pin, &offers).await?
        };
        let withheld = withheld(&mut transaction, lister).await?;
        transaction.commit().await?;
        Ok(Observation { withheld, changes })
    }

    /// Has an agent's first list compared with what is accepted for the server, and not trusted.
    pub async fn inherit_definitions(&self, lister: Lister<'_>) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO definitions (server, agent, tool, offered, accepted, accepted_text)
             SELECT server, ?2, tool, iif(offered IS NULL, NULL, accepted), accepted, accepted_text
             FROM definitions WHERE server = ?1 AND agent = ''
             AND NOT EXISTS (SELECT 1 FROM listed_servers WHERE server = ?1 AND agent = ?2);
             INSERT OR IGNORE INTO listed_servers (server, agent)
             SELECT server, ?2 FROM listed_servers WHERE server = ?1",
        );
        let mut writer = self.writer().await?;
        let mut transaction = writer.begin().await?;
        query.bind(lister.server).bind(lister.agent_column()).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// The tools withheld after the last list.
    pub async fn withheld_tools(&self, lister: Lister<'_>) -> Result<Vec<String>> {
        withheld(&mut *self.reader().await?, lister).await
    }

    /// The changes that wait for the operator, oldest first. One text is there once.
    pub async fn pending_definitions(&self) -> Result<Vec<DefinitionChange>> {
        self.definitions_under(Review::Pending).await
    }

    /// Likewise those that stand as `review` says.
    pub async fn definitions_under(&self, review: Review) -> Result<Vec<DefinitionChange>> {
        let query = sqlx::query_as(
            "SELECT * FROM definition_changes WHERE id IN (
                 SELECT min(id) FROM definition_changes WHERE review = ?
                 GROUP BY server, tool, current)
             ORDER BY id",
        );
        Ok(query.bind(review).fetch_all(&mut *self.reader().await?).await?)
    }

    /// Newest first, without what another instance of the server had shown before.
    pub async fn definition_history(
        &self,
        server: Option<&str>,
        limit: u32,
    ) -> Result<Vec<DefinitionChange>> {
        let query = sqlx::query_as(
            "SELECT * FROM definition_changes this WHERE (?1 IS NULL OR server = ?1) AND NOT EXISTS (
                 SELECT 1 FROM definition_changes WHERE server = this.server AND tool = this.tool
                 AND id < this.id AND agent != this.agent AND current IS this.current)
             ORDER BY id DESC LIMIT ?2",
        );
        Ok(query.bind(server).bind(limit).fetch_all(&mut *self.reader().await?).await?)
    }

    /// Accepts exactly the text of that change. `None` if the server has moved on since.
    pub async fn accept_definition(&self, id: i64) -> Result<Option<DefinitionChange>> {
        let mut writer = self.writer().await?;
        let mut transaction = writer.begin().await?;
        let changes = decide(&mut transaction, id, Review::Accepted).await?;
        for DefinitionChange { server, agent, tool, current, .. } in &changes {
            if let Some(text) = current {
                accept(&mut transaction, Lister { server, agent: Some(agent) }, tool, text).await?;
            }
        }
        transaction.commit().await?;
        Ok(changes.into_iter().find(|change| change.id == id))
    }

    /// Takes the change out of the inbox and keeps the tool withheld.
    pub async fn reject_definition(&self, id: i64) -> Result<Option<DefinitionChange>> {
        let changes = decide(&mut *self.writer().await?, id, Review::Rejected).await?;
        Ok(changes.into_iter().find(|change| change.id == id))
    }
}

async fn trust(
    db: &mut SqliteConnection,
    lister: Lister<'_>,
    offers: &[(&str, Offer<'_>)],
) -> Result<()> {
    let insert = "INSERT INTO definitions (server, agent, tool, offered, accepted, accepted_text) ";
    write_rows(db, (insert, ""), offers, |row, (tool, offer)| {
        row.push_bind(lister.server).push_bind(lister.agent_column()).push_bind(*tool);
        row.push_bind(offer.digest).push_bind(offer.digest).push_bind(offer.text);
    })
    .await
}

async fn compare(
    db: &mut SqliteConnection,
    lister: Lister<'_>,
    pin: bool,
    offers: &[(&str, Offer<'_>)],
) -> Result<Vec<DefinitionChange>> {
    let query =
        sqlx::query_as("SELECT agent, tool, offered, accepted FROM definitions WHERE server = ?");
    let rows: Vec<(String, String, _, _)> = query.bind(lister.server).fetch_all(&mut *db).await?;
    let (mut known, mut accepted_anywhere) = (HashMap::new(), HashSet::new());
    for (agent, tool, offered, accepted) in rows {
        accepted_anywhere.insert((tool.clone(), accepted));
        if agent == lister.agent_column() {
            known.insert(tool, Known { offered, accepted });
        }
    }

    let mut changes = Vec::new();
    for &(tool, offer) in offers {
        let before = known.remove(tool).unwrap_or_default();
        let is_welcome = !pin || accepted_anywhere.contains(&(tool.to_owned(), Some(offer.digest)));
        if before.offered != Some(offer.digest) {
            let review = if is_welcome { Review::Applied } else { Review::Pending };
            changes.push(record(db, lister, tool, Some(offer), review).await?);
        }
        if is_welcome && before.accepted != Some(offer.digest) {
            close_review(db, lister, tool, Review::Applied).await?;
            accept(db, lister, tool, offer.text).await?;
        }
    }
    for (tool, before) in known {
        if before.offered.is_some() {
            changes.push(record(db, lister, &tool, None, Review::Applied).await?);
        }
    }
    if !changes.is_empty() {
        trim_history(db, lister.server, pin).await?;
    }
    Ok(changes)
}

async fn record(
    db: &mut SqliteConnection,
    lister: Lister<'_>,
    tool: &str,
    offer: Option<Offer<'_>>,
    review: Review,
) -> Result<DefinitionChange> {
    close_review(db, lister, tool, Review::Superseded).await?;
    let (server, agent) = (lister.server, lister.agent_column());
    let offered = sqlx::query(
        "INSERT INTO definitions (server, agent, tool, offered) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT DO UPDATE SET offered = ?4",
    );
    let offered = offered.bind(server).bind(agent).bind(tool);
    offered.bind(offer.map(|offer| offer.digest)).execute(&mut *db).await?;
    let change = sqlx::query_as(
        "INSERT INTO definition_changes (server, agent, tool, time_ms, review, previous, current)
         SELECT server, agent, tool, ?, ?, accepted_text, ? FROM definitions
         WHERE server = ? AND agent = ? AND tool = ? RETURNING *",
    );
    let change = change.bind(now_ms()).bind(review).bind(offer.map(|offer| offer.text));
    Ok(change.bind(server).bind(agent).bind(tool).fetch_one(db).await?)
}

/// Ends the tool's open review, if it has one.
async fn close_review(
    db: &mut SqliteConnection,
    lister: Lister<'_>,
    tool: &str,
    to: Review,
) -> Result<()> {
    let query = sqlx::query(
        "UPDATE definition_changes SET review = ?
         WHERE server = ? AND agent = ? AND tool = ? AND review IN ('pending', 'rejected')",
    );
    query.bind(to).bind(lister.server).bind(lister.agent_column()).bind(tool).execute(db).await?;
    Ok(())
}

/// Decides an open change, and the other instances' that have the same text.
async fn decide(db: &mut SqliteConnection, id: i64, to: Review) -> Result<Vec<DefinitionChange>> {
    let query = sqlx::query_as(
        "UPDATE definition_changes SET review = ?
         WHERE review IN ('pending', 'rejected') AND (server, tool, current) = (
             SELECT server, tool, current FROM definition_changes
             WHERE id = ? AND review IN ('pending', 'rejected'))
         RETURNING *",
    );
    Ok(query.bind(to).bind(id).fetch_all(db).await?)
}

async fn accept(
    db: &mut SqliteConnection,
    lister: Lister<'_>,
    tool: &str,
    text: &str,
) -> Result<()> {
    let query = sqlx::query(
        "UPDATE definitions SET accepted = offered, accepted_text = ?
         WHERE server = ? AND agent = ? AND tool = ?",
    );
    query.bind(text).bind(lister.server).bind(lister.agent_column()).bind(tool).execute(db).await?;
    Ok(())
}

async fn withheld(db: &mut SqliteConnection, lister: Lister<'_>) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "SELECT tool FROM definitions WHERE server = ? AND agent = ?
         AND offered IS NOT NULL AND offered IS NOT accepted ORDER BY tool",
    );
    Ok(query.bind(lister.server).bind(lister.agent_column()).fetch_all(db).await?)
}

/// Keeps a server that changes without end from filling the disk. Pins are never dropped.
async fn trim_history(db: &mut SqliteConnection, server: &str, pin: bool) -> Result<()> {
    let query = sqlx::query(
        "DELETE FROM definition_changes WHERE id IN (
             SELECT id FROM definition_changes
             WHERE server = ?1 AND review NOT IN ('pending', 'rejected')
             ORDER BY id DESC LIMIT -1 OFFSET ?2);
         DELETE FROM definitions
         WHERE server = ?1 AND offered IS NULL AND (accepted IS NULL OR NOT ?3)",
    );
    query.bind(server).bind(HISTORY_LENGTH).bind(pin).execute(db).await?;
    Ok(())
}
