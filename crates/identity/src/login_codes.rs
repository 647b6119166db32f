//! One-time codes that sign a browser in, so that no token has to pass through an address bar.

use std::{collections::VecDeque, time::Duration};

use parking_lot::Mutex;
use somahub_store::{Digest, StoreError, new_secret, now_ms};
use tokio::time::Instant;

const LIFETIME: Duration = Duration::from_mins(15);
const MAX_UNUSED: usize = 100;

pub struct LoginCode {
    pub code: String,
    pub expires_ms: i64,
}

/// Oldest first.
#[derive(Default)]
pub(crate) struct LoginCodes(Mutex<VecDeque<Unused>>);

struct Unused {
    digest: Digest,
    token: Digest,
    issued: Instant,
}

impl LoginCodes {
    /// A code that stands for the token with this digest.
    pub(crate) fn issue(&self, token: Digest) -> Result<LoginCode, StoreError> {
        let (code, mut unused) = (new_secret()?, self.0.lock());
        if unused.len() == MAX_UNUSED {
            unused.pop_front();
        }
        unused.push_back(Unused { digest: Digest::of(&code), token, issued: Instant::now() });
        Ok(LoginCode { code, expires_ms: now_ms() + LIFETIME.as_millis() as i64 })
    }

    pub(crate) fn redeem(&self, code: &Digest) -> Option<Digest> {
        let mut unused = self.0.lock();
        let position = unused.iter().position(|unused| unused.digest == *code)?;
        let Unused { token, issued, .. } = unused.remove(position)?;
        (issued.elapsed() < LIFETIME).then_some(token)
    }

    pub(crate) fn has(&self, code: &Digest) -> bool {
        self.0.lock().iter().any(|unused| unused.digest == *code)
    }
}
