//! What the hub says about itself, in the shapes of any server on the library.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use serde_json::json;
use somahub_api::{Admin, ApiError, GridQuery, GroupKind};
use somahub_hub::{NAME, VERSION};
use somahub_kit::{
    provider::Provider,
    report::{
        BuildInfo, Counts, Dashboard, Gateway, GatewayCounts, Health, HealthDetail, Info, Item,
        RuntimeInfo,
    },
    runtime::unix_millis,
    telemetry::Metrics,
};

use super::shared::Shared;

const HEALTH: &str = "/health";
const READY: &str = "/ready";

/// These answer under any host name.
pub(super) fn is_probe(path: &str) -> bool {
    matches!(path, HEALTH | READY)
}

pub(super) fn open_routes() -> Router<Arc<Shared>> {
    let health = async |State(shared): State<Arc<Shared>>| Health {
        name: NAME.into(),
        status: shared.hub.status(),
    };
    Router::new().route(HEALTH, get(health)).route(READY, get(ready))
}

async fn ready(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    match shared.hub.readiness() {
        Ok(()) => (StatusCode::OK, Json(json!({"ready": true}))),
        Err(why) => {
            let body = json!({"ready": false, "reason": why.to_string()});
            (StatusCode::SERVICE_UNAVAILABLE, Json(body))
        }
    }
}

pub(super) fn admin_routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/health/detail", get(health_detail))
        .route("/info", get(info))
        .route("/dashboard", get(dashboard))
        .route("/metrics", get(metrics))
}

async fn health_detail(State(shared): State<Arc<Shared>>) -> HealthDetail {
    let summary = shared.hub.summary();
    HealthDetail {
        name: NAME.into(),
        status: shared.hub.status(),
        started_at: shared.started_at,
        uptime: unix_millis().saturating_sub(shared.started_at),
        active_sessions: shared.door.session_count(),
        gateways: GatewayCounts {
            connected: summary.servers_connected,
            total: summary.servers_total,
        },
    }
}

async fn info(Extension(admin): Extension<Arc<dyn Admin>>) -> Result<Info, ApiError> {
    Ok(Offer::of(&*admin).await?.info())
}

async fn dashboard(
    shared: State<Arc<Shared>>,
    Extension(admin): Extension<Arc<dyn Admin>>,
) -> Result<Dashboard, ApiError> {
    let offer = Offer::of(&*admin).await?;
    let servers = admin.status().await?.servers.into_iter();
    let gateways =
        servers.map(|(name, server)| Gateway { name, status: server.state.to_string(), url: None });
    Ok(Dashboard {
        health: health_detail(shared).await,
        info: offer.info(),
        gateways: gateways.collect(),
        tools: offer.tools,
        resources: offer.resources,
        prompts: offer.prompts,
    })
}

async fn metrics(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, Metrics::CONTENT_TYPE)], shared.hub.metrics())
}

/// The rows of the catalogue. All of a server's resources are one row, and so are its prompts.
#[derive(Default)]
struct Offer {
    tools: Vec<Item>,
    resources: Vec<Item>,
    prompts: Vec<Item>,
}

impl Offer {
    async fn of(admin: &dyn Admin) -> Result<Self, ApiError> {
        let matrix = admin.grid(GridQuery::default()).await?.rows.unwrap_or_default();
        let mut offer = Self::default();
        for group in &matrix.groups {
            for row in matrix.rows.get(group.range()).unwrap_or_default() {
                let list = if group.kind == GroupKind::Skills || row.name.ends_with(":resources") {
                    &mut offer.resources
                } else if row.name.ends_with(":prompts") {
                    &mut offer.prompts
                } else {
                    &mut offer.tools
                };
                list.push(Item { name: row.name.clone(), description: row.description.clone() });
            }
        }
        Ok(offer)
    }

    fn info(&self) -> Info {
        Info {
            name: NAME.into(),
            version: VERSION.into(),
            build: BuildInfo::from_env(),
            runtime: RuntimeInfo::current(),
            capabilities: Counts {
                tools: self.tools.len(),
                resources: self.resources.len(),
                prompts: self.prompts.len(),
            },
        }
    }
}
