//! The table of budgets: what the hub costs, as a ratio to nginx.

use anyhow::{Result, ensure};

use crate::{
    Rig,
    hub::Home,
    traffic::{Traffic, Way},
};

const MEMORY_BUDGET: f64 = 40.0;

pub(crate) async fn print(rig: &Rig) -> Result<()> {
    let mut home = Home::new(rig)?;
    home.add_server("modern", "/modern/466");
    home.add_server("legacy", "/legacy/4");
    home.add_agent("bench", "")?;
    let token = home.agent_token("bench")?;
    let hub = home.serve().await?;
    let (nginx, schedule) = (&rig.nginx, rig.schedule);

    let plain = Traffic::new(nginx.port, Way::Modern, "/modern/466", &token);
    let plain_legacy = Traffic::new(nginx.port, Way::Legacy, "/legacy/4", &token);
    let direct = Traffic::new(rig.upstream_port, Way::Modern, "/modern/466", &token).call("echo");
    let modern = Traffic::new(hub.port, Way::Modern, "/mcp", &token);
    let legacy = Traffic::new(hub.port, Way::Legacy, "/mcp", &token);
    let compare = async |baseline: Traffic, ours: Traffic| {
        schedule.compare(32, [(&nginx.process, &baseline), (&hub.process, &ours)]).await
    };

    println!("| Work | nginx | somahub | Ratio | Budget | Met |\n|---|---|---|---|---|---|");
    let mut calls = 0;
    for (era, baseline, ours) in [
        ("2026-07-28", plain.call("echo"), modern.call("modern__echo")),
        ("2025-11-25", plain_legacy.call("echo"), legacy.call("legacy__echo")),
    ] {
        let [baseline, ours] = compare(baseline, ours).await?;
        row(&format!("Small call, 32 connections, {era}: CPU a call"), baseline.cpu, ours.cpu, 3.0);
        calls += ours.requests;
    }

    let (baseline, ours) = (plain.call("echo"), modern.call("modern__echo"));
    let sides = [(&nginx.process, &direct), (&nginx.process, &baseline), (&hub.process, &ours)];
    let [direct, baseline, ours] = schedule.compare(1, sides).await?;
    let added = [baseline, ours].map(|side| side.latency - direct.latency);
    row("Small call, 1 connection: latency added at the median", added[0], added[1], 2.0);
    calls += ours.requests;

    let [baseline, ours] =
        compare(plain.call("structured"), modern.call("modern__structured")).await?;
    ensure!(ours.reply_size >= baseline.reply_size, "the hub cut the structured result");
    let work = format!("{:.0} KB structured result: CPU a call", baseline.reply_size / 1e3);
    row(&work, baseline.cpu, ours.cpu, 7.0);
    calls += ours.requests;

    let lists = compare(plain.list("tool_461"), modern.list("tool_461")).await?;
    let [baseline, ours] = lists.map(|list| list.cpu * 300e3 / list.reply_size);
    row("`tools/list`: CPU for 300 KB", baseline, ours, 3.0);

    let (baseline, ours) = (nginx.process.peak_memory()?, hub.process.peak_memory()?);
    println!(
        "| Peak resident memory, 470 tools | {baseline:.0} MB | {ours:.0} MB | | \
         {MEMORY_BUDGET} MB | {} |",
        verdict(ours <= MEMORY_BUDGET)
    );

    let mut rows = 0;
    home.audit(|_| {
        rows += 1;
        Ok(())
    })?;
    ensure!(rows == calls, "{calls} calls left {rows} audit rows");
    println!("\nEvery reply was checked, and {calls} calls left {rows} audit rows.\n");
    Ok(())
}

fn row(work: &str, nginx: f64, hub: f64, budget: f64) {
    let ratio = hub / nginx;
    let met = verdict(ratio <= budget);
    println!("| {work} | {nginx:.1} µs | {hub:.1} µs | {ratio:.2} | {budget} | {met} |");
}

fn verdict(met: bool) -> &'static str {
    if met { "yes" } else { "**no**" }
}
