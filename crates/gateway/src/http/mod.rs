//! Requests to one configured URL: its headers, its bearer token, redirects and refusals.
//!
//! Nothing is ever sent to another origin, wherever the server points.

#[cfg(not(target_arch = "wasm32"))]
mod dial;
mod events;
#[cfg(target_arch = "wasm32")]
mod fetch;
#[cfg(not(target_arch = "wasm32"))]
mod pool;

use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
pub(crate) use events::Events;
#[cfg(target_arch = "wasm32")]
use fetch::{Body, Client};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
#[cfg(not(target_arch = "wasm32"))]
use pool::{Body, Client};
use somahub_kit::memory::Charge;
use somahub_wire::{Message, Slices, sse};
use url::{Position, Url};

use crate::{
    Challenge, Credentials, Hook, MAX_MESSAGE, Remote,
    context::Context,
    error::{CLEARED, Clearance, Error, Refusal},
};

const MAX_REDIRECTS: usize = 5;
/// How much of a refusal's body is read.
const MAX_REFUSAL: usize = 64 << 10;

const JSON: HeaderValue = HeaderValue::from_static("application/json");
const JSON_OR_EVENTS: HeaderValue = HeaderValue::from_static("application/json, text/event-stream");
const EVENTS: HeaderValue = HeaderValue::from_static(sse::CONTENT_TYPE);
const USER_AGENT: HeaderValue =
    HeaderValue::from_static(concat!("somahub/", env!("CARGO_PKG_VERSION")));

pub(crate) type Header = (HeaderName, HeaderValue);
pub(crate) type Response = http::Response<Body>;

pub(crate) struct Endpoint {
    context: Arc<Context>,
    credentials: Option<Hook<dyn Credentials>>,
    client: Client,
    url: Url,
    /// The URL's path and query.
    path: Uri,
    /// Where `path` redirected to.
    moved: OnceLock<Uri>,
    headers: Vec<Header>,
    bearer: Mutex<Option<(Arc<str>, HeaderValue)>>,
}

/// One request, by reference, so that it can be repeated after a redirect or with a new token.
pub(crate) struct Outgoing<'a> {
    pub(crate) method: Method,
    /// `None` for the configured URL.
    pub(crate) path: Option<&'a Uri>,
    pub(crate) headers: &'a [Header],
    pub(crate) body: Option<&'a Message>,
    pub(crate) clearance: Clearance<'a>,
}

impl<'a> Outgoing<'a> {
    pub(crate) fn new(method: Method, headers: &'a [Header]) -> Self {
        Self { method, path: None, headers, body: None, clearance: CLEARED }
    }

    pub(crate) fn post(message: &'a Message, headers: &'a [Header]) -> Self {
        Self { body: Some(message), ..Self::new(Method::POST, headers) }
    }
}

impl Endpoint {
    pub(crate) fn new(remote: &Remote, context: &Arc<Context>) -> Result<Self, Error> {
        let bad_url = |why: String| Error::Unusable(format!("the URL is not valid: {why}"));
        let url = Url::parse(&remote.url).map_err(|error| bad_url(error.to_string()))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad_url("it must start with http:// or https://".into()));
        }
        let settings = context.settings();
        if let Some(credentials) = &settings.credentials {
            credentials.connecting(context.agent());
        }
        Ok(Self {
            context: Arc::clone(context),
            credentials: settings.credentials.clone(),
            client: Client::new(&url, context)?,
            path: path_of(&url).ok_or_else(|| bad_url("its path cannot be sent".into()))?,
            moved: OnceLock::new(),
            headers: configured_headers(remote, &url, context)?,
            bearer: Mutex::default(),
            url,
        })
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// The path and query that `reference` means, if it stays on our origin.
    pub(crate) fn resolve(&self, reference: &str) -> Result<Uri, Error> {
        self.resolve_from(self.moved.get().unwrap_or(&self.path), reference)
    }

    /// Any status but success is an error.
    pub(crate) async fn send(&self, request: &Outgoing<'_>) -> Result<Response, Error> {
        let mut redirected = None;
        let (mut redirects, mut may_renew) = (0, true);
        loop {
            let path =
                redirected.as_ref().or(request.path).or(self.moved.get()).unwrap_or(&self.path);
            let bearer = self.bearer().await?;
            let response = self
                .client
                .send(self.build(request, path, bearer.as_ref()), request.clearance)
                .await?;
            if response.status().is_success() {
                if let (Some(path), None) = (redirected, request.path) {
                    _ = self.moved.set(path);
                }
                return Ok(response);
            }
            if let Some(location) = redirect(&response).filter(|_| redirects < MAX_REDIRECTS) {
                redirected = Some(self.resolve_from(path, location)?);
                redirects += 1;
                continue;
            }
            let challenge = Box::pin(read_refusal(response, bearer)).await;
            let refusal = refusal(&challenge);
            match self.credentials.as_ref().filter(|_| may_renew && refusal.needs_login()) {
                Some(holder) if holder.refused(self.context.agent(), &challenge).await? => {
                    may_renew = false;
                }
                _ => return Err(refusal),
            }
        }
    }

    pub(crate) async fn open_stream(&self, headers: &[Header]) -> Result<Events, Error> {
        let response = self.send(&Outgoing::new(Method::GET, headers)).await?;
        if !is_event_stream(&response) {
            return Err(Error::BadReply("it is not an event stream".into()));
        }
        Ok(Events::new(response, &self.context, None))
    }

    fn resolve_from(&self, base: &Uri, reference: &str) -> Result<Uri, Error> {
        let origin = self.url.origin().ascii_serialization();
        let url = Url::parse(&format!("{origin}{base}")).and_then(|base| base.join(reference));
        let unusable = || Error::BadReply("it points to an address that is not valid".into());
        let url = url.map_err(|_| unusable())?;
        if url.origin() != self.url.origin() {
            let other = url.origin().ascii_serialization();
            return Err(Error::Unusable(format!(
                "it points to another origin, {other}; if you trust that, make it the server's URL"
            )));
        }
        path_of(&url).ok_or_else(unusable)
    }

    async fn bearer(&self) -> Result<Option<(Arc<str>, HeaderValue)>, Error> {
        let Some(credentials) = &self.credentials else { return Ok(None) };
        let Some(token) = credentials.bearer(self.context.agent()).await? else { return Ok(None) };
        let mut last = self.bearer.lock();
        if last.as_ref().is_none_or(|(last, _)| *last != token) {
            self.context.keep_secret(&token);
            let header = secret_value("authorization", &format!("Bearer {token}"))?;
            *last = Some((token, header));
        }
        Ok(last.clone())
    }

    fn build(
        &self,
        outgoing: &Outgoing<'_>,
        path: &Uri,
        bearer: Option<&(Arc<str>, HeaderValue)>,
    ) -> http::Request<Slices> {
        let mut headers = HeaderMap::with_capacity(self.headers.len() + outgoing.headers.len() + 5);
        for (name, value) in self.headers.iter().chain(outgoing.headers) {
            headers.insert(name, value.clone());
        }
        if let Some((_, bearer)) = bearer {
            headers.insert(header::AUTHORIZATION, bearer.clone());
        }
        if outgoing.body.is_some() {
            headers.insert(header::CONTENT_TYPE, JSON);
        }
        let accepted = if outgoing.method == Method::GET { EVENTS } else { JSON_OR_EVENTS };
        headers.insert(header::ACCEPT, accepted);

        let mut request =
            http::Request::new(outgoing.body.map(Message::encode).unwrap_or_default());
        *request.method_mut() = outgoing.method.clone();
        *request.uri_mut() = path.clone();
        *request.headers_mut() = headers;
        request
    }
}

pub(crate) fn is_event_stream(response: &Response) -> bool {
    let content_type = response.headers().get(header::CONTENT_TYPE).map(HeaderValue::as_bytes);
    let start = content_type.and_then(|value| value.get(..sse::CONTENT_TYPE.len()));
    start.is_some_and(|start| start.eq_ignore_ascii_case(sse::CONTENT_TYPE.as_bytes()))
}

/// The whole body. One that arrives in one piece is not copied.
pub(crate) async fn collect(mut body: Body, mut charge: Charge) -> Result<Bytes, Error> {
    let length = body.length().unwrap_or(0);
    if length > MAX_MESSAGE {
        return Err(Error::TooLarge);
    }
    let Some(first) = body.chunk().await? else { return Ok(Bytes::new()) };
    let mut whole = Vec::new();
    while let Some(chunk) = body.chunk().await? {
        if whole.is_empty() {
            whole.reserve(length.max(first.len() + chunk.len()));
            whole.extend_from_slice(&first);
        }
        if whole.len() + chunk.len() > MAX_MESSAGE {
            return Err(Error::TooLarge);
        }
        charge.wait_for(whole.len() + chunk.len()).await;
        whole.extend_from_slice(&chunk);
    }
    Ok(if whole.is_empty() { first } else { whole.into() })
}

/// 302 and 303 are left out: after a POST they may mean that it was carried out.
fn redirect(response: &Response) -> Option<&str> {
    let location = response.headers().get(header::LOCATION)?.to_str().ok();
    location.filter(|_| matches!(response.status().as_u16(), 301 | 307 | 308))
}

async fn read_refusal(response: Response, bearer: Option<(Arc<str>, HeaderValue)>) -> Challenge {
    let (head, mut body) = response.into_parts();
    let mut start = Vec::new();
    while start.len() < MAX_REFUSAL
        && let Ok(Some(chunk)) = body.chunk().await
    {
        start.extend_from_slice(&chunk);
    }
    let challenges = head.headers.get_all(header::WWW_AUTHENTICATE);
    let challenges: Vec<_> = challenges.iter().filter_map(|value| value.to_str().ok()).collect();
    Challenge {
        status: head.status,
        www_authenticate: (!challenges.is_empty()).then(|| challenges.join(", ")),
        body: String::from_utf8_lossy(&start).into_owned(),
        bearer: bearer.map(|(token, _)| token),
    }
}

fn refusal(challenge: &Challenge) -> Error {
    let error = match Message::parse(&Bytes::from(challenge.body.clone())) {
        Ok(Message::Error { error, .. }) => Some(error),
        _ => None,
    };
    let names_metadata =
        |header: &String| header.to_ascii_lowercase().contains("resource_metadata");
    Error::Status(Box::new(Refusal {
        status: challenge.status,
        error,
        body: challenge.body.clone(),
        oauth_offered: challenge.status == StatusCode::UNAUTHORIZED
            && challenge.www_authenticate.as_ref().is_some_and(names_metadata),
    }))
}

fn path_of(url: &Url) -> Option<Uri> {
    let path: http::uri::PathAndQuery =
        url[Position::BeforePath..Position::AfterQuery].parse().ok()?;
    Some(path.into())
}

/// A later header replaces an earlier one of the same name.
fn configured_headers(remote: &Remote, url: &Url, context: &Context) -> Result<Vec<Header>, Error> {
    let mut headers = vec![(header::USER_AGENT, USER_AGENT)];
    if !url.username().is_empty() || url.password().is_some() {
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let login = BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<u8>>());
        context.keep_secret(&login.as_str().into());
        let login = secret_value("authorization", &format!("Basic {login}"))?;
        headers.push((header::AUTHORIZATION, login));
    }
    // These describe our own framing, and we read no compressed bodies.
    let reserved = [header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::ACCEPT_ENCODING];
    for (name, value) in &remote.headers {
        let parsed = name.trim().parse();
        let parsed =
            parsed.map_err(|_| Error::Unusable(format!("`{name}` is not a header name")))?;
        if !reserved.contains(&parsed) {
            headers.push((parsed, secret_value(name, value.trim())?));
        }
    }
    Ok(headers)
}

fn secret_value(name: &str, value: &str) -> Result<HeaderValue, Error> {
    let mut value =
        HeaderValue::from_maybe_shared(Bytes::from(value.to_owned())).map_err(|_| {
            Error::Unusable(format!("the header `{name}` holds a line break or control character"))
        })?;
    value.set_sensitive(true);
    Ok(value)
}
