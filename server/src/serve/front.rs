//! Every request starts here: the Host and Origin check, then MCP or else the router.
//!
//! MCP is told apart by hand and goes straight to the door, because a call costs little more than
//! a router and its layers would.

use std::{convert::Infallible, sync::Arc};

use axum::{
    Router,
    body::Body,
    extract::{DefaultBodyLimit, Request},
    http::{
        HeaderValue,
        header::{REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS},
    },
    middleware::{from_fn_with_state, map_response},
    response::{IntoResponse, Response},
};
use somahub_admin::AdminService;
use somahub_api::ErrorKind;
use somahub_hub::Hub;
use somahub_kit::{
    door::{self, Door, SessionEvent, SessionHook},
    net::Upload,
    telemetry::{Kind, Record},
};
use tower::{Service, ServiceExt, service_fn};

use super::{
    agents::{self, Endpoint},
    login, operators, reports,
    site::Site,
};
use crate::ui;

/// What every route may use.
pub(super) struct Shared {
    pub(super) hub: Hub,
    pub(super) admin: AdminService,
    pub(super) door: Door,
    pub(super) site: Site,
    pub(super) started_at: u64,
}

pub(super) struct Front {
    shared: Arc<Shared>,
    router: Router,
}

impl Front {
    pub(super) fn new(hub: Hub, admin: AdminService, site: Site) -> Self {
        let options =
            door::Options { on_session: Some(session_events(hub.clone())), ..Default::default() };
        let body_limit = DefaultBodyLimit::max(options.max_body_bytes);
        let door = Door::within(hub.budget().clone(), Arc::new(hub.clone()), options);
        let started_at = somahub_kit::runtime::unix_millis();
        let shared = Arc::new(Shared { hub, admin, door, site, started_at });
        let router = with_base(&shared, routes(&shared).layer(body_limit));
        Self { shared, router: router.layer(map_response(with_browser_guards)) }
    }

    pub(super) fn into_service(
        self: Arc<Self>,
    ) -> impl Service<Request<Upload>, Response = Response, Error = Infallible, Future: Send> + Clone
    {
        service_fn(move |request| Arc::clone(&self).answer(request))
    }

    /// Ends the streams that would otherwise stay open for ever.
    pub(super) fn end_streams(&self) {
        self.shared.door.shutdown();
    }

    async fn answer(self: Arc<Self>, request: Request<Upload>) -> Result<Response, Infallible> {
        let Shared { hub, door, site, .. } = &*self.shared;
        if let Err(forbidden) = site.hosts.check(request.uri(), request.headers()) {
            return Ok(forbidden.into_response().map(Body::new));
        }
        let path = request.uri().path();
        let Some(endpoint) = Endpoint::at(path).or_else(|| Endpoint::at(site.below_base(path)?))
        else {
            return self.router.clone().oneshot(request).await;
        };
        Ok(match endpoint.caller(hub, request.headers()) {
            Ok(caller) => door.handle(request, caller).await.map(Body::new),
            Err(refusal) => refusal.into_response(),
        })
    }
}

fn session_events(hub: Hub) -> SessionHook {
    Arc::new(move |event, session, caller| {
        let kind = match event {
            SessionEvent::Connected => Kind::SessionConnect,
            SessionEvent::Disconnected => Kind::SessionDisconnect,
        };
        let mut record = Record::new(kind, somahub_hub::NAME).data("sessionId", &*session.id);
        (record.session_id, record.caller) = (Some(session.id.clone()), Some(caller.name.clone()));
        hub.telemetry().emit(record);
    })
}

/// The whole map of who may call what, but for MCP.
fn routes(shared: &Arc<Shared>) -> Router {
    let for_anyone = login::routes().merge(reports::open_routes());
    let for_operators = somahub_api::routes()
        .merge(reports::admin_routes())
        .route_layer(from_fn_with_state(Arc::clone(shared), operators::require));
    // These two check their callers themselves: an agent's token, and the login page.
    let for_agents = agents::function_routes();
    let state = Arc::clone(shared);
    let window = ui::routes(&shared.site.base, move |headers| {
        Some(state.admin.for_operator(operators::identify(&state, headers)?))
    });
    for_anyone.merge(for_operators).merge(for_agents).with_state(Arc::clone(shared)).merge(window)
}

/// Serves `routes` under the public path too, so a reverse proxy may strip it or not.
fn with_base(shared: &Arc<Shared>, routes: Router) -> Router {
    let not_found = async || ErrorKind::NotFound.because("there is no such route");
    let (shared, stripped) = (Arc::clone(shared), routes.clone().fallback(not_found));
    routes.fallback(async move |mut request: Request| {
        let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
        let below = shared.site.below_base(request.uri().path());
        if let Some(uri) = below.and_then(|path| format!("{path}{query}").parse().ok()) {
            *request.uri_mut() = uri;
        }
        stripped.oneshot(request).await
    })
}

async fn with_browser_guards(mut response: Response) -> Response {
    let guards = [
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (X_FRAME_OPTIONS, "DENY"),
        // Not `no-referrer`, under which a browser posts our own forms with `Origin: null`.
        (REFERRER_POLICY, "same-origin"),
    ];
    for (name, value) in guards {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
