//! What a case is played on: a hub with the agents `greedy` and `other`, and ways to try it.

use std::{env, path::PathBuf, time::Duration};

use anyhow::{Context as _, Result, ensure};
use futures_util::{StreamExt as _, future::LocalBoxFuture, stream::FuturesUnordered};
use http_body_util::BodyExt as _;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::{Instant, sleep};

use super::bystander::Bystander;
use crate::{
    Rig,
    hub::{Home, Hub},
    load::{Connection, median},
    traffic::{Traffic, Way},
};

/// Past this much private memory, the system refuses the hub any more.
const MEMORY_CAP: &str = "ulimit -d 1048576;";
/// For something that the hub should do without delay.
const PATIENCE: Duration = Duration::from_secs(60);

type SetUp = Box<dyn Fn(&mut Home) -> Result<()>>;
type Play = Box<dyn Fn(&mut Stage) -> LocalBoxFuture<'_, Result<String>>>;

pub(super) struct Case {
    pub(super) what: &'static str,
    /// The most that the hub's resident memory may grow.
    pub(super) megabytes: f64,
    set_up: SetUp,
    /// Says what happened, or fails if that is not what the manual says.
    pub(super) play: Play,
}

impl Case {
    pub(super) fn new(
        what: &'static str,
        play: impl AsyncFn(&mut Stage) -> Result<String> + Copy + 'static,
    ) -> Self {
        let play: Play = Box::new(move |stage| Box::pin(async move { play(stage).await }));
        Self { what, megabytes: 120.0, set_up: Box::new(|_| Ok(())), play }
    }

    pub(super) fn within(self, megabytes: f64) -> Self {
        Self { megabytes, ..self }
    }

    pub(super) fn given(self, set_up: impl Fn(&mut Home) -> Result<()> + 'static) -> Self {
        Self { set_up: Box::new(set_up), ..self }
    }

    /// The server `unruly`, with these keys added to its entry.
    pub(super) fn with_unruly(self, keys: Value) -> Self {
        self.given(move |home| add_unruly(home, &["usual"], &keys))
    }
}

pub(super) fn add_unruly(home: &mut Home, arguments: &[&str], keys: &Value) -> Result<()> {
    let mut entry = keys.clone();
    entry["command"] = json!(env::current_exe()?);
    entry["args"] = json!([&["--unruly"], arguments].concat());
    home.servers.insert("unruly".into(), entry);
    Ok(())
}

pub(super) struct Stage {
    pub(super) hub: Hub,
    pub(super) home: Home,
    /// What the bounds on time are multiplied by.
    pub(super) slack: f64,
    token: String,
    ledgers: TempDir,
    memory_before: f64,
    bystander: Option<Bystander>,
    measured: Option<Measured>,
}

/// In MB and milliseconds.
#[derive(Clone, Copy)]
pub(super) struct Measured {
    pub(super) peak: f64,
    pub(super) growth: f64,
    pub(super) median: f64,
    pub(super) slowest: f64,
}

impl Stage {
    pub(super) async fn open(rig: &Rig, case: &Case, slack: f64) -> Result<Self> {
        let mut home = Home::new(rig)?;
        home.limits = MEMORY_CAP.into();
        home.add_server("modern", "/modern/4");
        home.add_hung_server("hung");
        ["greedy", "other"].into_iter().try_for_each(|agent| home.add_agent(agent, ""))?;
        (case.set_up)(&mut home)?;
        let hub = home.serve().await?;
        let (token, other) = (home.agent_token("greedy")?, home.agent_token("other")?);
        let other = home.traffic(&hub, Way::Modern, "/mcp", &other).call("modern__echo");
        let bystander = Some(Bystander::start(other)?);
        let memory_before = hub.process.memory()?;
        Ok(Self {
            hub,
            home,
            slack,
            token,
            ledgers: TempDir::new()?,
            memory_before,
            bystander,
            measured: None,
        })
    }

    pub(super) fn token(&self) -> &str {
        &self.token
    }

    /// A file in which a child notes the calls that it runs. It cannot see the hub's home.
    pub(super) fn ledger(&self, name: &str) -> PathBuf {
        self.ledgers.path().join(name)
    }

    pub(super) fn greedy(&self, way: Way) -> Traffic {
        let path = if way == Way::Functions { "/v1/tool-calls" } else { "/mcp" };
        self.home.traffic(&self.hub, way, path, &self.token)
    }

    pub(super) fn call(&self, tool: &str, arguments: Value) -> Traffic {
        self.greedy(Way::Modern).call_with(tool, arguments, "")
    }

    pub(super) async fn admin(&self, path: &str) -> Result<String> {
        answer(&self.home.traffic(&self.hub, Way::Get, path, &self.home.admin_token()?)).await
    }

    /// The median time of the other agent's calls over the next seconds.
    pub(super) async fn others_time(&mut self, seconds: u64) -> Result<f64> {
        let bystander = self.bystander.as_mut().context("the other agent has left")?;
        let times = bystander.watch(Duration::from_secs(seconds)).await;
        ensure!(!times.is_empty(), "the other agent got no answer for {seconds} s");
        Ok(median(times))
    }

    /// Ends the other agent's calls, so a case that stops the hub calls this first.
    pub(super) async fn measure(&mut self) -> Result<Measured> {
        if let Some(bystander) = self.bystander.take() {
            let times = bystander.finish().await?;
            let (peak, slowest) = (self.hub.process.peak_memory()?, times.iter().copied());
            let slowest = slowest.fold(0.0, f64::max);
            let growth = peak - self.memory_before;
            self.measured = Some(Measured { peak, growth, slowest, median: median(times) });
        }
        self.measured.context("nothing could be measured")
    }

    /// Calls to the hung server would hold up an orderly end.
    pub(super) fn close(self) {
        _ = self.hub.process.kill();
    }
}

/// The status and body of the reply, or how the connection broke.
pub(super) async fn answer(traffic: &Traffic) -> Result<String> {
    answer_on(&mut Connection::open(traffic).await?, traffic).await
}

pub(super) async fn answer_on(connection: &mut Connection<'_>, call: &Traffic) -> Result<String> {
    answer_with(connection, call, 0).await
}

async fn answer_with(
    connection: &mut Connection<'_>,
    call: &Traffic,
    serial: u64,
) -> Result<String> {
    let reply = async {
        let (head, body) = connection.begin(call.request(serial)?).await?.into_parts();
        let body = body.collect().await?.to_bytes();
        anyhow::Ok(format!("{} {}", head.status.as_u16(), String::from_utf8_lossy(&body)))
    };
    Ok(reply.await.unwrap_or_else(|error| format!("broken: {error}")))
}

pub(super) fn expect(text: &str, words: &str) -> Result<()> {
    ensure!(text.contains(words), "expected `{words}` in: {text:.200}");
    Ok(())
}

/// Sends `count` requests that the hub cannot finish, until all but `room` are refused with `words`.
pub(super) async fn crowd(call: &Traffic, count: u32, room: u32, words: &str) -> Result<String> {
    let send = async |n| {
        sleep(Duration::from_millis(2) * n).await;
        answer_with(&mut Connection::open(call).await?, call, n.into()).await
    };
    let mut answers: FuturesUnordered<_> = (0..count).map(send).collect();
    for refused in 0..count - room {
        let next = tokio::time::timeout(PATIENCE, answers.next()).await;
        let answer =
            next.ok().flatten().with_context(|| format!("only {refused} were refused"))??;
        // A client that is still writing may find the connection closed before it reads why.
        if !answer.starts_with("broken") || call.size() < 1 << 20 {
            expect(&answer, words)?;
        }
    }
    Ok(format!("{} refused", count - room))
}

pub(super) async fn until(what: &str, mut holds: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let end = Instant::now() + PATIENCE;
    while !holds().await? {
        ensure!(Instant::now() < end, "waited in vain for {what}");
        sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}
