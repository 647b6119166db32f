//! Stays subscribed to a server's changes, with one stream however many agents listen.

use std::{collections::BTreeSet, convert::Infallible, sync::Arc, time::Duration};

use futures_util::future::{join, pending};
use somahub_kit::{
    provider::{Filter, Notice},
    runtime::{self, Instant, Task},
};
use somahub_wire::{Era, Json, Method, Object, code};
use tokio::sync::{Notify, watch};

use super::{Connection, Party};
use crate::{
    deadline::within,
    error::Error,
    link::{Link, Streamable},
};

/// How long to wait for something optional, which a server may never confirm.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The resources that agents want to hear of.
#[derive(Clone, Default)]
pub(crate) struct Wanted {
    /// Grows with each change.
    pub(crate) revision: u64,
    pub(crate) uris: BTreeSet<String>,
}

impl Connection {
    /// `applied` is told each revision of `wanted` once the server has heard of it.
    pub(crate) async fn follow_changes(
        self: &Arc<Self>,
        mut wanted: watch::Receiver<Wanted>,
        applied: &watch::Sender<Option<u64>>,
    ) -> Infallible {
        let opened = Notify::new();
        let apply = async {
            if self.get_stream().is_some() {
                _ = runtime::timeout(PATIENCE, opened.notified()).await;
            }
            let (mut subscribed, mut listening) = (BTreeSet::new(), None);
            loop {
                let Wanted { revision, mut uris } = wanted.borrow_and_update().clone();
                if !self.declares("resources", "subscribe") {
                    uris.clear();
                }
                match self.era() {
                    Era::Legacy => self.subscribe(&subscribed, &uris).await,
                    // The new stream is open before the old one is dropped, so nothing is missed.
                    Era::Modern if listening.is_none() || uris != subscribed => {
                        listening = self.listen(&uris).await;
                    }
                    Era::Modern => {}
                }
                subscribed = uris;
                applied.send_replace(Some(revision));
                if wanted.changed().await.is_err() {
                    return pending().await;
                }
            }
        };
        let read = async {
            if let Some(link) = self.get_stream() {
                self.read_get_stream(link, &opened).await;
            }
        };
        join(apply, read).await.0
    }

    /// For a server that may come to offer more than it has declared.
    pub(crate) fn expect_every_change(&mut self) {
        let all = Json::literal(r#"{"listChanged":true,"subscribe":true}"#);
        for list in ["tools", "prompts", "resources"] {
            self.greeting.capabilities.set(list, all.clone());
        }
    }

    fn declares(&self, capability: &str, feature: &str) -> bool {
        let capability = self.greeting.capabilities.object(capability);
        capability.is_some_and(|capability| capability.get(feature).is_some_and(Json::is_true))
    }

    /// A stream has ended, and what changes before the next is open goes unannounced.
    fn lose_touch(&self) {
        self.context().outdate_tools();
        self.doubt();
    }

    /// Any list may have changed while no stream was open.
    pub(crate) fn announce_gap(&self) {
        self.context().announce(Notice::new(Method::ToolsChanged));
        let lists = [("prompts", Method::PromptsChanged), ("resources", Method::ResourcesChanged)];
        for (_, change) in lists.into_iter().filter(|(list, _)| self.declares(list, "listChanged"))
        {
            self.context().announce(Notice::new(change));
        }
    }

    fn get_stream(&self) -> Option<&Arc<Streamable>> {
        match &self.channel.link {
            Link::Streamable(link) if self.era() == Era::Legacy => Some(link),
            _ => None,
        }
    }

    async fn subscribe(&self, old: &BTreeSet<String>, new: &BTreeSet<String>) {
        let added = new.difference(old).map(|uri| (Method::Subscribe, uri));
        let removed = old.difference(new).map(|uri| (Method::Unsubscribe, uri));
        let changes: Vec<_> = added.chain(removed).collect();
        for (method, uri) in changes {
            let request = self.request(method, Object::new().with("uri", &**uri), Party::Gateway);
            if let Err(error) = within(self.context().settings().connect_timeout, request).await {
                self.context().log(format!("a subscription was not changed: {error}").as_bytes());
                self.draw_conclusions(&error);
            }
        }
    }

    /// The stream is optional: a server that has none is used without.
    async fn read_get_stream(&self, link: &Arc<Streamable>, opened: &Notify) {
        let (mut pause, mut last_id, mut was_open) = (Pause::default(), None, false);
        let mut asked_for = Duration::ZERO;
        loop {
            let stream = link.open_stream(last_id.clone()).await;
            opened.notify_one();
            match stream {
                Ok(mut events) => {
                    if std::mem::replace(&mut was_open, true) {
                        self.announce_gap();
                    }
                    while let Ok(Some(event)) = events.next().await {
                        if let Some(reply) = self.channel.router.receive(&event.data).await {
                            _ = runtime::timeout(PATIENCE, self.channel.link.send(&reply)).await;
                        }
                    }
                    last_id = events.last_id().or(last_id);
                    asked_for = events.retry_after().unwrap_or(asked_for);
                    self.lose_touch();
                }
                Err(error) if !was_open && means_no_stream(&error) => return,
                Err(error) => {
                    // The server may no longer know the event.
                    last_id = last_id.filter(|_| !means_no_stream(&error));
                    self.doubt();
                }
            }
            join(pause.wait(), runtime::sleep(asked_for.min(LONGEST_PAUSE))).await;
        }
    }

    async fn listen(self: &Arc<Self>, uris: &BTreeSet<String>) -> Option<Task> {
        let filter = Filter {
            tools_list_changed: self.declares("tools", "listChanged"),
            prompts_list_changed: self.declares("prompts", "listChanged"),
            resources_list_changed: self.declares("resources", "listChanged"),
            resource_subscriptions: uris.iter().cloned().collect(),
        };
        let filter = Json::encode(&filter).ok().filter(|filter| *filter != Json::EMPTY_OBJECT)?;
        let (connection, settled) = (Arc::clone(self), Arc::new(Notify::new()));
        let task = runtime::spawn_owned(connection.keep_listening(filter, Arc::clone(&settled)));
        _ = runtime::timeout(PATIENCE, settled.notified()).await;
        Some(task)
    }

    async fn keep_listening(self: Arc<Self>, filter: Json, settled: Arc<Notify>) {
        let (mut pause, acknowledged) = (Pause::default(), Notify::new());
        for is_first in std::iter::once(true).chain(std::iter::repeat(false)) {
            let params = Object::new().with("notifications", filter.clone());
            let catch_up = async {
                acknowledged.notified().await;
                settled.notify_one();
                if !is_first {
                    self.announce_gap();
                }
                pending::<Infallible>().await
            };
            let ended = tokio::select! {
                biased;
                never = catch_up => match never {},
                ended = self.request(Method::Listen, params, Party::Listener(&acknowledged)) => ended,
            };
            settled.notify_one();
            match ended {
                Err(error)
                    if error.rpc().is_some_and(|error| error.code == code::METHOD_NOT_FOUND) =>
                {
                    return;
                }
                _ => self.lose_touch(),
            }
            pause.wait().await;
        }
    }
}

fn means_no_stream(error: &Error) -> bool {
    matches!(error, Error::BadReply(_))
        || matches!(error.status().map(|status| status.as_u16()), Some(400..=406 | 415 | 501))
}

/// The wait before a stream is opened again, which grows while streams keep ending early.
#[derive(Default)]
struct Pause {
    last: Option<(Duration, Instant)>,
}

impl Pause {
    async fn wait(&mut self) {
        let recent = self.last.filter(|(_, ended)| ended.elapsed() < LONGEST_PAUSE / 6);
        let length = recent.map_or(SHORTEST_PAUSE, |(length, _)| (length * 2).min(LONGEST_PAUSE));
        runtime::sleep(length).await;
        self.last = Some((length, Instant::now()));
    }
}
