//! Which hub the bridge calls, and with whose token.

use std::{
    env, fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use rustls::ClientConfig;
use somahub_config::Home;
use somahub_gateway::{self as gateway, ConduitError, Hook, Remote, Settings};
use somahub_policy::{AgentName, ServerName};
use tempfile::NamedTempFile;

use crate::{cli::Failed, local, trust};

pub(super) struct Target {
    /// `None` trusts the system's authorities.
    tls: Option<Hook<ClientConfig>>,
    token: String,
    path: String,
    place: Place,
}

enum Place {
    Here { home: Home, token_file: PathBuf },
    Elsewhere { url: String },
}

impl Target {
    pub(super) fn find(
        home: Home,
        agent: Option<AgentName>,
        server: Option<ServerName>,
    ) -> Result<Self> {
        let path = server.map_or("/mcp".into(), |name| format!("/mcp/servers/{name}"));
        if let Some(url) = variable("SOMAHUB_URL") {
            return Self::elsewhere(&url, path);
        }
        let agent = agent.context("name the agent with --agent, or a hub with SOMAHUB_URL")?;
        let token_file = home.bridge_token_file(&agent);
        let token = match fs::read_to_string(&token_file) {
            Err(error) if error.kind() == ErrorKind::NotFound => issue(&home, &agent, &token_file)?,
            kept => kept.with_context(|| format!("cannot read {}", token_file.display()))?,
        };
        let tls = Some(Hook(Arc::new(local::tls(&home)?)));
        Ok(Self {
            tls,
            token: token.trim().to_owned(),
            path,
            place: Place::Here { home, token_file },
        })
    }

    fn elsewhere(url: &str, path: String) -> Result<Self> {
        let token = variable("SOMAHUB_TOKEN").context("SOMAHUB_URL needs SOMAHUB_TOKEN too")?;
        let url = url.trim_end_matches('/').trim_end_matches("/mcp").to_owned();
        let scheme =
            reqwest::Url::parse(&url).map(|url| url.scheme().to_owned()).unwrap_or_default();
        ensure!(scheme == "http" || scheme == "https", "SOMAHUB_URL is not an http or https URL");
        let tls = variable("SOMAHUB_CERT").map(|file| trust::only(file.into())).transpose()?;
        let tls = tls.map(|tls| Hook(Arc::new(tls)));
        Ok(Self { tls, token, path, place: Place::Elsewhere { url } })
    }

    /// How to reach the hub as of now: after a restart it may have another port.
    pub(super) fn settings(&self) -> Result<Settings, ConduitError> {
        let hub = match &self.place {
            Place::Here { home, .. } => local::running_url(home)
                .map_err(|absent| ConduitError::Unreachable(absent.to_string()))?,
            Place::Elsewhere { url } => url.clone(),
        };
        let headers = vec![("Authorization".into(), format!("Bearer {}", self.token))];
        let target = gateway::Target::Http(Remote { url: hub + &self.path, headers });
        Ok(Settings {
            tls: self.tls.clone(),
            uses_proxy: matches!(self.place, Place::Elsewhere { .. }),
            ..Settings::new(somahub_hub::NAME, target)
        })
    }

    /// A refused token is not replaced unasked, or revoking it would mean nothing.
    pub(super) fn how_to_renew_token(&self) -> String {
        match &self.place {
            Place::Here { token_file, .. } => {
                format!("delete {} and start this server again", token_file.display())
            }
            Place::Elsewhere { .. } => "set SOMAHUB_TOKEN to a new agent token".to_owned(),
        }
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Another process makes the token, so that this one never holds the admin's.
fn issue(home: &Home, agent: &AgentName, file: &Path) -> Result<String> {
    let mut command = Command::new(env::current_exe()?);
    command.arg("--home").arg(home.root());
    command.args(["agent", "token", "--label", "somahub connect", "--", agent]);
    let issued = command.stderr(Stdio::inherit()).output()?;
    Failed::unless(issued.status.success())?;

    let keep = || -> Result<()> {
        let mut private = NamedTempFile::new_in(home.agent_dir(agent))?;
        private.write_all(&issued.stdout)?;
        Ok(private.persist(file).map(drop)?)
    };
    keep().with_context(|| format!("cannot write {}", file.display()))?;
    Ok(String::from_utf8(issued.stdout)?)
}
