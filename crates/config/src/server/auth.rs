//! A server's `auth` block.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cause, somora, text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Auth {
    OauthRefresh(OauthRefresh),
    Oauth(Oauth),
}

/// A token that another program's login wrote into a JSON file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OauthRefresh {
    pub credential_file: PathBuf,
    /// The first of these that the file has is used.
    pub credential_keys: Vec<String>,
    pub token_endpoint: String,
    /// The keys whose tokens the hub may refresh.
    pub owned_keys: Vec<String>,
    pub login_hint: Option<String>,
}

/// A login that the hub performs and keeps.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Oauth {
    /// None registers a client dynamically.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    pub grant: Grant,
    pub allow_private_network: bool,
}

impl std::fmt::Debug for Oauth {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Oauth").field("grant", &self.grant).finish_non_exhaustive()
    }
}

/// `authorization-code` is a login in the browser; `client-credentials` needs no person.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Grant {
    #[default]
    AuthorizationCode,
    ClientCredentials,
}

/// How the hub logs in to the server.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AuthEntry {
    r#type: AuthType,
    /// oauth: a client that is already registered. Without it the hub registers one.
    client_id: Option<String>,
    /// oauth: that client's secret, best as `${VAR}`.
    pub(crate) client_secret: Option<String>,
    /// oauth: the scopes to ask for. By default, those that the server names.
    scopes: Option<Words>,
    grant: Option<Grant>,
    /// oauth: whether the authorization server may have a private address, such as 10.0.0.1.
    allow_private_network: Option<bool>,
    /// oauth-refresh: the JSON file with the credential.
    credential_file: Option<PathBuf>,
    /// oauth-refresh: its key in that file, or a list of which the first one present is used.
    credential_key: Option<Words>,
    /// oauth-refresh: where tokens are refreshed.
    token_endpoint: Option<String>,
    /// oauth-refresh: whether the hub may refresh the token, or the keys for which it may.
    refresh: Option<Refresh>,
    /// oauth-refresh: shown when a new login is needed.
    login_hint: Option<String>,
}

/// `oauth` logs in from the hub; `oauth-refresh` uses a token that another program stored.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum AuthType {
    Oauth,
    OauthRefresh,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text or a list of texts")]
enum Words {
    One(String),
    Many(Vec<String>),
}

impl Words {
    fn into_vec(self) -> Vec<String> {
        match self {
            Self::One(word) => vec![word],
            Self::Many(words) => words,
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected true, false or a list of credential keys")]
enum Refresh {
    All(bool),
    Keys(Vec<String>),
}

impl AuthEntry {
    pub(super) fn resolve(self, home: &Path) -> Result<Auth, Cause> {
        match self.r#type {
            AuthType::Oauth => self.oauth().map(Auth::Oauth),
            AuthType::OauthRefresh => self.oauth_refresh(home).map(Auth::OauthRefresh),
        }
    }

    fn oauth(self) -> Result<Oauth, Cause> {
        let grant = self.grant.unwrap_or_default();
        if self.credential_key.is_some() || self.credential_file.is_some() {
            return Err(Cause::invalid(
                "auth.type",
                "must be oauth-refresh to use a credential file",
            ));
        }
        if self.client_secret.is_some() && self.client_id.is_none() {
            return Err(Cause::invalid("auth.clientSecret", "needs a `clientId`"));
        }
        if grant == Grant::ClientCredentials && self.client_secret.is_none() {
            return Err(Cause::invalid("auth.grant", "needs a `clientId` and a `clientSecret`"));
        }
        let scopes = self.scopes.map(Words::into_vec).unwrap_or_default();
        let scopes = scopes.iter().flat_map(|s| s.split_whitespace()).map(String::from).collect();
        Ok(Oauth {
            client_id: self.client_id,
            client_secret: self.client_secret,
            scopes,
            grant,
            allow_private_network: self.allow_private_network.unwrap_or_default(),
        })
    }

    fn oauth_refresh(self, home: &Path) -> Result<OauthRefresh, Cause> {
        let needs = |key| Cause::invalid("auth", format!("needs the key `{key}`"));
        let credential_keys = self.credential_key.map(Words::into_vec).unwrap_or_default();
        if credential_keys.is_empty() {
            return Err(needs("credentialKey"));
        }
        let token_endpoint = self.token_endpoint.ok_or_else(|| needs("tokenEndpoint"))?;
        super::resolve::check_url("auth.tokenEndpoint", &token_endpoint)?;
        let file = self.credential_file.unwrap_or_else(|| somora::CREDENTIAL_FILE.into());
        Ok(OauthRefresh {
            credential_file: text::resolve(home, file),
            owned_keys: match self.refresh {
                None | Some(Refresh::All(true)) => credential_keys.clone(),
                Some(Refresh::All(false)) => Vec::new(),
                Some(Refresh::Keys(keys)) => keys,
            },
            credential_keys,
            token_endpoint,
            login_hint: self.login_hint,
        })
    }
}
