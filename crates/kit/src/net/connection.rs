//! Speaks HTTP on one accepted socket, until its client is done or the roster ends it.

use std::{
    convert::Infallible, error::Error, net::SocketAddr, pin::pin, sync::Arc, time::Duration,
};

use futures_util::TryFutureExt as _;
use http::{Request, Response};
use hyper::{
    body::Incoming,
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::graceful::GracefulConnection,
};
use rustls::pki_types::CertificateDer;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tower::{Service, ServiceExt as _};

use super::{
    activity::{Activity, OpenRequest, Wait, Watched},
    roster::{MAX_STREAMS, Orders, Place, TooManyConnections},
    tls::Tls,
    upload::Upload,
};

const MAX_HEAD_BYTES: u16 = 32 << 10;
/// What HTTP/1 may read ahead, or gather before it writes.
const MAX_BUFFER_BYTES: usize = 128 << 10;
/// A client that is stuck in the middle of a head cannot answer a ping, and so loses its connection.
const PING_AFTER: Duration = Duration::from_secs(40);

type Trouble = Box<dyn Error + Send + Sync>;

/// Where a request came from. [`serve`](super::serve) puts one into the extensions of each.
#[derive(Clone, Debug)]
pub struct Connection {
    pub remote: SocketAddr,
    /// Present when [`Tls`] has a client authority, which has then signed it.
    pub client_certificate: Option<Arc<CertificateDer<'static>>>,
    place: Arc<Place>,
}

impl Connection {
    /// Counts the connection as this party's, and no longer as a stranger's. A door does so itself.
    pub fn admit(&self, party: &str) -> Result<(), TooManyConnections> {
        self.place.admit(party)
    }
}

pub(super) async fn serve<S, B>(
    stream: TcpStream,
    remote: SocketAddr,
    tls: Option<Tls>,
    service: S,
    place: Arc<Place>,
    mut orders: Orders,
) where
    S: Service<Request<Upload>, Response = Response<B>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
    B: http_body::Body<Data: Send, Error: Into<Trouble>> + Send + Unpin + 'static,
{
    let mut connection = Connection { remote, client_certificate: None, place: place.clone() };
    let served = async {
        stream.set_nodelay(true)?;
        let Some(tls) = tls else { return speak(stream, false, connection, service, orders).await };
        let stream = tokio::select! {
            stream = Box::pin(tls.acceptor().accept(stream)) => stream?,
            _ = orders.changed() => return Ok(()),
        };
        let (_, session) = stream.get_ref();
        connection.client_certificate =
            session.peer_certificates().and_then(<[_]>::first).cloned().map(Arc::new);
        let is_http2 = session.alpn_protocol() == Some(b"h2");
        Box::pin(speak(stream, is_http2, connection, service, orders)).await
    };
    if let Err(error) = served.await {
        tracing::debug!(%remote, %error, "a connection ended badly");
    }
    place.leave();
}

async fn speak<S, B>(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    is_http2: bool,
    connection: Connection,
    service: S,
    orders: Orders,
) -> Result<(), Trouble>
where
    S: Service<Request<Upload>, Response = Response<B>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
    B: http_body::Body<Data: Send, Error: Into<Trouble>> + Send + Unpin + 'static,
{
    let activity = connection.place.activity.clone();
    let stream = TokioIo::new(Watched { stream, activity: activity.clone(), is_http1: !is_http2 });
    let service = service_fn(move |request: Request<Incoming>| {
        let place = &connection.place;
        if is_http2 {
            place.count_stream();
        }
        let open = OpenRequest::new(place.activity.clone());
        let mut request = request.map(|body| Upload::new(body, place.activity.clone()));
        request.extensions_mut().insert(connection.clone());
        let response = service.clone().oneshot(request);
        response.map_ok(|response| response.map(|body| open.answered_by(body)))
    });
    if is_http2 {
        let http = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_AFTER)
            .max_concurrent_streams(MAX_STREAMS)
            .max_header_list_size(MAX_HEAD_BYTES.into())
            .serve_connection(stream, service);
        Box::pin(obey(http, orders, &activity)).await
    } else {
        let http = http1::Builder::new()
            // Its clock would also run between requests, so the roster keeps this deadline.
            .header_read_timeout(None)
            .max_header_size(MAX_HEAD_BYTES.into())
            .max_buf_size(MAX_BUFFER_BYTES)
            .serve_connection(stream, service);
        obey(http, orders, &activity).await
    }
}

async fn obey(
    http: impl GracefulConnection<Error: Into<Trouble>>,
    mut orders: Orders,
    activity: &Activity,
) -> Result<(), Trouble> {
    let mut http = pin!(http);
    loop {
        let order = tokio::select! {
            biased;
            order = orders.changed() => order,
            ended = &mut http => return ended.map_err(Into::into),
        };
        if order.is_err() {
            return Err("it was too slow, or had to make room".into());
        }
        if activity.wait() == Some(Wait::Head) {
            return Ok(());
        }
        http.as_mut().graceful_shutdown();
    }
}
