//! Servers that flood, answer with too much, or are slow, and the rules and edits around them.

use std::{fs, time::Duration};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};

use super::stage::{Case, Stage, add_unruly, answer, answer_on, expect, until};
use crate::{
    load::{Connection, median},
    process::free_port,
    traffic::Way,
};

pub(super) fn cases() -> Vec<Case> {
    let flood = |what, with| {
        Case::new(what, async move |stage| flooding_child(stage, with).await).with_unruly(json!({}))
    };
    let list = |what, catalogue, words| {
        Case::new(what, async move |stage| bad_list(stage, catalogue, words).await)
    };
    vec![
        Case::new("A server with `command: yes`", yes),
        flood("A child floods stdout", "stdout"),
        flood("A child floods stderr", "stderr"),
        flood("A child floods progress", "progress"),
        flood("A child floods logs", "logs"),
        Case::new("A 30 MB result of numbers", async |stage| {
            let said = answer(&stage.call("unruly__numbers", json!({"size": 30_000_000}))).await?;
            ensure!(said.contains("12,12,") && said.len() < 1_000_000, "got {said:.200}");
            Ok("cut".into())
        })
        .with_unruly(json!({}))
        .within(150.0),
        Case::new("A message of 70 MiB", async |stage| {
            let said = answer(&stage.call("unruly__text", json!({"size": 70 << 20}))).await?;
            expect(&said, "limit of 64 MiB").map(|()| "the call fails".into())
        })
        .with_unruly(json!({}))
        .within(150.0),
        Case::new("40 replies of 10 MB at once from a parallel server", large_replies)
            .within(300.0),
        list("A list of 10,500 tools", "too-many-tools", "limit of 10000 tools"),
        list("A list with no last page", "endless-pages", "limit of 1000 pages"),
        list("A definition of 300 KB", "huge-definition", "limit of 256 KiB"),
        Case::new("60 sessions at once on a `per-session` server", sessions)
            .with_unruly(json!({"instances": "per-session"})),
        Case::new("1,000 rules that match nothing, then 3,000", stray_rules).given(|home| {
            home.add_server("wide", "/modern/500");
            Ok(())
        }),
        Case::new("`timeoutMs` is edited during a call to a child with a port", edit_during_a_call)
            .given(|home| {
                add_unruly(home, &["usual", "--port", &free_port()?.to_string()], &json!({}))
            }),
        Case::new("A call to a one-at-a-time child times out while five wait", busy_child)
            .with_unruly(json!({"timeoutMs": 2000})),
    ]
}

async fn yes(stage: &mut Stage) -> Result<String> {
    let usual = stage.others_time(3).await?;
    stage.home.servers.insert("unruly".into(), json!({"command": "yes"}));
    stage.home.write_config(&Map::new())?;
    until("the server", async || Ok(stage.admin("/mcp/status").await?.contains("unruly"))).await?;
    judge_flood(stage, usual).await
}

async fn flooding_child(stage: &mut Stage, with: &str) -> Result<String> {
    let usual = stage.others_time(3).await?;
    let call = stage.greedy(Way::Modern).call_noisily("unruly__flood", &json!({"with": with}));
    let _call = tokio::spawn(async move { answer(&call).await });
    judge_flood(stage, usual).await
}

async fn judge_flood(stage: &mut Stage, usual: f64) -> Result<String> {
    sleep(Duration::from_secs(1)).await;
    let ratio = stage.others_time(5).await? / usual;
    ensure!(ratio <= 2.0 * stage.slack, "the other agent's calls take {ratio:.1} times as long");
    expect(&stage.admin("/api/servers/unruly").await?.to_lowercase(), "flood")?;
    Ok(format!("others take {ratio:.1} times as long; its page says so"))
}

async fn bad_list(stage: &mut Stage, catalogue: &str, words: &str) -> Result<String> {
    add_unruly(&mut stage.home, &[catalogue], &json!({}))?;
    stage.home.write_config(&Map::new())?;
    until(words, async || Ok(stage.admin("/api/servers/unruly").await?.contains(words))).await?;
    Ok("its page names the limit".into())
}

async fn large_replies(stage: &mut Stage) -> Result<String> {
    let call = stage.call("modern__image", json!({"text": "a"}));
    let mut connections = try_join_all((0..40).map(|_| Connection::open(&call))).await?;
    let size = async |connection: &mut Connection<'_>| {
        let said = answer_on(connection, &call).await?;
        // One that comes when the agent's share is full is refused before it is sent.
        ensure!(said.len() > 10_000_000 || said.starts_with("429"), "got {said:.200}");
        Ok(said.len())
    };
    let sizes = try_join_all(connections.iter_mut().map(size)).await?;
    Ok(format!("{} MB arrive, and no reply is lost", sizes.iter().sum::<usize>() / 1_000_000))
}

async fn sessions(stage: &mut Stage) -> Result<String> {
    let before = stage.hub.process.children()?;
    let call = stage.greedy(Way::Legacy).call_with("unruly__sleep", json!({"ms": 300}), "");
    let mut sessions = try_join_all((0..60).map(|_| Connection::open(&call))).await?;
    let calls = try_join_all(sessions.iter_mut().map(|session| answer_on(session, &call)));
    let (mut calls, mut most) = (Box::pin(calls), 0);
    let answers = loop {
        most = most.max(stage.hub.process.children()?.saturating_sub(before));
        if let Ok(answers) = tokio::time::timeout(Duration::from_millis(50), &mut calls).await {
            break answers?;
        }
    };
    ensure!(most <= 16, "{most} children ran at once");
    let served = answers.iter().filter(|answer| answer.contains("slept")).count();
    ensure!(served >= 16, "only {served} calls were served");
    Ok(format!("at most {most} children; {served} served"))
}

async fn stray_rules(stage: &mut Stage) -> Result<String> {
    let mut costs = Vec::new();
    for count in [1000, 3000] {
        let mut rules: Vec<_> = (0..count).map(|n| format!("mcp__wide__tool_{n}x")).collect();
        // This one does match, and so shows when the file is in effect.
        let hidden = format!("wide__tool_{}", count / 10);
        rules.push(format!("mcp__{hidden}"));
        let file = stage.home.path().join("agents/greedy/agent.yaml");
        fs::write(file, json!({"tools": {"deny": rules}}).to_string())?;
        let list = stage.greedy(Way::Modern).list("");
        until("the rules", async || Ok(!answer(&list).await?.contains(&hidden))).await?;
        let mut times = Vec::new();
        for _ in 0..7 {
            let start = Instant::now();
            expect(&stage.admin("/api/grid").await?, "wide__tool_1")?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        costs.push(median(times));
    }
    let said = format!("the grid takes {:.0} ms, then {:.0} ms", costs[0], costs[1]);
    ensure!(costs[1] <= 5.0 * costs[0] && costs[1] <= 500.0 * stage.slack, "{said}");
    Ok(said)
}

async fn edit_during_a_call(stage: &mut Stage) -> Result<String> {
    let ledger = stage.ledger("began");
    let long = stage.call("unruly__sleep", json!({"ms": 4000, "ledger": ledger}));
    let short = stage.call("unruly__sleep", json!({}));
    let later = async {
        until("the call", async || Ok(ledger.exists())).await?;
        stage.home.servers["unruly"]["timeoutMs"] = Value::from(45_000);
        stage.home.write_config(&Map::new())?;
        let call = async |n| {
            sleep(Duration::from_millis(100) * n).await;
            answer(&short).await
        };
        try_join_all((0..30).map(call)).await
    };
    let (long, later) = tokio::try_join!(answer(&long), later)?;
    later.iter().chain([&long]).try_for_each(|answer| expect(answer, "slept"))?;
    Ok("all 31 calls succeed".into())
}

async fn busy_child(stage: &mut Stage) -> Result<String> {
    let [first, later] = ["first", "later"].map(|name| stage.ledger(name));
    let long = stage.call("unruly__sleep", json!({"ms": 8000, "ledger": first}));
    let short = stage.call("unruly__sleep", json!({"ledger": later}));
    let waiting = async {
        until("the call", async || Ok(first.exists())).await?;
        let call = async |n| {
            sleep(Duration::from_millis(300) * n).await;
            answer(&short).await
        };
        try_join_all((1..=5).map(call)).await
    };
    let (long, waiting) = tokio::try_join!(answer(&long), waiting)?;
    expect(&long, "did not answer")?;
    sleep(Duration::from_secs(9)).await;
    let ran = fs::read_to_string(later).unwrap_or_default().lines().count();
    let answered = waiting.iter().filter(|answer| answer.contains("slept")).count();
    ensure!(ran == answered, "{ran} calls ran, and {answered} were answered");
    Ok("none runs unanswered".into())
}
