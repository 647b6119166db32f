//! A token that another program's login wrote into a JSON file, and which we may keep fresh.

mod document;
mod lock;

use std::{path::PathBuf, sync::Arc};

use document::{Document, Entry};
use http::{Request, StatusCode, header};
use lock::Lock;
use parking_lot::Mutex;
use serde_json::json;
use somahub_kit::{provider::BoxFuture, runtime::unix_millis};
use url::Url;

use super::{
    address::Addresses,
    grant::{Grant, GrantError, JSON},
    holder::{Holder, MARGIN, NEVER, Outcome, Source, Token, Turns},
    web::Web,
};
use crate::{Challenge, CredentialError, Credentials, Hook, OnSecret};

/// How often the file is read while a token that we cannot refresh is due, in milliseconds.
const WATCH_INTERVAL: u64 = 1000;

#[derive(Clone, Debug)]
pub struct FileSettings {
    pub path: PathBuf,
    /// The first of these that holds a token is used.
    pub keys: Vec<String>,
    /// The keys that we may refresh. A second refresher would get the others revoked.
    pub owned_keys: Vec<String>,
    pub token_endpoint: String,
    /// What to do when a new login is needed.
    pub login_hint: Option<String>,
    pub on_secret: Option<Hook<OnSecret>>,
}

#[derive(Clone)]
pub struct CredentialFile(Arc<Holder<File>>);

struct File {
    settings: FileSettings,
    /// The last token known to be new, which is not due merely for being short-lived.
    newest: Mutex<Option<Token>>,
    /// A refresh that could not be written yet. The entry that it replaces is spent.
    unsaved: Mutex<Option<(Entry, Grant)>>,
}

impl CredentialFile {
    pub fn new(settings: FileSettings, turns: Turns) -> Self {
        let (newest, unsaved) = Default::default();
        Self(Holder::new(File { settings, newest, unsaved }, turns))
    }

    /// To be awaited before the process ends, since a refresh spends the token that is on disk.
    pub async fn settle(&self) {
        self.0.settle().await;
    }
}

impl Credentials for CredentialFile {
    fn connecting(&self, _: Option<&str>) {
        self.0.outdate();
    }

    fn bearer<'a>(
        &'a self,
        _: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Option<Arc<str>>, CredentialError>> {
        self.0.bearer()
    }

    fn refused<'a>(
        &'a self,
        _: Option<&'a str>,
        challenge: &'a Challenge,
    ) -> BoxFuture<'a, Result<bool, CredentialError>> {
        Box::pin(async move {
            let (StatusCode::UNAUTHORIZED, Some(token)) = (challenge.status, &challenge.bearer)
            else {
                return Ok(false);
            };
            match self.0.replace(token).await {
                // The token was not due, so the server's own reason is the one that helps.
                Err(CredentialError::Passing(_)) => Ok(false),
                outcome => outcome,
            }
        })
    }
}

impl Source for File {
    async fn obtain(&self, refused: Option<&str>) -> Outcome {
        let seen = self.entry().await?;
        let token = self.token(&seen);
        let is_settled = self.unsaved.lock().is_none();
        if is_settled && !self.is_to_refresh(&seen, refused) {
            return Ok(Some(token));
        }
        let _lock = match Lock::acquire(&self.settings).await {
            Ok(lock) => lock,
            Err(error) => return token.despite(self.trouble("locked", error), refused),
        };
        self.save().await?;
        let entry = self.entry().await?;
        if entry != seen && is_settled {
            // Another process had the lock first.
            let token = Token::issued(&entry.access_token, unix_millis(), entry.expires_at);
            *self.newest.lock() = Some(token);
        }
        if !self.is_to_refresh(&entry, refused) {
            return Ok(Some(self.token(&entry)));
        }
        match self.refresh(&entry).await {
            Ok(grant) => {
                self.hold(&grant.access_token, grant.refresh_token.as_deref());
                *self.newest.lock() = Some(grant.token());
                *self.unsaved.lock() = Some((entry, grant));
                self.save().await?;
            }
            Err(error @ GrantError::Rejected(_)) => self.move_aside(&entry, &error).await?,
            Err(error) => return self.token(&entry).despite(error.into(), refused),
        }
        Ok(Some(self.token(&self.entry().await?)))
    }

    async fn flush(&self) -> Result<(), CredentialError> {
        if self.unsaved.lock().is_none() {
            return Ok(());
        }
        let lock = Lock::acquire(&self.settings).await;
        let _lock = lock.map_err(|error| self.trouble("locked", error))?;
        self.save().await
    }
}

impl File {
    async fn read(&self) -> Result<Document, CredentialError> {
        Document::read(&self.settings.path).await.map_err(|error| self.trouble("read", error))
    }

    async fn write(&self, document: Document) -> Result<(), CredentialError> {
        document.write(&self.settings.path).await.map_err(|error| self.trouble("written", error))
    }

    async fn entry(&self) -> Result<Entry, CredentialError> {
        let (document, FileSettings { path, keys, .. }) = (self.read().await?, &self.settings);
        let entries: Vec<_> = keys.iter().filter_map(|key| document.entry(key)).collect();
        for entry in &entries {
            self.hold(&entry.access_token, entry.refresh_token.as_deref());
        }
        entries.into_iter().next().ok_or_else(|| {
            let mut cause =
                format!("{} has no token under `{}`", path.display(), keys.join("` or `"));
            if let Some(stale) = document.last_moved_aside(keys) {
                cause += &format!("; the last one was rejected, and is now `{stale}`");
            }
            self.needs_login(cause)
        })
    }

    fn hold(&self, access_token: &str, refresh_token: Option<&str>) {
        if let Some(on_secret) = &self.settings.on_secret {
            refresh_token.into_iter().chain([access_token]).for_each(&**on_secret);
        }
    }

    fn may_refresh(&self, entry: &Entry) -> bool {
        entry.refresh_token.is_some() && self.settings.owned_keys.contains(&entry.key)
    }

    fn is_to_refresh(&self, entry: &Entry, refused: Option<&str>) -> bool {
        self.may_refresh(entry) && self.token(entry).needs_renewal(refused)
    }

    fn token(&self, entry: &Entry) -> Token {
        let (value, expires_at) = (entry.access_token.as_str().into(), entry.expires_at);
        let due_at = match &*self.newest.lock() {
            _ if expires_at == NEVER => NEVER,
            Some(newest) if newest.value == value && newest.expires_at == expires_at => {
                newest.due_at
            }
            _ => expires_at.saturating_sub(MARGIN),
        };
        let earliest = if self.may_refresh(entry) { 0 } else { unix_millis() + WATCH_INTERVAL };
        Token { value, due_at: due_at.max(earliest), expires_at }
    }

    async fn refresh(&self, entry: &Entry) -> Result<Grant, GrantError> {
        let unusable =
            |error| GrantError::Refused(format!("`tokenEndpoint` is not valid: {error}"));
        let endpoint = Url::parse(&self.settings.token_endpoint).map_err(unusable)?;
        let refresh_token = entry.refresh_token.as_deref().unwrap_or_default();
        let mut body = json!({"grant_type": "refresh_token", "refresh_token": refresh_token});
        if let Some(client_id) = &entry.client_id {
            body["client_id"] = client_id.as_str().into();
        }
        let head = Request::builder().uri(endpoint.as_str()).header(header::CONTENT_TYPE, JSON);
        let web = Web(Addresses::around(&endpoint, false));
        Grant::request(&web, head, body.to_string(), &[refresh_token, &entry.access_token]).await
    }

    /// Writes the last refresh, unless a new login has taken its entry's place meanwhile.
    async fn save(&self) -> Result<(), CredentialError> {
        let Some((spent, grant)) = self.unsaved.lock().clone() else { return Ok(()) };
        let mut document = self.read().await?;
        if document.holds(&spent) {
            document.renew(&spent.key, grant);
            self.write(document).await?;
            tracing::info!(key = spent.key, "mcp.hub.credential_refreshed");
        }
        *self.unsaved.lock() = None;
        Ok(())
    }

    /// Succeeds only if there is nothing to move, because a program that ignores our lock has
    /// refreshed the entry first.
    async fn move_aside(&self, entry: &Entry, error: &GrantError) -> Result<(), CredentialError> {
        let mut document = self.read().await?;
        if !document.holds(entry) {
            return Ok(());
        }
        let stale = document.move_aside(&entry.key);
        self.write(document).await?;
        let path = self.settings.path.display();
        Err(self.needs_login(format!("{error}; its entry in {path} is now `{stale}`")))
    }

    fn needs_login(&self, cause: String) -> CredentialError {
        CredentialError::NeedsLogin(match &self.settings.login_hint {
            Some(hint) => format!("{cause}. {hint}"),
            None => cause,
        })
    }

    fn trouble(&self, action: &str, error: std::io::Error) -> CredentialError {
        let path = self.settings.path.display();
        CredentialError::Passing(format!("{path} cannot be {action}: {error}"))
    }
}
