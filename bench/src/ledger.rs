//! Keeps three accounts of the same calls, the client's, the servers' and the audit's, and checks
//! that they agree.

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    fs,
    time::Duration,
};

use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::time::timeout;

use crate::{hub::Home, load::Connection, traffic::Traffic};

const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Ledger {
    /// The servers append the text of each call that they run.
    ran: NamedTempFile,
    answered: RefCell<Vec<String>>,
    serial: Cell<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Twist {
    None,
    ServerCrashes,
    ClientVanishes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Succeeded,
    Failed,
    /// The hub turned the request away before it was a call, or the connection is gone.
    NoAnswer,
}

impl Ledger {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self { ran: NamedTempFile::new()?, answered: RefCell::default(), serial: Cell::new(0) })
    }

    /// Fails if a reply is late or is another call's.
    pub(crate) async fn call(
        &self,
        connection: &mut Connection<'_>,
        client: &Traffic,
        tool: &str,
        twist: Twist,
    ) -> Result<Ending> {
        let serial = self.serial.replace(self.serial.get() + 1);
        let text = format!("call {serial}.");
        let mut arguments = json!({"text": text, "ledger": self.ran.path()});
        if twist == Twist::ServerCrashes {
            arguments["crash"] = true.into();
        }
        let reply = connection.send(client.call_with(tool, arguments, "").request(serial)?);
        let reply = match twist {
            Twist::ClientVanishes => timeout(Duration::ZERO, reply).await.ok().and_then(Result::ok),
            _ => timeout(PATIENCE, reply).await.context("a call got no answer in time")?.ok(),
        };
        let Some(reply) = reply else { return Ok(Ending::NoAnswer) };
        let reply: Value = serde_json::from_slice(&reply)?;
        let (said, failed) =
            (&reply["result"]["content"][0]["text"], reply["result"]["isError"] == true);
        let is_ours =
            reply["id"].as_str() == Some(&serial.to_string()) && (failed || *said == text);
        ensure!(is_ours, "`{text}` was answered with {reply}");
        // A call refused because the audit cannot be written is the one that has no row.
        if !said.as_str().is_some_and(|said| said.contains("cannot write its audit")) {
            self.answered.borrow_mut().push(text);
        }
        Ok(if failed { Ending::Failed } else { Ending::Succeeded })
    }

    pub(crate) fn settle(&self, home: &Home) -> Result<()> {
        let mut rows = HashMap::new();
        home.audit(|line| {
            let row: Value = serde_json::from_str(line)?;
            let text = row["arguments"]["text"].as_str().context("a row has no text")?;
            ensure!(
                row["outcome"] != "running" && row["outcome"] != "waiting",
                "`{text}` never ended"
            );
            ensure!(
                rows.insert(text.to_owned(), row["outcome"] == "interrupted").is_none(),
                "`{text}` has two rows"
            );
            Ok(())
        })?;
        let (ran, mut distinct) = (fs::read_to_string(&self.ran)?, HashSet::new());
        for text in ran.lines() {
            ensure!(distinct.insert(text), "`{text}` ran twice");
            ensure!(rows.contains_key(text), "`{text}` ran and has no row");
        }
        let answered = self.answered.borrow();
        for text in answered.iter() {
            ensure!(rows.contains_key(text), "`{text}` was answered and has no row");
        }
        ensure!(!distinct.is_empty(), "no call ran");
        println!(
            "{} calls ran, none twice, and {} were answered. Each has its row; {} of {} rows are `interrupted`.\n",
            distinct.len(),
            answered.len(),
            rows.values().filter(|interrupted| **interrupted).count(),
            rows.len()
        );
        Ok(())
    }
}
