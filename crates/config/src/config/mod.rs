//! Loads `config.yaml`. A bad server entry parks that server alone; any other error fails the file.

pub(crate) mod listener;
pub(crate) mod sections;

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value as Json;
use somahub_policy::ServerName;

use crate::{
    Audit, Auth, Cause, Env, Exec, Feedback, Home, Http, Listener, Problem, Search, Server,
    ServerEntry, SkillSettings, Telemetry, Transport, Web,
    home::CONFIG_FILE,
    masks::Masks,
    secret, server, somora, text,
    yaml::{
        self, Entry, Node,
        de::{Reader, Stray},
    },
};

/// The settings of a somahub home.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(title = "somahub config.yaml")]
pub(crate) struct ConfigFile {
    server: Listener,
    mcp: Mcp,
    search: Search,
    audit: Audit,
    telemetry: Telemetry,
    feedback: Option<Feedback>,
    web: Option<Web>,
    exec: Option<Exec>,
    skills: SkillSettings,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Mcp {
    /// By name: 1 to 30 lowercase letters, digits and hyphens.
    #[schemars(with = "IndexMap<String, ServerEntry>")]
    servers: IndexMap<String, IgnoredAny>,
}

/// A loaded `config.yaml`. Paths in it are absolute; `${VAR}`s are left for [`Env::expand`].
#[derive(Clone, Default, PartialEq)]
pub struct Config {
    pub server: Listener,
    pub servers: IndexMap<ServerName, Server>,
    /// The entries that cannot be used, by their names as written.
    pub parked: IndexMap<String, Problem>,
    pub warnings: Vec<Problem>,
    pub search: Search,
    pub audit: Audit,
    pub telemetry: Telemetry,
    pub feedback: Option<Feedback>,
    pub web: Option<Web>,
    pub exec: Option<Exec>,
    pub skills: SkillSettings,
    pub(crate) file: PathBuf,
    /// The whole file, other programs' keys included.
    pub(crate) written: Json,
    /// The line and the content of every server's entry.
    entries: IndexMap<String, (usize, Json)>,
}

impl Home {
    /// A missing file is an error, so that an editor that moves it aside drops no server.
    pub fn config(&self) -> Result<Config, Problem> {
        let file = self.config_file();
        let missing = || Problem::unreadable(&file, &std::io::ErrorKind::NotFound.into());
        Config::parse(&self.read(CONFIG_FILE)?.ok_or_else(missing)?, &file)
    }
}

impl Config {
    /// Reads `source` as the content of `file`, whose folder is where relative paths start.
    pub fn parse(source: &str, file: &Path) -> Result<Self, Problem> {
        let mut config = yaml::parse(source)
            .and_then(|root| Self::from_tree(&root, file))
            .map_err(|problem| problem.in_file(file))?;
        for problem in config.warnings.iter_mut().chain(config.parked.values_mut()) {
            file.clone_into(&mut problem.file);
        }
        Ok(config)
    }

    fn from_tree(root: &Node, file: &Path) -> Result<Self, Problem> {
        let reader = Reader::new(stray_key);
        let sections: ConfigFile = reader.read(root, "")?;
        // A bare `web:` or `exec:` switches that toolset on with its defaults.
        let is_written = |key| root.entry(key).is_some();
        let mut config = Self {
            server: sections.server,
            search: sections.search,
            audit: sections.audit,
            telemetry: sections.telemetry,
            feedback: sections.feedback,
            web: sections.web.or_else(|| is_written("web").then(Web::default)),
            exec: sections.exec.or_else(|| is_written("exec").then(Exec::default)),
            skills: sections.skills,
            file: file.to_owned(),
            written: root.to_json(),
            ..Self::default()
        };
        config.settle().map_err(|cause| place(cause, root, "", 1))?;

        let entries = root.at(&["mcp", "servers"]).into_iter().flat_map(Node::entries);
        config.servers.reserve(sections.mcp.servers.len());
        entries.for_each(|entry| config.add_server(entry, &reader));
        config.warnings = reader.into_warnings();
        config.warnings.extend(somora::idle_keys(root));
        Ok(config)
    }

    fn add_server(&mut self, entry: &Entry, reader: &Reader) {
        let (path, line) = (format!("mcp.servers.{}", entry.name()), entry.key.line);
        let loaded = ServerName::parse(entry.name())
            .map_err(|error| {
                let rename = format!("call it `{}`", ServerName::closest_to(entry.name()));
                Cause::from(error).at(line).suggest(rename)
            })
            .and_then(|name| {
                let server = ServerEntry::read(&entry.value, &path, reader)?.resolve(self.folder());
                Ok((name, server.map_err(|cause| place(cause, &entry.value, &path, line))?))
            });
        self.entries.insert(entry.name().to_owned(), (line, server::as_written(&entry.value)));
        match loaded {
            Ok((name, server)) => drop(self.servers.insert(name, server)),
            Err(problem) => drop(self.parked.insert(entry.name().to_owned(), problem)),
        }
    }

    /// Checks what no single key can, and makes paths absolute.
    fn settle(&mut self) -> Result<(), Cause> {
        self.server.check()?;
        self.feedback.iter().try_for_each(Feedback::check)?;

        let home = self.folder().to_owned();
        let tls = self.server.tls.iter_mut().flat_map(|tls| [&mut tls.cert, &mut tls.key]);
        let granted = self.exec.iter_mut().flat_map(|exec| &mut exec.read_only);
        for path in tls.chain(granted).chain(&mut self.telemetry.file) {
            *path = text::resolve(&home, &path);
        }
        if let Some(model) =
            self.search.model.as_mut().filter(|model| model.starts_with(['~', '.']))
        {
            *model = text::resolve(&home, &model).display().to_string();
        }
        Ok(())
    }

    /// The name of every entry, the parked ones too, in the order of the file.
    pub fn server_names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// The entries with a mistake, but for those that are disabled and so trouble nobody.
    pub fn failing(&self) -> impl Iterator<Item = &str> {
        let is_enabled =
            |name: &&str| self.entry(name).is_none_or(|entry| entry["enabled"] != false);
        self.parked.keys().map(String::as_str).filter(is_enabled)
    }

    pub(crate) fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }

    pub(crate) fn entry(&self, server: &str) -> Option<&Json> {
        self.entries.get(server).map(|(_, entry)| entry)
    }

    /// The entries whose `agents` names this one, the parked ones too.
    pub fn servers_naming(&self, agent: &str) -> impl Iterator<Item = &str> {
        self.server_names().filter(move |server| {
            let names = self.entry(server).and_then(|entry| entry["agents"].as_array());
            names.is_some_and(|names| names.iter().any(|name| name == agent))
        })
    }

    /// Replaces the secrets that are written in a server's entry, in any text.
    pub fn masker(&self, server: &str) -> impl FnMut(&str) -> String + use<> {
        let mut masks = Masks::of(self.entry(server).unwrap_or(&Json::Null));
        move |text| masks.hide_in_text(text)
    }

    /// A warning on the line where `server` is defined.
    pub(crate) fn warn_about(&self, server: &str, cause: Cause) -> Problem {
        let line = self.entries.get(server).map(|(line, _)| *line);
        Problem { line, ..cause.into_problem().in_file(&self.file).into_warning() }
    }

    /// Every secret of `env` and of this file, for the redactors: also those of an entry that is
    /// parked or lacks a variable, and the defaults of variables that are set.
    pub fn secrets(&self, env: &Env) -> Vec<String> {
        let (mut found, unset) = (env.secrets(), Env::default());
        let mut judge = |place: secret::Place<'_>, template: &str| {
            found.extend(env.secrets_in(place, template));
            if template.contains(":-") {
                found.extend(unset.secrets_in(place, template));
            }
        };
        let sections = self.written.as_object().into_iter().flatten();
        for (key, section) in sections.filter(|(key, _)| *key != "mcp") {
            secret::walk(key, section, &mut judge);
        }
        self.entries.values().for_each(|(_, entry)| secret::walk("", entry, &mut judge));
        secret::distinct(found)
    }

    /// The files that it names which hold secrets, wherever they are. A parked entry's count too.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        self.credential_files().into_iter().chain(self.telemetry.file.clone()).collect()
    }

    /// The files of logins, also of parked servers, and the TLS key.
    pub fn credential_files(&self) -> Vec<PathBuf> {
        let logins = self.servers.values().filter_map(|server| match &server.transport {
            Transport::Http(Http { auth: Some(Auth::OauthRefresh(auth)), .. }) => {
                Some(auth.credential_file.clone())
            }
            _ => None,
        });
        let parked = self.parked.keys().filter_map(|name| {
            Some(text::resolve(
                self.folder(),
                self.entry(name)?["auth"]["credentialFile"].as_str()?,
            ))
        });
        let key = self.server.tls.as_ref().map(|tls| tls.key.clone());
        logins.chain(parked).chain(key).collect()
    }
}

impl std::fmt::Debug for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Config");
        fields.field("servers", &self.servers).field("parked", &self.parked).finish_non_exhaustive()
    }
}

/// Gives a cause whose key is relative to `node`, which is at `path`, its full key and its line.
fn place(cause: Cause, node: &Node, path: &str, node_line: usize) -> Problem {
    let Cause::Invalid { key, reason } = cause else { return cause.at(node_line) };
    let line = node.line_of(&key).unwrap_or(node_line);
    Cause::invalid(if path.is_empty() { key } else { format!("{path}.{key}") }, reason).at(line)
}

fn stray_key(section: &str, key: &str) -> Stray {
    match (section, key) {
        ("", "mcpServers" | "mcp_servers" | "servers") => Stray::Means("mcp.servers"),
        ("", "port") => Stray::Means("server.port"),
        ("", _) if key.starts_with("x-") => Stray::Foreign,
        _ if somora::owns_config_key(section, key) => Stray::Foreign,
        ("web" | "exec", "enabled") => Stray::Forbidden,
        _ if section.starts_with("mcp.servers.") => server::stray_key(section, key),
        _ => Stray::Unknown,
    }
}
