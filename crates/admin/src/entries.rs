//! Edits of what `config.yaml` and the env file already have.

use std::cmp::Reverse;

use serde_json::{Value, json};
use somahub_api::{Done, Enabled, SearchModel, Secret, ServerEntry};
use somahub_config::{Changed, Config, EditError, import};
use somahub_policy::ServerName;
use somahub_store::Digest;

use crate::{
    error::{Error, Result, no_such},
    operations::{Deed, Operations},
};

impl Operations {
    pub(crate) async fn server_entry(&self, name: &str) -> Result<ServerEntry> {
        let config = self.with_home(|home| Ok(home.config()?)).await?;
        let (yaml, version) = written(&config, name)?;
        Ok(ServerEntry { yaml: Masks::of(&config, name).hide(&yaml), version })
    }

    pub(crate) async fn edit_server(&self, server: &str, edited: ServerEntry) -> Result<Done> {
        let _editing = self.state.editing_config.lock().await;
        let name = server.to_owned();
        let saving = self.with_home(move |home| {
            let config = home.config()?;
            if written(&config, &name)?.1 != edited.version {
                return Err(EditError::Stale(home.config_file()).into());
            }
            let yaml = Masks::of(&config, &name).reveal(&edited.yaml)?;
            Ok(home.replace_server(&import::edited(
                &ServerName::parse(&name)?,
                &yaml,
                &config,
                &home.env(),
            )?)?)
        });
        if !saving.await?.is_empty() {
            self.apply_servers().await;
            self.record(Deed {
                action: "server.edit",
                summary: &format!("Edited {server}"),
                server,
                ..Deed::default()
            });
        }
        Ok(Done::OK)
    }

    pub(crate) async fn enable_server(
        &self,
        server: &str,
        Enabled { enabled }: Enabled,
    ) -> Result<Done> {
        let name = server.to_owned();
        if !self
            .edit(Changed::Config, move |home| home.set_server_enabled(&name, enabled))
            .await?
            .is_empty()
        {
            let (action, verb) =
                if enabled { ("server.enable", "Enabled") } else { ("server.disable", "Disabled") };
            self.record(Deed {
                action,
                summary: &format!("{verb} {server}"),
                server,
                ..Deed::default()
            });
        }
        Ok(Done::OK)
    }

    pub(crate) async fn remove_server(&self, server: &str) -> Result<Done> {
        let _editing = self.state.editing_config.lock().await;
        let name = server.to_owned();
        self.edit(Changed::Config, move |home| home.remove_server(&name)).await?;
        self.record(Deed {
            action: "server.remove",
            summary: &format!("Removed {server}"),
            server,
            ..Deed::default()
        });
        self.hub.store().forget_server(server).await?;
        Ok(Done::OK)
    }

    pub(crate) async fn set_secret(&self, name: &str, Secret { value }: Secret) -> Result<Done> {
        let is_name = !name.is_empty()
            && !name.starts_with(|first: char| first.is_ascii_digit())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        if !is_name {
            return Err(Error::invalid(
                "a variable's name is letters, digits and `_`, with no digit first",
            ));
        }
        if std::env::var_os(name).is_some() {
            return Err(Error::conflict(format!(
                "`{name}` is set in the hub's own environment, which wins over the env file"
            )));
        }
        let variable = name.to_owned();
        // A key is often copied with the line break after it.
        self.edit(Changed::Env, move |home| home.set_env(&variable, value.trim())).await?;
        self.record(Deed {
            action: "secret.set",
            summary: &format!("Set {name}"),
            ..Deed::default()
        });
        Ok(Done::OK)
    }

    pub(crate) async fn set_search_model(
        &self,
        SearchModel { model }: SearchModel,
    ) -> Result<Done> {
        let model = model.map(|model| model.trim().to_owned()).filter(|model| !model.is_empty());
        let summary = &model.as_ref().map_or("Made search lexical".into(), |model| {
            format!("Set the search model to {model}")
        });
        let details = json!({"model": model});
        self.edit(Changed::Config, move |home| home.set_search_model(model.as_deref())).await?;
        self.record(Deed { action: "search.model", summary, details, ..Deed::default() });
        Ok(Done::OK)
    }

    /// Secrets come first, so that no new entry starts without its own.
    pub(crate) async fn apply_servers(&self) {
        self.hub.sources().apply(Changed::Env).await;
        self.hub.sources().apply(Changed::Config).await;
    }
}

/// An entry's text, and a version that changes with it.
fn written(config: &Config, name: &str) -> Result<(String, String)> {
    let yaml = config
        .entry_yaml(name)
        .ok_or_else(|| Error::not_found(no_such("server", name, config.server_names())))?;
    let version = Digest::of(&yaml).to_string();
    Ok((yaml, version))
}

/// Stand-ins for the secrets that are written in an entry, so that it can be shown and edited without them.
pub(crate) struct Masks {
    /// Longest first, since one may hold another.
    secrets: Vec<String>,
}

impl Masks {
    const PREFIX: &str = "HIDDEN_SECRET_";

    pub(crate) fn of(config: &Config, server: &str) -> Self {
        let spellings = |secret: String| {
            let quoted = Value::from(secret.as_str()).to_string();
            [quoted[1..quoted.len() - 1].to_owned(), secret]
        };
        let mut secrets: Vec<_> =
            config.entry_secrets(server).into_iter().flat_map(spellings).collect();
        secrets.sort_by_cached_key(|secret| (Reverse(secret.len()), secret.clone()));
        secrets.dedup();
        Self { secrets }
    }

    pub(crate) fn hide(&self, text: &str) -> String {
        self.pairs().fold(text.to_owned(), |text, (mask, secret)| text.replace(secret, &mask))
    }

    fn reveal(&self, text: &str) -> Result<String> {
        let text = self
            .pairs()
            .rev()
            .fold(text.to_owned(), |text, (mask, secret)| text.replace(&mask, secret));
        if text.contains(Self::PREFIX) {
            return Err(Error::invalid(format!(
                "a {}… stands for no secret of this entry",
                Self::PREFIX
            )));
        }
        Ok(text)
    }

    fn pairs(&self) -> impl DoubleEndedIterator<Item = (String, &str)> {
        let numbered = self.secrets.iter().enumerate();
        numbered
            .map(|(index, secret)| (format!("{}{:03}", Self::PREFIX, index + 1), secret.as_str()))
    }
}
