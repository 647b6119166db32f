//! What lies round the routed side: limits on bodies and time, compression, and browsers' guards.

use std::time::Duration;

use axum::{
    Router,
    body::Body,
    extract::{DefaultBodyLimit, Request, State},
    http::{
        Extensions, HeaderMap, HeaderValue, StatusCode,
        header::{CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS},
    },
    middleware::{Next, from_fn, from_fn_with_state, map_response},
    response::{IntoResponse, Response},
};
use somahub_api::{ErrorKind, FromLoopback};
use somahub_kit::door::{Allowance, Unread};
use tower::ServiceBuilder;
use tower_http::{
    CompressionLevel,
    compression::{CompressionLayer, Predicate as _, predicate::SizeAbove},
    limit::RequestBodyLimitLayer,
    set_header::SetResponseHeaderLayer,
    timeout::TimeoutLayer,
};

use super::{refusal::Refusal, site};

/// Room for the login form.
const MAX_OPEN_BODY: usize = 16 << 10;
const OPEN_ROUTE_TIME: Duration = Duration::from_secs(60);
const WORTH_COMPRESSING: u64 = 1024;

/// For routes that need no token. All their callers share the one `allowance`.
pub(super) fn open_to_anyone(routes: Router, allowance: Allowance) -> Router {
    let count = async |State(allowance): State<Allowance>, request: Request, next: Next| {
        Ok::<_, Refusal>(next.run(allowance.meter_request(request)?.map(Body::new)).await)
    };
    with_body_limit(routes.layer(from_fn_with_state(allowance, count)), MAX_OPEN_BODY)
        .layer(TimeoutLayer::with_status_code(StatusCode::GATEWAY_TIMEOUT, OPEN_ROUTE_TIME))
}

/// A body that declares a greater length is refused unread.
pub(super) fn with_body_limit(routes: Router, limit: usize) -> Router {
    let name_the_limit = move |response: Response| async move {
        match response.status() {
            StatusCode::PAYLOAD_TOO_LARGE if !has_type(response.headers(), "application/json") => {
                ErrorKind::TooLarge.because(Unread::TooLarge(limit)).into_response()
            }
            _ => response,
        }
    };
    routes
        .layer(DefaultBodyLimit::disable())
        .layer(RequestBodyLimitLayer::new(limit))
        .layer(map_response(name_the_limit))
}

/// Compresses pages and JSON that leave this machine. The assets were compressed by the build.
pub(super) fn compressed(routes: Router) -> Router {
    let mark_local = async |request: Request, next: Next| {
        let is_local = site::is_from_loopback(&request);
        let mut response = next.run(request).await;
        if is_local {
            response.extensions_mut().insert(FromLoopback);
        }
        response
    };
    let gains = |_, _, headers: &HeaderMap, extensions: &Extensions| {
        extensions.get::<FromLoopback>().is_none()
            && (has_type(headers, "text/html") || has_type(headers, "application/json"))
    };
    let compression = CompressionLayer::new()
        .quality(CompressionLevel::Fastest)
        .compress_when(SizeAbove::new(WORTH_COMPRESSING).and(gains));
    routes.layer(from_fn(mark_local)).layer(compression)
}

pub(super) fn with_browser_guards(routes: Router) -> Router {
    let set =
        |name, value| SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value));
    routes.layer(
        ServiceBuilder::new()
            .layer(set(X_CONTENT_TYPE_OPTIONS, "nosniff"))
            .layer(set(X_FRAME_OPTIONS, "DENY"))
            // Not `no-referrer`, under which a browser posts our own forms with `Origin: null`.
            .layer(set(REFERRER_POLICY, "same-origin")),
    )
}

fn has_type(headers: &HeaderMap, kind: &str) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|given| given.as_bytes().starts_with(kind.as_bytes()))
}
