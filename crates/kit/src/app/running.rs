//! An app that has started: its door, and the router round it.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use axum::{
    BoxError, Extension, Router,
    body::Body,
    extract::Request,
    middleware::{Next, from_fn},
    response::Response,
    routing::{MethodRouter, any, get},
};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use tower::ServiceExt;
use tower_http::cors::{AllowOrigin, CorsLayer};

use super::{App, Page, Route, auth::Gate, inspector::Inspector};
use crate::{
    door::{Door, Hosts, Options, SessionEvent, SessionHook},
    provider::Identity,
    telemetry::{Kind, Metrics, Record, Telemetry},
};

/// An app that is ready for requests. Clones share everything.
#[derive(Clone)]
pub struct Running {
    router: Router,
    door: Door,
    pub(super) inspector: Inspector,
    pub(super) telemetry: Telemetry,
}

impl Running {
    pub(super) fn start(mut app: App) -> Self {
        let inspector = Inspector::new(app.server.clone(), app.build.clone());
        for which in &app.introspection {
            inspector.add_tool(*which, &app.introspection_prefix);
        }
        let provider = app
            .telemetry
            .wrap(app.server.clone())
            .with_gateways_of(app.server.clone())
            .metered(&app.metrics, app.server.name());
        let on_session = Some(session_hook(&mut app, &inspector));
        let door = Door::new(Arc::new(provider), Options { on_session, ..app.options.clone() });
        app.telemetry.emit(Record::new(Kind::ServerStart, app.server.name()));
        Self { router: router(&app, &door, &inspector), door, inspector, telemetry: app.telemetry }
    }

    pub fn router(&self) -> Router {
        self.router.clone()
    }

    pub fn door(&self) -> &Door {
        &self.door
    }

    /// Answers one request, as an edge runtime's `fetch` handler does.
    pub async fn fetch<B>(&self, request: http::Request<B>) -> Response
    where
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let Ok(response) = self.router().oneshot(request).await;
        response
    }

    /// Ends the streams that would stay open for ever, and turns health to 503.
    pub fn close(&self) {
        self.inspector.vitals.stopped.store(true, Relaxed);
        self.door.shutdown();
    }

    /// Closes the app, and waits for its telemetry to be written.
    pub async fn stop(self) {
        self.close();
        self.telemetry.emit(Record::new(Kind::ServerStop, self.inspector.server.name()));
        self.telemetry.flush().await;
    }
}

fn session_hook(app: &mut App, inspector: &Inspector) -> SessionHook {
    let (on_connect, on_disconnect) = (app.on_connect.take(), app.on_disconnect.take());
    let (own, telemetry, inspector) =
        (app.options.on_session.take(), app.telemetry.clone(), inspector.clone());
    Arc::new(move |event, session, caller| {
        let sessions = &inspector.vitals.sessions;
        let (_, kind, callback) = match event {
            SessionEvent::Connected => {
                (sessions.fetch_add(1, Relaxed), Kind::SessionConnect, &on_connect)
            }
            SessionEvent::Disconnected => {
                (sessions.fetch_sub(1, Relaxed), Kind::SessionDisconnect, &on_disconnect)
            }
        };
        let mut record =
            Record::new(kind, inspector.server.name()).data("sessionId", session.id.as_str());
        (record.session_id, record.caller) = (Some(session.id.clone()), Some(caller.name.clone()));
        telemetry.emit(record);
        callback.iter().for_each(|callback| callback(session, caller));
        own.iter().for_each(|hook| hook(event, session, caller));
    })
}

fn router(app: &App, door: &Door, inspector: &Inspector) -> Router {
    let hosts = Arc::new(app.cors_origins.iter().fold(app.hosts.clone(), Hosts::allow_origin));
    let mut router = Router::new();
    for route in &app.routes {
        let handlers = for_known_hosts(route.guarded(&app.gate, door), &hosts);
        router =
            route.paths.iter().fold(router, |router, path| router.route(path, handlers.clone()));
    }
    let is_free = |path: &String| !app.routes.iter().any(|route| route.paths.contains(path));
    for (page, path) in app.pages.iter().filter(|(_, path)| is_free(path)) {
        let protected =
            |handlers| for_known_hosts(Route::new(path, handlers).guarded(&app.gate, door), &hosts);
        let (inspector, metrics) = (inspector.clone(), app.metrics.clone());
        let handlers = match page {
            Page::Mcp => mcp(Arc::new((door.clone(), app.gate.clone(), hosts.clone()))),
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
    if !app.cors_origins.is_empty() {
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
