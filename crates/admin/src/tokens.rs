//! Issues, replaces and revokes tokens.

use serde_json::json;
use somahub_api::{Done, IssuedToken, LoginLink, NewToken, Token, TokenRole};
use somahub_identity::OPERATOR;
use somahub_policy::AgentName;
use somahub_store::{self as store, Digest, Role, now_ms};

use crate::{
    error::{Error, Result},
    operations::{Deed, Operations, view_of},
    text::present,
};

const MAX_NAME_CHARS: usize = 100;

impl Operations {
    pub(crate) async fn tokens(&self) -> Result<Vec<Token>> {
        Ok(self.hub.store().tokens().await?.into_iter().map(shown).collect())
    }

    pub(crate) async fn issue_token(&self, new: NewToken) -> Result<IssuedToken> {
        let (owner, label) = (new.holder.trim(), new.label.as_deref().unwrap_or_default().trim());
        let role = match new.role {
            TokenRole::Agent => view_of(&self.hub.snapshot(), owner).map(|_| Role::Agent)?,
            _ if owner.is_empty() || owner.eq_ignore_ascii_case(OPERATOR) => {
                return Err(Error::invalid(format!(
                    "an admin token needs a name for the audit, other than `{OPERATOR}`"
                )));
            }
            TokenRole::Admin => Role::Admin,
            TokenRole::ReadOnly => Role::ReadOnly,
        };
        let is_line =
            |text: &str| text.chars().count() <= MAX_NAME_CHARS && !text.contains(char::is_control);
        if !is_line(label) || role != Role::Agent && !is_line(owner) {
            return Err(Error::invalid(format!(
                "a name or a label is one line of at most {MAX_NAME_CHARS} characters"
            )));
        }
        let expires_ms = new.expires_in_ms.map(moment_in).transpose()?;
        let issued = self.issue(store::NewToken { role, owner, label, expires_ms }).await?;
        self.record_token("token.issue", "Issued", &issued.token);
        Ok(issued)
    }

    /// The new token lasts as long as the old one was given to.
    pub(crate) async fn replace_token(&self, id: &str) -> Result<IssuedToken> {
        let old = self.revoke(id).await?;
        let expires_ms = old.expires_ms.map(|expiry| now_ms() + (expiry - old.created_ms));
        self.record_token("token.replace", "Replaced", &shown(old.clone()));
        let issued = self.issue(store::NewToken {
            role: old.role,
            owner: &old.owner,
            label: &old.label,
            expires_ms,
        });
        let mut issued = issued.await?;
        self.record_token("token.issue", "Issued", &issued.token);
        // Nobody could paste it for the bridge, whose snippet has no token.
        if old.role == Role::Agent
            && self.bridge_token(&old.owner).await?.map(Digest::of) == Some(old.digest)
        {
            let file = self.hub.home().bridge_token_file(&AgentName::parse(&old.owner)?);
            tokio::fs::write(&file, &issued.secret).await?;
            issued.kept_in = Some(file.display().to_string());
        }
        Ok(issued)
    }

    pub(crate) async fn revoke_token(&self, id: &str) -> Result<Done> {
        self.record_token("token.revoke", "Revoked", &shown(self.revoke(id).await?));
        Ok(Done::OK)
    }

    pub(crate) async fn login_link(&self) -> Result<LoginLink> {
        self.require_running()?;
        let issued = self.hub.authenticator().login_code(&self.operator)?;
        let url = format!("{}/login?code={}", self.url(), issued.code);
        Ok(LoginLink { url, expires_at: issued.expires_ms })
    }

    /// The token that `somahub connect` keeps for the agent, if it has run on this machine.
    pub(crate) async fn bridge_token(&self, agent: &str) -> Result<Option<String>> {
        let file = self.hub.home().bridge_token_file(&AgentName::parse(agent)?);
        Ok(tokio::fs::read_to_string(file).await.ok().map(|token| token.trim().to_owned()))
    }

    async fn issue(&self, new: store::NewToken<'_>) -> Result<IssuedToken> {
        let (token, secret) = self.hub.authenticator().issue(new).await?;
        Ok(IssuedToken { token: shown(token), secret, kept_in: None })
    }

    async fn revoke(&self, id: &str) -> Result<store::Token> {
        let revoked = self.hub.authenticator().revoke(id).await?;
        revoked.ok_or_else(|| Error::not_found(format!("there is no token with the id `{id}`")))
    }

    fn record_token(&self, action: &str, verb: &str, token: &Token) {
        let summary = &format!("{verb} {}'s {} token {}", token.holder, token.role, token.id);
        self.record(Deed { action, summary, details: json!(token), ..Deed::default() });
    }
}

/// The moment that is so many milliseconds away.
pub(crate) fn moment_in(milliseconds: u64) -> Result<i64> {
    const CENTURY_MS: u64 = 100 * 365 * 24 * 3600 * 1000;
    match milliseconds {
        1..=CENTURY_MS => Ok(now_ms() + milliseconds.cast_signed()),
        _ => Err(Error::invalid("the time must be above zero, and at most 100 years")),
    }
}

fn shown(token: store::Token) -> Token {
    Token {
        id: token.id,
        role: match token.role {
            Role::Agent => TokenRole::Agent,
            Role::Admin => TokenRole::Admin,
            Role::ReadOnly => TokenRole::ReadOnly,
        },
        holder: token.owner,
        label: present(token.label),
        created_at: token.created_ms,
        expires_at: token.expires_ms,
    }
}
