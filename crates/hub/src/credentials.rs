//! Which token goes to which server: one login for all agents, or one for each and never another's.

use std::{collections::VecDeque, error::Error, future::ready, path::PathBuf, sync::Arc};

use compact_str::CompactString;
use foldhash::HashMap;
use futures_util::future::join_all;
use parking_lot::{Mutex, RwLock};
use somahub_config::{Auth, Env, Grant, Http, Transport};
use somahub_gateway::{
    Challenge, CredentialError, Credentials, Hook, OnSecret,
    auth::{
        Attempt, Callback, CredentialFile, FileSettings, Issuers, Login, LoginSettings, Turns,
        Vault,
    },
};
use somahub_identity::Operator;
use somahub_kit::provider::BoxFuture;
use somahub_policy::ServerName;
use somahub_store::{Digest, Store, StoreError};

/// Past this, the oldest login that was begun and not finished is forgotten.
const MAX_BEGUN: usize = 64;

/// What outlives a server's reconfiguration.
#[derive(Default)]
pub struct ServerLogins {
    /// A retiring server and its successor hold the same refresh token, as do all who share a file.
    kept: Mutex<HashMap<Place, Kept>>,
    begun: Mutex<VecDeque<Begun>>,
}

/// Where a credential is stored.
#[derive(PartialEq, Eq, Hash)]
enum Place {
    File(PathBuf, Vec<String>),
    Store(Account),
}

/// A key is used again while its settings stay, since it may hold a refresh that is not stored yet.
#[derive(Default)]
struct Kept {
    turns: Turns,
    key: Option<(Recipe, Key)>,
}

/// The URL that a login is for, and the entry's `auth`.
type Recipe = (Option<String>, Option<Auth>);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Account {
    pub server: CompactString,
    /// `None` for the shared login.
    pub agent: Option<CompactString>,
}

pub struct Begun {
    pub attempt: Attempt,
    pub account: Account,
    pub operator: Operator,
}

/// The credentials of one HTTP server.
pub struct Keyring {
    server: CompactString,
    /// With its variables unfilled.
    transport: Transport,
    store: Store,
    logins: Arc<ServerLogins>,
    issuers: Issuers,
    on_secret: Hook<OnSecret>,
    shared: Option<Key>,
    /// Each with the entry that it was made for, as that agent's variables fill it in.
    agents: RwLock<HashMap<CompactString, (Http, Key)>>,
}

#[derive(Clone)]
enum Key {
    Login(Login),
    File(CredentialFile),
}

/// One account's row in the store, which encrypts it.
struct Row(Store, Account);

impl ServerLogins {
    pub fn begin(&self, begun: Begun) {
        let mut all = self.begun.lock();
        if all.len() == MAX_BEGUN {
            all.pop_front();
        }
        all.push_back(begun);
    }

    /// Each is given out once.
    pub fn take(&self, callback: &Callback<'_>) -> Option<Begun> {
        let mut all = self.begun.lock();
        let position = all.iter().position(|begun| begun.attempt.is_answered_by(callback))?;
        all.remove(position)
    }

    pub fn abandon(&self, account: &Account) {
        self.begun.lock().retain(|begun| begun.account != *account);
    }

    /// Waits for the refreshes that are under way, whose old tokens are already spent.
    pub(crate) async fn settle(&self) {
        let keys: Vec<_> = self.kept.lock().values().filter_map(|kept| kept.key.clone()).collect();
        join_all(keys.iter().map(async |(_, key)| match key {
            Key::Login(login) => login.settle().await,
            Key::File(file) => file.settle().await,
        }))
        .await;
    }

    fn key(
        &self,
        place: Place,
        recipe: Recipe,
        cut: impl FnOnce(Turns) -> Option<Key>,
    ) -> Option<Key> {
        let mut all = self.kept.lock();
        let kept = all.entry(place).or_default();
        if kept.key.as_ref().is_none_or(|(known, _)| *known != recipe) {
            kept.key = Some((recipe, cut(kept.turns.clone())?));
        }
        kept.key.as_ref().map(|(_, key)| key.clone())
    }
}

impl Keyring {
    pub(crate) fn new(
        store: &Store,
        logins: &Arc<ServerLogins>,
        server: &ServerName,
        transport: &Transport,
        env: &Env,
        on_secret: &Hook<OnSecret>,
    ) -> Option<Arc<Self>> {
        let Transport::Http(http) = transport else { return None };
        // Where a client secret has gone is kept by address, so that a new name changes nothing.
        let issuers = format!("(issuers of {})", Digest::of(&http.url));
        let issuers = Account { server: issuers.into(), agent: None };
        let mut keyring = Self {
            server: server.as_str().into(),
            transport: transport.clone(),
            store: store.clone(),
            logins: logins.clone(),
            issuers: Issuers::new(Row(store.clone(), issuers)),
            on_secret: on_secret.clone(),
            shared: None,
            agents: RwLock::default(),
        };
        keyring.shared = keyring.fill(env).and_then(|http| keyring.cut(None, &http));
        Some(Arc::new(keyring))
    }

    /// Brings an agent's key in line with its variables, which may name another URL or client.
    pub fn fit(&self, agent: &str, env: &Env) {
        let (http, mut agents) = (self.fill(env), self.agents.write());
        if agents.get(agent).map(|(known, _)| known) == http.as_ref() {
            return;
        }
        agents.remove(agent);
        let key = http.as_ref().and_then(|http| self.cut(Some(agent), http));
        agents.extend(http.zip(key).map(|fitted| (agent.into(), fitted)));
    }

    pub fn login(&self, agent: Option<&str>) -> Option<Login> {
        match self.key(agent)? {
            Key::Login(login) => Some(login),
            Key::File(_) => None,
        }
    }

    /// The agents that have a key so far.
    pub fn agents(&self) -> Vec<CompactString> {
        self.agents.read().keys().cloned().collect()
    }

    fn key(&self, agent: Option<&str>) -> Option<Key> {
        match agent {
            None => self.shared.clone(),
            Some(agent) => self.agents.read().get(agent).map(|(_, key)| key.clone()),
        }
    }

    fn fill(&self, env: &Env) -> Option<Http> {
        match self.transport.expand(env).ok()?.value {
            Transport::Http(http) => Some(http),
            Transport::Stdio(_) => None,
        }
    }

    fn cut(&self, agent: Option<&str>, http: &Http) -> Option<Key> {
        let account = Account { server: self.server.clone(), agent: agent.map(Into::into) };
        let on_secret = Some(self.on_secret.clone());
        let settings = match http.auth.clone() {
            Some(Auth::OauthRefresh(auth)) => {
                let settings = FileSettings {
                    path: auth.credential_file,
                    keys: auth.credential_keys,
                    owned_keys: auth.owned_keys,
                    token_endpoint: auth.token_endpoint,
                    login_hint: auth.login_hint,
                    on_secret,
                };
                let place = Place::File(settings.path.clone(), settings.keys.clone());
                let cut = |turns| Some(Key::File(CredentialFile::new(settings, turns)));
                return self.logins.key(place, (None, http.auth.clone()), cut);
            }
            Some(Auth::Oauth(auth)) => LoginSettings {
                client_id: auth.client_id,
                client_secret: auth.client_secret,
                scopes: auth.scopes,
                client_credentials: auth.grant == Grant::ClientCredentials,
                allow_private_network: auth.allow_private_network,
                issuers: self.issuers.clone(),
                on_secret,
            },
            None => LoginSettings { on_secret, ..LoginSettings::default() },
        };
        let vault = Row(self.store.clone(), account.clone());
        let cut = |turns| Login::new(&http.url, settings, vault, turns).ok().map(Key::Login);
        self.logins.key(Place::Store(account), (Some(http.url.clone()), http.auth.clone()), cut)
    }
}

impl Key {
    fn holder(&self) -> &dyn Credentials {
        match self {
            Self::Login(login) => login,
            Self::File(file) => file,
        }
    }
}

impl Credentials for Keyring {
    fn connecting(&self, agent: Option<&str>) {
        if let Some(key) = self.key(agent) {
            key.holder().connecting(agent);
        }
    }

    fn bearer<'a>(
        &'a self,
        agent: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Option<Arc<str>>, CredentialError>> {
        // Nearly every call comes this way, and takes no lock.
        if let (None, Some(key)) = (agent, &self.shared) {
            return key.holder().bearer(agent);
        }
        match self.key(agent) {
            Some(key) => Box::pin(async move { key.holder().bearer(agent).await }),
            None => Box::pin(ready(Ok(None))),
        }
    }

    fn refused<'a>(
        &'a self,
        agent: Option<&'a str>,
        challenge: &'a Challenge,
    ) -> BoxFuture<'a, Result<bool, CredentialError>> {
        Box::pin(async move {
            let Some(key) = self.key(agent) else { return Ok(false) };
            key.holder().refused(agent, challenge).await
        })
    }
}

impl Vault for Row {
    fn load(&self) -> BoxFuture<'_, Result<Option<Vec<u8>>, Box<dyn Error + Send + Sync>>> {
        let Self(store, Account { server, agent }) = self;
        Box::pin(async move {
            match store.credential(server, agent.as_deref()).await {
                // With the key file lost, all that helps is a new login.
                Err(error @ StoreError::Undecryptable { .. }) => {
                    tracing::warn!("{error}");
                    Ok(None)
                }
                loaded => Ok(loaded?),
            }
        })
    }

    fn save(
        &self,
        login: Option<Vec<u8>>,
    ) -> BoxFuture<'_, Result<(), Box<dyn Error + Send + Sync>>> {
        let Self(store, Account { server, agent }) = self;
        Box::pin(async move {
            match login {
                Some(login) => store.save_credential(server, agent.as_deref(), &login).await?,
                None => _ = store.drop_credential(server, agent.as_deref()).await?,
            }
            Ok(())
        })
    }
}
