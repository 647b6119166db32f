//! Puts an app on a socket, until it is told to stop.

use std::{io, pin::pin, time::Duration};

use futures_util::FutureExt;
use tokio::net::{TcpListener, ToSocketAddrs};

use crate::{
    App,
    net::{self, Tls},
    runtime,
};

/// How long calls in flight get to finish when the app stops.
const DRAIN_TIME: Duration = Duration::from_secs(30);

impl App {
    pub fn tls(mut self, tls: Tls) -> Self {
        self.site.tls = Some(tls);
        self
    }

    /// Serves HTTP until SIGINT or SIGTERM, and says on stderr where.
    pub async fn serve_http(self, address: impl ToSocketAddrs) -> io::Result<()> {
        let (listener, stop) = (TcpListener::bind(address).await?, stop_signal()?);
        let scheme = if self.site.tls.is_some() { "https" } else { "http" };
        eprintln!("{} is listening on {scheme}://{}", self.server.name(), listener.local_addr()?);
        self.serve_until(listener, stop).await;
        Ok(())
    }

    /// Serves HTTP until `stop` completes, then gives the calls in flight 30 seconds.
    pub async fn serve_until(mut self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let (tls, running) = (self.site.tls.take(), self.start());
        let _gateways = running.watch_gateways();
        {
            let stop = stop.map(|()| running.close()).shared();
            let serving = pin!(net::serve(listener, tls, running.router(), stop.clone()));
            tokio::select! {
                () = serving => {}
                () = stop.then(|()| runtime::sleep(DRAIN_TIME)) => {}
            }
        }
        running.stop().await;
    }
}

#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(tokio::signal::ctrl_c().map(drop))
}
