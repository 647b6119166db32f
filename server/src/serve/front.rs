//! Every request starts here: the Host and Origin check, then MCP or else the router.
//!
//! MCP is told apart by hand and goes straight to the door, because a call costs little more than
//! a router and its layers would.

use std::{convert::Infallible, sync::Arc};

use axum::{
    Router,
    body::Body,
    extract::Request,
    middleware::from_fn_with_state,
    response::{IntoResponse, Response},
};
use somahub_admin::AdminService;
use somahub_api::ErrorKind;
use somahub_hub::Hub;
use somahub_kit::{
    door::{self, Door, SessionHook},
    net::Upload,
};
use tower::{Service, ServiceExt, service_fn};

use super::{
    agents::{self, Endpoint},
    layers, login, operators, reports,
    shared::Shared,
    site::Site,
};
use crate::ui;

/// The party of all who show no token. No agent's name has brackets.
const STRANGERS: &str = "(anyone)";

pub(super) struct Front {
    shared: Arc<Shared>,
    router: Router,
}

impl Front {
    pub(super) fn new(hub: Hub, admin: AdminService, site: Site) -> Self {
        let options =
            door::Options { on_session: Some(session_events(hub.clone())), ..Default::default() };
        let max_body = options.max_body_bytes;
        let door = Door::within(hub.budget().clone(), Arc::new(hub.clone()), options);
        let started_at = somahub_kit::runtime::unix_millis();
        let shared = Arc::new(Shared { hub, admin, door, site, started_at });
        let router = with_base(&shared, routes(&shared, max_body));
        Self { shared, router: layers::with_browser_guards(router) }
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
        let Shared { door, site, .. } = &*self.shared;
        let path = request.uri().path();
        // A probe calls by an address that nobody knew when the hub was set up.
        if let Err(forbidden) = site.hosts.check(request.uri(), request.headers())
            && !reports::is_probe(path)
            && !site.below_base(path).is_some_and(reports::is_probe)
        {
            return Ok(forbidden.into_response().map(Body::new));
        }
        let Some(endpoint) = Endpoint::at(path).or_else(|| Endpoint::at(site.below_base(path)?))
        else {
            return self.router.clone().oneshot(request).await;
        };
        let address = site.caller_address(request.extensions(), request.headers());
        Ok(match endpoint.caller(&self.shared, request.headers(), address) {
            Ok(caller) => door.handle(request, caller).await.map(Body::new),
            Err(refusal) => refusal.into_response(),
        })
    }
}

fn session_events(hub: Hub) -> SessionHook {
    Arc::new(move |event, session, caller| {
        hub.telemetry().emit(event.record(somahub_hub::NAME, session, caller));
    })
}

/// The whole map of who may call what, but for MCP.
fn routes(shared: &Arc<Shared>, max_body: usize) -> Router {
    let for_anyone = login::routes().merge(reports::open_routes()).with_state(Arc::clone(shared));
    let for_anyone = layers::open_to_anyone(for_anyone, shared.door.allowance(STRANGERS));
    let for_operators = somahub_api::routes().merge(reports::admin_routes());
    let for_operators =
        layers::with_body_limit(for_operators.with_state(Arc::clone(shared)), max_body)
            .route_layer(from_fn_with_state(Arc::clone(shared), operators::require));
    // These two check their callers themselves: an agent's token, and the login page.
    let for_agents = agents::function_routes().with_state(Arc::clone(shared));
    let state = Arc::clone(shared);
    let window = ui::routes(&shared.site.base, move |headers| {
        Some(state.admin.for_operator(operators::identify(&state, headers)?))
    });
    for_anyone.merge(for_agents).merge(layers::compressed(for_operators.merge(window)))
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
