//! Opens a stream to one origin: through the proxy that the environment names, and with TLS.

use std::{
    error::Error as StdError,
    io,
    net::SocketAddr,
    sync::{Arc, LazyLock},
    time::Duration,
};

use http::{HeaderValue, Request, Uri, header};
use hyper_util::{
    client::{
        legacy::connect::{
            HttpConnector,
            dns::Name,
            proxy::{SocksV5, Tunnel},
        },
        proxy::matcher::{Intercept, Matcher},
    },
    rt::TokioIo,
};
use rustls::{ClientConfig, pki_types::ServerName};
use rustls_platform_verifier::BuilderVerifierExt as _;
use somahub_kit::runtime;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;
use tower::{BoxError, ServiceExt as _, service_fn};
use url::{Host, Position, Url};

use crate::{
    Settings,
    context::Context,
    error::{Error, with_causes},
};

/// Finds a peer that vanished during a silent stream, and keeps address translators from forgetting us.
const TCP_KEEPALIVE: Duration = Duration::from_secs(60);

/// Loaded on first use, so a hub without HTTPS servers never holds the certificates.
static SYSTEM_TLS: LazyLock<Result<ClientConfig, rustls::Error>> = LazyLock::new(|| {
    let builder = ClientConfig::builder_with_provider(somahub_kit::net::crypto().into());
    Ok(builder
        .with_safe_default_protocol_versions()?
        .with_platform_verifier()?
        .with_no_client_auth())
});

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub(super) type Stream = TokioIo<Box<dyn Io>>;

pub(super) struct Dialer {
    origin: Uri,
    host: HeaderValue,
    route: Route,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    context: Arc<Context>,
}

enum Route {
    Direct,
    /// Plain HTTP, which the proxy reads.
    Forward(Intercept),
    Tunnel(Intercept),
    Socks(Intercept),
}

#[derive(Debug, thiserror::Error)]
#[error("the host `{0}` was not found")]
struct UnknownHost(Name, #[source] io::Error);

impl Dialer {
    pub(super) fn new(url: &Url, context: &Arc<Context>) -> Result<Self, Error> {
        let bad_host = || Error::Unusable("the URL is not valid: its host cannot be used".into());
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let port = url.port_or_known_default().ok_or_else(bad_host)?;
        let origin = format!("{}://{}:{port}", url.scheme(), url.host().ok_or_else(bad_host)?);
        let origin: Uri = origin.parse().map_err(|_| bad_host())?;
        let (name, is_loopback) = match url.host().ok_or_else(bad_host)? {
            Host::Domain(name) => (name.to_owned(), name == "localhost"),
            Host::Ipv4(address) => (address.to_string(), address.is_loopback()),
            Host::Ipv6(address) => (address.to_string(), address.is_loopback()),
        };
        let settings = context.settings();
        let tls = match url.scheme() {
            "https" => Some((tls(&settings)?, name.try_into().map_err(|_| bad_host())?)),
            _ => None,
        };
        // A proxy's loopback is not ours.
        let uses_proxy = settings.uses_proxy && !is_loopback;
        let route = match Matcher::from_env().intercept(&origin).filter(|_| uses_proxy) {
            None => Route::Direct,
            Some(proxy) => match proxy.uri().scheme_str() {
                Some("http") if tls.is_some() => Route::Tunnel(proxy),
                Some("http") => Route::Forward(proxy),
                Some("socks5" | "socks5h") => Route::Socks(proxy),
                _ => {
                    let problem =
                        "the proxy in the environment must start with http:// or socks5://";
                    return Err(Error::Unusable(problem.into()));
                }
            },
        };
        let host = HeaderValue::from_str(host).map_err(|_| bad_host())?;
        Ok(Self { origin, host, route, tls, context: Arc::clone(context) })
    }

    /// Completes a request that has only a path, in the form that its next hop expects.
    pub(super) fn address<B>(&self, request: &mut Request<B>, is_http2: bool) {
        if is_http2 {
            let host = request.headers_mut().remove(header::HOST);
            return self.make_absolute(request.uri_mut(), host.as_ref().unwrap_or(&self.host));
        }
        request.headers_mut().entry(header::HOST).or_insert_with(|| self.host.clone());
        if let Route::Forward(proxy) = &self.route {
            self.make_absolute(request.uri_mut(), &self.host);
            if let Some(login) = proxy.basic_auth() {
                request.headers_mut().insert(header::PROXY_AUTHORIZATION, login.clone());
            }
        }
    }

    /// The stream, and whether HTTP/2 was agreed on it.
    pub(super) async fn dial(&self) -> Result<(Stream, bool), Error> {
        let opened = runtime::timeout(self.context.settings().connect_timeout, self.open()).await;
        opened.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(|error| {
            let error: &(dyn StdError + 'static) = &*error;
            let mut chain = std::iter::successors(Some(error), |&error| error.source());
            let via = if matches!(self.route, Route::Direct) { "" } else { " through the proxy" };
            match chain.find(|cause| cause.is::<UnknownHost>()) {
                Some(cause) => Error::UnknownHost(with_causes(cause)),
                None => Error::Unreachable(format!("cannot connect{via}: {}", with_causes(error))),
            }
        })
    }

    async fn open(&self) -> Result<(Stream, bool), BoxError> {
        let socket = self.open_socket().await?;
        let Some((connector, name)) = &self.tls else {
            return Ok((TokioIo::new(Box::new(socket)), false));
        };
        let stream = connector.connect(name.clone(), socket).await?;
        let speaks_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok((TokioIo::new(Box::new(stream)), speaks_http2))
    }

    async fn open_socket(&self) -> Result<TcpStream, BoxError> {
        let mut tcp = HttpConnector::new_with_resolver(service_fn(|name| Box::pin(resolve(name))));
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        let origin = self.origin.clone();
        let socket = match &self.route {
            Route::Direct => tcp.oneshot(origin).await?,
            Route::Forward(proxy) => tcp.oneshot(proxy.uri().clone()).await?,
            Route::Tunnel(proxy) => {
                let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
                if let Some(login) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(login.clone());
                }
                tunnel.oneshot(origin).await?
            }
            Route::Socks(proxy) => {
                let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
                if let Some((user, password)) = proxy.raw_auth() {
                    socks = socks.with_auth(user.into(), password.into());
                }
                socks.oneshot(origin).await?
            }
        };
        Ok(socket.into_inner())
    }

    fn make_absolute(&self, uri: &mut Uri, host: &HeaderValue) {
        let mut parts = uri.clone().into_parts();
        parts.scheme = self.origin.scheme().cloned();
        parts.authority = host.as_bytes().try_into().ok();
        if let Ok(absolute) = Uri::from_parts(parts) {
            *uri = absolute;
        }
    }
}

async fn resolve(name: Name) -> Result<std::vec::IntoIter<SocketAddr>, UnknownHost> {
    let addresses = tokio::net::lookup_host((name.as_str(), 0)).await.map(Vec::from_iter);
    addresses.map(Vec::into_iter).map_err(|error| UnknownHost(name, error))
}

fn tls(settings: &Settings) -> Result<TlsConnector, Error> {
    let mut config = match &settings.tls {
        Some(own) => ClientConfig::clone(own),
        None => SYSTEM_TLS.clone().map_err(|error| {
            Error::Unusable(format!("the system's certificates cannot be loaded: {error}"))
        })?,
    };
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}
