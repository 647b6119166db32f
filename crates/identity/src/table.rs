//! The store's tokens and browser sessions, copied so that a check needs no I/O.

use std::{net::IpAddr, sync::Arc};

use arc_swap::ArcSwapOption;
use foldhash::HashMap;
use somahub_kit::provider::Identity;
use somahub_policy::AgentName;
use somahub_store::{BrowserSession, Digest, Role, Store, StoreError, Token, now_ms};

use crate::{AgentCaller, Caller, Operator, Proof};

pub(crate) struct Table {
    tokens: HashMap<Digest, Holder>,
    sessions: HashMap<Digest, BrowserSession>,
}

pub(crate) struct Holder {
    pub(crate) token: Token,
    /// A token nearly always comes from where it came before, and then costs no allocation.
    last_identity: ArcSwapOption<Identity>,
}

impl Table {
    pub(crate) async fn load(store: &Store) -> Result<Self, StoreError> {
        let holder = |token: Token| (token.digest, Holder { token, last_identity: None.into() });
        let tokens = store.tokens().await?.into_iter().map(holder).collect();
        let sessions = store.sessions().await?.into_iter().map(|session| (session.digest, session));
        Ok(Self { tokens, sessions: sessions.collect() })
    }

    pub(crate) fn live(&self, digest: &Digest) -> Option<&Holder> {
        let holder = self.tokens.get(digest)?;
        (holder.token.expires_ms.is_none() || !holder.token.is_expired(now_ms())).then_some(holder)
    }

    /// The digest of the token that began this session.
    pub(crate) fn token_of_session(&self, cookie: &Digest) -> Option<Digest> {
        let session = self.sessions.get(cookie).filter(|session| now_ms() < session.expires_ms)?;
        Some(session.token)
    }
}

impl Holder {
    pub(crate) fn agent(&self, address: Option<IpAddr>) -> Option<Arc<Identity>> {
        let is_from_there = |identity: &Arc<Identity>| {
            Caller::of(identity).is_some_and(|caller| caller.proof().address == address)
        };
        if let Some(identity) = self.last_identity.load_full().filter(is_from_there) {
            return Some(identity);
        }
        let name = (self.token.role == Role::Agent).then_some(&self.token.owner)?;
        let (name, proof) = (AgentName::parse(name).ok()?, self.proof(address));
        let identity = Caller::Agent(AgentCaller { name, person: None, proof }).into_identity();
        self.last_identity.store(Some(identity.clone()));
        Some(identity)
    }

    pub(crate) fn was_shown(&self) -> bool {
        self.last_identity.load().is_some()
    }

    pub(crate) fn operator(&self, address: Option<IpAddr>) -> Option<Operator> {
        let read_only = match self.token.role {
            Role::Agent => return None,
            Role::Admin => false,
            Role::ReadOnly => true,
        };
        let name = self.token.owner.as_str().into();
        Some(Operator { name, read_only, proof: self.proof(address) })
    }

    fn proof(&self, address: Option<IpAddr>) -> Proof {
        Proof::new(Some(self.token.digest), &self.token.id, address)
    }
}
