//! Fits found servers into a home: each gets a free name, and none is added twice.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fmt,
    path::{Path, PathBuf},
};

use somahub_policy::ServerName;
use url::Url;

use super::{Draft, Found, Secrets, SkipReason, Skipped, extract_secrets};
use crate::{
    Auth, Cause, Config, Env, Http, Server, ServerEntry, Transport, env::REFERENCE, yaml::render,
};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub servers: Vec<NewServer>,
    pub skipped: Vec<Skipped>,
}

/// A server that is ready to be tried, and saved.
#[derive(Clone, PartialEq)]
pub struct NewServer {
    pub name: ServerName,
    /// The name in the source.
    pub source_name: String,
    /// Its place among what was found, for [`Found::pick`].
    pub position: usize,
    /// With `${VAR}` where the secrets were.
    pub entry: ServerEntry,
    /// For the env file.
    pub secrets: Secrets,
    /// What the operator should know, such as a variable that is not set.
    pub notes: Vec<String>,
    home: PathBuf,
}

impl NewServer {
    /// The settings that the entry will have once it is saved.
    pub fn server(&self) -> Result<Server, Cause> {
        self.entry.clone().resolve(&self.home)
    }

    /// The entry as it will be written.
    pub fn yaml(&self) -> String {
        render::document(&self.entry.to_json())
    }

    fn new(name: ServerName, draft: Draft, env: &Env, home: &Path) -> Self {
        let Draft { name: source_name, mut entry, mut notes } = draft;
        let (secrets, on_secrets) = extract_secrets(&name, &mut entry, env, HashSet::new());
        notes.extend(on_secrets);
        let unset: BTreeSet<_> = (entry.templates())
            .flat_map(|text| REFERENCE.captures_iter(text))
            .filter(|found| found.get(2).is_none())
            .map(|found| found[1].to_owned())
            .filter(|name| env.get(name).is_none() && !secrets.contains_key(name))
            .collect();
        notes.extend(unset.iter().map(|name| format!("Set {name} in somahub.env.")));
        Self { name, source_name, position: 0, entry, secrets, notes, home: home.to_owned() }
    }
}

impl fmt::Debug for NewServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("NewServer");
        fields
            .field("name", &self.name)
            .field("secrets", &self.secrets.keys())
            .finish_non_exhaustive()
    }
}

impl Found {
    pub fn plan(self, config: &Config, env: &Env) -> Plan {
        self.plan_for(config, env, None)
    }

    /// Like [`Found::plan`], for a hub that runs at `hub_url`, wherever its config says.
    pub fn plan_for(self, config: &Config, env: &Env, hub_url: Option<&str>) -> Plan {
        let mut plan = Plan { servers: Vec::new(), skipped: self.skipped };
        let mut env = env.clone();
        let mut names: BTreeSet<_> = config.server_names().map(String::from).collect();
        let servers = config.servers.iter();
        let mut present: BTreeMap<_, _> =
            servers.map(|(name, s)| (identity(s, &env), name.clone())).collect();

        for (position, draft) in self.drafts.into_iter().enumerate() {
            let admitted =
                draft.entry.clone().resolve(config.folder()).map_err(SkipReason::Unusable);
            let admitted = admitted.and_then(|server| {
                let identity = identity(&server, &env);
                match present.get(&identity) {
                    _ if is_the_hub(&server.transport, config, hub_url) => Err(SkipReason::TheHub),
                    Some(name) => Err(SkipReason::Duplicate(name.clone())),
                    None => Ok(identity),
                }
            });
            match admitted {
                Ok(identity) => {
                    let name = free_name(&draft.name, &mut names);
                    present.insert(identity, name.clone());
                    let server = NewServer::new(name, draft, &env, config.folder());
                    env = env.with(server.secrets.clone());
                    plan.servers.push(NewServer { position, ..server });
                }
                Err(reason) => plan.skipped.push(Skipped { name: draft.name, reason }),
            }
        }
        plan
    }
}

fn free_name(wanted: &str, taken: &mut BTreeSet<String>) -> ServerName {
    let stem = ServerName::closest_to(wanted);
    let mut name = stem.clone();
    for number in 2.. {
        if taken.insert(name.to_string()) {
            break;
        }
        name = stem.numbered(number);
    }
    name
}

/// What makes two entries the same server: the same address or command, with the same credentials.
fn identity(server: &Server, env: &Env) -> Vec<String> {
    let fill = |text: &String| env.fill(text);
    let (words, named): (Vec<_>, _) = match &server.transport {
        Transport::Http(http) => {
            (vec![fill(&http.url).trim_end_matches('/').to_owned()], &http.headers)
        }
        Transport::Stdio(stdio) => {
            let words = [&stdio.command].into_iter().chain(&stdio.args).chain(&stdio.cwd);
            (words.map(fill).collect(), &stdio.env)
        }
    };
    let named: BTreeSet<_> =
        named.iter().map(|(name, value)| format!("{name}={}", fill(value))).collect();
    let client = match &server.transport {
        Transport::Http(Http { auth: Some(Auth::Oauth(oauth)), .. }) => oauth.client_id.as_ref(),
        _ => None,
    };
    words.into_iter().chain(named).chain(client.map(fill)).collect()
}

fn is_the_hub(transport: &Transport, config: &Config, hub_url: Option<&str>) -> bool {
    let urls = match transport {
        Transport::Stdio(stdio) if Path::new(&stdio.command).ends_with("somahub") => return true,
        // A bridge such as mcp-remote has the URL among its arguments.
        Transport::Stdio(stdio) => &stdio.args[..],
        Transport::Http(http) => std::slice::from_ref(&http.url),
    };
    let listener = &config.server;
    let running = hub_url.and_then(|url| Url::parse(url).ok());
    let ports = [Some(listener.port), running.as_ref().and_then(Url::port)];
    let public_host = listener.tls.as_ref().and_then(|tls| tls.public_host.as_deref());
    let hosts =
        ["127.0.0.1", "localhost", "[::1]", &listener.host, public_host.unwrap_or_default()];

    urls.iter().filter_map(|url| Url::parse(url).ok()).any(|url| {
        let is_direct = url.host_str().is_some_and(|host| hosts.contains(&host))
            && url.port_or_known_default().is_some_and(|port| ports.contains(&Some(port)));
        let is_below = |base: &Url| {
            url.as_str().starts_with(&format!("{}/mcp", base.as_str().trim_end_matches('/')))
        };
        is_direct || listener.public_url.iter().chain(&running).any(is_below)
    })
}
