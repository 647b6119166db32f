//! `somahub serve`: a hub's life, from taking the home to draining its last call.

mod agents;
mod front;
mod layers;
mod login;
mod operators;
mod proxies;
mod refusal;
mod reports;
mod shared;
mod site;

use std::{
    io::{self, ErrorKind, IsTerminal},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use somahub_admin::AdminService;
use somahub_config::{Home, HomeLock, Listener};
use somahub_hub::{Hub, Mode, STOP_LIMIT};
use somahub_identity::Operator;
use somahub_kit::net::{self, Tls};
use tokio::{
    net::TcpListener,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use self::{front::Front, site::Site};
use crate::{
    local::{self, Holder},
    outlet::STDOUT,
    signals::StopSignals,
};

/// What the servers still get to stop in, when calls have used up [`STOP_LIMIT`].
const SERVERS_STOP_TIME: Duration = Duration::from_secs(10);
/// Each open stream holds a descriptor, and the usual soft limit is 1,024.
const OPEN_FILES: u64 = 65_536;

#[derive(Args, Default)]
#[group(id = "serve")]
pub(crate) struct Arguments {
    /// The port to listen on; 0 picks a free one [default: server.port, or 18737]
    #[arg(long)]
    port: Option<u16>,
}

impl Arguments {
    /// They may stand before the verb too.
    pub(crate) fn or(self, earlier: Self) -> Self {
        Self { port: self.port.or(earlier.port) }
    }
}

pub(crate) async fn run(home: Home, arguments: Arguments) -> Result<()> {
    let server = Server::open(home, arguments).await?;
    // The link is a credential, so it stays out of a service's log.
    if io::stdout().is_terminal() {
        say(&format!("Log in at {}", server.login_link().await?));
    }
    server.run().await
}

/// A hub that has its home and its socket.
pub(crate) struct Server {
    pub(crate) hub: Hub,
    pub(crate) admin: AdminService,
    site: Site,
    listener: TcpListener,
    tls: Option<Tls>,
    stop: StopSignals,
    lock: HomeLock,
}

impl Server {
    /// Whatever can fail comes before the hub is opened, which starts its servers.
    pub(crate) async fn open(home: Home, arguments: Arguments) -> Result<Self> {
        let mut lock = match local::claim(&home).await? {
            Holder::Us(lock) => lock,
            Holder::Hub { url } => bail!(
                "a hub is already running in {}, at {url}; a second one needs its own --home",
                home.root().display()
            ),
        };
        let settings = home.config()?.server;
        let tls = settings.tls.as_ref().map(|tls| Tls::from_pem_files(&tls.cert, &tls.key, None));
        let tls = tls.transpose().context("server.tls")?;
        let listener = listen(&settings, arguments.port.unwrap_or(settings.port)).await?;
        let site = Site::new(&settings, listener.local_addr()?);
        local::publish_certificate(&home, settings.tls.as_ref().map(|tls| &*tls.cert))?;
        let stop = StopSignals::new()?;
        allow_many_open_files();

        let program = somahub_sandbox::own_program()?;
        somahub_gateway::keeper::enable(program.clone(), &["keeper"]);
        let hub = Hub::open(home, Mode::Serve).await?;
        let admin = AdminService::new(hub.clone());
        admin.count_tokens_with(program, ["count-tokens"]);
        admin.set_url(site.public_url.clone());
        if let Err(error) = lock.announce(&site.local_url) {
            tracing::warn!(%error, "commands cannot find this hub until that can be written");
        }
        say(&format!("somahub is listening on {}", site.local_url));
        Ok(Self { hub, admin, site, listener, tls, stop, lock })
    }

    pub(crate) async fn login_link(&self) -> Result<String> {
        Ok(self.admin.for_operator(Operator::owner()).login_link().await?.url)
    }

    /// Serves until SIGTERM or SIGINT, then lets the calls in flight finish.
    pub(crate) async fn run(self) -> Result<()> {
        let Self { hub, admin, site, listener, tls, mut stop, lock } = self;
        let closing = CancellationToken::new();
        let mut home_lost = pin!(keep_up(lock, closing.clone()));
        let front = Arc::new(Front::new(hub.clone(), admin, site));
        let service = Arc::clone(&front).into_service();
        let mut connections =
            tokio::spawn(net::serve(listener, tls, service, closing.clone().cancelled_owned()));

        tokio::select! {
            _ = stop.next() => {}
            lost = &mut home_lost => return Err(lost),
        }
        tracing::info!("stopping once the calls in flight have finished");
        closing.cancel();
        front.end_streams();
        hub.inbox().close();
        let drained = async {
            let since = Instant::now();
            if timeout(STOP_LIMIT, &mut connections).await.is_err() {
                tracing::warn!("cutting off the requests that are still open after {STOP_LIMIT:?}");
                connections.abort();
            }
            let left = STOP_LIMIT.saturating_sub(since.elapsed());
            hub.shutdown_within(left.max(SERVERS_STOP_TIME)).await;
        };
        tokio::select! {
            () = drained => Ok(()),
            lost = home_lost => Err(lost),
            () = stop.insisted() => bail!("stopped without waiting for the calls in flight"),
        }
    }
}

/// Holds the home, and ends when that is no longer possible: another process may then open it.
async fn keep_up(mut lock: HomeLock, closing: CancellationToken) -> anyhow::Error {
    let mut is_listening = true;
    loop {
        tokio::select! {
            () = tokio::time::sleep(HomeLock::UPKEEP) => {}
            () = closing.cancelled(), if is_listening => {
                // Without a URL, commands wait for the home, and then open it themselves.
                is_listening = false;
                _ = lock.announce("");
            }
        }
        if let Err(error) = lock.keep_up() {
            return anyhow!(error).context("stopped, since the home is gone");
        }
    }
}

async fn listen(settings: &Listener, port: u16) -> Result<TcpListener> {
    let host = settings.host.trim_matches(['[', ']']);
    TcpListener::bind((host, port)).await.map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => anyhow!(
            "port {port} on {host} is already in use; stop the program that has it, or choose \
             another with --port or server.port"
        ),
        _ => anyhow!(error).context(format!("cannot listen on {host}:{port}")),
    })
}

fn allow_many_open_files() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES));
    if limit.current.is_some_and(|current| current < wanted)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit })
    {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}

/// Prints a line for whoever started the hub, who need not be reading any more.
pub(crate) fn say(line: &str) {
    STDOUT.say(line);
}
