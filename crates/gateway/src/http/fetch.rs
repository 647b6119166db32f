//! The HTTP client on wasm32, where the JavaScript host owns the connections.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt as _, stream::BoxStream};
use somahub_kit::runtime::sendable;
use somahub_wire::Slices;
use url::Url;

use crate::{
    context::Context,
    error::{Clearance, Error, with_causes},
};

pub(super) struct Client {
    origin: String,
}

pub(crate) struct Body {
    length: Option<usize>,
    chunks: BoxStream<'static, reqwest::Result<Bytes>>,
}

impl Client {
    pub(super) fn new(url: &Url, _: &Arc<Context>) -> Result<Self, Error> {
        Ok(Self { origin: url.origin().ascii_serialization() })
    }

    pub(super) async fn send(
        &self,
        request: http::Request<Slices>,
        clearance: Clearance<'_>,
    ) -> Result<http::Response<Body>, Error> {
        clearance()?;
        let (head, body) = request.into_parts();
        let url = format!("{}{}", self.origin, head.uri);
        sendable(async move {
            let mut request =
                reqwest::Client::new().request(head.method, url).headers(head.headers);
            if !body.is_empty() {
                request = request.body(body.into_bytes());
            }
            let reply = request.send().await.map_err(lost)?;
            let (status, headers) = (reply.status(), reply.headers().clone());
            let length = reply.content_length().and_then(|length| length.try_into().ok());
            let chunks = sendable(reply.bytes_stream()).boxed();
            let mut response = http::Response::new(Body { length, chunks });
            (*response.status_mut(), *response.headers_mut()) = (status, headers);
            Ok(response)
        })
        .await
    }
}

impl Body {
    pub(super) fn length(&self) -> Option<usize> {
        self.length
    }

    pub(super) async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        self.chunks.next().await.transpose().map_err(lost)
    }

    pub(crate) fn drain(self) {}
}

/// `fetch` does not say how far a request got, so any of them may have arrived.
fn lost(error: reqwest::Error) -> Error {
    Error::Lost(with_causes(&error.without_url()))
}
