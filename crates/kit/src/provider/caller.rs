//! Who is asking: the identity that authentication proved, and what their client said of itself.

use std::{any::Any, sync::Arc};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use somahub_wire::{Json, Object, Version};
use tokio_util::sync::CancellationToken;

/// The authenticated caller. Sessions and parked calls belong to one `name` in one `scope`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub name: CompactString,
    /// Which of the caller's credentials was shown. An id, never the secret.
    pub credential: Option<CompactString>,
    /// The part of the provider that the caller addressed, when it is not the whole.
    pub scope: Option<CompactString>,
    /// Whatever else the authentication callback wants tools to know.
    pub claims: Map<String, Value>,
    /// The caller in the embedder's own type, which no text from outside can pose as.
    pub principal: Principal,
}

/// A value of any type, or none. Two are equal when they are the same allocation.
#[derive(Clone, Debug, Default)]
pub struct Principal(Option<Arc<dyn Any + Send + Sync>>);

impl Principal {
    pub fn new(value: impl Any + Send + Sync) -> Self {
        Self(Some(Arc::new(value)))
    }

    /// The value, if it is a `T`.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.as_deref()?.downcast_ref()
    }
}

impl PartialEq for Principal {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Some(ours), Some(theirs)) => Arc::ptr_eq(ours, theirs),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        }
    }
}

impl Eq for Principal {}

impl Identity {
    pub fn new(name: impl Into<CompactString>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    #[must_use]
    pub fn scoped(&self, scope: impl Into<CompactString>) -> Self {
        Self { scope: Some(scope.into()), ..self.clone() }
    }
}

/// What the client declared: on this request if it is modern, or else when it initialized.
#[derive(Clone, Debug)]
pub struct Client {
    pub version: Version,
    pub capabilities: Json,
    pub info: Option<Json>,
    /// The least severe log messages it wants. `None` means none at all.
    pub log_level: Option<LogLevel>,
    pub session: Option<Arc<Session>>,
}

impl Client {
    /// The named capability, such as `elicitation`, if it was declared.
    pub fn capability(&self, name: &str) -> Option<Object> {
        self.capabilities.object()?.object(name)
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.capability("extensions").is_some_and(|extensions| extensions.contains(name))
    }
}

impl Default for Client {
    /// A modern client that declares nothing.
    fn default() -> Self {
        Self {
            version: Version::LATEST,
            capabilities: Json::EMPTY_OBJECT,
            info: None,
            log_level: None,
            session: None,
        }
    }
}

/// A conversation that lasts: a legacy HTTP session, or a stdio connection.
#[derive(Debug)]
pub struct Session {
    pub id: CompactString,
    /// The client's working directory, if it sent [`Session::WORKING_DIRECTORY`].
    pub working_directory: Option<String>,
    /// Cancelled when the session ends.
    pub ended: CancellationToken,
}

impl Session {
    /// The `_meta` key of `initialize` in which a local client names its working directory.
    pub const WORKING_DIRECTORY: &str = "somahub/workingDirectory";
}

/// The severities of RFC 5424, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}
