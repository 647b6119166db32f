//! Tells a connected agent of the changes that touch its own view, and of no others.

use std::{collections::VecDeque, sync::Arc};

use futures_util::{
    StreamExt as _,
    stream::{self, SelectAll},
};
use somahub_identity::{Authenticator, Caller};
use somahub_kit::provider::{BoxStream, Filter, Identity, Notice, Provider as _};
use somahub_wire::Method;
use tokio::sync::watch;

use crate::{
    resources::{Links, uris},
    server::Server,
    snapshot::{Current, Group, Snapshot, View},
};

pub(super) struct Listener {
    current: Arc<Current>,
    authenticator: Arc<Authenticator>,
    links: Arc<Links>,
    caller: Arc<Identity>,
    filter: Filter,
    changes: watch::Receiver<()>,
    seen: Sight,
    upstream: SelectAll<BoxStream<'static, Notice>>,
    pending: VecDeque<Notice>,
}

/// Enough of a view to tell which of its lists have changed.
#[derive(Default)]
struct Sight {
    tools: u64,
    skills: Vec<String>,
    feeds: Vec<Feed>,
}

/// What one server is asked to tell us.
struct Feed {
    server: Arc<Server>,
    filter: Filter,
    /// Whether the agent knows these resources by URIs that name the server.
    qualified: bool,
}

impl Listener {
    /// Hears of every change from the moment of this call.
    pub(super) fn start(
        current: Arc<Current>,
        authenticator: Arc<Authenticator>,
        links: Arc<Links>,
        caller: Arc<Identity>,
        filter: Filter,
    ) -> BoxStream<'static, Notice> {
        let (changes, (seen, upstream, pending)) = (current.subscribe(), Default::default());
        let mut listener = Self {
            current,
            authenticator,
            links,
            caller,
            filter,
            changes,
            seen,
            upstream,
            pending,
        };
        if listener.look_again().is_none() {
            return stream::empty().boxed();
        }
        listener.pending.clear();
        stream::unfold(listener, async |mut listener| Some((listener.next().await?, listener)))
            .boxed()
    }

    /// `None` once the agent or its token is gone.
    async fn next(&mut self) -> Option<Notice> {
        loop {
            if let Some(notice) = self.pending.pop_front() {
                return Some(notice);
            }
            tokio::select! {
                // First, so that nothing is delivered from a server that was just hidden.
                biased;
                () = self.authenticator.end_of(Caller::of(&self.caller)?.proof()) => return None,
                changed = self.changes.changed() => changed.ok().and_then(|()| self.look_again())?,
                Some(notice) = self.upstream.next() => return Some(notice),
            }
        }
    }

    fn look_again(&mut self) -> Option<()> {
        let snapshot = self.current.get();
        let view = snapshot.view_of(&self.caller).ok()?;
        let now = self.sight(&snapshot, view);
        let differs = |wants: fn(&Filter) -> bool| !now.servers(wants).eq(self.seen.servers(wants));

        if now.tools != self.seen.tools {
            if self.seen.tools != 0 {
                tracing::info!(agent = %self.caller.name, "mcp.bridge_tool_updated");
            }
            self.pending.push_back(Notice::new(Method::ToolsChanged));
        }
        if differs(|filter| filter.prompts_list_changed) {
            self.pending.push_back(Notice::new(Method::PromptsChanged));
        }
        if differs(|filter| filter.resources_list_changed) || now.skills != self.seen.skills {
            self.pending.push_back(Notice::new(Method::ResourcesChanged));
        }
        if now.feeds != self.seen.feeds {
            self.upstream = now.feeds.iter().map(|feed| feed.open(&self.caller)).collect();
        }
        self.seen = now;
        Some(())
    }

    fn sight(&self, snapshot: &Snapshot, view: &View) -> Sight {
        let scope = self.caller.scope.as_deref();
        let wants_skills = self.filter.resources_list_changed && scope.is_none();
        let skills = snapshot.skills_of(view).filter(|_| wants_skills);
        Sight {
            tools: if self.filter.tools_list_changed { view.fingerprint(scope) } else { 0 },
            skills: skills.map(|skill| skill.name.clone()).collect(),
            feeds: view
                .servers(scope)
                .flat_map(|group| self.feeds(view, group))
                .flatten()
                .collect(),
        }
    }

    fn feeds(&self, view: &View, group: &Arc<Group>) -> [Option<Feed>; 2] {
        let [prompts, resources] = [&group.prompts, &group.resources]
            .map(|row| row.as_ref().is_some_and(|row| view.sees(row)));
        let mut plain = Filter {
            prompts_list_changed: prompts && self.filter.prompts_list_changed,
            resources_list_changed: resources && self.filter.resources_list_changed,
            ..Filter::default()
        };
        let mut qualified = Filter::default();
        for uri in self.filter.resource_subscriptions.iter().filter(|_| resources) {
            let is_owner = || {
                Caller::of(&self.caller)
                    .and_then(|caller| self.links.likely_owner(caller, view, uri))
                    .is_some_and(|owner| Arc::ptr_eq(owner, group))
            };
            match uris::split(uri) {
                _ if self.caller.scope.is_some() => plain.resource_subscriptions.push(uri.clone()),
                Some((server, own)) if server == group.name => {
                    qualified.resource_subscriptions.push(own.into())
                }
                None if is_owner() => plain.resource_subscriptions.push(uri.clone()),
                _ => {}
            }
        }
        [(plain, false), (qualified, true)].map(|(filter, qualified)| {
            let server = group.server().filter(|_| filter != Filter::default())?.clone();
            Some(Feed { server, filter, qualified })
        })
    }
}

impl Sight {
    fn servers(&self, wants: fn(&Filter) -> bool) -> impl Iterator<Item = *const Server> {
        self.feeds
            .iter()
            .filter(move |feed| wants(&feed.filter))
            .map(|feed| Arc::as_ptr(&feed.server))
    }
}

impl Feed {
    fn open(&self, caller: &Arc<Identity>) -> BoxStream<'static, Notice> {
        let notices = self.server.upstream.listen(caller.clone(), self.filter.clone());
        if !self.qualified {
            return notices;
        }
        let server = self.server.name.clone();
        let qualify = move |mut notice: Notice| {
            uris::qualify_within(&mut notice.params, &server);
            notice
        };
        notices.map(qualify).boxed()
    }
}

impl PartialEq for Feed {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.server, &other.server)
            && (&self.filter, self.qualified) == (&other.filter, other.qualified)
    }
}
