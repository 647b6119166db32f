//! A login from the moment that a person is sent to the authorization server until they are back.

use std::time::Duration;

use rmcp::transport::auth::{AuthError, AuthorizationManager, OAuthClientConfig};
use somahub_kit::runtime::Instant;
use subtle::ConstantTimeEq as _;
use url::{Url, form_urlencoded};

use super::{Account, Login, LoginError, StoredLogin, discovery::Discovered, extend};
use crate::auth::{
    address::is_loopback,
    grant::{Grant, scrub},
};

const LIFETIME: Duration = Duration::from_mins(10);
const CLIENT_NAME: &str = "somahub";
pub(super) const OFFLINE_ACCESS: &str = "offline_access";

/// Finishing consumes it, so its `state` is good once.
pub struct Attempt {
    login: Login,
    manager: AuthorizationManager,
    stored: StoredLogin,
    url: Url,
    state: String,
    begun: Instant,
}

/// The query that the authorization server sends the browser back with.
pub struct Callback<'a>(pub &'a str);

impl Callback<'_> {
    fn get(&self, name: &str) -> Option<String> {
        let mut pairs = form_urlencoded::parse(self.0.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }
}

impl Attempt {
    pub(super) async fn begin(login: Login, redirect_uri: &str) -> Result<Self, LoginError> {
        let account = &login.0.source;
        let mut found = account.discover().await?;
        account.web.check(&found.metadata.authorization_endpoint)?;
        if let Some(secret) = &account.settings.client_secret {
            account.settings.issuers.check(secret, &found.stored.issuer()).await?;
        }
        let mut offered = found.metadata.scopes_supported.iter().flatten();
        if !found.stored.scopes.is_empty() && offered.any(|scope| scope == OFFLINE_ACCESS) {
            extend(&mut found.stored.scopes, [OFFLINE_ACCESS.into()]);
        }
        found.choose_client(account, redirect_uri).await?;

        let Discovered { manager, mut stored, .. } = found;
        let scopes: Vec<_> = stored.scopes.iter().map(String::as_str).collect();
        let url = manager.get_authorization_url(&scopes).await;
        let mut url =
            account.web.check(&url.map_err(|error| account.remote_error(&error, &[]))?)?;
        // OpenID Connect issues a refresh token only after a consent that was asked for.
        if scopes.contains(&OFFLINE_ACCESS) {
            url.query_pairs_mut().append_pair("prompt", "consent");
        }
        // The last of each is ours: the endpoint may have come with a query.
        let ours = |name: &str| {
            let values = url.query_pairs().filter(|(key, _)| key == name);
            values.last().map(|(_, value)| value.into_owned()).unwrap_or_default()
        };
        let state = ours("state");
        stored.resource = ours("resource");
        Ok(Self { login, manager, stored, url, state, begun: Instant::now() })
    }

    /// Where to send the person.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    pub fn is_answered_by(&self, callback: &Callback<'_>) -> bool {
        callback
            .get("state")
            .is_some_and(|state| state.as_bytes().ct_eq(self.state.as_bytes()).into())
    }

    /// Redeems the code, and stores the login.
    pub async fn finish(mut self, callback: &Callback<'_>) -> Result<(), LoginError> {
        if self.begun.elapsed() > LIFETIME {
            return Err(LoginError::Late);
        }
        // Also if they are denied: a scope that cannot be had must not spoil every later login.
        self.login.0.source.lacking.lock().retain(|scope| !self.stored.scopes.contains(scope));
        let (state, issuer) = (callback.get("state").unwrap_or_default(), callback.get("iss"));
        let Some(code) = callback.get("code") else { return Err(self.denial(callback)) };
        self.login.0.source.entrust_secret(&self.stored).await?;
        let exchange =
            self.manager.exchange_code_for_token_with_issuer(&code, &state, issuer.as_deref());
        let reply = Box::pin(exchange).await.map_err(|error| {
            let secret = self.stored.client_secret.as_deref().unwrap_or_default();
            self.login.0.source.remote_error(&error, &[&code, secret])
        })?;
        let grant = serde_json::to_value(reply).ok().and_then(|reply| Grant::read(&reply));
        self.stored.apply(grant.ok_or(LoginError::Remote("no token was issued".into()))?);
        Ok(self.login.replace(Some(self.stored)).await?)
    }

    /// Another issuer's words are not shown.
    fn denial(&self, callback: &Callback<'_>) -> LoginError {
        if callback.get("iss").is_some_and(|issuer| Some(issuer) != self.stored.issuer) {
            return LoginError::Remote("the answer came from another issuer".into());
        }
        let error = callback.get("error").unwrap_or_else(|| "the answer has no code".into());
        let words: Vec<_> = [error].into_iter().chain(callback.get("error_description")).collect();
        LoginError::Denied(scrub(&words.join(": "), &[]))
    }
}

impl Discovered {
    /// Registers anew for each login: a client may have been deleted, or be short of a scope.
    async fn choose_client(
        &mut self,
        account: &Account,
        redirect_uri: &str,
    ) -> Result<(), LoginError> {
        let failed = |error: AuthError| account.remote_error(&error, &[]);
        let is_local = Url::parse(redirect_uri).is_ok_and(|url| is_loopback(&url));
        let mut client = OAuthClientConfig::new(&self.stored.client_id, redirect_uri)
            .with_application_type(if is_local { "native" } else { "web" });
        client.client_secret.clone_from(&account.settings.client_secret);
        // This is also how rmcp learns which type of application to register.
        self.manager.configure_client(client).map_err(failed)?;
        if account.settings.client_id.is_some() {
            return Ok(());
        }
        if self.metadata.registration_endpoint.is_none() {
            return Err(LoginError::Remote(format!(
                "its authorization server does not register clients; register one with the redirect \
                 URI {redirect_uri}, and set `auth.clientId`"
            )));
        }
        let scopes: Vec<_> = self.stored.scopes.iter().map(String::as_str).collect();
        let client = match self.manager.register_client(CLIENT_NAME, redirect_uri, &scopes).await {
            Err(_) if !self.is_published => {
                return Err(LoginError::Unsupported(
                    "it publishes no OAuth metadata; give it a token in `headers` instead",
                ));
            }
            registered => registered.map_err(failed)?,
        };
        (self.stored.client_id, self.stored.client_secret) =
            (client.client_id, client.client_secret);
        Ok(())
    }
}
