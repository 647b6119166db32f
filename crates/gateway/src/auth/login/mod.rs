//! An OAuth login of our own to one server, kept in a [`Vault`] and refreshed when it is due.

mod attempt;
mod discovery;
mod stored;

use std::sync::Arc;

pub use attempt::{Attempt, Callback};
use http::StatusCode;
use parking_lot::Mutex;
use rmcp::transport::auth::{AuthError, WWWAuthenticateParams};
use somahub_kit::provider::BoxFuture;
use stored::StoredLogin;
use url::Url;

use super::{
    address::Addresses,
    grant::{GrantError, scrub},
    holder::{Holder, Outcome, Source, Turns},
    issuers::Issuers,
    vault::Vault,
    web::{Web, WebError},
};
use crate::{Challenge, CredentialError, Credentials, Hook, OnSecret, error::with_causes};

/// How many further scopes a server can have us remember.
const MAX_LACKING: usize = 32;
const LONGEST_SCOPE: usize = 256;

#[derive(Clone, Default)]
pub struct LoginSettings {
    /// A registered client, or the URL of its metadata document. Without it, one is registered.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// Without any, those that the server names.
    pub scopes: Vec<String>,
    /// Whether the client logs in as itself, with no person.
    pub client_credentials: bool,
    pub allow_private_network: bool,
    /// Where `client_secret` has gone.
    pub issuers: Issuers,
    pub on_secret: Option<Hook<OnSecret>>,
}

/// Without a login it sends no token, so any HTTP server can have one of these.
#[derive(Clone)]
pub struct Login(Arc<Holder<Account>>);

/// Its text is free of secrets.
#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("this login was begun too long ago; begin it again")]
    Late,
    #[error("the login was not granted: {0}")]
    Denied(String),
    /// The server or its authorization server failed, or is not to be trusted.
    #[error("{0}")]
    Remote(String),
    #[error(transparent)]
    NotStored(CredentialError),
}

struct Account {
    /// The server's URL without what may be secret in it. A login is good for this one alone.
    server: Url,
    settings: LoginSettings,
    web: Web,
    vault: Box<dyn Vault>,
    /// The `WWW-Authenticate` header of the last refusal that had one.
    challenge: Mutex<Option<String>>,
    lacking: Mutex<Vec<String>>,
    /// A login that the vault has not taken yet. The one that it replaces is spent.
    unsaved: Mutex<Option<StoredLogin>>,
}

impl Login {
    pub fn new(
        url: &str,
        settings: LoginSettings,
        vault: impl Vault,
        turns: Turns,
    ) -> Result<Self, url::ParseError> {
        let mut server = Url::parse(url)?;
        _ = (server.set_username(""), server.set_password(None));
        server.set_query(None);
        server.set_fragment(None);
        let web = Web(Addresses::around(&server, settings.allow_private_network));
        let (vault, (challenge, lacking, unsaved)) = (Box::new(vault), Default::default());
        let account = Account { server, settings, web, vault, challenge, lacking, unsaved };
        Ok(Self(Holder::new(account, turns)))
    }

    /// Finds the authorization server, which is to send the browser back to `redirect_uri`.
    pub async fn begin(&self, redirect_uri: &str) -> Result<Attempt, LoginError> {
        if self.0.source.settings.client_credentials {
            return Err(LoginError::Unsupported("it uses client credentials, and needs no person"));
        }
        Box::pin(Attempt::begin(self.clone(), redirect_uri)).await
    }

    /// To be awaited before the process ends, since a refresh spends the token that is stored.
    pub async fn settle(&self) {
        self.0.settle().await;
    }

    pub async fn exists(&self) -> bool {
        matches!(self.0.source.load().await, Ok(Some(_)))
    }

    /// Logs out. Only this lets a configured secret go to another issuer.
    pub async fn forget(&self) -> Result<(), CredentialError> {
        let Account { lacking, settings, .. } = &self.0.source;
        lacking.lock().clear();
        self.replace(None).await?;
        let Some(secret) = &settings.client_secret else { return Ok(()) };
        settings.issuers.release(secret).await
    }

    /// The scopes that the server has asked for since the last login. The next one asks for them.
    pub fn lacking_scopes(&self) -> Vec<String> {
        self.0.source.lacking.lock().clone()
    }

    /// Whether requests depend on a person's login, as of the last one.
    pub fn is_in_use(&self) -> bool {
        !self.0.source.settings.client_credentials && !matches!(self.0.last(), Ok(None))
    }

    async fn replace(&self, stored: Option<StoredLogin>) -> Result<(), CredentialError> {
        let holder = Arc::clone(&self.0);
        let work = async move {
            holder.source.save(stored.as_ref()).await?;
            holder.keep(Ok(stored.as_ref().map(StoredLogin::token)), None);
            Ok(())
        };
        self.0.turns.take(work).await
    }
}

impl Credentials for Login {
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
            let account = &self.0.source;
            let lacks_scopes = account.take_note(challenge);
            // Further scopes take a person's consent, unless there is no person.
            let may_help = challenge.status == StatusCode::UNAUTHORIZED
                || lacks_scopes && account.settings.client_credentials;
            match challenge.bearer.as_ref().filter(|_| may_help) {
                Some(token) => self.0.replace(token).await,
                None => Ok(false),
            }
        })
    }
}

impl Source for Account {
    async fn obtain(&self, refused: Option<&str>) -> Outcome {
        self.flush().await?;
        match self.load().await? {
            // With no person to ask, a change of `scopes` applies at once.
            Some(mut stored)
                if stored.client_credentials
                    && stored.configured_scopes != self.settings.scopes =>
            {
                stored.scopes.clone_from(&self.settings.scopes);
                stored.configured_scopes.clone_from(&self.settings.scopes);
                stored.expires_at = 0;
                self.renew(stored, refused).await
            }
            Some(stored) if stored.token().needs_renewal(refused) => {
                self.renew(stored, refused).await
            }
            None if self.settings.client_credentials => {
                let stored = Box::pin(self.discover_for_client()).await;
                let stored = stored.map_err(|error| CredentialError::Passing(error.to_string()))?;
                self.renew(stored, refused).await
            }
            stored => Ok(stored.as_ref().map(StoredLogin::token)),
        }
    }

    async fn flush(&self) -> Result<(), CredentialError> {
        let Some(unsaved) = self.unsaved.lock().clone() else { return Ok(()) };
        self.save(Some(&unsaved)).await
    }
}

impl Account {
    async fn renew(&self, mut stored: StoredLogin, refused: Option<&str>) -> Outcome {
        let mut old = stored.token();
        if let Err(error) = self.entrust_secret(&stored).await {
            return old.despite(error, refused);
        }
        let grant = match stored.refresh_token.as_deref() {
            _ if self.settings.client_credentials => {
                extend(&mut stored.scopes, std::mem::take(&mut *self.lacking.lock()));
                stored.ask_as_client(self).await
            }
            Some(refresh_token) => stored.refresh(self, refresh_token).await,
            None if old.is_good(None) => {
                old.due_at = old.expires_at;
                return Ok(Some(old));
            }
            None => return self.end("it has expired, and came with no refresh token").await,
        };
        match grant {
            Ok(grant) => {
                stored.apply(grant);
                *self.unsaved.lock() = Some(stored.clone());
                self.save(Some(&stored)).await?;
                Ok(Some(stored.token()))
            }
            Err(error @ GrantError::Rejected(_)) if !self.settings.client_credentials => {
                self.end(&error.to_string()).await
            }
            Err(error) => old.despite(error.into(), refused),
        }
    }

    /// The next request goes without a token, and the server's refusal says how to log in.
    async fn end(&self, cause: &str) -> Outcome {
        tracing::warn!(host = self.server.host_str(), ?cause, "mcp.hub.login_ended");
        self.save(None).await.map(|()| None)
    }

    /// A login for another URL or another client counts as none.
    async fn load(&self) -> Result<Option<StoredLogin>, CredentialError> {
        let Some(stored) = self.vault.read::<StoredLogin>().await? else { return Ok(None) };
        self.hold(stored.secrets());
        if !stored.is_for(self) {
            return Ok(None);
        }
        // The login may be older than the secret, whose issuer is then the login's.
        _ = self.entrust_secret(&stored).await;
        Ok(Some(stored))
    }

    async fn save(&self, stored: Option<&StoredLogin>) -> Result<(), CredentialError> {
        self.hold(stored.into_iter().flat_map(StoredLogin::secrets));
        self.vault.write(stored).await?;
        *self.unsaved.lock() = None;
        Ok(())
    }

    /// Fails where the configured secret must not go to this login's issuer.
    async fn entrust_secret(&self, stored: &StoredLogin) -> Result<(), CredentialError> {
        let Some(secret) = &self.settings.client_secret else { return Ok(()) };
        self.settings.issuers.entrust(secret, stored.issuer()).await
    }

    fn hold<'a>(&self, secrets: impl IntoIterator<Item = &'a str>) {
        if let Some(on_secret) = &self.settings.on_secret {
            secrets.into_iter().for_each(&**on_secret);
        }
    }

    /// Remembers what a refusal says of the next login. Returns whether it asks for further scopes.
    fn take_note(&self, challenge: &Challenge) -> bool {
        let Some(header) = &challenge.www_authenticate else { return false };
        *self.challenge.lock() = Some(header.clone());
        let said = WWWAuthenticateParams::parse(header, &self.server);
        let is_about_scope = said.is_insufficient_scope()
            || challenge.status == StatusCode::FORBIDDEN && said.error.is_none();
        let Some(scope) = said.scope.filter(|_| is_about_scope) else { return false };
        let scopes = scope.split_whitespace().filter(|scope| scope.len() <= LONGEST_SCOPE);
        let mut lacking = self.lacking.lock();
        extend(&mut lacking, scopes.take(MAX_LACKING).map(Into::into));
        lacking.truncate(MAX_LACKING);
        true
    }

    /// `secrets` are those of the request that failed.
    fn remote_error(&self, error: &AuthError, secrets: &[&str]) -> LoginError {
        let secrets = [secrets, self.settings.client_secret.as_deref().as_slice()].concat();
        LoginError::Remote(scrub(&with_causes(error), &secrets))
    }
}

impl From<CredentialError> for LoginError {
    fn from(error: CredentialError) -> Self {
        match error {
            CredentialError::NeedsLogin(cause) => Self::Remote(cause),
            error => Self::NotStored(error),
        }
    }
}

impl From<WebError> for LoginError {
    fn from(error: WebError) -> Self {
        Self::Remote(format!("its authorization server cannot be used: {error}"))
    }
}

fn extend(scopes: &mut Vec<String>, more: impl IntoIterator<Item = String>) {
    for scope in more {
        if !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
}
