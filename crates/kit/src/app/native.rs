//! What an app can do only as a process that lasts: stdio, sessions, and watching its gateways.

use std::{io, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::join_all};

use super::{App, Running};
use crate::{
    Mount,
    provider::{ErrorCategory, Identity, Session, Status},
    runtime,
    telemetry::{Kind, Record, Telemetry},
};

const GATEWAY_POLL: Duration = Duration::from_millis(250);

impl App {
    /// Called when a stdio connection or an HTTP session begins. Clients of MCP 2026-07-28 have no
    /// HTTP sessions. It must not block.
    pub fn on_connect(
        self,
        callback: impl Fn(&Session, &Identity) + Send + Sync + 'static,
    ) -> Self {
        Self { on_connect: Some(Box::new(callback)), ..self }
    }

    /// The counterpart of [`App::on_connect`].
    pub fn on_disconnect(
        self,
        callback: impl Fn(&Session, &Identity) + Send + Sync + 'static,
    ) -> Self {
        Self { on_disconnect: Some(Box::new(callback)), ..self }
    }

    /// Serves the program's parent, as the caller `local`, until stdin ends.
    pub async fn serve_stdio(self) -> io::Result<()> {
        let running = self.start();
        let _gateways = running.watch_gateways();
        let served = running.door().serve_stdio(Arc::new(Identity::new("local"))).await;
        running.stop().await;
        served
    }
}

impl Running {
    /// Records each change in a mount's status, which a provider shows but does not announce.
    pub(super) fn watch_gateways(&self) -> Option<runtime::Task> {
        let (mounts, telemetry) = (self.inspector.server.mounts(), self.telemetry.clone());
        telemetry.is_on().then(|| {
            let watches: Vec<_> =
                mounts.into_iter().map(|mount| watch(mount, telemetry.clone())).collect();
            runtime::spawn_owned(join_all(watches).map(drop))
        })
    }
}

async fn watch(mount: Mount, telemetry: Telemetry) {
    let mut known = Status::Stopped;
    loop {
        let status = mount.status();
        if std::mem::replace(&mut known, status) != status {
            let record = |kind| Record::new(kind, mount.name()).data("id", mount.name());
            telemetry.emit(match status {
                Status::Running => {
                    record(Kind::GatewayConnect).data("remoteToolCount", mount.count_tools().await)
                }
                Status::Stopped => record(Kind::GatewayDisconnect),
                Status::Error => {
                    record(Kind::GatewayError).error(ErrorCategory::Gateway, "not connected")
                }
            });
        }
        runtime::sleep(GATEWAY_POLL).await;
    }
}
