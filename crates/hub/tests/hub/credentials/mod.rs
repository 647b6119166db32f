//! Tokens for servers: from a credential file, from a login, and for each agent its own.

mod authority;
mod file;
mod issuers;
mod login;
mod outcome;
mod per_agent;

use serde_json::json;
use somahub_api::{ServerState, ServerStatus};
use somahub_testkit::Reply;

use self::authority::{Authority, token};
use crate::support::{TestAgent, TestHub, text, until};

/// The status of the server `wiki`, once it is in `state`.
async fn once(hub: &TestHub, state: ServerState) -> ServerStatus {
    until(state.as_str(), async || Some(status(hub).await).filter(|status| status.state == state))
        .await
}

async fn status(hub: &TestHub) -> ServerStatus {
    hub.admin().status().await.unwrap().servers["wiki"].clone()
}

async fn reconnect(hub: &TestHub) -> ServerStatus {
    hub.admin().reconnect("wiki".into()).await.unwrap().status
}

async fn assert_works(agent: &TestAgent) {
    let result = agent.call("wiki__echo", json!({"n": 1})).await.unwrap();
    assert_eq!(result["structuredContent"], json!({"n": 1}));
}

fn cause(status: &ServerStatus) -> &str {
    status.last_error.as_deref().unwrap_or_default()
}

/// Has the server answer with these tokens, by their kinds and numbers.
async fn assert_hidden(authority: &Authority, agent: &TestAgent, tokens: &[(&str, usize)]) {
    let all: Vec<_> = tokens.iter().map(|(kind, number)| token(kind, *number)).collect();
    let result = json!({"content": [{"type": "text", "text": all.join(" ")}]});
    authority.wiki.script("tools/call", move |_| Some(Reply::Result(result.clone())));
    let result = agent.call("wiki__echo", json!({})).await.unwrap();
    assert_eq!(text(&result), vec!["[somahub:redacted]"; tokens.len()].join(" "));
}
