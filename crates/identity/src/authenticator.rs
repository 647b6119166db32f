//! Turns tokens, cookies and login codes into callers, and issues and revokes them.

use std::{net::IpAddr, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use somahub_config::Home;
use somahub_kit::provider::Identity;
use somahub_store::{Digest, NewToken, Store, StoreError, Token, now_ms};
use tokio::{
    sync::{Mutex, watch},
    time,
};

use crate::{LoginCode, Operator, Proof, login_codes::LoginCodes, table::Table};

const SESSION_LIFETIME: Duration = Duration::from_hours(30 * 24);

/// A change is in effect before the method that makes it returns.
pub struct Authenticator {
    home: Home,
    store: Store,
    table: ArcSwap<Table>,
    /// Held while the table is read again, so that an older reading cannot replace a newer one.
    reloading: Mutex<()>,
    reloaded: watch::Sender<()>,
    login_codes: LoginCodes,
}

impl Authenticator {
    pub async fn open(home: Home, store: Store) -> Result<Self, StoreError> {
        Ok(Self {
            table: ArcSwap::from_pointee(Table::load(&store).await?),
            reloading: Mutex::default(),
            reloaded: watch::Sender::new(()),
            login_codes: LoginCodes::default(),
            home,
            store,
        })
    }

    /// The holder of an agent's token. Whether that agent still exists is for the hub to say.
    pub fn agent(&self, token: &str, address: Option<IpAddr>) -> Option<Arc<Identity>> {
        self.table.load().live(&Digest::of(token))?.agent(address)
    }

    /// The holder of `admin.token` or of a named admin token.
    pub fn operator(&self, token: &str, address: Option<IpAddr>) -> Option<Operator> {
        self.operator_with(Digest::of(token), address)
    }

    /// Whether a client has come with this agent's token since any token or session last began or ended.
    pub fn was_shown(&self, token: &str) -> bool {
        self.table.load().live(&Digest::of(token)).is_some_and(|holder| holder.was_shown())
    }

    /// Whether the token that a caller showed is still good.
    pub fn is_current(&self, proof: &Proof) -> bool {
        proof.token.is_none_or(|token| self.is_good(token))
    }

    /// Completes when that token is revoked or expires.
    pub async fn end_of(&self, proof: &Proof) {
        let mut reloaded = self.reloaded.subscribe();
        while self.is_current(proof) {
            let expires_ms =
                proof.token.and_then(|token| self.table.load().live(&token)?.token.expires_ms);
            let left = expires_ms.map(|at| Duration::from_millis(at.abs_diff(now_ms())));
            _ = time::timeout(left.unwrap_or(Duration::MAX), reloaded.changed()).await;
        }
    }

    /// Whether this text would let its holder in: as a token, a cookie or a login code.
    pub fn accepts(&self, secret: &str) -> bool {
        let digest = Digest::of(secret);
        self.is_good(digest)
            || self.table.load().token_of_session(&digest).is_some()
            || self.login_codes.has(&digest)
    }

    /// Returns the token and its secret, which cannot be had again.
    pub async fn issue(&self, new: NewToken<'_>) -> Result<(Token, String), StoreError> {
        let issued = self.store.issue_token(new).await?;
        self.reload().await?;
        Ok(issued)
    }

    /// Ends the token, with its browser sessions. `None` if there is no such token.
    pub async fn revoke(&self, id: &str) -> Result<Option<Token>, StoreError> {
        let revoked = self.store.revoke_token(id).await?;
        self.reload().await?;
        Ok(revoked)
    }

    /// Catches up with a change to the store's tokens that was not made here.
    pub async fn reload(&self) -> Result<(), StoreError> {
        let _one_at_a_time = self.reloading.lock().await;
        self.table.store(Arc::new(Table::load(&self.store).await?));
        self.reloaded.send_replace(());
        Ok(())
    }

    /// Starts a browser's session and returns its cookie. It ends with the token that began it.
    pub async fn start_session(&self, operator: &Operator) -> Result<String, StoreError> {
        let expires_ms = now_ms() + SESSION_LIFETIME.as_millis() as i64;
        let (_, cookie) = self.store.start_session(self.token_of(operator), expires_ms).await?;
        self.reload().await?;
        Ok(cookie)
    }

    pub fn operator_in_session(&self, cookie: &str, address: Option<IpAddr>) -> Option<Operator> {
        self.operator_with(self.table.load().token_of_session(&Digest::of(cookie))?, address)
    }

    pub async fn end_session(&self, cookie: &str) -> Result<(), StoreError> {
        self.store.end_session(Digest::of(cookie)).await?;
        self.reload().await
    }

    /// A code that signs one browser in as this operator, once.
    pub fn login_code(&self, operator: &Operator) -> Result<LoginCode, StoreError> {
        self.login_codes.issue(self.token_of(operator))
    }

    /// Who asked for this code, if it is unused, not too old, and their token is still good.
    pub fn redeem_login_code(&self, code: &str, address: Option<IpAddr>) -> Option<Operator> {
        self.operator_with(self.login_codes.redeem(&Digest::of(code))?, address)
    }

    fn operator_with(&self, token: Digest, address: Option<IpAddr>) -> Option<Operator> {
        if self.owner_token() == Some(token) {
            let proof = Proof::new(Some(token), "admin.token", address);
            return Some(Operator { proof, ..Operator::owner() });
        }
        self.table.load().live(&token)?.operator(address)
    }

    fn is_good(&self, token: Digest) -> bool {
        self.table.load().live(&token).is_some() || self.owner_token() == Some(token)
    }

    /// With `admin.token` unreadable, the owner gets a digest that no token has.
    fn token_of(&self, operator: &Operator) -> Digest {
        operator.proof.token.or_else(|| self.owner_token()).unwrap_or(Digest::of(""))
    }

    /// Read at each use, so that replacing the file shuts the old token out at once.
    fn owner_token(&self) -> Option<Digest> {
        self.home.admin_token().ok().map(Digest::of)
    }
}
