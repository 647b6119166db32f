//! Following the audit, and what the hub says when it cannot write it.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use crate::{
    access::status,
    support::{Agent, ERAS, Home, RunningHub, assert_mentions, in_time, until},
};

struct Follower {
    _process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Follower {
    fn start(home: &Home, more: &[&str]) -> Self {
        let mut command = home.command(&[&["audit", "export", "--follow"], more].concat());
        let mut process = command.stdin(Stdio::null()).spawn().unwrap();
        Self { lines: BufReader::new(process.stdout.take().unwrap()).lines(), _process: process }
    }

    /// The next row, which must be of this tool.
    async fn next(&mut self, tool: &str) -> Value {
        let line = in_time(tool, self.lines.next_line()).await.unwrap().unwrap();
        let row: Value = line.parse().unwrap();
        assert_eq!(row["tool"], tool, "{row}");
        row
    }
}

async fn connect(hub: &RunningHub, token: &str) -> Agent {
    Agent::over_http(&format!("{}/mcp", hub.url), token, ERAS[0]).await
}

#[tokio::test]
async fn a_follower_outlasts_the_hub_and_another_goes_on_from_its_cursor() {
    let (home, _mock) = Home::with_mock().await;
    let token = home.agent("ada", "ask: [mcp__mock__set]").await;
    let mut follower = Follower::start(&home, &[]);
    follower.next("token.issue").await;

    let mut hub = home.serve().await;
    hub.server_becomes("mock", "connected").await;
    let agent = connect(&hub, &token).await;
    let first = tokio::select! {
        _ = agent.call("mock__set", json!({})) => panic!("nobody approved it"),
        first = async {
            until("a card", async || hub.read_json("/api/inbox").await["approvals"].get(0).cloned()).await;
            agent.call("time_now", json!({})).await.unwrap();
            let first = follower.next("time_now").await;
            hub.signal(Signal::KILL);
            first
        } => first,
    };
    hub.exit().await;

    let hub = home.serve().await;
    let waited = follower.next("mcp__mock__set").await;
    assert_eq!(
        (&waited["outcome"], &waited["reason"]),
        (&json!("interrupted"), &json!("never-sent"))
    );
    connect(&hub, &token).await.call("mock__echo", json!({})).await.unwrap();
    let last = follower.next("mcp__mock__echo").await;

    let mut second = Follower::start(&home, &["--after", first["cursor"].as_str().unwrap()]);
    assert_eq!(
        [second.next("mcp__mock__set").await, second.next("mcp__mock__echo").await],
        [waited, last]
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn without_room_the_hub_says_so_and_still_reads_and_revokes() {
    use rustix::process::{Resource, Rlimit, prlimit};

    let home = Home::new();
    let token = home.agent("ada", "{}").await;
    let mut hub = home.serve().await;
    let agent = connect(&hub, &token).await;
    assert_eq!(status(hub.get("/ready")).await, 200);

    let limit = Rlimit { current: Some(40_000), maximum: None };
    prlimit(Some(hub.pid()), Resource::Fsize, limit).unwrap();
    let mut answered = 0;
    while agent.call("time_now", json!({})).await.is_ok() {
        answered += 1;
    }
    let ready = hub.get("/ready").send().await.unwrap();
    assert_eq!((ready.status().as_u16(), status(hub.get("/health")).await), (503, 503));
    assert_mentions(&ready.text().await.unwrap(), "cannot be written");
    for verb in ["check", "status"] {
        assert_mentions(&home.fails(&[verb]).await, "calls are refused");
    }
    assert_eq!(home.audit(&[]).await.len(), answered);
    assert_mentions(&home.ok(&["agent", "revoke", "ada"]).await, "Revoked 1 token");
    hub.signal(Signal::KILL);
    hub.exit().await;

    let hub = home.serve().await;
    assert_eq!(status(hub.get("/v1/tools").bearer_auth(token)).await, 401);
    assert_eq!(home.audit(&["--outcome", "ok"]).await.len(), answered);
    assert_eq!(home.audit(&["--changes", "--tool", "token.revoke"]).await.len(), 1);
}
