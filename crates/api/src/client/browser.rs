//! Sends operations with the browser's `fetch`, which adds the login cookie.

use gloo_net::http::{Method, RequestBuilder};
use send_wrapper::SendWrapper;

use super::Request;

/// The hub that served this page.
#[derive(Clone)]
pub struct Client {
    base: String,
}

impl Client {
    /// `base` is the path that the hub is served under, such as `/` or `/hub/`.
    pub fn new(base: &str) -> Self {
        Self { base: base.trim_end_matches('/').to_owned() }
    }

    /// The answer's status and body, or why there is none.
    pub(super) fn send(
        &self,
        request: Request,
    ) -> impl Future<Output = Result<(u16, String), String>> + Send {
        let method = match request.verb {
            "get" => Method::GET,
            "put" => Method::PUT,
            "delete" => Method::DELETE,
            _ => Method::POST,
        };
        let url = format!("{}{}", self.base, request.target);
        let exchange = async move {
            let builder = RequestBuilder::new(&url).method(method);
            let request = match request.json {
                Some(json) => builder.header("Content-Type", "application/json").body(json),
                None => builder.build(),
            };
            let response = request?.send().await?;
            Ok((response.status(), response.text().await?))
        };
        // A page has one thread, so the future never moves to another.
        SendWrapper::new(async move {
            // A browser does not tell a page why a request failed.
            exchange.await.map_err(|_: gloo_net::Error| "it is down, or the network is".to_owned())
        })
    }
}
