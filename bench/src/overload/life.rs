//! The hub's own process: its log's reader, its files' size, and its end.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::time::Instant;

use super::{
    clients::{HALF_A_HEAD, head, send},
    stage::{Case, Stage, answer, answer_on, expect, until},
};
use crate::load::Connection;

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::new("Nobody reads the log, then SIGTERM", unread_log).given(|home| {
            home.leaves_log_unread = true;
            home.sections["telemetry"] = json!({"console": true});
            Ok(())
        }),
        Case::new("SIGTERM during a 50 s call", async |stage| {
            let ledger = stage.ledger("began");
            let call = stage.call("unruly__sleep", json!({"ms": 50_000, "ledger": ledger}));
            let stop = async {
                until("the call", async || Ok(ledger.exists())).await?;
                stop_within(55, stage).await
            };
            let (said, stopped) = tokio::try_join!(answer(&call), stop)?;
            expect(&said, "slept").map(|()| format!("the call succeeds; {stopped}"))
        })
        .with_unruly(json!({"timeoutMs": 90_000})),
        Case::new("SIGTERM with half a head and half a body pending", async |stage| {
            let mut pending = Vec::new();
            for text in ["", HALF_A_HEAD, &head("/mcp", stage.token(), 99), &head("/login", "", 99)]
            {
                pending.push(send(stage, 1, text).await?);
            }
            stage.others_time(1).await?;
            stop_within(5, stage).await
        }),
        Case::new("A limit on the size of files", file_size_limit),
    ]
}

async fn stop_within(seconds: u64, stage: &mut Stage) -> Result<String> {
    stage.measure().await?;
    let start = Instant::now();
    let status = stage.hub.process.stop().await?;
    let said = format!("it ends after {:.1} s", start.elapsed().as_secs_f64());
    ensure!(status.success() && start.elapsed() < Duration::from_secs(seconds), "{said}: {status}");
    Ok(said)
}

/// A connection that is not HTTP is a line of the log, and a call is one of telemetry.
async fn unread_log(stage: &mut Stage) -> Result<String> {
    let call = stage.call("modern__echo", json!({"text": "a"}));
    let mut connection = Connection::open(&call).await?;
    for _ in 0..1500 {
        send(stage, 10, "\0\r\n\r\n").await?;
        expect(&answer_on(&mut connection, &call).await?, "200 ")?;
    }
    stop_within(10, stage).await
}

async fn file_size_limit(stage: &mut Stage) -> Result<String> {
    stage.measure().await?;
    let call = stage.call("modern__echo", json!({"text": "served"}));
    stage.hub.process.limit_file_size(Some(1))?;
    until("a refusal", async || Ok(!answer(&call).await?.contains("served"))).await?;
    expect(&stage.admin("/ready").await?, "503 ")?;
    stage.hub.process.limit_file_size(None)?;
    until("recovery", async || Ok(answer(&call).await?.contains("served"))).await?;
    Ok("calls are refused and `/ready` is 503, until it is lifted".into())
}
