//! Builders' questions. Each lives as long as the call that waits for its answer.

use std::time::Duration;

use indexmap::IndexMap;
use parking_lot::Mutex;
use somahub_api::{Question, QuestionAnswer};
use somahub_identity::Party;
use somahub_kit::runtime;
use somahub_store::now_ms;
use tokio::{sync::oneshot, time::timeout};

use super::{MAX_WAITING_PER_AGENT, NoReply};

#[derive(Default)]
pub struct Questions(Mutex<State>);

#[derive(Default)]
struct State {
    /// By id, oldest first.
    open: IndexMap<String, Open>,
    revision: u64,
    is_closed: bool,
}

struct Open {
    asker: Party,
    question: Question,
    answer: oneshot::Sender<QuestionAnswer>,
}

impl Questions {
    /// Shows the question, with an id and times of its own, until a person answers, `patience` runs
    /// out, or this future is dropped. `None` if nobody answered.
    pub(crate) async fn ask(
        &self,
        asker: Party,
        question: Question,
        patience: Duration,
    ) -> Result<Option<QuestionAnswer>, NoReply> {
        let (id, asked_at) = (String::from(runtime::random_id()), now_ms());
        let expires_at = asked_at.saturating_add(patience.as_millis() as i64);
        let question = Question { id: id.clone(), asked_at, expires_at, ..question };
        let (answer, answered) = oneshot::channel();
        {
            let mut state = self.0.lock();
            if state.is_closed {
                return Ok(None);
            }
            let theirs = state.open.values().filter(|open| open.asker == asker);
            if theirs.count() >= MAX_WAITING_PER_AGENT {
                return Err(NoReply::Full);
            }
            state.open.insert(id.clone(), Open { asker, question, answer });
            state.revision += 1;
        }
        let _withdraw = WithdrawOnDrop(self, id);
        Ok(timeout(patience, answered).await.ok().and_then(Result::ok))
    }

    /// Hands the answer to the waiting call and returns its question. `None` if it no longer waits.
    pub fn answer(&self, id: &str, answer: QuestionAnswer) -> Option<Question> {
        let open = self.take(id)?;
        open.answer.send(answer).ok().map(|()| open.question)
    }

    /// Oldest first.
    pub fn open(&self) -> Vec<Question> {
        self.0.lock().open.values().map(|open| open.question.clone()).collect()
    }

    pub fn count(&self) -> usize {
        self.0.lock().open.len()
    }

    pub(super) fn revision(&self) -> u64 {
        self.0.lock().revision
    }

    pub(super) fn close(&self) {
        let mut state = self.0.lock();
        state.is_closed = true;
        state.open.clear();
    }

    pub(super) fn forget(&self, agent: &Party) {
        let mut state = self.0.lock();
        state.open.retain(|_, open| open.asker != *agent);
        state.revision += 1;
    }

    fn take(&self, id: &str) -> Option<Open> {
        let mut state = self.0.lock();
        let open = state.open.shift_remove(id)?;
        state.revision += 1;
        Some(open)
    }
}

struct WithdrawOnDrop<'a>(&'a Questions, String);

impl Drop for WithdrawOnDrop<'_> {
    fn drop(&mut self) {
        self.0.take(&self.1);
    }
}
