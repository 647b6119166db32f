//! How a door behaves.

use std::{sync::Arc, time::Duration};

use crate::{
    provider::{Identity, Session},
    telemetry::{Kind, Record},
};

/// Told when a legacy HTTP session or a stdio connection begins and ends. It must not block.
pub type SessionHook = Arc<dyn Fn(SessionEvent, &Session, &Identity) + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionEvent {
    Connected,
    Disconnected,
}

impl SessionEvent {
    /// This event as telemetry of the server so named.
    pub fn record(self, server: &str, session: &Session, caller: &Identity) -> Record {
        let kind = match self {
            Self::Connected => Kind::SessionConnect,
            Self::Disconnected => Kind::SessionDisconnect,
        };
        let mut record = Record::new(kind, server).data("sessionId", session.id.as_str());
        (record.session_id, record.caller) = (Some(session.id.clone()), Some(caller.name.clone()));
        record
    }
}

#[derive(Clone)]
pub struct Options {
    /// Keep no HTTP sessions. Legacy clients then get no change notifications and no questions.
    pub stateless: bool,
    /// Never stream the reply to a call. Progress and logs are dropped, and legacy clients cannot
    /// be asked.
    pub json_only: bool,
    /// Let a legacy client resume a broken stream with `Last-Event-ID`.
    pub resumable: bool,
    /// How long a reply may be silent before a comment is sent, so that proxies leave it open.
    pub keepalive: Option<Duration>,
    /// The largest HTTP body or stdio line.
    pub max_body_bytes: usize,
    /// How many sessions one identity may have. Beyond that, its longest idle one ends.
    pub max_sessions: usize,
    /// How long a session lasts with no request, call or open stream.
    pub session_idle: Duration,
    /// How long a question waits for the client's answer.
    pub input_timeout: Duration,
    pub on_session: Option<SessionHook>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            // At the edge, the next request may reach another instance.
            stateless: cfg!(target_arch = "wasm32"),
            json_only: false,
            resumable: false,
            keepalive: Some(Duration::from_secs(15)),
            max_body_bytes: 16 << 20,
            max_sessions: 1_000,
            session_idle: Duration::from_secs(60 * 60),
            input_timeout: Duration::from_secs(10 * 60),
            on_session: None,
        }
    }
}
