//! A legacy client's change notifications: one `listen` a session, renewed as it subscribes.
//!
//! Notices wait in the provider's stream while no reader is attached, so none is lost between two
//! GET streams. Of several readers, only the newest is served.

use std::{
    collections::VecDeque,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
};

use futures_util::{FutureExt as _, Stream, StreamExt as _};
use parking_lot::Mutex;
use somahub_wire::{Message, RpcError};

use super::subscription::check_resources;
use crate::{
    provider::{BoxStream, Filter, Identity, Notice, Provider},
    runtime::Instant,
};

const MAX_READERS: usize = 4;
const MAX_BACKLOG: usize = 1_024;

pub(super) struct Watch {
    provider: Arc<dyn Provider>,
    state: Mutex<State>,
}

struct State {
    filter: Filter,
    source: Option<BoxStream<'static, Notice>>,
    /// What the previous source had ready when it was replaced.
    backlog: VecDeque<Notice>,
    /// Oldest first. A reader that is missing here has been closed.
    readers: VecDeque<(u64, Waker)>,
    last_reader: u64,
    last_detached: Instant,
    is_closed: bool,
}

pub(super) struct Reader {
    watch: Arc<Watch>,
    number: u64,
}

impl Watch {
    pub(super) fn new(provider: Arc<dyn Provider>) -> Self {
        let state = Mutex::new(State {
            filter: Filter::lists(),
            source: None,
            backlog: VecDeque::new(),
            readers: VecDeque::new(),
            last_reader: 0,
            last_detached: Instant::now(),
            is_closed: false,
        });
        Self { provider, state }
    }

    pub(super) fn start(&self, caller: &Arc<Identity>) {
        let mut state = self.state.lock();
        if state.source.is_none() {
            self.listen(&mut state, caller);
        }
    }

    pub(super) fn set_subscribed(
        &self,
        caller: &Arc<Identity>,
        uri: &str,
        subscribed: bool,
    ) -> Result<(), RpcError> {
        let mut state = self.state.lock();
        let uris = &mut state.filter.resource_subscriptions;
        match (uris.iter().position(|known| known == uri), subscribed) {
            (None, true) => {
                check_resources(uris.iter().map(String::as_str).chain([uri]))?;
                uris.push(uri.to_owned());
            }
            (Some(position), false) => _ = uris.remove(position),
            _ => return Ok(()),
        }
        self.listen(&mut state, caller);
        Ok(())
    }

    pub(super) fn attach(self: &Arc<Self>, caller: &Arc<Identity>) -> Reader {
        self.start(caller);
        let mut state = self.state.lock();
        state.last_reader += 1;
        let number = state.last_reader;
        state.wake_readers();
        if state.readers.len() == MAX_READERS {
            state.readers.pop_front();
        }
        if !state.is_closed {
            state.readers.push_back((number, Waker::noop().clone()));
        }
        Reader { watch: self.clone(), number }
    }

    /// `None` while a reader is attached.
    pub(super) fn idle_since(&self) -> Option<Instant> {
        let state = self.state.lock();
        state.readers.is_empty().then_some(state.last_detached)
    }

    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        state.stop();
    }

    fn listen(&self, state: &mut State, caller: &Arc<Identity>) {
        if state.is_closed {
            return;
        }
        // The new stream opens before the old one is dropped, so a subscription never lapses.
        let source = self.provider.listen(caller.clone(), state.filter.clone());
        if let Some(mut old) = state.source.replace(source) {
            let ready = std::iter::from_fn(|| old.next().now_or_never().flatten());
            for notice in ready.take(MAX_BACKLOG.saturating_sub(state.backlog.len())) {
                let notice = notice.bare();
                if !state.backlog.contains(&notice) {
                    state.backlog.push_back(notice);
                }
            }
        }
        state.wake_readers();
    }
}

impl State {
    fn stop(&mut self) {
        self.source = None;
        self.wake_readers();
        self.readers.clear();
    }

    fn wake_readers(&self) {
        self.readers.iter().for_each(|(_, reader)| reader.wake_by_ref());
    }

    fn poll_notice(&mut self, context: &mut Context<'_>) -> Poll<Option<Notice>> {
        match (self.backlog.pop_front(), &mut self.source) {
            (None, Some(source)) => source.poll_next_unpin(context),
            (kept, _) => Poll::Ready(kept),
        }
    }
}

impl Stream for Reader {
    type Item = Message;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Message>> {
        let mut state = self.watch.state.lock();
        let Some(place) = state.readers.iter().position(|(it, _)| *it == self.number) else {
            return Poll::Ready(None);
        };
        state.readers[place].1.clone_from(context.waker());
        if place + 1 < state.readers.len() {
            return Poll::Pending;
        }
        while let Some(notice) = ready!(state.poll_notice(context)) {
            if state.filter.admits(&notice) {
                let Notice { method, params } = notice;
                return Poll::Ready(Some(Message::Notification { method, params }));
            }
        }
        state.stop();
        Poll::Ready(None)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let mut state = self.watch.state.lock();
        state.readers.retain(|(number, _)| *number != self.number);
        state.last_detached = Instant::now();
        state.wake_readers();
    }
}
