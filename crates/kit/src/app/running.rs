//! An app that has started: its door, and with HTTP the router round it.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use super::{App, inspector::Inspector};
use crate::{
    door::{Door, Options, SessionEvent, SessionHook},
    telemetry::{Kind, Record, Telemetry},
};

/// An app that is ready for requests. Clones share everything.
#[derive(Clone)]
pub struct Running {
    #[cfg(feature = "http")]
    pub(super) router: axum::Router,
    door: Door,
    pub(super) inspector: Inspector,
    pub(super) telemetry: Telemetry,
}

impl Running {
    pub(super) fn start(mut app: App) -> Self {
        let inspector = Inspector::new(app.server.clone(), app.build.clone());
        for which in &app.introspection {
            inspector.add_tool(*which, &app.introspection_prefix);
        }
        let provider = app.telemetry.wrap(app.server.clone()).with_gateways_of(app.server.clone());
        #[cfg(feature = "metrics")]
        let provider = provider.metered(&app.metrics, app.server.name());
        let on_session = Some(session_hook(&mut app, &inspector));
        let door = Door::new(Arc::new(provider), Options { on_session, ..app.options.clone() });
        app.telemetry.emit(Record::new(Kind::ServerStart, app.server.name()));
        Self {
            #[cfg(feature = "http")]
            router: super::web::router(&app.site, &door, &inspector, &app.metrics),
            door,
            inspector,
            telemetry: app.telemetry,
        }
    }

    pub fn door(&self) -> &Door {
        &self.door
    }

    /// Ends the streams that would stay open for ever, and turns health to 503.
    pub fn close(&self) {
        self.inspector.vitals.stopped.store(true, Relaxed);
        self.door.shutdown();
    }

    /// Closes the app, and waits for its telemetry to be written.
    pub async fn stop(self) {
        self.close();
        self.telemetry.emit(Record::new(Kind::ServerStop, self.inspector.server.name()));
        self.telemetry.flush().await;
    }
}

fn session_hook(app: &mut App, inspector: &Inspector) -> SessionHook {
    let (on_connect, on_disconnect) = (app.on_connect.take(), app.on_disconnect.take());
    let (own, telemetry, inspector) =
        (app.options.on_session.take(), app.telemetry.clone(), inspector.clone());
    Arc::new(move |event, session, caller| {
        let sessions = &inspector.vitals.sessions;
        let (_, callback) = match event {
            SessionEvent::Connected => (sessions.fetch_add(1, Relaxed), &on_connect),
            SessionEvent::Disconnected => (sessions.fetch_sub(1, Relaxed), &on_disconnect),
        };
        telemetry.emit(event.record(inspector.server.name(), session, caller));
        callback.iter().for_each(|callback| callback(session, caller));
        own.iter().for_each(|hook| hook(event, session, caller));
    })
}
