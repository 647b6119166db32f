//! The hub, as views ask things of it: a resource to read, and an action to change.

use std::sync::Arc;

use leptos::prelude::*;
use send_wrapper::SendWrapper;
use serde::Serialize;
use serde::de::DeserializeOwned;
use somahub_api::{Admin, ApiError, Millis, Reply, Revisions, Session};

use super::clock::Clock;
use super::failure::Failure;
use super::poll::Poll;

/// Something that a button or a form does at the hub.
pub(crate) type Operation = Action<(), ()>;

#[derive(Clone, Copy)]
pub(crate) struct Hub {
    admin: StoredValue<Arc<dyn Admin>>,
    /// The path that it is served under, with both slashes.
    base: StoredValue<String>,
    pub(crate) session: StoredValue<Session>,
    pub(crate) poll: Poll,
    pub(crate) clock: Clock,
    /// The page's, as opposed to a dialog's.
    pub(crate) failure: Failure,
    /// False on the server and while hydrating, when nothing that only the browser knows may show.
    pub(crate) hydrated: RwSignal<bool>,
}

impl Hub {
    pub(crate) fn new(
        admin: Arc<dyn Admin>,
        base: String,
        session: Session,
        revisions: Revisions,
        now: Millis,
    ) -> Self {
        let (admin, hydrated) = (StoredValue::new(admin), RwSignal::new(false));
        Effect::new(move || hydrated.set(true));
        Self {
            admin,
            base: StoredValue::new(base),
            session: StoredValue::new(session),
            poll: Poll::new(admin, revisions),
            clock: Clock::new(now),
            failure: Failure::default(),
            hydrated,
        }
    }

    pub(crate) fn read_only(self) -> bool {
        self.session.read_value().read_only
    }

    /// The address of one of its pages or routes. `path` has no leading slash, and an empty value is left out.
    pub(crate) fn href(self, path: &str, query: &[(&str, &str)]) -> String {
        with_query(&format!("{}{path}", *self.base.read_value()), query)
    }

    /// What `read` answers, read again when `source` changes and after an outage. Show it with `<Loaded>`.
    pub(crate) fn resource<S, T>(
        self,
        source: impl Fn() -> S + Send + Sync + 'static,
        read: fn(&dyn Admin, S) -> Reply<'_, T>,
    ) -> Resource<Result<T, ApiError>>
    where
        S: Clone + PartialEq + Send + Sync + 'static,
        T: Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        let fetch = move |(source, _)| -> Reply<'static, T> {
            let admin = self.admin();
            Box::pin(async move {
                read(&*admin, source).await.inspect_err(|error| _ = self.poll.note(error))
            })
        };
        Resource::new(move || (source(), self.poll.recoveries.get()), fetch)
    }

    /// An action that shows its failure in the dialog or page that made it, and its effect without waiting for
    /// the poll.
    ///
    /// The person may have left by the time that an `await` ends, so after one use only a signal's `try_` methods.
    pub(crate) fn action<T>(
        self,
        run: impl AsyncFn(&dyn Admin) -> Result<T, ApiError> + Send + Sync + 'static,
    ) -> Operation {
        let run = Arc::new(run);
        self.operation(Box::new(move |admin| {
            let run = run.clone();
            // Only the browser dispatches actions, and it has one thread.
            Box::pin(SendWrapper::new(async move { run(&*admin).await.map(drop) }))
        }))
    }

    /// The part of [`action`](Self::action) that is not generic, so that the browser loads it once.
    fn operation(self, run: Box<Run>) -> Operation {
        let failure = use_context::<Failure>().unwrap_or(self.failure);
        Action::new(move |()| {
            failure.clear();
            let running = run(self.admin());
            async move {
                if let Err(error) = running.await {
                    self.poll.note(&error);
                    failure.or(self.failure).set(error);
                }
                self.poll.now();
            }
        })
    }

    pub(super) fn admin(self) -> Arc<dyn Admin> {
        self.admin.get_value()
    }
}

type Run = dyn Fn(Arc<dyn Admin>) -> Reply<'static, ()> + Send + Sync;

pub(super) fn with_query(path: &str, query: &[(&str, &str)]) -> String {
    let given: Vec<_> = query.iter().filter(|(_, value)| !value.is_empty()).collect();
    match serde_urlencoded::to_string(given) {
        Ok(query) if !query.is_empty() => format!("{path}?{query}"),
        _ => path.to_owned(),
    }
}
