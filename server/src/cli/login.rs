//! `somahub open`, `login` and `logout`: the verbs that involve a browser.

use std::{
    env,
    io::{self, IsTerminal},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::Args;
use somahub_api::{Admin, LoggedIn, Login, LoginRedirect, LoginStarted};
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};

use super::output::Output;

const PATIENCE: Duration = Duration::from_secs(600);
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Whose login, to which server.
#[derive(Args)]
pub(super) struct Account {
    server: String,
    /// The agent whose login it is, for a server with `instances: per-agent`
    #[arg(long)]
    agent: Option<String>,
}

pub(super) async fn open(admin: &dyn Admin, out: Output, print_only: bool) -> Result<()> {
    let link = admin.login_link().await?;
    out.done(&link, link.url.clone())?;
    if !print_only && !out.json {
        launch_browser(&link.url);
    }
    Ok(())
}

pub(super) async fn login(admin: &dyn Admin, out: Output, account: Account) -> Result<()> {
    let Account { server, agent } = account;
    let started = admin.start_login(server.clone(), Login { agent }).await?;
    eprintln!(
        "Log in to {server} at:\n\n    {}\n\nIf that browser cannot reach the hub, it ends on an \
         error page. Paste that page's address here.",
        super::printable(&started.url)
    );
    launch_browser(&started.url);

    let finished = async {
        tokio::select! {
            Ok(url) = pasted_line() => Ok(admin.finish_login(LoginRedirect { url }).await?),
            arrived = arrival(admin, &started) => arrived,
        }
    };
    let account =
        timeout(PATIENCE, finished).await.ok().context("the login was not finished in time")??;
    out.done(&account, format!("Logged in to {server}."))
}

pub(super) async fn logout(admin: &dyn Admin, out: Output, account: Account) -> Result<()> {
    let Account { server, agent } = account;
    let done = admin.drop_login(server.clone(), Login { agent }).await?;
    out.done(&done, format!("Dropped the login to {server}."))
}

/// Waits until the browser has brought this login to the hub.
async fn arrival(admin: &dyn Admin, started: &LoginStarted) -> Result<LoggedIn> {
    loop {
        if let Some(account) = admin.login_outcome(started.clone()).await? {
            return Ok(account);
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// The first line of stdin that has text. A plain thread reads it, so that exit need not wait for one.
fn pasted_line() -> oneshot::Receiver<String> {
    let (sender, line) = oneshot::channel();
    thread::spawn(move || {
        let mut lines = io::stdin().lines().map_while(Result::ok);
        lines.find(|line| !line.trim().is_empty()).map(|line| sender.send(line.trim().to_owned()))
    });
    line
}

/// Best effort, and only for a person at a desktop: the URL is printed too.
fn launch_browser(url: &str) {
    let on_display = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| env::var_os(name).is_some());
    let opener =
        if cfg!(target_os = "macos") { Some("open") } else { on_display.then_some("xdg-open") };
    if let Some(opener) = opener.filter(|_| io::stderr().is_terminal()) {
        let mut command = Command::new(opener);
        command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        if let Err(error) = command.spawn() {
            eprintln!("No browser was opened ({opener}: {error}).");
        }
    }
}
