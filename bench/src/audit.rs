//! What a call and a page of Activity cost when the audit is large.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use somahub_store::{CallEnd, CallStart, Outcome, Store};

use crate::{
    Rig,
    hub::Home,
    load::{Connection, median},
    traffic::{Traffic, Way},
};

const ROWS: usize = 10_000_000;
const TOOLS: usize = 470;
const AGENTS: usize = 3;

pub(crate) async fn print(rig: &Rig) -> Result<()> {
    let (mut empty, mut full) = (Home::new(rig)?, Home::new(rig)?);
    for home in [&mut empty, &mut full] {
        home.add_server("modern", "/modern/466");
        home.add_agent("agent-0", "")?;
        home.sections["audit"] = json!({"maxSizeMb": 8192});
    }
    fill(&full).await?;
    let (small, large) = (empty.serve().await?, full.serve().await?);
    let call = |home: &Home, port| {
        let agent = Traffic::new(port, Way::Modern, "/mcp", &home.agent_token("agent-0")?);
        anyhow::Ok(agent.call("modern__echo"))
    };

    println!("| With {ROWS} audit rows | Median of 11 |\n|---|---|");
    for (page, path) in [
        ("The Activity page, rendered", "/activity"),
        ("One agent", "/api/activity?agent=agent-1"),
        ("One tool", "/api/activity?tool=tool_469"),
        ("A rare outcome", "/api/activity?outcome=timeout"),
        ("No match", "/api/activity?tool=nothing"),
        ("The plots", "/api/activity/plot"),
    ] {
        let traffic = Traffic::new(large.port, Way::Get, path, &full.admin_token()?);
        let times = Connection::open(&traffic).await?.times(11).await?;
        println!("| {page} | {:.1} ms |", median(times));
    }
    let calls = (call(&empty, small.port)?, call(&full, large.port)?);
    let sides = [(&small.process, &calls.0), (&large.process, &calls.1)];
    let [before, after] = rig.schedule.compare(32, sides).await?;
    println!(
        "\nA call took {:.1} µs of CPU, against {:.1} µs with an empty audit.\n",
        after.cpu, before.cpu
    );
    Ok(())
}

async fn fill(home: &Home) -> Result<()> {
    let store = Store::open(home.path()).await?;
    let agents: Vec<_> = (0..AGENTS).map(|n| format!("agent-{n}")).collect();
    let tools: Vec<_> = (0..TOOLS).map(|n| format!("mcp__modern__tool_{n}")).collect();
    for n in 1..=ROWS {
        // Agents call a tool in runs, and the index is then quick to fill.
        let run = n / 50;
        let start = CallStart {
            agent: &agents[run / TOOLS % AGENTS],
            door: "mcp",
            method: "tools/call",
            server: "modern",
            tool: &tools[run % TOOLS],
            arguments: r#"{"path":"/srv/notes/today.md","limit":200}"#,
            ..CallStart::default()
        };
        let outcome = if n % 50_021 == 0 { Outcome::Timeout } else { Outcome::Ok };
        let duration = Duration::from_micros(200 + n as u64 % 5000);
        store.audit().journal().record(&start, &CallEnd { duration, ..CallEnd::new(outcome) })?;
        if n % 10_000 == 0 {
            store.audit().flush().await?;
        }
    }
    Ok(store.close().await?)
}
