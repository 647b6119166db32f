//! Every door and kind of upstream against the plain call, and large input against nginx.

use std::{
    io::{BufRead as _, BufReader, Write as _},
    process::Stdio,
    time::Instant,
};

use anyhow::{Context as _, Result, ensure};
use serde_json::json;

use crate::{
    Rig,
    answers::phrase,
    hub::{Home, Hub},
    load::median,
    traffic::{Traffic, Way},
};

const GUARD: &str = "guards:\n  - tools: [mcp__modern__echo]\n    \
                     arguments: {properties: {limit: {maximum: 100}}}\n";

pub(crate) async fn print(rig: &Rig) -> Result<()> {
    let mut home = Home::new(rig)?;
    home.add_server("modern", "/modern/458");
    home.add_server("legacy", "/legacy/4");
    home.add_server("sse", "/sse/4");
    home.add_stdio_server("stdio")?;
    for (agent, rules) in [("plain", ""), ("guarded", GUARD), ("searcher", "toolSearch: true\n")] {
        home.add_agent(agent, rules)?;
    }
    let hub = home.serve().await?;
    small_calls(rig, &home, &hub).await?;
    commands(&home)?;
    large_input(rig, &home, &hub).await
}

async fn small_calls(rig: &Rig, home: &Home, hub: &Hub) -> Result<()> {
    let door =
        |way, path, agent| anyhow::Ok(Traffic::new(hub.port, way, path, &home.agent_token(agent)?));
    let (modern, legacy) =
        (door(Way::Modern, "/mcp", "plain")?, door(Way::Legacy, "/mcp", "plain")?);
    let functions = door(Way::Functions, "/v1/tool-calls?dialect=openai", "plain")?;
    let searcher = door(Way::Modern, "/mcp", "searcher")?;
    let wrapped = json!({"name": "modern__echo", "arguments": {"text": "wrapped"}});
    let query = json!({"query": "filter the review comments of a branch"});
    let plain = modern.call("modern__echo");

    let compare = async |work: &str, other: &Hub, traffic: &Traffic| {
        let sides = [(&hub.process, &plain), (&other.process, traffic)];
        let [plain, cost] = rig.schedule.compare(32, sides).await?;
        println!("| {work} | {:.1} µs | {:.2} |", cost.cpu, cost.cpu / plain.cpu);
        anyhow::Ok(())
    };

    println!("| Small call, 32 connections | CPU a call | To the plain call |\n|---|---|---|");
    for (work, traffic) in [
        ("Modern agent, legacy server", modern.call("legacy__echo")),
        ("Legacy agent, modern server", legacy.call("modern__echo")),
        ("Server that replies with SSE", modern.call("sse__echo")),
        ("stdio server", modern.call("stdio__echo")),
        ("Built-in tool", modern.call_with("time_now", json!({"timezone": "UTC"}), "unix_ms")),
        ("`/mcp/servers/<name>`", door(Way::Modern, "/mcp/servers/modern", "plain")?.call("echo")),
        ("Function API", functions.call("mcp__modern__echo")),
        ("With a guard", door(Way::Modern, "/mcp", "guarded")?.call("modern__echo")),
        ("`call_tool`", searcher.call_with("call_tool", wrapped, "wrapped")),
        ("`find_tools`, lexical", searcher.call_with("find_tools", query, "inputSchema")),
        ("`/mcp/status`", Traffic::new(hub.port, Way::Get, "/mcp/status", &home.admin_token()?)),
    ] {
        compare(work, hub, &traffic).await?;
    }
    for (work, set_up) in [("TLS", Home::use_tls as SetUp), ("Telemetry to a file", with_telemetry)]
    {
        let mut home = Home::new(rig)?;
        home.add_server("modern", "/modern/458");
        home.add_agent("plain", "")?;
        set_up(&mut home)?;
        let token = home.agent_token("plain")?;
        let other = home.launch().await?;
        let traffic = home.traffic(&other, Way::Modern, "/mcp", &token).call("modern__echo");
        compare(work, &other, &traffic).await?;
    }
    println!();
    Ok(())
}

/// Changes a home's config.
type SetUp = fn(&mut Home) -> Result<()>;

fn with_telemetry(home: &mut Home) -> Result<()> {
    home.sections["telemetry"] = json!({"file": "events.ndjson"});
    Ok(())
}

async fn large_input(rig: &Rig, home: &Home, hub: &Hub) -> Result<()> {
    let token = home.agent_token("plain")?;
    let plain = Traffic::new(rig.nginx.port, Way::Modern, "/modern/4", &token);
    let modern = Traffic::new(hub.port, Way::Modern, "/mcp", &token);
    let megabyte = phrase(&mut fastrand::Rng::with_seed(3), 150_000);

    println!("| Large input, 4 connections | nginx | somahub | Ratio |\n|---|---|---|---|");
    for (work, tool, padding) in [
        ("1 MB of arguments", "echo", megabyte.as_str()),
        ("A 10 MB image", "image", ""),
        ("60 KB of text full of escapes", "escapes", ""),
    ] {
        let baseline = plain.call_padded(tool, padding);
        let ours = modern.call_padded(&format!("modern__{tool}"), padding);
        let sides = [(&rig.nginx.process, &baseline), (&hub.process, &ours)];
        let [baseline, ours] = rig.schedule.compare(4, sides).await?;
        ensure!(ours.reply_size > baseline.reply_size * 0.9, "the hub cut the result of `{tool}`");
        let (baseline, ours) = (baseline.cpu, ours.cpu);
        println!("| {work} | {baseline:.0} µs | {ours:.0} µs | {:.2} |", ours / baseline);
    }
    println!("\nPeak resident memory after these: {:.0} MB.\n", hub.process.peak_memory()?);
    Ok(())
}

fn commands(home: &Home) -> Result<()> {
    let call = || home.run(&["call", "mcp__modern__echo", r#"{"text":"a"}"#]).map(drop);
    println!("| Command | Median of 21 |\n|---|---|");
    println!("| `connect`, to its first list | {:.1} ms |", timed(|| first_list(home))?);
    println!("| `call` | {:.1} ms |", timed(call)?);
    println!("| `status` | {:.1} ms |\n", timed(|| home.run(&["status"]).map(drop))?);
    Ok(())
}

fn timed(work: impl Fn() -> Result<()>) -> Result<f64> {
    let once = |_| {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_secs_f64() * 1e3)
    };
    Ok(median((0..21).map(once).collect::<Result<_>>()?))
}

fn first_list(home: &Home) -> Result<()> {
    let mut command = home.command(&["connect", "--agent", "plain"]);
    let mut bridge = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut input = bridge.stdin.take().context("no input")?;
    let mut replies = BufReader::new(bridge.stdout.take().context("no output")?).lines();
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {},
                       "clientInfo": {"name": "bench", "version": "1"}});
    let mut send = |message| writeln!(input, "{message}");
    send(json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}))?;
    replies.next().context("no reply")??;
    send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
    send(json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}))?;
    let list = replies.next().context("no list")??;
    ensure!(list.contains("modern__echo"), "the bridge did not list the agent's tools");
    drop(input);
    bridge.wait()?;
    Ok(())
}
