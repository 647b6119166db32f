//! Sockets: the accept loop, with HTTP/1.1 in the clear, and HTTP/1.1 or HTTP/2 over TLS.
//!
//! No client can stall a server or fill its memory from here: whatever waits for a client has a
//! deadline, and connections are capped so that each party has room.
//!
//! | Module | Job |
//! |---|---|
//! | `activity` | Whose move it is on a connection |
//! | `upload` | A request's body, which must keep coming |
//! | `roster` | The open connections: who has them, and which must go |
//! | `connection` | Speaks HTTP on one |

mod activity;
mod connection;
mod roster;
mod tls;
mod upload;

use std::{convert::Infallible, error::Error, io, pin::pin, sync::Arc, time::Duration};

pub use connection::Connection;
use http::{Request, Response};
pub use roster::TooManyConnections;
pub use rustls::pki_types::CertificateDer;
pub use tls::{Tls, TlsError, crypto};
use tokio::{
    net::TcpListener,
    task::{JoinSet, yield_now},
    time::{MissedTickBehavior, interval, sleep},
};
use tower::Service;
pub use upload::Upload;

use self::roster::Roster;

/// Gives others time to close theirs, when the process is out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// As many as a flood of connections may take before those that it displaced are closed.
const ACCEPT_BATCH: usize = 16;
const MAX_CONNECTIONS: usize = 16_384;

/// Serves until `shutdown` completes, and then until the responses under way have ended. Dropping
/// the future closes every connection.
///
/// A connection is a stranger's, and among the first to be closed, until [`Connection::admit`].
pub async fn serve<S, B>(
    listener: TcpListener,
    tls: Option<Tls>,
    service: S,
    shutdown: impl Future<Output = ()>,
) where
    S: Service<Request<Upload>, Response = Response<B>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
    B: http_body::Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>>,
    B: Send + Unpin + 'static,
{
    let roster = Arc::new(Roster::new(max_connections()));
    let (mut tasks, mut shutdown) = (JoinSet::new(), pin!(shutdown));
    let mut sweeps = interval(roster::SWEEP_INTERVAL);
    sweeps.set_missed_tick_behavior(MissedTickBehavior::Delay);
    for turn in 1_usize.. {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, remote)) => {
                    let (place, orders) = roster.enter();
                    let (tls, service) = (tls.clone(), service.clone());
                    tasks.spawn(connection::serve(stream, remote, tls, service, place, orders));
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
            Some(_) = tasks.join_next() => {}
            _ = sweeps.tick(), if !tasks.is_empty() => roster.sweep(),
            () = &mut shutdown => break,
        }
        if turn % ACCEPT_BATCH == 0 {
            yield_now().await;
        }
    }
    drop(listener);
    roster.close();
    while !tasks.is_empty() {
        tokio::select! {
            _ = tasks.join_next() => {}
            _ = sweeps.tick() => roster.sweep(),
        }
    }
}

/// Half of the descriptors, since serving a request may take another.
fn max_connections() -> usize {
    #[cfg(unix)]
    if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return usize::try_from(limit / 2).unwrap_or(usize::MAX).min(MAX_CONNECTIONS);
    }
    MAX_CONNECTIONS
}
