//! One bound on the memory that messages take, of which no party can use up more than its share.
//!
//! Whoever holds bytes for a party holds a [`Charge`] of their size. New input must fit the share.
//! What is already under way may go past it, so that it can end, but never past twice the share;
//! all parties together stay within four. A small message is not counted, and takes no lock.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytes::Bytes;
use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

/// The least that is counted.
pub(crate) const SMALL: usize = 16 << 10;
/// Each party can have this much, whatever the others hold.
const RESERVED: usize = 1 << 20;
/// New input is refused once all parties together hold this many shares.
const SHARES: usize = 3;

/// Clones share their accounts.
#[derive(Clone, Debug)]
pub struct Budget(Arc<Ledger>);

#[derive(Debug)]
struct Ledger {
    share: usize,
    accounts: Mutex<HashMap<CompactString, Account>>,
    /// Changes only under the lock.
    total: AtomicUsize,
    freed: Notify,
}

#[derive(Debug, Default)]
struct Account {
    held: usize,
    /// One charge that has waited for room is going past the share.
    is_overdrawn: bool,
}

/// Bytes that count against a party until this is dropped.
#[derive(Debug)]
pub struct Charge {
    ledger: Arc<Ledger>,
    party: CompactString,
    size: usize,
    has_overdraft: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OverBudget {
    #[error(
        "your requests under way and unread replies are over the limit of {0} bytes; try again"
    )]
    Share(usize),
    #[error("all callers' messages under way are over the limit of {0} bytes; try again")]
    Whole(usize),
}

impl Budget {
    /// `share` should be at least twice the largest message that is read with [`Charge::wait_for`].
    pub fn new(share: usize) -> Self {
        let (accounts, total, freed) = Default::default();
        Self(Arc::new(Ledger { share: share.max(RESERVED), accounts, total, freed }))
    }

    /// An empty charge.
    pub fn charge(&self, party: &str) -> Charge {
        Charge { ledger: self.0.clone(), party: party.into(), size: 0, has_overdraft: false }
    }

    /// Refuses more work for a party that is past its share.
    pub fn admit(&self, party: &str) -> Result<(), OverBudget> {
        let Ledger { share, accounts, total, .. } = &*self.0;
        let is_over = total.load(Relaxed) > *share
            && accounts.lock().get(party).is_some_and(|account| account.held > *share);
        if is_over { Err(OverBudget::Share(*share)) } else { Ok(()) }
    }
}

impl Default for Budget {
    /// 128 MiB a party, and 512 MiB in all.
    fn default() -> Self {
        Self::new(128 << 20)
    }
}

impl Ledger {
    /// Whether `account` can take `more`, with both limits raised by `leeway`.
    fn check(&self, account: &Account, more: usize, leeway: usize) -> Result<(), OverBudget> {
        let held = account.held.saturating_add(more);
        let whole = self.share.saturating_mul(SHARES).saturating_add(leeway);
        if held > self.share.saturating_add(leeway) {
            Err(OverBudget::Share(self.share))
        } else if held > RESERVED && self.total.load(Relaxed).saturating_add(more) > whole {
            Err(OverBudget::Whole(whole))
        } else {
            Ok(())
        }
    }
}

impl Charge {
    /// For new input, and for queues. Shrinking always works.
    pub fn try_set(&mut self, size: usize) -> Result<(), OverBudget> {
        self.set_if(size, |ledger, account, more| ledger.check(account, more, 0))
    }

    /// For what should get through when the share is only just full, such as the reply to a call
    /// that has run. Its own size is not held against it, as the memory is taken already.
    pub fn try_stretch(&mut self, size: usize) -> Result<(), OverBudget> {
        self.set_if(size, |ledger, account, _| ledger.check(account, 0, ledger.share))
    }

    /// Waits until there is room, for a reader that can leave its input unread. Cancel-safe.
    ///
    /// Readers that each hold part of a message would wait for one another, so one of a party's
    /// may go half a share further.
    pub async fn wait_for(&mut self, size: usize) {
        if self.try_set(size).is_ok() {
            return;
        }
        let ledger = self.ledger.clone();
        loop {
            let freed = ledger.freed.notified();
            if self.try_set(size).or_else(|_| self.try_overdraw(size)).is_ok() {
                return;
            }
            freed.await;
        }
    }

    /// The same bytes, which keep this charge until their last slice is dropped.
    pub fn attach(self, bytes: Bytes) -> Bytes {
        if self.size == 0 { bytes } else { Bytes::from_owner(Charged { bytes, _charge: self }) }
    }

    fn try_overdraw(&mut self, size: usize) -> Result<(), OverBudget> {
        let has_overdraft = self.has_overdraft;
        self.set_if(size, |ledger, account, more| {
            if account.is_overdrawn && !has_overdraft {
                return Err(OverBudget::Share(ledger.share));
            }
            ledger.check(account, more, ledger.share / 2).map(|()| account.is_overdrawn = true)
        })?;
        self.has_overdraft = true;
        Ok(())
    }

    fn set_if(
        &mut self,
        size: usize,
        may_grow: impl FnOnce(&Ledger, &mut Account, usize) -> Result<(), OverBudget>,
    ) -> Result<(), OverBudget> {
        let size = if size < SMALL { 0 } else { size };
        if size <= self.size {
            self.shrink_to(size);
            return Ok(());
        }
        let (mut accounts, more) = (self.ledger.accounts.lock(), size - self.size);
        let account = accounts.entry(self.party.clone()).or_default();
        let verdict = may_grow(&self.ledger, account, more);
        if verdict.is_ok() {
            account.held += more;
            self.ledger.total.fetch_add(more, Relaxed);
            self.size = size;
        } else if account.held == 0 {
            accounts.remove(&self.party);
        }
        verdict
    }

    fn shrink_to(&mut self, size: usize) {
        let less = self.size - size;
        if less == 0 {
            return;
        }
        let mut accounts = self.ledger.accounts.lock();
        if let Some(account) = accounts.get_mut(&self.party) {
            account.held -= less;
            account.is_overdrawn &= !std::mem::take(&mut self.has_overdraft);
            if account.held == 0 {
                accounts.remove(&self.party);
            }
        }
        self.ledger.total.fetch_sub(less, Relaxed);
        drop(accounts);
        self.size = size;
        self.ledger.freed.notify_waiters();
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

struct Charged {
    bytes: Bytes,
    _charge: Charge,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt as _, future::join_all};

    use super::*;

    const SHARE: usize = 8 << 20;

    fn held(budget: &Budget, party: &str, size: usize) -> Result<Charge, OverBudget> {
        let mut charge = budget.charge(party);
        charge.try_set(size).map(|()| charge)
    }

    #[test]
    fn a_party_has_its_share_until_the_last_slice_is_dropped() {
        let budget = Budget::new(SHARE);
        let slice = held(&budget, "ada", SHARE).unwrap().attach("text".into()).slice(..1);
        assert_eq!(held(&budget, "ada", SMALL).unwrap_err(), OverBudget::Share(SHARE));
        assert!(budget.admit("ada").is_ok() && held(&budget, "ada", SMALL - 1).is_ok());
        assert!(held(&budget, "bob", SHARE).is_ok());
        drop(slice);
        assert!(budget.0.accounts.lock().is_empty() && budget.0.total.load(Relaxed) == 0);
    }

    #[test]
    fn replies_stretch_to_twice_the_share_and_stop_new_work() {
        let budget = Budget::new(SHARE);
        let mut replies = [(); 3].map(|()| budget.charge("ada"));
        replies[0].try_stretch(2 * SHARE).unwrap();
        replies[1].try_stretch(SMALL).unwrap();
        replies[2].try_stretch(SMALL).unwrap_err();
        assert!(budget.admit("ada").is_err() && budget.admit("bob").is_ok());
        assert!(held(&budget, "bob", SHARE / 2).is_ok());
    }

    #[test]
    fn all_parties_share_one_bound_which_leaves_each_a_little() {
        let budget = Budget::new(SHARE);
        let _full = ["ada", "bob", "cy"].map(|party| held(&budget, party, SHARE).unwrap());
        assert_eq!(held(&budget, "di", RESERVED + 1).unwrap_err(), OverBudget::Whole(3 * SHARE));
        assert!(held(&budget, "di", RESERVED).is_ok());
    }

    #[tokio::test]
    async fn readers_that_wait_for_room_all_finish_within_the_bound() {
        let budget = Budget::new(SHARE);
        let read = async |_| {
            let mut charge = budget.charge("ada");
            for size in (0..=SHARE / 2).step_by(SHARE / 64) {
                charge.wait_for(size).await;
                assert!(budget.0.total.load(Relaxed) <= SHARE + SHARE / 2);
                tokio::task::yield_now().await;
            }
        };
        join_all((0..20).map(read)).await;

        let mut unread = budget.charge("ada");
        unread.try_stretch(2 * SHARE).unwrap();
        assert!(budget.charge("ada").wait_for(SMALL).now_or_never().is_none());
    }
}
