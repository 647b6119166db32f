//! Serves the window: its pages, rendered with the caller's own view of the hub, and the assets that they load.

mod assets;
mod documents;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use axum::routing::get;
use leptos::prelude::*;
use leptos_router::{RouteList, RouteListing, location::RequestUrl};
use somahub_api::Admin;
use somahub_app::{Boot, Pages};

use self::documents::target;
pub(crate) use self::documents::{login_page, notice_page};

/// The pages and their assets.
///
/// `base` is the path that browsers see the hub under, with both slashes. `admin_for` is the operator check: a request
/// that fails it gets the login page.
pub(crate) fn routes(
    base: &str,
    admin_for: impl Fn(&HeaderMap) -> Option<Arc<dyn Admin>> + Clone + Send + Sync + 'static,
) -> Router {
    // Leptos spawns through this. It fails only when it is already set.
    _ = any_spawner::Executor::init_tokio();
    let base: Arc<str> = base.into();
    let handler = move |request: Request| async move {
        match admin_for(request.headers()) {
            Some(admin) => render(admin, &base, request).await,
            None => login_page(&base, target(&request).trim_start_matches('/'), None),
        }
    };
    paths().iter().fold(assets::routes(), |router, path| router.route(path, get(handler.clone())))
}

/// Those of the app's own routes. `leptos_axum::generate_route_list` would complain on stderr of the features it lacks.
fn paths() -> Vec<String> {
    use leptos_router::components::Router;

    let routes = Owner::new().with(|| {
        provide_context(RequestUrl::default());
        RouteList::generate(|| view! { <Router><Pages /></Router> }).unwrap_or_default()
    });
    let path = |route: &RouteListing| {
        let segments = route.path().iter().map(|segment| segment.as_raw_str().trim_matches('/'));
        format!("/{}", segments.filter(|segment| !segment.is_empty()).collect::<Vec<_>>().join("/"))
    };
    routes.iter().map(path).collect()
}

async fn render(admin: Arc<dyn Admin>, base: &str, request: Request) -> Response {
    let path = request.uri().path().to_owned();
    match Boot::load(&*admin, base, &path).await {
        Ok(boot) => documents::window(admin, base, boot, request).await,
        Err(error) => {
            let status = StatusCode::from_u16(error.kind.status())
                .unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
            notice_page(base, status, "This page could not be loaded", &error.message)
        }
    }
}
