//! The hub under test, in a throw-away home, with authentication, policy and audit on as always.

use std::{
    env, fs,
    io::{BufRead as _, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, Result, bail, ensure};
use rustls::{ClientConfig, RootCertStore};
use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tokio::time;

use crate::{
    Rig,
    load::Connection,
    process::{Process, free_port},
    traffic::{Traffic, Way},
};

/// Rules for every agent, so that each has a view of its own.
const RULES: &str = "tools:\n  deny: [mcp__modern__tool_7, mcp__modern__tool_70, exec]\n";

pub(crate) struct Home {
    binary: PathBuf,
    upstream_port: u16,
    pub(crate) servers: Map<String, Value>,
    /// The rest of `config.yaml`.
    pub(crate) sections: Value,
    /// Shell commands that set the hub's limits, each ending in a semicolon.
    pub(crate) limits: String,
    /// The hub then logs in detail, to a pipe that is never read.
    pub(crate) leaves_log_unread: bool,
    /// How to reach a hub that has a certificate.
    pub(crate) tls: Option<ClientConfig>,
    folder: TempDir,
}

pub(crate) struct Hub {
    pub(crate) process: Process,
    pub(crate) port: u16,
}

impl Home {
    pub(crate) fn new(rig: &Rig) -> Result<Self> {
        Self::within(rig, &env::temp_dir())
    }

    pub(crate) fn within(rig: &Rig, parent: &Path) -> Result<Self> {
        let (binary, upstream_port) = (rig.hub_binary.clone(), rig.upstream_port);
        Ok(Self {
            binary,
            upstream_port,
            servers: Map::new(),
            sections: json!({}),
            limits: String::new(),
            leaves_log_unread: false,
            tls: None,
            folder: TempDir::new_in(parent)?,
        })
    }

    pub(crate) fn add_server(&mut self, name: &str, path: &str) {
        let url = format!("http://127.0.0.1:{}{path}", self.upstream_port);
        self.servers.insert(name.into(), json!({"url": url, "supportsParallelToolCalls": true}));
    }

    /// It takes one call at a time, and answers none.
    pub(crate) fn add_hung_server(&mut self, name: &str) {
        let url = format!("http://127.0.0.1:{}/hung/4", self.upstream_port);
        self.servers.insert(name.into(), json!({"url": url}));
    }

    /// Gives the hub a self-signed certificate.
    pub(crate) fn use_tls(&mut self) -> Result<()> {
        let made = rcgen::generate_simple_self_signed(["localhost".into()])?;
        let (cert, key) = (self.path().join("cert.pem"), self.path().join("key.pem"));
        fs::write(&cert, made.cert.pem())?;
        fs::write(&key, made.signing_key.serialize_pem())?;
        self.sections["server"] =
            json!({"tls": {"cert": cert, "key": key, "publicHost": "localhost"}});
        let mut roots = RootCertStore::empty();
        roots.add(made.cert.der().clone())?;
        let client = ClientConfig::builder_with_provider(somahub_kit::net::crypto().into())
            .with_safe_default_protocol_versions()?;
        self.tls = Some(client.with_root_certificates(roots).with_no_client_auth());
        Ok(())
    }

    /// Over TLS, if the hub has it.
    pub(crate) fn traffic(&self, hub: &Hub, way: Way, path: &str, token: &str) -> Traffic {
        let mut traffic = Traffic::new(hub.port, way, path, token);
        traffic.tls = self.tls.clone().map(|config| Arc::new(config).into());
        traffic
    }

    /// Shows or hides a tool, as the window does.
    pub(crate) async fn click(
        &self,
        hub: &Hub,
        agent: &str,
        tool: &str,
        visible: bool,
    ) -> Result<()> {
        let path = format!("/agents/{agent}/tools/toggle");
        let route = Traffic::new(hub.port, Way::Post, &path, &self.admin_token()?);
        let click = route.post(&json!({"names": [tool], "visible": visible}));
        Connection::open(&click).await?.exchange(0).await.map(drop)
    }

    pub(crate) fn add_stdio_server(&mut self, name: &str) -> Result<()> {
        let entry = json!({"command": env::current_exe()?, "args": ["--stdio-upstream"],
                           "supportsParallelToolCalls": true});
        self.servers.insert(name.into(), entry);
        Ok(())
    }

    pub(crate) fn add_agent(&self, name: &str, more_rules: &str) -> Result<()> {
        let folder = self.path().join("agents").join(name);
        fs::create_dir_all(&folder)?;
        Ok(fs::write(folder.join("agent.yaml"), format!("{RULES}{more_rules}"))?)
    }

    pub(crate) fn agent_token(&self, name: &str) -> Result<String> {
        Ok(self.run(&["agent", "token", name])?.trim().to_owned())
    }

    pub(crate) fn admin_token(&self) -> Result<String> {
        Ok(fs::read_to_string(self.path().join("admin.token"))?.trim().to_owned())
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.arg("--home").arg(self.path()).args(arguments).env("SOMAHUB_LOG", "error");
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Result<String> {
        let output = self.command(arguments).stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "somahub {arguments:?} ended with {}", output.status);
        Ok(String::from_utf8(output.stdout)?)
    }

    /// `overrides` are keys for every server.
    pub(crate) fn write_config(&self, overrides: &Map<String, Value>) -> Result<()> {
        let mut servers = self.servers.clone();
        for entry in servers.values_mut().filter_map(Value::as_object_mut) {
            entry.extend(overrides.clone());
        }
        let mut config = self.sections.clone();
        config["mcp"] = json!({"servers": servers});
        let (path, text) = (self.path().join("config.yaml"), format!("{config:#}"));
        if fs::read_to_string(&path).ok().as_ref() != Some(&text) {
            fs::write(path, text)?;
        }
        Ok(())
    }

    /// The audit's calls, as NDJSON lines.
    pub(crate) fn audit(&self, mut each: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let mut export = self.command(&["audit", "export"]).stdout(Stdio::piped()).spawn()?;
        for line in BufReader::new(export.stdout.take().context("no output")?).lines() {
            each(&line?)?;
        }
        ensure!(export.wait()?.success(), "the export failed");
        Ok(())
    }

    /// Returns as soon as the port is open.
    pub(crate) async fn launch(&self) -> Result<Hub> {
        self.write_config(&Map::new())?;
        let port = free_port()?;
        let serve = self.command(&["serve", "--port", &port.to_string()]);
        let mut command = Command::new("sh");
        command.arg("-ec").arg(format!(r#"{} exec "$0" "$@""#, self.limits));
        command.arg(serve.get_program()).args(serve.get_args()).env("SOMAHUB_LOG", "error");
        if self.leaves_log_unread {
            command.env("SOMAHUB_LOG", "debug").stderr(Stdio::piped());
        }
        Ok(Hub { process: Process::listening(command.stdout(Stdio::null()), port).await?, port })
    }

    /// Returns once every server is connected.
    pub(crate) async fn serve(&self) -> Result<Hub> {
        let hub = self.launch().await?;
        let status = self.traffic(&hub, Way::Get, "/mcp/status", &self.admin_token()?);
        let mut connection = Connection::open(&status).await?;
        for _ in 0..600 {
            let reply: Value = serde_json::from_slice(&connection.exchange(0).await?)?;
            let connected = |name: &String| reply["servers"][name]["state"] == "connected";
            if self.servers.keys().all(connected) {
                return Ok(hub);
            }
            time::sleep(Duration::from_millis(100)).await;
        }
        bail!("the hub did not connect to its servers within a minute")
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }
}
