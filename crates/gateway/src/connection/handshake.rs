//! Opens a connection: finds the transport and the era that a server speaks.

use std::{pin::pin, sync::Arc, time::Duration};

use http::StatusCode;
use somahub_kit::runtime;
use somahub_wire::{Era, Json, Message, Method, Object, Payload, Version, code, meta};

use super::{Channel, Connection, Greeting, Party, translate};
use crate::{
    Target,
    context::Context,
    deadline::within,
    error::Error,
    http::Endpoint,
    link::{Link, MessageRouter, Sse, Streamable},
};

/// An old server may ignore `server/discover`. After this long, `initialize` is sent as well.
const PROBE_PATIENCE: Duration = Duration::from_secs(2);

/// What worked last time, and is tried first.
#[derive(Clone, Copy, Default)]
pub(crate) struct Memory {
    is_legacy: bool,
    uses_sse: bool,
}

pub(crate) async fn open(context: &Arc<Context>, memory: &mut Memory) -> Result<Connection, Error> {
    let connection = match context.target() {
        Target::Http(remote) => {
            open_http(Arc::new(Endpoint::new(&remote, context)?), context, *memory).await
        }
        #[cfg(not(target_arch = "wasm32"))]
        Target::Stdio(program) => {
            let link = |router: &_| crate::link::Pipe::to_child(&program, router).map(Link::Pipe);
            open_either_era(context, *memory, link).await
        }
        #[cfg(not(target_arch = "wasm32"))]
        Target::InProcess(open) => {
            let link = |router: &_| crate::link::Pipe::in_process(&*open, router).map(Link::Pipe);
            open_either_era(context, *memory, link).await
        }
        Target::Unusable(problem) => Err(Error::Unusable(problem)),
        Target::Disabled => Err(Error::Disabled),
    }?;
    *memory = Memory {
        is_legacy: connection.era() == Era::Legacy,
        uses_sse: matches!(connection.channel.link, Link::Sse(_)),
    };
    Ok(connection)
}

async fn open_http(
    endpoint: Arc<Endpoint>,
    context: &Arc<Context>,
    memory: Memory,
) -> Result<Connection, Error> {
    let settings = &context.settings();
    let open = async |uses_sse: bool| {
        if uses_sse {
            return within(settings.connect_timeout, open_sse(Arc::clone(&endpoint), context))
                .await;
        }
        let link = |_: &_| Ok(Link::Streamable(Streamable::new(Arc::clone(&endpoint))));
        open_either_era(context, memory, link).await
    };
    let is_pinned_modern = settings.protocol.is_some_and(|version| version.era() == Era::Modern);
    match open(memory.uses_sse).await {
        // The other transport would meet the same network and the same login.
        Err(error) if error.ran_nothing() || is_pinned_modern => Err(error),
        // The first error is the one that explains, unless the second says what to do.
        Err(first) => open(!memory.uses_sse)
            .await
            .map_err(|second| if second.needs_operator() { second } else { first }),
        opened => opened,
    }
}

async fn open_sse(endpoint: Arc<Endpoint>, context: &Arc<Context>) -> Result<Connection, Error> {
    let router = MessageRouter::new(context);
    let channel = Channel::new(Link::Sse(Sse::open(endpoint, &router).await?), router);
    let greeting = initialize(&channel).await?;
    Ok(Connection::new(channel, greeting))
}

#[derive(Clone, Copy)]
enum Opening {
    Probe,
    Discover(Version),
    Initialize,
}

async fn open_either_era(
    context: &Arc<Context>,
    memory: Memory,
    link: impl Fn(&Arc<MessageRouter>) -> Result<Link, Error>,
) -> Result<Connection, Error> {
    let open = |opening| open_with(context, opening, &link);
    match context.settings().protocol {
        Some(version) if version.era() == Era::Modern => open(Opening::Discover(version)).await,
        Some(_) => open(Opening::Initialize).await,
        None if memory.is_legacy => match open(Opening::Initialize).await {
            Err(error) if error.rpc().is_some() && !error.needs_login() => {
                open(Opening::Probe).await
            }
            opened => opened,
        },
        None => match open(Opening::Probe).await {
            // The probe ends or wedges some old servers, so a fresh one is greeted the old way.
            Err(Error::Exited { .. } | Error::Lost(_) | Error::Timeout(_) | Error::Stale) => {
                open(Opening::Initialize).await
            }
            opened => opened,
        },
    }
}

async fn open_with(
    context: &Arc<Context>,
    opening: Opening,
    link: &impl Fn(&Arc<MessageRouter>) -> Result<Link, Error>,
) -> Result<Connection, Error> {
    let router = MessageRouter::new(context);
    let channel = Channel::new(link(&router)?, router);
    let greeting = within(context.settings().connect_timeout, async {
        match opening {
            Opening::Probe => probe(&channel).await,
            Opening::Discover(version) => discover(&channel, version).await,
            Opening::Initialize => initialize(&channel).await,
        }
    });
    match greeting.await {
        Ok(greeting) => Ok(Connection::new(channel, greeting)),
        Err(error) => {
            channel.link.close().await;
            // A process that exits at once is found gone before we learn how it ended.
            let has_better_cause = matches!(error, Error::Stale) && channel.router.is_broken();
            Err(if has_better_cause { channel.router.broken().await } else { error })
        }
    }
}

async fn probe(channel: &Channel) -> Result<Greeting, Error> {
    let patience = PROBE_PATIENCE.min(channel.router.context().settings().connect_timeout / 2);
    let mut discovering = pin!(discover(channel, Version::LATEST));
    match runtime::timeout(patience, &mut discovering).await {
        // The specification has a client choose again from the versions that such a refusal names.
        Ok(Err(error)) if names_latest(&error) => discover(channel, Version::LATEST).await,
        Ok(Err(error)) if may_be_legacy(&error) => initialize(channel).await,
        Ok(outcome) => outcome,
        // Silence may also be a modern server that is slow to start. That one refuses `initialize`.
        Err(_) => match initialize(channel).await {
            Err(refusal) if refusal.rpc().is_some() => discovering.await.map_err(|_| refusal),
            outcome => outcome,
        },
    }
}

fn names_latest(error: &Error) -> bool {
    let refusal = error.rpc().filter(|error| error.code == code::UNSUPPORTED_VERSION);
    let supported = refusal.and_then(|it| it.data.as_ref()?.object()?.get("supported")?.items());
    supported.is_some_and(|supported| supported.contains(&Version::LATEST.into()))
}

fn may_be_legacy(error: &Error) -> bool {
    match error {
        Error::Status(refusal) => refusal.status != StatusCode::UNAUTHORIZED,
        Error::Rpc(error) => {
            !matches!(error.code, code::HEADER_MISMATCH | code::MISSING_CAPABILITY)
        }
        error => matches!(error, Error::BadReply(_)),
    }
}

async fn discover(channel: &Channel, version: Version) -> Result<Greeting, Error> {
    let result = channel.request(version, Method::Discover, Object::new(), Party::Gateway).await?;
    let supported = result.get("supportedVersions").and_then(Json::items).unwrap_or_default();
    if !supported.contains(&version.into()) {
        return Err(Error::BadReply(format!("it does not offer version {version}")));
    }
    let server_info = result.object(meta::KEY).and_then(|mut meta| meta.remove(meta::SERVER_INFO));
    Ok(greeting(version, &result, server_info))
}

async fn initialize(channel: &Channel) -> Result<Greeting, Error> {
    let context = channel.router.context();
    let settings = &context.settings();
    let can_tell_whose_question =
        matches!(channel.link, Link::Streamable(_)) || !settings.parallel || context.is_private();
    let offered = settings.protocol.unwrap_or(Version::LATEST_LEGACY);
    let mut params = Object::new()
        .with("protocolVersion", offered)
        .with("capabilities", translate::legacy_capabilities(settings, can_tell_whose_question))
        .with("clientInfo", translate::CLIENT_INFO);
    for (key, value) in context.owner.introduction.iter() {
        params.set(key, value.clone());
    }

    let result = channel.request(offered, Method::Initialize, params, Party::Gateway).await?;

    let chosen = result.string("protocolVersion").unwrap_or_default();
    let version = Version::parse(&chosen).filter(|version| version.era() == Era::Legacy);
    let unknown = || Error::BadReply(format!("it chose the unknown protocol version `{chosen}`"));
    let version = version.ok_or_else(unknown)?;
    if let Link::Streamable(link) = &channel.link {
        link.set_legacy_version(version);
    }
    let initialized = Message::Notification { method: Method::Initialized, params: Object::new() };
    channel.link.send(&initialized).await?;
    Ok(greeting(version, &result, None))
}

fn greeting(version: Version, result: &Payload, server_info: Option<Json>) -> Greeting {
    Greeting {
        version,
        capabilities: result.object("capabilities").unwrap_or_default(),
        instructions: result.string("instructions").map(Into::into),
        server_info: server_info.as_ref().or(result.get("serverInfo")).map(Json::detached),
    }
}
