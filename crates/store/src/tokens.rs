//! Bearer tokens and browser sessions. Only their digests are stored.
//!
//! A full disk must neither keep a token alive nor lock the operator out. A revocation that the
//! database cannot take is kept in a [`Reserve`] until it can, and such a session in memory.

use std::path::PathBuf;

use parking_lot::Mutex;
use ring::rand::{SystemRandom, generate};

use crate::{
    Digest, Store,
    database::json_list,
    error::{Result, StoreError},
    files::Reserve,
    now_ms,
};

const MAX_UNSAVED_SESSIONS: usize = 100;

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
pub struct BrowserSession {
    pub digest: Digest,
    pub token: Digest,
    pub expires_ms: i64,
}

/// What the database could not take.
pub(crate) struct Unsaved {
    /// The digests of revoked tokens and ended sessions.
    revoked: Mutex<Reserve>,
    sessions: Mutex<Vec<BrowserSession>>,
}

impl Unsaved {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { revoked: Mutex::new(Reserve::set_aside(path)), sessions: Mutex::default() }
    }

    fn revoked(&self) -> Result<Vec<Digest>> {
        digests_in(&self.revoked.lock())
    }

    fn edit_revoked(&self, edit: impl FnOnce(&mut Vec<Digest>)) -> Result<()> {
        let reserve = self.revoked.lock();
        let mut digests = digests_in(&reserve)?;
        edit(&mut digests);
        let bytes: Vec<u8> = digests.iter().flat_map(Digest::as_bytes).copied().collect();
        let written = reserve.write(&bytes).and_then(|file| file.sync_data());
        written.map_err(StoreError::file(reserve.path()))
    }
}

fn digests_in(reserve: &Reserve) -> Result<Vec<Digest>> {
    let bytes = reserve.read().map_err(StoreError::file(reserve.path()))?;
    Ok(bytes.as_chunks().0.iter().copied().map(Digest::from).collect())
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
        sqlx::query(
            "INSERT INTO tokens (id, digest, role, owner, label, created_ms, expires_ms)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
        )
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
        let revoked = self.unsaved().revoked()?;
        let query = sqlx::query_as::<_, Token>("SELECT * FROM tokens ORDER BY rowid");
        let mut tokens = query.fetch_all(&mut *self.reader().await?).await?;
        tokens.retain(|token| !revoked.contains(&token.digest));
        Ok(tokens)
    }

    /// Revokes one token and the sessions made with it.
    pub async fn revoke_token(&self, id: &str) -> Result<Option<Token>> {
        let token = self.tokens().await?.into_iter().find(|token| token.id == id);
        if let Some(token) = &token {
            self.revoke(token.digest).await?;
        }
        Ok(token)
    }

    /// Returns a session made with the admin token whose digest is `token`, and its secret.
    pub async fn start_session(
        &self,
        token: Digest,
        expires_ms: i64,
    ) -> Result<(BrowserSession, String)> {
        let secret = new_secret()?;
        let session = BrowserSession { digest: Digest::of(&secret), token, expires_ms };
        let query = sqlx::query(
            "DELETE FROM logins WHERE expires_ms <= ?;
             INSERT INTO logins (digest, token, expires_ms) VALUES (?, ?, ?)",
        );
        let query = query.bind(now_ms()).bind(session.digest).bind(token).bind(expires_ms);
        if let Err(error) = query.execute(&mut *self.writer().await?).await {
            let mut unsaved = self.unsaved().sessions.lock();
            if unsaved.len() == MAX_UNSAVED_SESSIONS {
                return Err(error.into());
            }
            tracing::warn!(%error, "a browser session was not saved, and will end with the hub");
            unsaved.push(session.clone());
        }
        Ok((session, secret))
    }

    /// The sessions that have not expired.
    pub async fn sessions(&self) -> Result<Vec<BrowserSession>> {
        let (revoked, now) = (self.unsaved().revoked()?, now_ms());
        let query = sqlx::query_as::<_, BrowserSession>("SELECT * FROM logins");
        let mut sessions = query.fetch_all(&mut *self.reader().await?).await?;
        sessions.extend_from_slice(&self.unsaved().sessions.lock());
        sessions.retain(|BrowserSession { digest, token, expires_ms }| {
            now < *expires_ms && !revoked.contains(digest) && !revoked.contains(token)
        });
        Ok(sessions)
    }

    /// Anyone can name a session, so only one that exists is given room in the reserve.
    pub async fn end_session(&self, session: Digest) -> Result<()> {
        if self.sessions().await?.iter().any(|known| known.digest == session) {
            self.revoke(session).await?;
        }
        Ok(())
    }

    async fn revoke(&self, digest: Digest) -> Result<()> {
        self.unsaved()
            .sessions
            .lock()
            .retain(|session| ![session.digest, session.token].contains(&digest));
        if let Err(error) = self.delete(&[digest]).await {
            tracing::warn!(%error, "a revocation waits in the reserve, and holds meanwhile");
            return self.unsaved().edit_revoked(|revoked| revoked.push(digest));
        }
        self.save_revocations().await;
        Ok(())
    }

    /// Empties the reserve into the database. If that fails, what is in the reserve still holds.
    pub(crate) async fn save_revocations(&self) {
        let waiting = self.unsaved().revoked().unwrap_or_default();
        if !waiting.is_empty() && self.delete(&waiting).await.is_ok() {
            self.unsaved().edit_revoked(|revoked| revoked.retain(|it| !waiting.contains(it))).ok();
        }
    }

    async fn delete(&self, digests: &[Digest]) -> Result<()> {
        let query = sqlx::query(
            "DELETE FROM tokens WHERE digest IN (SELECT unhex(value) FROM json_each(?1));
             DELETE FROM logins WHERE digest IN (SELECT unhex(value) FROM json_each(?1))",
        );
        let query = query.bind(json_list(digests.iter().map(Digest::to_string)));
        query.execute(&mut *self.writer().await?).await?;
        Ok(())
    }
}
