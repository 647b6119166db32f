//! Edits of `config.yaml` and of the env file.

use serde_json::Value as Json;
use somahub_policy::AgentName;

use super::{Change, EditError};
use crate::{
    Config, Home, env,
    home::CONFIG_FILE,
    import::{NewServer, Secrets},
    yaml::splice,
};

impl Home {
    /// Adds the entry, after its secrets have gone to the env file.
    pub fn add_server(&self, server: &NewServer) -> Result<Change, EditError> {
        let add = |source: &str, config: &Config| {
            if config.entry(&server.name).is_some() {
                return Err(EditError::Exists(server.name.to_string()));
            }
            let path = ["mcp", "servers", &server.name];
            let edited = splice::set(source, &path, server.entry.to_json())?;
            let mut parked = Config::parse(&edited, &self.config_file())?.parked;
            parked.shift_remove(server.name.as_str()).map_or(Ok(edited), |it| Err(it.into()))
        };
        // A trial run, so that a refused entry leaves no secret behind.
        self.edit_config(|source, config| add(source, config).map(|_| source.to_owned()))?;
        self.add_secrets(&server.secrets)?;
        self.edit_config(add)
    }

    /// Adds the agent to the `agents` of those of these servers that have such a list.
    pub fn join_servers(
        &self,
        agent: &AgentName,
        servers: &[impl AsRef<str>],
    ) -> Result<Change, EditError> {
        self.edit_config(|source, config| {
            servers.iter().map(AsRef::as_ref).try_fold(source.to_owned(), |source, server| {
                let has_list = existing(config, server)?.get("agents").is_some();
                if !has_list || config.servers_naming(agent).any(|naming| naming == server) {
                    return Ok(source);
                }
                splice::append(&source, &agents_of(server), &[agent.to_string()])
            })
        })
    }

    /// Takes the agent out of these servers' `agents`.
    pub fn leave_servers(
        &self,
        agent: &AgentName,
        servers: &[impl AsRef<str>],
    ) -> Result<Change, EditError> {
        self.edit_config(|source, _| {
            servers.iter().try_fold(source.to_owned(), |source, server| {
                splice::withdraw(&source, &agents_of(server.as_ref()), &[agent.to_string()])
            })
        })
    }

    pub fn set_server_enabled(&self, name: &str, enabled: bool) -> Result<Change, EditError> {
        self.edit_config(|source, config| {
            if enabled && existing(config, name)?.get("enabled").is_none() {
                return Ok(source.to_owned());
            }
            existing(config, name)?;
            splice::set(source, &["mcp", "servers", name, "enabled"], enabled.into())
        })
    }

    /// Its secrets stay in the env file, where something else may use them.
    pub fn remove_server(&self, name: &str) -> Result<Change, EditError> {
        self.edit_config(|source, config| {
            existing(config, name)?;
            splice::remove(source, &["mcp", "servers", name])
        })
    }

    /// `None` goes back to lexical search.
    pub fn set_search_model(&self, model: Option<&str>) -> Result<Change, EditError> {
        self.edit_config(|source, _| match model {
            Some(model) => splice::set(source, &["search", "model"], model.into()),
            None => splice::remove(source, &["search", "model"]),
        })
    }

    /// Sets a variable in `somahub.env`.
    pub fn set_env(&self, name: &str, value: &str) -> Result<Change, EditError> {
        self.edit(env::OWN_FILE, |source| env::file::set(source, name, value))
    }

    pub fn unset_env(&self, name: &str) -> Result<Change, EditError> {
        self.edit(env::OWN_FILE, |source| Ok(env::file::unset(source, name)))
    }

    /// The variables of `somahub.env` that this entry uses, and that the rest of `config.yaml` does not mention.
    pub fn variables_only_of(&self, server: &str) -> Result<Vec<String>, EditError> {
        let source = self.read(CONFIG_FILE)?.unwrap_or_default();
        let entry = existing(&Config::parse(&source, &self.config_file())?, server)?.to_string();
        let rest = splice::remove(&source, &["mcp", "servers", server])?;
        let uses = |text: &str, name: &str| {
            ["}", ":"].iter().any(|end| text.contains(&format!("${{{name}{end}")))
        };
        let variables = self.read(env::OWN_FILE)?.unwrap_or_default();
        let own =
            env::file::names(&variables).filter(|name| uses(&entry, name) && !uses(&rest, name));
        Ok(std::collections::BTreeSet::from_iter(own).into_iter().map(String::from).collect())
    }

    /// Never replaces a value, which another server may have taken since these were planned.
    pub(super) fn add_secrets(&self, secrets: &Secrets) -> Result<(), EditError> {
        let add = |source: &str| {
            let env = self.env();
            secrets.iter().try_fold(source.to_owned(), |source, (name, value)| {
                match env.get(name) {
                    Some(old) if old == value => Ok(source),
                    Some(_) => Err(self.stale(env::OWN_FILE)),
                    None => env::file::set(&source, name, value),
                }
            })
        };
        if secrets.is_empty() { Ok(()) } else { self.edit(env::OWN_FILE, add).map(drop) }
    }

    pub(super) fn edit_config(
        &self,
        mut rewrite: impl FnMut(&str, &Config) -> Result<String, EditError>,
    ) -> Result<Change, EditError> {
        let path = self.config_file();
        self.edit(CONFIG_FILE, |source| {
            let edited = rewrite(source, &Config::parse(source, &path)?)?;
            Config::parse(&edited, &path)?;
            Ok(edited)
        })
    }
}

fn agents_of(server: &str) -> [&str; 4] {
    ["mcp", "servers", server, "agents"]
}

pub(super) fn existing<'c>(config: &'c Config, name: &str) -> Result<&'c Json, EditError> {
    config.entry(name).ok_or_else(|| EditError::NoSuchServer(name.to_owned()))
}
