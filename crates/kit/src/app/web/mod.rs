//! An app over HTTP: authentication, its own pages, and your routes.

mod auth;
#[cfg(not(target_arch = "wasm32"))]
mod files;
#[cfg(not(target_arch = "wasm32"))]
mod listen;
mod route;
mod router;
mod site;

pub use auth::bearer_token;
use axum::{
    BoxError, Router,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http::request::Parts;
pub use route::Route;
pub(super) use router::router;
pub use site::Page;
pub(super) use site::Site;
use tower::ServiceExt;

use super::{App, Running};
use crate::{door::Hosts, provider::Identity};

impl App {
    /// Decides who calls MCP and every protected route. `None` is a 401.
    pub fn authenticate(
        mut self,
        identify: impl Fn(&Parts) -> Option<Identity> + Send + Sync + 'static,
    ) -> Self {
        self.site.gate.check(identify);
        self
    }

    /// [`App::authenticate`], for a check that has to wait.
    pub fn authenticate_async<F>(
        mut self,
        identify: impl Fn(Parts) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Option<Identity>> + Send + 'static,
    {
        self.site.gate.check_async(identify);
        self
    }

    /// Admits whoever shows this bearer token, as `operator`. An empty one admits nobody.
    pub fn require_token(self, token: impl Into<String>) -> Self {
        self.authenticate(auth::one_token(token.into()))
    }

    /// Replaces the body and headers of the 401.
    pub fn on_unauthorized<R: IntoResponse>(
        mut self,
        refuse: impl Fn(&Parts) -> R + Send + Sync + 'static,
    ) -> Self {
        self.site.gate.refusal = Some(auth::refusal(refuse));
        self
    }

    /// The names that the app answers to, by default only loopback's. Health answers to any.
    pub fn hosts(mut self, hosts: Hosts) -> Self {
        self.site.hosts = hosts;
        self
    }

    /// Lets pages of these origins, such as `https://app.example.com`, call. `*` is any origin.
    pub fn cors(mut self, origins: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.site.cors_origins.extend(origins.into_iter().map(Into::into));
        self
    }

    /// Moves a page.
    pub fn page(self, page: Page, path: &str) -> Self {
        let mut app = self.without_page(page);
        app.site.pages.push((page, route::absolute(path)));
        app
    }

    pub fn without_page(mut self, page: Page) -> Self {
        self.site.pages.retain(|(kept, _)| *kept != page);
        self
    }

    /// Adds a route or an artifact. It replaces a page at the same path.
    pub fn route(mut self, route: Route) -> Self {
        self.site.routes.push(route);
        self
    }

    /// The app as a plain router, to nest in a larger one.
    pub fn router(self) -> Router {
        self.start().router()
    }
}

impl Running {
    pub fn router(&self) -> Router {
        self.router.clone()
    }

    /// Answers one request, as an edge runtime's `fetch` handler does.
    pub async fn fetch<B>(&self, request: http::Request<B>) -> Response
    where
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let Ok(response) = self.router().oneshot(request).await;
        response
    }
}
