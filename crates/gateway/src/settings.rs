//! Where a server is and how to treat it. Variables are already expanded here.

use std::{fmt, ops::Deref, sync::Arc, time::Duration};

use compact_str::CompactString;
use somahub_kit::{memory::Budget, provider::Request};
pub use somahub_upstream_options::{Instances, Relay, ToolFilter};
use somahub_wire::{Method, Version};

use crate::{Credentials, error::Error};

#[derive(Clone, PartialEq)]
pub struct Settings {
    pub name: CompactString,
    pub target: Target,
    pub tools: ToolFilter,
    /// Includes the queue. Progress and open questions renew it, up to ten times its length.
    pub timeout: Duration,
    /// For each transport that is tried, and for each request that the gateway makes itself.
    pub connect_timeout: Duration,
    /// Whether calls may overlap.
    pub parallel: bool,
    pub instances: Instances,
    /// Disconnects when unused for this long. The next call connects again.
    pub idle_stop: Option<Duration>,
    /// `None` finds out.
    pub protocol: Option<Version>,
    pub relay: Relay,
    /// Texts to keep out of errors and logs, besides the values in the target itself.
    pub secrets: Vec<String>,
    pub on_secret: Option<Hook<OnSecret>>,
    /// Counts the messages that are being read. Without one, the server has a budget of its own.
    pub budget: Option<Hook<Budget>>,
    pub agent_target: Option<Hook<AgentTarget>>,
    pub credentials: Option<Hook<dyn Credentials>>,
    /// Whether to go through the proxy that the environment names.
    pub uses_proxy: bool,
    /// Used in place of the system's certificate store.
    #[cfg(not(target_arch = "wasm32"))]
    pub tls: Option<Hook<rustls::ClientConfig>>,
}

impl Settings {
    pub fn new(name: impl Into<CompactString>, target: Target) -> Self {
        Self {
            name: name.into(),
            target,
            tools: ToolFilter::default(),
            timeout: Duration::from_secs(60),
            connect_timeout: Duration::from_secs(15),
            parallel: false,
            instances: Instances::Shared,
            idle_stop: None,
            protocol: None,
            relay: Relay::default(),
            secrets: Vec::new(),
            on_secret: None,
            budget: None,
            agent_target: None,
            credentials: None,
            uses_proxy: true,
            #[cfg(not(target_arch = "wasm32"))]
            tls: None,
        }
    }

    /// Whether a running server can go over to `other` by `Upstream::retune`, with no restart.
    pub fn can_retune_to(&self, other: &Self) -> bool {
        self.retuned(other) == *other
    }

    pub(crate) fn retuned(&self, other: &Self) -> Self {
        let &Self { timeout, connect_timeout, idle_stop, .. } = other;
        Self { tools: other.tools.clone(), timeout, connect_timeout, idle_stop, ..self.clone() }
    }

    /// A tool that is left out of the list cannot be called either.
    pub(crate) fn check_tool(&self, request: &Request) -> Result<(), Error> {
        match (&request.envelope.method, &request.envelope.name) {
            (Method::CallTool, Some(tool)) if !self.tools.admits(tool) => {
                Err(Error::Excluded(tool.to_string()))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Settings").field("name", &self.name).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// Streamable HTTP, or failing that HTTP+SSE.
    Http(Remote),
    #[cfg(not(target_arch = "wasm32"))]
    Stdio(Program),
    #[cfg(not(target_arch = "wasm32"))]
    InProcess(Hook<OpenPipe>),
    /// Parked with this problem, such as a missing variable.
    Unusable(String),
    Disabled,
}

impl Target {
    pub fn url(url: impl Into<String>) -> Self {
        Self::Http(Remote { url: url.into(), headers: Vec::new() })
    }
}

/// Gives the target of an agent's own instance, where that differs, and the secrets that are in it.
/// Asked at each connect.
pub type AgentTarget = dyn Fn(&str) -> Option<(Target, Vec<String>)> + Send + Sync;

/// Is told of each secret that the settings do not spell out, such as a token, before it is used.
/// It may be told of the same one again.
pub type OnSecret = dyn Fn(&str) + Send + Sync;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Remote {
    pub url: String,
    pub headers: Vec<(String, String)>,
}

impl fmt::Debug for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Remote").finish_non_exhaustive()
    }
}

#[cfg(not(target_arch = "wasm32"))]
pub use local::{OpenPipe, Program};

#[cfg(not(target_arch = "wasm32"))]
mod local {
    use std::{fmt, io, path::PathBuf, sync::Arc};

    use somahub_sandbox::Sandbox;
    use tokio::io::DuplexStream;

    use super::{Hook, Target};

    #[derive(Clone, Default, PartialEq, Eq)]
    pub struct Program {
        pub command: String,
        pub args: Vec<String>,
        /// Added to a minimal environment.
        pub env: Vec<(String, String)>,
        pub cwd: Option<PathBuf>,
        /// Without one, it has all that this process has.
        pub sandbox: Option<Sandbox>,
    }

    impl fmt::Debug for Program {
        fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.debug_struct("Program").finish_non_exhaustive()
        }
    }

    /// Starts a server in this process, and gives our end of a pipe that is framed like stdio.
    pub type OpenPipe = dyn Fn() -> io::Result<DuplexStream> + Send + Sync;

    impl Target {
        pub fn command(
            command: impl Into<String>,
            args: impl IntoIterator<Item = impl Into<String>>,
        ) -> Self {
            let args = args.into_iter().map(Into::into).collect();
            Self::Stdio(Program { command: command.into(), args, ..Program::default() })
        }

        pub fn in_process(
            open: impl Fn() -> io::Result<DuplexStream> + Send + Sync + 'static,
        ) -> Self {
            Self::InProcess(Hook(Arc::new(open)))
        }

        /// An rmcp handler, in rmcp's own service loop. `handler` is called at each connect.
        #[cfg(feature = "rmcp")]
        pub fn rmcp<H: rmcp::ServerHandler>(
            handler: impl Fn() -> H + Send + Sync + 'static,
        ) -> Self {
            Self::in_process(move || {
                let (ours, theirs) = tokio::io::duplex(64 << 10);
                let starting = rmcp::serve_server(handler(), theirs);
                tokio::spawn(async move {
                    if let Ok(service) = starting.await {
                        _ = service.waiting().await;
                    }
                });
                Ok(ours)
            })
        }
    }
}

/// A shared value in settings. Two hooks are equal when they are the same allocation.
pub struct Hook<T: ?Sized>(pub Arc<T>);

impl<T: ?Sized> Clone for Hook<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: ?Sized> PartialEq for Hook<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: ?Sized> Deref for Hook<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized> fmt::Debug for Hook<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Hook")
    }
}
