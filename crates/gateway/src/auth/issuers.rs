//! Keeps a configured client secret with the first authorization server that was given it.
//!
//! A server names its own authorization server, and could name one that collects secrets. This is
//! stored apart from the logins, because it must outlast one that ends, and hold for every agent's.

use std::{collections::BTreeMap, fmt, sync::Arc};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use tokio::sync::Mutex;
use url::Url;

use super::vault::{MemoryVault, Vault};
use crate::CredentialError;

/// All logins to one server share these. The default is kept in memory only.
#[derive(Clone)]
pub struct Issuers(Arc<Mutex<Box<dyn Vault>>>);

/// By the secret's digest.
type Known = BTreeMap<String, Issuer>;

/// The name alone would not do: a server that publishes no metadata has none.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Issuer {
    name: Option<String>,
    token_origin: String,
}

impl Issuers {
    pub fn new(vault: impl Vault) -> Self {
        Self(Arc::new(Mutex::new(Box::new(vault))))
    }

    /// Fails if `secret` has gone to another issuer.
    pub(super) async fn check(&self, secret: &str, issuer: &Issuer) -> Result<(), CredentialError> {
        let known: Known = self.0.lock().await.read().await?.unwrap_or_default();
        known.get(&digest(secret)).map_or(Ok(()), |first| first.admit(issuer))
    }

    /// The same, and from now on it goes to no other. To be awaited before it is sent.
    pub(super) async fn entrust(
        &self,
        secret: &str,
        issuer: Issuer,
    ) -> Result<(), CredentialError> {
        let vault = self.0.lock().await;
        let mut known: Known = vault.read().await?.unwrap_or_default();
        match known.insert(digest(secret), issuer.clone()) {
            Some(first) => first.admit(&issuer),
            None => vault.write(Some(&known)).await,
        }
    }

    pub(super) async fn release(&self, secret: &str) -> Result<(), CredentialError> {
        let vault = self.0.lock().await;
        let mut known: Known = vault.read().await?.unwrap_or_default();
        known.remove(&digest(secret));
        vault.write((!known.is_empty()).then_some(&known)).await
    }
}

impl Default for Issuers {
    fn default() -> Self {
        Self::new(MemoryVault::default())
    }
}

impl Issuer {
    pub(super) fn new(name: Option<String>, token_endpoint: &str) -> Self {
        let origin = Url::parse(token_endpoint).map(|url| url.origin().ascii_serialization());
        Self { name, token_origin: origin.unwrap_or_default() }
    }

    fn admit(&self, other: &Self) -> Result<(), CredentialError> {
        if self == other {
            return Ok(());
        }
        Err(CredentialError::NeedsLogin(format!(
            "it now names another issuer, {other}, and its `clientSecret` goes only to {self}; if \
             you trust the new one, log out of this server first, for each agent that is logged in"
        )))
    }
}

impl fmt::Display for Issuer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) if name.starts_with(&self.token_origin) => formatter.write_str(name),
            Some(name) => write!(formatter, "{name} with tokens from {}", self.token_origin),
            None => formatter.write_str(&self.token_origin),
        }
    }
}

fn digest(secret: &str) -> String {
    BASE64_STANDARD.encode(Sha256::digest(secret))
}
