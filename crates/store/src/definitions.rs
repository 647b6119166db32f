//! The history of tool definitions, and the pins that withhold a changed tool until it is accepted.
//!
//! Each tool has what its server offers and what was last accepted. A server's first list is
//! trusted. A tool that goes away keeps its accepted text, so it cannot come back changed unseen.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use sqlx::{Connection, SqliteConnection};

use crate::{Digest, Store, database::write_rows, error::Result, now_ms};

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
    /// Compares a server's whole list of `(tool, definition)` with the last one. With `pin`, new
    /// and changed tools are withheld; without, they are accepted, as is all that was waiting.
    pub async fn observe_definitions(
        &self,
        server: &str,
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
            sqlx::query("INSERT OR IGNORE INTO listed_servers (server) VALUES (?)").bind(server);
        let changes = if first.execute(&mut *transaction).await?.rows_affected() > 0 {
            trust(&mut transaction, server, &offers).await?;
            Vec::new()
        } else {
            compare(&mut transaction, server, pin, &offers).await?
        };
        let withheld = withheld(&mut transaction, server).await?;
        transaction.commit().await?;
        Ok(Observation { withheld, changes })
    }

    /// The tools withheld after the server's last list.
    pub async fn withheld_tools(&self, server: &str) -> Result<Vec<String>> {
        withheld(&mut *self.reader().await?, server).await
    }

    /// The changes that wait for the operator, oldest first.
    pub async fn pending_definitions(&self) -> Result<Vec<DefinitionChange>> {
        let query =
            sqlx::query_as("SELECT * FROM definition_changes WHERE review = 'pending' ORDER BY id");
        Ok(query.fetch_all(&mut *self.reader().await?).await?)
    }

    /// Newest first.
    pub async fn definition_history(
        &self,
        server: Option<&str>,
        limit: u32,
    ) -> Result<Vec<DefinitionChange>> {
        let query = sqlx::query_as(
            "SELECT * FROM definition_changes WHERE ?1 IS NULL OR server = ?1
             ORDER BY id DESC LIMIT ?2",
        );
        Ok(query.bind(server).bind(limit).fetch_all(&mut *self.reader().await?).await?)
    }

    /// Accepts exactly the text of that change. `None` if the server has moved on since.
    pub async fn accept_definition(&self, id: i64) -> Result<Option<DefinitionChange>> {
        let mut writer = self.writer().await?;
        let mut transaction = writer.begin().await?;
        let change = decide(&mut transaction, id, Review::Accepted).await?;
        if let Some(DefinitionChange { server, tool, current: Some(text), .. }) = &change {
            accept(&mut transaction, server, tool, text).await?;
        }
        transaction.commit().await?;
        Ok(change)
    }

    /// Takes the change out of the inbox and keeps the tool withheld.
    pub async fn reject_definition(&self, id: i64) -> Result<Option<DefinitionChange>> {
        decide(&mut *self.writer().await?, id, Review::Rejected).await
    }
}

async fn trust(
    db: &mut SqliteConnection,
    server: &str,
    offers: &[(&str, Offer<'_>)],
) -> Result<()> {
    let insert = "INSERT INTO definitions (server, tool, offered, accepted, accepted_text) ";
    write_rows(db, (insert, ""), offers, |row, (tool, offer)| {
        row.push_bind(server).push_bind(*tool);
        row.push_bind(offer.digest).push_bind(offer.digest).push_bind(offer.text);
    })
    .await
}

async fn compare(
    db: &mut SqliteConnection,
    server: &str,
    pin: bool,
    offers: &[(&str, Offer<'_>)],
) -> Result<Vec<DefinitionChange>> {
    let query = sqlx::query_as("SELECT tool, offered, accepted FROM definitions WHERE server = ?");
    let rows: Vec<(String, _, _)> = query.bind(server).fetch_all(&mut *db).await?;
    let mut known: HashMap<_, _> = HashMap::with_capacity(rows.len());
    for (tool, offered, accepted) in rows {
        known.insert(tool, Known { offered, accepted });
    }

    let mut changes = Vec::new();
    for &(tool, offer) in offers {
        let before = known.remove(tool).unwrap_or_default();
        let is_accepted = before.accepted == Some(offer.digest);
        if before.offered != Some(offer.digest) {
            let review = if pin && !is_accepted { Review::Pending } else { Review::Applied };
            changes.push(record(db, server, tool, Some(offer), review).await?);
        }
        if !pin && !is_accepted {
            close_review(db, server, tool, Review::Applied).await?;
            accept(db, server, tool, offer.text).await?;
        }
    }
    for (tool, before) in known {
        if before.offered.is_some() {
            changes.push(record(db, server, &tool, None, Review::Applied).await?);
        }
    }
    if !changes.is_empty() {
        trim_history(db, server, pin).await?;
    }
    Ok(changes)
}

async fn record(
    db: &mut SqliteConnection,
    server: &str,
    tool: &str,
    offer: Option<Offer<'_>>,
    review: Review,
) -> Result<DefinitionChange> {
    close_review(db, server, tool, Review::Superseded).await?;
    let offered = sqlx::query(
        "INSERT INTO definitions (server, tool, offered) VALUES (?1, ?2, ?3)
         ON CONFLICT DO UPDATE SET offered = ?3",
    );
    offered.bind(server).bind(tool).bind(offer.map(|offer| offer.digest)).execute(&mut *db).await?;
    let change = sqlx::query_as(
        "INSERT INTO definition_changes (server, tool, time_ms, review, previous, current)
         SELECT server, tool, ?, ?, accepted_text, ? FROM definitions WHERE server = ? AND tool = ?
         RETURNING *",
    );
    let change = change.bind(now_ms()).bind(review).bind(offer.map(|offer| offer.text));
    Ok(change.bind(server).bind(tool).fetch_one(db).await?)
}

/// Ends the tool's open review, if it has one.
async fn close_review(
    db: &mut SqliteConnection,
    server: &str,
    tool: &str,
    to: Review,
) -> Result<()> {
    let query = sqlx::query(
        "UPDATE definition_changes SET review = ?
         WHERE server = ? AND tool = ? AND review IN ('pending', 'rejected')",
    );
    query.bind(to).bind(server).bind(tool).execute(db).await?;
    Ok(())
}

async fn decide(
    db: &mut SqliteConnection,
    id: i64,
    to: Review,
) -> Result<Option<DefinitionChange>> {
    let query = sqlx::query_as(
        "UPDATE definition_changes SET review = ?
         WHERE id = ? AND review IN ('pending', 'rejected') RETURNING *",
    );
    Ok(query.bind(to).bind(id).fetch_all(db).await?.pop())
}

async fn accept(db: &mut SqliteConnection, server: &str, tool: &str, text: &str) -> Result<()> {
    let query = sqlx::query(
        "UPDATE definitions SET accepted = offered, accepted_text = ? WHERE server = ? AND tool = ?",
    );
    query.bind(text).bind(server).bind(tool).execute(db).await?;
    Ok(())
}

async fn withheld(db: &mut SqliteConnection, server: &str) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "SELECT tool FROM definitions
         WHERE server = ? AND offered IS NOT NULL AND offered IS NOT accepted ORDER BY tool",
    );
    Ok(query.bind(server).fetch_all(db).await?)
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
