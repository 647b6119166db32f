//! Your own routes and artifacts, behind the app's authentication unless made public.

use axum::{
    body::Body,
    extract::Request,
    middleware::{Next, from_fn},
    response::IntoResponse,
    routing::{MethodRouter, get},
};
use bytes::Bytes;
use http::{header::CONTENT_TYPE, request::Parts};

use super::auth::{self, ANONYMOUS, Gate, Refusal};
use crate::door::Door;

/// A path and its handlers. They find the caller in the extension `Arc<Identity>`.
#[must_use]
pub struct Route {
    pub(super) paths: Vec<String>,
    handlers: MethodRouter,
    public: bool,
    refusal: Option<Refusal>,
}

impl Route {
    /// Any axum handlers, such as `get(show).post(store)`.
    pub fn new(path: &str, handlers: MethodRouter) -> Self {
        Self { paths: vec![absolute(path)], handlers, public: false, refusal: None }
    }

    /// The same bytes for every `GET`.
    pub fn content(path: &str, content_type: &'static str, content: impl Into<Bytes>) -> Self {
        let response = ([(CONTENT_TYPE, content_type)], content.into());
        Self::new(path, get(move || std::future::ready(response.clone())))
    }

    /// Lets anybody in.
    pub fn public(self) -> Self {
        Self { public: true, ..self }
    }

    /// This route's own 401.
    pub fn on_unauthorized<R: IntoResponse>(
        self,
        refuse: impl Fn(&Parts) -> R + Send + Sync + 'static,
    ) -> Self {
        Self { refusal: Some(auth::refusal(refuse)), ..self }
    }

    /// The guard covers every method, so a stranger does not learn which ones there are.
    pub(super) fn guarded(&self, gate: &Gate, door: &Door) -> MethodRouter {
        let (mut gate, door, public) = (gate.clone(), door.clone(), self.public);
        gate.refusal = self.refusal.clone().or(gate.refusal);
        self.handlers.clone().layer(from_fn(move |request: Request, next: Next| {
            let (gate, door) = (gate.clone(), door.clone());
            async move {
                let (mut head, body) = request.into_parts();
                let allowance = if public {
                    door.allowance(ANONYMOUS)
                } else {
                    let Some(caller) = gate.admit(&head).await else { return gate.refuse(&head) };
                    head.extensions.insert(caller.clone());
                    door.allowance(&caller.name)
                };
                let claimed = allowance.claim_connection(&head.extensions);
                match claimed
                    .and_then(|()| allowance.meter_request(Request::from_parts(head, body)))
                {
                    Ok(request) => next.run(request.map(Body::new)).await,
                    Err(unread) => (unread.status(), unread.to_string()).into_response(),
                }
            }
        }))
    }
}

pub(super) fn absolute(path: &str) -> String {
    format!("/{}", path.trim().trim_start_matches('/'))
}
