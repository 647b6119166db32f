//! A hub process, and HTTP requests to it.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::ExitStatus,
};

use reqwest::{Client, ClientBuilder, Method, RequestBuilder, redirect::Policy};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use super::{Home, in_time, until};

pub(crate) struct RunningHub {
    pub(crate) url: String,
    process: Child,
    stdout: Lines<BufReader<ChildStdout>>,
    admin_token_file: PathBuf,
    log: PathBuf,
    http: Client,
}

/// A client that shows redirects, and trusts no certificate until given one.
pub(crate) fn http() -> ClientBuilder {
    somahub_kit::net::crypto().install_default().ok();
    Client::builder().no_proxy().redirect(Policy::none()).tls_certs_only([])
}

impl RunningHub {
    pub(crate) async fn start(home: &Home, arguments: &[&str]) -> Self {
        Self::spawn(home, home.command(arguments)).await
    }

    pub(crate) async fn spawn(home: &Home, mut command: Command) -> Self {
        let log = home.beside("hub.log");
        command.env("SOMAHUB_LOG", "trace").stderr(File::create(&log).unwrap());
        let mut process = command.spawn().unwrap();
        let stdout = BufReader::new(process.stdout.take().unwrap()).lines();
        let (admin_token_file, http) = (home.path("admin.token"), http().build().unwrap());
        let mut hub = Self { url: String::new(), process, stdout, admin_token_file, log, http };
        hub.url = hub.printed("somahub is listening on ").await;
        hub
    }

    /// The rest of the next line of stdout, which must start with `prefix`.
    pub(crate) async fn printed(&mut self, prefix: &str) -> String {
        let line = in_time(prefix, self.stdout.next_line()).await.unwrap().unwrap_or_default();
        let rest = line.strip_prefix(prefix);
        rest.unwrap_or_else(|| panic!("the hub printed `{line}` and:\n{}", self.log())).to_owned()
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub(crate) fn port(&self) -> &str {
        self.url.rsplit(':').next().unwrap()
    }

    pub(crate) fn admin_token(&self) -> String {
        fs::read_to_string(&self.admin_token_file).unwrap().trim().to_owned()
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    pub(crate) fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub(crate) fn post(&self, path: &str, body: &Value) -> RequestBuilder {
        self.request(Method::POST, path).json(body)
    }

    /// The body of an admin route.
    pub(crate) async fn read(&self, path: &str) -> String {
        let response = self.get(path).bearer_auth(self.admin_token()).send().await.unwrap();
        assert_eq!(response.status(), 200, "{path}");
        response.text().await.unwrap()
    }

    pub(crate) async fn read_json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path).await).unwrap()
    }

    pub(crate) async fn server_becomes(&self, server: &str, state: &str) {
        until(state, async || {
            (self.read_json("/mcp/status").await["servers"][server]["state"] == state).then_some(())
        })
        .await;
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_raw(self.process.id().unwrap().cast_signed()).unwrap()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub(crate) async fn exit(&mut self) -> ExitStatus {
        in_time("the hub's exit", self.process.wait()).await.unwrap()
    }

    pub(crate) async fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert!(self.exit().await.success(), "{}", self.log());
    }
}
