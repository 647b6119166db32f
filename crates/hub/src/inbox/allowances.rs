//! Leave for an agent to call a tool without asking, until a stated time.

use std::{
    fmt,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
};

use somahub_policy::AgentName;
use somahub_store::{self as store, Store, StoreError, now_ms, timestamp};

pub struct Allowances {
    store: Store,
    withdrawals: AtomicU64,
}

/// One as it was when a call found it.
pub(crate) struct Allowance {
    granted_by: String,
    until_ms: i64,
    withdrawals: u64,
}

impl Allowances {
    pub(super) fn new(store: Store) -> Self {
        Self { store, withdrawals: AtomicU64::new(0) }
    }

    /// Replaces any earlier one for that agent and tool.
    pub async fn grant(&self, allowance: &store::Allowance) -> Result<(), StoreError> {
        self.store.grant_allowance(allowance).await
    }

    /// Returns whether there was one. Calls that it let into a queue ask again.
    pub async fn withdraw(&self, agent: &str, tool: &str) -> Result<bool, StoreError> {
        let withdrawn = self.store.withdraw_allowance(agent, tool).await;
        self.withdrawals.fetch_add(1, SeqCst);
        withdrawn
    }

    /// If the store cannot say there is none, and so a person is asked.
    pub(crate) async fn find(&self, agent: &AgentName, tool: &str) -> Option<Allowance> {
        let withdrawals = self.withdrawals.load(SeqCst);
        let found = self.store.allowance(agent.as_str(), tool).await.ok()??;
        Some(Allowance { granted_by: found.granted_by, until_ms: found.until_ms, withdrawals })
    }

    /// `false` if it may have ended since it was found. It takes no I/O.
    pub(crate) fn still_holds(&self, allowance: &Allowance) -> bool {
        allowance.withdrawals == self.withdrawals.load(SeqCst) && now_ms() < allowance.until_ms
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "allowance from {}, until {}", self.granted_by, timestamp(self.until_ms))
    }
}
