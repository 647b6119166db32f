//! Edits of what `config.yaml` and the env file already have.

use serde_json::{Value, json};
use somahub_api::{
    Done, Enabled, EntryDraft, EntryKey, EntryShape, RawJson, SearchModel, Secret, ServerEntry,
};
use somahub_config::{Changed, EditError, EntryText, keys_of, with_keys};
use somahub_policy::ServerName;

use crate::{
    error::{Error, Result},
    operations::{Deed, Operations},
    servers::no_such_server,
};

const MAX_ENTRY_BYTES: usize = 64 << 10;
const MAX_KEYS: usize = 100;

impl Operations {
    pub(crate) async fn server_entry(&self, server: &str) -> Result<ServerEntry> {
        let (name, snapshot) = (server.to_owned(), self.hub.snapshot());
        self.with_home(move |home| match home.server_text(&name) {
            Ok(EntryText { yaml, version }) => Ok(ServerEntry { yaml, version }),
            Err(EditError::NoSuchServer(_)) => {
                Err(Error::not_found(no_such_server(&snapshot, &name)))
            }
            Err(error) => Err(error.into()),
        })
        .await
    }

    pub(crate) async fn edit_server(
        &self,
        server: &str,
        ServerEntry { yaml, version }: ServerEntry,
    ) -> Result<Done> {
        let _editing = self.state.editing_config.lock().await;
        let (name, typed) = (server.to_owned(), EntryText { yaml, version });
        let saving = self.with_home(move |home| Ok(home.save_server_text(&name, &typed)?));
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

    pub(crate) async fn shape_entry(
        &self,
        EntryDraft { yaml, set }: EntryDraft,
    ) -> Result<EntryShape> {
        if yaml.len() > MAX_ENTRY_BYTES || set.len() > MAX_KEYS {
            return Err(Error::invalid("the entry is too long for the form; edit its text"));
        }
        self.with_home(move |_| {
            let value = |key: &EntryKey| {
                serde_json::from_str(key.value.as_ref().map_or("null", RawJson::as_str))
            };
            let edits = set
                .iter()
                .map(|key| Ok((key.key.as_str(), value(key)?)))
                .collect::<Result<Vec<_>>>()?;
            let yaml = with_keys(&yaml, &edits).map_err(Error::invalid)?;
            let written = keys_of(&yaml).map_err(Error::invalid)?;
            let key = |(key, value): (&String, &Value)| EntryKey {
                key: key.clone(),
                value: RawJson::parse(value.to_string()).ok(),
            };
            Ok(EntryShape {
                keys: written.as_object().into_iter().flatten().map(key).collect(),
                yaml,
            })
        })
        .await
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
        if let Ok(name) = ServerName::parse(server) {
            self.hub.sources().edit_roster(move |roster| roster.remove_server(&name)).await;
        }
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
        if value.trim().is_empty() {
            return Err(Error::invalid("the value is empty, which counts as not set"));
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
