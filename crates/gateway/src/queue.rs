//! Whose turn it is at one server.
//!
//! Each agent waits in a queue of its own, and those take turns. When the queue is full, the
//! agent with the longest one loses a place, so a flood from one never shuts out another.

use std::collections::VecDeque;

use compact_str::CompactString;
use parking_lot::Mutex;
use somahub_kit::runtime::Instant;
use tokio::sync::oneshot;

use crate::error::Error;

pub(crate) const MAX_WAITING: usize = 1000;

/// How many requests may run at once where they are allowed to overlap.
const PARALLEL_WIDTH: usize = 1000;

pub(crate) struct Queue {
    width: usize,
    state: Mutex<State>,
}

struct State {
    running: usize,
    waiting: usize,
    /// In the order in which they will be served. None is empty.
    agents: VecDeque<AgentQueue>,
    last_used: Instant,
}

struct AgentQueue {
    agent: CompactString,
    waiters: VecDeque<oneshot::Sender<()>>,
}

/// The right to run, until this is dropped.
pub(crate) struct Turn<'a>(&'a Queue);

/// Gives up a place in the queue, or a turn that came too late, when the caller leaves.
struct Place<'a> {
    queue: &'a Queue,
    agent: &'a str,
    called: oneshot::Receiver<()>,
    served: bool,
}

impl Queue {
    pub(crate) fn new(parallel: bool) -> Self {
        let state =
            State { running: 0, waiting: 0, agents: VecDeque::new(), last_used: Instant::now() };
        Self { width: if parallel { PARALLEL_WIDTH } else { 1 }, state: Mutex::new(state) }
    }

    pub(crate) async fn turn(&self, agent: &str) -> Result<Turn<'_>, Error> {
        let called = {
            let mut state = self.state.lock();
            if state.running < self.width {
                state.running += 1;
                return Ok(Turn(self));
            }
            state.join(agent)?
        };
        let mut place = Place { queue: self, agent, called, served: false };
        let outcome = (&mut place.called).await;
        place.served = true;
        outcome.map(|()| Turn(self)).map_err(|_| Error::QueueFull)
    }

    pub(crate) fn is_serial(&self) -> bool {
        self.width == 1
    }

    /// `None` while anything runs.
    pub(crate) fn idle_since(&self) -> Option<Instant> {
        let state = self.state.lock();
        (state.running == 0).then_some(state.last_used)
    }
}

impl State {
    fn join(&mut self, agent: &str) -> Result<oneshot::Receiver<()>, Error> {
        let own = self.agents.iter().position(|queue| queue.agent == agent);
        if self.waiting >= MAX_WAITING {
            let own_length = own.map_or(0, |own| self.agents[own].waiters.len());
            let longest = self.agents.iter_mut().max_by_key(|queue| queue.waiters.len());
            let longer = longest.filter(|queue| queue.waiters.len() > own_length + 1);
            longer.ok_or(Error::QueueFull)?.waiters.pop_back();
            self.waiting -= 1;
        }
        let (call, called) = oneshot::channel();
        match own {
            Some(own) => self.agents[own].waiters.push_back(call),
            None => {
                self.agents.push_back(AgentQueue { agent: agent.into(), waiters: [call].into() })
            }
        }
        self.waiting += 1;
        Ok(called)
    }

    fn pass_turn(&mut self) {
        while let Some(mut queue) = self.agents.pop_front() {
            let next = queue.waiters.pop_front();
            self.waiting -= 1;
            if !queue.waiters.is_empty() {
                self.agents.push_back(queue);
            }
            if next.is_some_and(|next| next.send(()).is_ok()) {
                return;
            }
        }
        self.running -= 1;
        if self.running == 0 {
            self.last_used = Instant::now();
        }
    }

    fn forget_departed(&mut self, agent: &str) {
        let Some(own) = self.agents.iter().position(|queue| queue.agent == agent) else { return };
        let waiters = &mut self.agents[own].waiters;
        if let Some(departed) = waiters.iter().position(oneshot::Sender::is_closed) {
            waiters.remove(departed);
            self.waiting -= 1;
        }
        if waiters.is_empty() {
            self.agents.remove(own);
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.state.lock().pass_turn();
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        if self.served {
            return;
        }
        let mut state = self.queue.state.lock();
        self.called.close();
        match self.called.try_recv() {
            Ok(()) => state.pass_turn(),
            Err(_) => state.forget_departed(self.agent),
        }
    }
}
