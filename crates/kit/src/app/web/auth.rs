//! The one check in front of MCP and of every protected route.

use std::sync::{Arc, LazyLock};

use axum::response::{IntoResponse, Response};
use http::{
    HeaderMap, StatusCode,
    header::{AUTHORIZATION, WWW_AUTHENTICATE},
    request::Parts,
};
use serde_json::json;
use subtle::ConstantTimeEq;

use crate::provider::{BoxFuture, Identity};

/// The name of whoever comes through an open door.
pub(super) const ANONYMOUS: &str = "anonymous";

pub(super) type Refusal = Arc<dyn Fn(&Parts) -> Response + Send + Sync>;
type Check = Arc<dyn Fn(&Parts) -> BoxFuture<'static, Option<Identity>> + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Gate {
    check: Option<Check>,
    pub(super) refusal: Option<Refusal>,
}

impl Gate {
    pub(super) fn check(
        &mut self,
        identify: impl Fn(&Parts) -> Option<Identity> + Send + Sync + 'static,
    ) {
        self.check = Some(Arc::new(move |head| Box::pin(std::future::ready(identify(head)))));
    }

    pub(super) fn check_async<F>(&mut self, identify: impl Fn(Parts) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Option<Identity>> + Send + 'static,
    {
        self.check = Some(Arc::new(move |head| Box::pin(identify(head.clone()))));
    }

    /// With no check, nobody is admitted.
    pub(super) async fn admit(&self, head: &Parts) -> Option<Arc<Identity>> {
        self.check.as_ref()?(head).await.map(Arc::new)
    }

    /// With no check, anybody is.
    pub(super) async fn admit_to_mcp(&self, head: &Parts) -> Option<Arc<Identity>> {
        static ANYBODY: LazyLock<Arc<Identity>> = LazyLock::new(|| Identity::new(ANONYMOUS).into());
        if self.check.is_some() { self.admit(head).await } else { Some(ANYBODY.clone()) }
    }

    pub(super) fn refuse(&self, head: &Parts) -> Response {
        let usual =
            || ([(WWW_AUTHENTICATE, "Bearer")], axum::Json(json!({"error": "Unauthorized"})));
        let mut response =
            self.refusal.as_ref().map_or_else(|| usual().into_response(), |own| own(head));
        // A redirect to a login page stands; a refusal that forgot its status does not.
        if response.status().is_success() {
            *response.status_mut() = StatusCode::UNAUTHORIZED;
        }
        response
    }
}

pub(super) fn refusal<R: IntoResponse>(
    refuse: impl Fn(&Parts) -> R + Send + Sync + 'static,
) -> Refusal {
    Arc::new(move |head| refuse(head).into_response())
}

pub(super) fn one_token(token: String) -> impl Fn(&Parts) -> Option<Identity> {
    move |head| {
        let matches = bearer_token(&head.headers)?.as_bytes().ct_eq(token.trim().as_bytes());
        bool::from(matches).then(|| Identity::new("operator"))
    }
}

/// The token in `Authorization: Bearer …`, which is never empty.
pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim_start())
}
