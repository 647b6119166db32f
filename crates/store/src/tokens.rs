//! Bearer tokens and browser logins. Only their digests are stored.

use ring::rand::{SystemRandom, generate};

use crate::{Digest, Store, error::Result, now_ms};

/// What every secret of ours starts with, so that redactors and scanners can recognise one.
pub const SECRET_PREFIX: &str = "smh_";

/// In bytes, with the prefix.
pub const SECRET_LENGTH: usize = SECRET_PREFIX.len() + 64;

/// 256 random bits as text.
pub fn new_secret() -> Result<String> {
    let bits: [u8; 32] = generate(&SystemRandom::new())?.expose();
    Ok(format!("{SECRET_PREFIX}{}", Digest::from(bits)))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, sqlx::Type)]
#[sqlx(rename_all = "kebab-case")]
pub enum Role {
    Agent,
    Admin,
    /// An operator who may look but change nothing.
    ReadOnly,
}

#[derive(Debug, Clone, Copy)]
pub struct NewToken<'a> {
    pub role: Role,
    /// The agent, or the operator's name.
    pub owner: &'a str,
    pub label: &'a str,
    pub expires_ms: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct Token {
    /// Names the token to people; not secret.
    pub id: String,
    pub digest: Digest,
    pub role: Role,
    pub owner: String,
    pub label: String,
    pub created_ms: i64,
    pub expires_ms: Option<i64>,
}

impl Token {
    pub fn is_expired(&self, now_ms: i64) -> bool {
        self.expires_ms.is_some_and(|expiry| expiry <= now_ms)
    }
}

/// A browser's cookie. It is good only while the admin token that made it is.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct Login {
    pub digest: Digest,
    pub token: Digest,
    pub expires_ms: i64,
}

impl Store {
    /// Returns the token and its secret, which cannot be had again.
    pub async fn issue_token(&self, new: NewToken<'_>) -> Result<(Token, String)> {
        let secret = new_secret()?;
        let digest = Digest::of(&secret);
        let token = Token {
            id: digest.to_string()[..12].to_owned(),
            digest,
            role: new.role,
            owner: new.owner.to_owned(),
            label: new.label.to_owned(),
            created_ms: now_ms(),
            expires_ms: new.expires_ms,
        };
        sqlx::query("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?)")
            .bind(&token.id)
            .bind(token.digest)
            .bind(token.role)
            .bind(&token.owner)
            .bind(&token.label)
            .bind(token.created_ms)
            .bind(token.expires_ms)
            .execute(&mut *self.writer().await?)
            .await?;
        Ok((token, secret))
    }

    /// Every token that is not revoked, expired ones too, oldest first.
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        let query = sqlx::query_as("SELECT * FROM tokens ORDER BY rowid");
        Ok(query.fetch_all(&mut *self.reader().await?).await?)
    }

    /// Revokes one token and the logins made with it.
    pub async fn revoke_token(&self, id: &str) -> Result<Option<Token>> {
        let query = sqlx::query_as("DELETE FROM tokens WHERE id = ? RETURNING *").bind(id);
        // Reading to the end lets the statement commit, and report it if it could not.
        Ok(query.fetch_all(&mut *self.writer().await?).await?.pop())
    }

    /// Revokes all of an owner's tokens in one role, and the logins made with them.
    pub async fn revoke_tokens(&self, role: Role, owner: &str) -> Result<Vec<Token>> {
        let query = sqlx::query_as("DELETE FROM tokens WHERE role = ? AND owner = ? RETURNING *");
        Ok(query.bind(role).bind(owner).fetch_all(&mut *self.writer().await?).await?)
    }

    /// Returns a login made with the admin token whose digest is `token`, and its secret.
    pub async fn start_login(&self, token: Digest, expires_ms: i64) -> Result<(Login, String)> {
        let secret = new_secret()?;
        let login = Login { digest: Digest::of(&secret), token, expires_ms };
        sqlx::query(
            "DELETE FROM logins WHERE expires_ms <= ?; INSERT INTO logins VALUES (?, ?, ?)",
        )
        .bind(now_ms())
        .bind(login.digest)
        .bind(token)
        .bind(expires_ms)
        .execute(&mut *self.writer().await?)
        .await?;
        Ok((login, secret))
    }

    /// The logins that have not expired.
    pub async fn logins(&self) -> Result<Vec<Login>> {
        let query = sqlx::query_as("SELECT * FROM logins WHERE expires_ms > ?").bind(now_ms());
        Ok(query.fetch_all(&mut *self.reader().await?).await?)
    }

    pub async fn end_login(&self, login: Digest) -> Result<()> {
        let query = sqlx::query("DELETE FROM logins WHERE digest = ?").bind(login);
        query.execute(&mut *self.writer().await?).await?;
        Ok(())
    }
}
