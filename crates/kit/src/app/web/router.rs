//! The router of an app: its routes and pages, each behind its checks.

use std::sync::Arc;

use axum::{
    Extension, Router,
    body::Body,
    extract::Request,
    middleware::{Next, from_fn},
    routing::{MethodRouter, any, get},
};
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use tower_http::cors::{AllowOrigin, CorsLayer};

use super::{Page, Route, Site, auth::Gate};
use crate::{
    app::inspector::Inspector,
    door::{Door, Hosts},
    provider::Identity,
    telemetry::Metrics,
};

pub(in crate::app) fn router(
    site: &Site,
    door: &Door,
    inspector: &Inspector,
    metrics: &Metrics,
) -> Router {
    let hosts = Arc::new(site.cors_origins.iter().fold(site.hosts.clone(), Hosts::allow_origin));
    let mut router = Router::new();
    for route in &site.routes {
        let handlers = for_known_hosts(route.guarded(&site.gate, door), &hosts);
        router =
            route.paths.iter().fold(router, |router, path| router.route(path, handlers.clone()));
    }
    let is_free = |path: &String| !site.routes.iter().any(|route| route.paths.contains(path));
    for (page, path) in site.pages.iter().filter(|(_, path)| is_free(path)) {
        let protected = |handlers| {
            for_known_hosts(Route::new(path, handlers).guarded(&site.gate, door), &hosts)
        };
        let (inspector, metrics) = (inspector.clone(), metrics.clone());
        let handlers = match page {
            Page::Mcp => mcp(Arc::new((door.clone(), site.gate.clone(), hosts.clone()))),
            // A probe calls by an address that nobody knew when the app was set up.
            Page::Health => get(async move || inspector.health()),
            Page::HealthDetail => protected(get(async move || inspector.health_detail())),
            Page::Info => {
                protected(get(async move |Extension(caller): Extension<Arc<Identity>>| {
                    inspector.dashboard(caller).await.info
                }))
            }
            Page::Dashboard => {
                protected(get(async move |Extension(caller): Extension<Arc<Identity>>| {
                    inspector.dashboard(caller).await
                }))
            }
            Page::Metrics => protected(get(async move || {
                ([(CONTENT_TYPE, Metrics::CONTENT_TYPE)], metrics.encode())
            })),
        };
        if *page == Page::Mcp && !path.ends_with('/') {
            router = router.route(&format!("{path}/"), handlers.clone());
        }
        router = router.route(path, handlers);
    }
    if !site.cors_origins.is_empty() {
        router = router.layer(cors(hosts));
    }
    // Turns each handler into a service now, and not for every request.
    router.with_state(())
}

/// Makes its checks in line, since each layer would cost a call several allocations.
fn mcp(shared: Arc<(Door, Gate, Arc<Hosts>)>) -> MethodRouter {
    any(async move |request: Request| {
        let ((door, gate, hosts), (head, body)) = (&*shared, request.into_parts());
        if let Err(forbidden) = hosts.check(&head.uri, &head.headers) {
            return forbidden.into_response().map(Body::new);
        }
        match gate.admit_to_mcp(&head).await {
            Some(caller) => {
                door.handle(Request::from_parts(head, body), caller).await.map(Body::new)
            }
            None => gate.refuse(&head),
        }
    })
}

fn for_known_hosts(handlers: MethodRouter, hosts: &Arc<Hosts>) -> MethodRouter {
    let hosts = hosts.clone();
    handlers.layer(from_fn(move |request: Request, next: Next| {
        let verdict = hosts.check(request.uri(), request.headers());
        async move {
            match verdict {
                Ok(()) => next.run(request).await,
                Err(forbidden) => forbidden.into_response().map(Body::new),
            }
        }
    }))
}

/// Cookies are never allowed across origins: a page shows its token itself.
fn cors(hosts: Arc<Hosts>) -> CorsLayer {
    let is_allowed =
        AllowOrigin::predicate(move |_, head| hosts.check(&head.uri, &head.headers).is_ok());
    CorsLayer::very_permissive()
        .allow_credentials(false)
        .allow_origin(is_allowed)
        .expose_headers([somahub_wire::headers::SESSION_ID, WWW_AUTHENTICATE])
}
