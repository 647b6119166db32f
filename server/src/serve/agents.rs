//! The routes for agents' tokens: who is calling MCP, and the function API.

use std::{net::IpAddr, sync::Arc};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{FromRequestParts, Query, State},
    http::{
        HeaderMap,
        header::{CACHE_CONTROL, CONTENT_TYPE},
        request::Parts,
    },
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::Deserialize;
use somahub_api::ErrorKind;
use somahub_dialects::Dialect;
use somahub_kit::{app::bearer_token, provider::Identity};

use super::{refusal::Refusal, shared::Shared};

/// One of the MCP addresses.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Endpoint<'a> {
    Whole,
    Server(&'a str),
}

impl<'a> Endpoint<'a> {
    pub(super) fn at(path: &'a str) -> Option<Self> {
        match path.strip_suffix('/').unwrap_or(path).strip_prefix("/mcp")? {
            "" => Some(Self::Whole),
            rest => {
                rest.strip_prefix("/servers/").filter(|name| !name.contains('/')).map(Self::Server)
            }
        }
    }

    pub(super) fn caller(
        &self,
        shared: &Shared,
        headers: &HeaderMap,
        address: Option<IpAddr>,
    ) -> Result<Arc<Identity>, Refusal> {
        let (hub, agent) = (&shared.hub, agent(shared, headers, address)?);
        match *self {
            Self::Whole => Ok(agent),
            Self::Server(name) if hub.has_server(&agent, name) => Ok(Arc::new(agent.scoped(name))),
            Self::Server(name) => {
                Err(ErrorKind::NotFound.because(format!("there is no server `{name}`")).into())
            }
        }
    }
}

fn agent(
    shared: &Shared,
    headers: &HeaderMap,
    address: Option<IpAddr>,
) -> Result<Arc<Identity>, Refusal> {
    let (hub, token) = (&shared.hub, bearer_token(headers));
    token.and_then(|token| hub.agent_for(token, address)).ok_or_else(|| {
        if token.is_some() {
            shared.note_bad_token(address);
        }
        let cause = match token {
            None => "send an agent's token as `Authorization: Bearer`",
            Some(token) if hub.authenticator().operator(token, None).is_some() => {
                "an admin token is not an agent's"
            }
            Some(_) => "this token is unknown, expired or revoked",
        };
        ErrorKind::Unauthorized
            .because(format!("{cause}; `somahub agent token NAME` makes one"))
            .into()
    })
}

pub(super) fn function_routes() -> Router<Arc<Shared>> {
    Router::new().route("/v1/tools", get(tools)).route("/v1/tool-calls", post(tool_calls))
}

/// An agent, and the model provider in whose shapes it speaks.
struct Engine(Arc<Identity>, Dialect);

impl FromRequestParts<Arc<Shared>> for Engine {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Choice {
            dialect: Option<String>,
        }
        let address = shared.site.caller_address(&parts.extensions, &parts.headers);
        let agent = agent(shared, &parts.headers, address)?;
        shared.door.allowance(&agent.name).claim_connection(&parts.extensions)?;
        let Query(Choice { dialect }) = Query::try_from_uri(&parts.uri)
            .map_err(|rejection| ErrorKind::Invalid.because(rejection.body_text()))?;
        let dialect = dialect.as_deref().unwrap_or("openai").parse();
        Ok(Self(agent, dialect.map_err(|unknown| ErrorKind::Invalid.because(unknown))?))
    }
}

async fn tools(State(shared): State<Arc<Shared>>, Engine(agent, dialect): Engine) -> Response {
    json(shared.hub.function_tools(&agent, dialect).await.as_bytes().clone())
}

async fn tool_calls(
    State(shared): State<Arc<Shared>>,
    Engine(agent, dialect): Engine,
    body: Body,
) -> Result<Response, Refusal> {
    let allowance = shared.door.allowance(&agent.name);
    allowance.admit()?;
    let results = shared.hub.function_calls(&agent, dialect, allowance.read(body).await?).await;
    let results = results.map_err(|malformed| ErrorKind::Invalid.because(malformed))?;
    // Not a 429, which would invite the same calls again.
    let dropped = "the calls ran, but their results were dropped, as too many replies are unread";
    let results = allowance.count_reply(results.as_bytes().clone());
    Ok(json(results.map_err(|_| ErrorKind::TooLarge.because(dropped))?))
}

fn json(body: Bytes) -> Response {
    ([(CONTENT_TYPE, "application/json"), (CACHE_CONTROL, "no-store")], body).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_mcp_addresses_are_endpoints() {
        let cases = [
            ("/mcp", Some(Endpoint::Whole)),
            ("/mcp/", Some(Endpoint::Whole)),
            ("/mcp/servers/wiki", Some(Endpoint::Server("wiki"))),
            ("/mcp/servers/wiki/", Some(Endpoint::Server("wiki"))),
            ("/mcp/servers/wiki/reconnect", None),
            ("/mcp/servers/", None),
            ("/mcp/status", None),
            ("/mcpx", None),
        ];
        for (path, endpoint) in cases {
            assert_eq!(Endpoint::at(path), endpoint, "{path}");
        }
    }
}
