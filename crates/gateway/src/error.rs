//! What can go wrong between us and a server, and the one place that words it for an agent.

use std::{fmt, time::Duration};

use http::StatusCode;
use somahub_kit::provider::{Delivery, ErrorCategory, Failure, Fault};
use somahub_wire::{Method, RpcError};

use crate::{CredentialError, MAX_MESSAGE, context::Context, queue::MAX_WAITING};

/// Its text may hold secrets: pass it through [`Context::scrub`] before it leaves the crate.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("it is disabled")]
    Disabled,
    #[error("it was reconfigured or shut down")]
    Retired,
    #[error("{0}")]
    Unusable(String),
    #[error("{0}")]
    Spawn(String),
    #[error("{0}")]
    UnknownHost(String),
    #[error("{0}")]
    Unreachable(String),
    #[error(transparent)]
    Credential(#[from] CredentialError),
    /// The request was turned away unread, because the session or process is gone.
    #[error("it no longer knows our session")]
    Stale,
    #[error("the connection was lost: {0}")]
    Lost(String),
    #[error("the process ended ({how})")]
    Exited { code: Option<i32>, how: String },
    #[error("{0}")]
    Status(Box<Refusal>),
    #[error("it answered with the error: {0}")]
    Rpc(RpcError),
    #[error("it did not answer in {0:.1?}")]
    Timeout(Duration),
    #[error("it was busy with other calls for {0:.1?}")]
    NoTurn(Duration),
    #[error("it sent a message over the limit of {} MiB", MAX_MESSAGE >> 20)]
    TooLarge,
    #[error("its reply is not MCP: {0}")]
    BadReply(String),
    #[error("it asked for `{0}`, which its `relay` setting does not allow")]
    NotRelayed(Method),
    #[error("the limit of {MAX_WAITING} waiting calls is reached")]
    QueueFull,
    #[error("its tool `{0}` is excluded")]
    Excluded(String),
    #[error("it announces changes to its tools faster than they can be read")]
    Outdated,
    /// The caller's own permit said no.
    #[error(transparent)]
    NotPermitted(Box<Fault>),
}

/// The last word on a request, which a transport asks for just before it writes.
pub(crate) type Clearance<'a> = &'a (dyn Fn() -> Result<(), Error> + Sync);

pub(crate) const CLEARED: Clearance<'static> = &|| Ok(());

/// An HTTP status other than success.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub(crate) status: StatusCode,
    /// The body, if that is a JSON-RPC error.
    pub(crate) error: Option<RpcError>,
    pub(crate) body: String,
    pub(crate) oauth_offered: bool,
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "HTTP {}", self.status)?;
        match self.error.as_ref().map_or(&self.body, |error| &error.message).trim() {
            "" => Ok(()),
            cause => write!(formatter, ": {cause}"),
        }
    }
}

impl Error {
    pub(crate) fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Status(refusal) => Some(refusal.status),
            _ => None,
        }
    }

    /// The JSON-RPC error that the server sent, whatever the HTTP status.
    pub(crate) fn rpc(&self) -> Option<&RpcError> {
        match self {
            Self::Rpc(error) => Some(error),
            Self::Status(refusal) => refusal.error.as_ref(),
            _ => None,
        }
    }

    pub(crate) fn needs_login(&self) -> bool {
        matches!(self, Self::Credential(CredentialError::NeedsLogin(_)))
            || matches!(self.status(), Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN))
    }

    /// Whether only the operator can mend this.
    pub(crate) fn needs_operator(&self) -> bool {
        self.needs_login()
            || matches!(self, Self::Unusable(_) | Self::Credential(CredentialError::Unusable(_)))
    }

    /// Whether a new connection may carry the same request, since this one certainly did not.
    pub(crate) fn allows_resend(&self) -> bool {
        matches!(self, Self::Stale | Self::Unreachable(_) | Self::UnknownHost(_))
    }

    /// Whether the request that met this error was certainly not carried out.
    pub(crate) fn ran_nothing(&self) -> bool {
        self.allows_resend()
            || self.needs_operator()
            || self.is_held_back()
            || matches!(self, Self::Credential(_))
    }

    /// Whether we chose not to send the request, which says nothing about the server.
    pub(crate) fn is_held_back(&self) -> bool {
        matches!(self, Self::Retired | Self::Outdated | Self::NotPermitted(_))
    }

    /// `delivery` says whether the agent's own request got as far as the server.
    pub(crate) fn into_fault(self, context: &Context, delivery: Delivery) -> Fault {
        let (category, reason) = match self {
            Self::Rpc(error) if delivery == Delivery::Sent => {
                return context.scrub_error(error).into();
            }
            Self::NotPermitted(refusal) => {
                return match *refusal {
                    Fault::Failure(failure) => failure.not_sent().into(),
                    error => error,
                };
            }
            _ if self.needs_login() => (ErrorCategory::Auth, "needs-auth"),
            Self::Excluded(_) => (ErrorCategory::NotFound, "excluded"),
            Self::Timeout(_) | Self::NoTurn(_) => (ErrorCategory::Timeout, "timeout"),
            Self::Disabled => (ErrorCategory::Gateway, "disabled"),
            Self::Retired => (ErrorCategory::Gateway, "retired"),
            Self::QueueFull => (ErrorCategory::Gateway, "queue-full"),
            _ if delivery == Delivery::NotSent => (ErrorCategory::Gateway, "unavailable"),
            Self::Status(_) => (ErrorCategory::Gateway, "http-status"),
            Self::TooLarge => (ErrorCategory::Gateway, "too-large"),
            Self::BadReply(_) => (ErrorCategory::Gateway, "bad-reply"),
            Self::NotRelayed(_) => (ErrorCategory::Gateway, "not-relayed"),
            _ => (ErrorCategory::Gateway, "connection-lost"),
        };
        let (server, cause) = (context.settings().name.clone(), context.scrub(&self.to_string()));
        let cause = cause.trim_end_matches('.');
        let outcome = match delivery {
            Delivery::NotSent => "The call was not sent, so nothing ran",
            Delivery::Sent => "The call was sent and may have run; its outcome is unknown",
        };
        let message = format!("Server `{server}`: {cause}. {outcome}.");
        let failure = Failure::new(category, reason, message);
        Fault::Failure(match delivery {
            Delivery::NotSent => failure.not_sent(),
            Delivery::Sent => failure.suggest("Check whether it took effect before repeating it."),
        })
    }
}

/// An error with its causes, which is where the network's libraries put what matters.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let mut texts: Vec<String> = chain.map(ToString::to_string).collect();
    texts.dedup();
    texts.join(": ")
}
