//! What is stored of a login: its tokens, and all that it takes to get the next ones.
//!
//! These requests are not left to rmcp. It can name the `resource` only after a new discovery, which
//! would let the server choose anew who gets our secrets, and it reports most refusals as plain text.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::{Request, header};
use serde::{Deserialize, Serialize};
use url::form_urlencoded::{Serializer, byte_serialize};

use super::Account;
use crate::auth::{
    grant::{Grant, GrantError},
    holder::{NEVER, Token},
    issuers::Issuer,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct StoredLogin {
    pub(super) server: String,
    /// The server's name for itself, exactly as it was sent at the login.
    pub(super) resource: String,
    pub(super) issuer: Option<String>,
    pub(super) token_endpoint: String,
    pub(super) client_id: String,
    /// Of a client that we registered. A configured one's stays in the config.
    pub(super) client_secret: Option<String>,
    pub(super) secret_in_body: bool,
    pub(super) client_credentials: bool,
    /// Those that were asked for.
    pub(super) scopes: Vec<String>,
    /// Those that the config named at the time.
    pub(super) configured_scopes: Vec<String>,
    pub(super) access_token: String,
    pub(super) refresh_token: Option<String>,
    pub(super) issued_at: u64,
    pub(super) expires_at: u64,
}

impl StoredLogin {
    pub(super) fn is_for(&self, Account { server, settings, .. }: &Account) -> bool {
        self.server == server.as_str()
            && self.client_credentials == settings.client_credentials
            && settings.client_id.as_ref().is_none_or(|id| *id == self.client_id)
    }

    pub(super) fn issuer(&self) -> Issuer {
        Issuer::new(self.issuer.clone(), &self.token_endpoint)
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &str> {
        let optional = self.refresh_token.iter().chain(&self.client_secret);
        optional.chain([&self.access_token]).map(String::as_str)
    }

    pub(super) fn token(&self) -> Token {
        Token::issued(&self.access_token, self.issued_at, self.expires_at)
    }

    pub(super) fn apply(&mut self, grant: Grant) {
        self.access_token = grant.access_token;
        self.refresh_token = grant.refresh_token.or(self.refresh_token.take());
        (self.issued_at, self.expires_at) = (grant.issued_at, grant.expires_at.unwrap_or(NEVER));
    }

    pub(super) async fn refresh(
        &self,
        account: &Account,
        token: &str,
    ) -> Result<Grant, GrantError> {
        self.ask(account, vec![("grant_type", "refresh_token"), ("refresh_token", token)]).await
    }

    pub(super) async fn ask_as_client(&self, account: &Account) -> Result<Grant, GrantError> {
        let scope = self.scopes.join(" ");
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend((!scope.is_empty()).then_some(("scope", scope.as_str())));
        self.ask(account, form).await
    }

    async fn ask<'a>(
        &'a self,
        account: &'a Account,
        mut form: Vec<(&'a str, &'a str)>,
    ) -> Result<Grant, GrantError> {
        let mut head = Request::builder()
            .uri(&self.token_endpoint)
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let secret = account.settings.client_secret.as_deref().or(self.client_secret.as_deref());
        let basic = secret.filter(|_| !self.secret_in_body).map(|secret| {
            let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
            BASE64_STANDARD.encode(format!("{}:{}", encode(&self.client_id), encode(secret)))
        });
        account.hold(secret.into_iter().chain(basic.as_deref()));
        form.push(("resource", &self.resource));
        match &basic {
            Some(basic) => head = head.header(header::AUTHORIZATION, format!("Basic {basic}")),
            None => {
                form.push(("client_id", &self.client_id));
                form.extend(secret.map(|secret| ("client_secret", secret)));
            }
        }
        let body = Serializer::new(String::new()).extend_pairs(form).finish();
        let secrets = [secret, basic.as_deref(), self.refresh_token.as_deref()];
        Grant::request(&account.web, head, body, &secrets.map(Option::unwrap_or_default)).await
    }
}
