//! The tools of an agent with `hubTools`: it may look at servers and propose one, never add one.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use somahub_kit::{Context, Error, NoArgs, Reply, Result, Tool};
use somahub_policy::ServerName;
use somahub_store::{Store, StoreError};

use super::views::{Views, caller};
use crate::inbox::Inbox;
use crate::proposal;

#[derive(Clone)]
pub(super) struct Proposals {
    pub(super) store: Store,
    pub(super) inbox: Arc<Inbox>,
}

pub(super) fn tools(views: &Views, proposals: Proposals) -> [Tool; 2] {
    let status = "Gives the state of each MCP server that you can use, and its last error.";
    let propose = "Proposes a new MCP server. Nothing runs unless the operator accepts it.";
    [
        Tool::with_state("server_status", status, views.clone(), server_status).read_only(),
        Tool::with_state(proposal::TOOL, propose, proposals, propose_server).destructive(false),
    ]
    .map(|tool| tool.open_world(false))
}

async fn server_status(views: Views, _: NoArgs, context: Context) -> Result<Reply> {
    let view = views.of(&context)?;
    let groups =
        view.catalogue.groups().filter(|group| view.reachable_server(&group.name).is_some());
    let servers = groups.filter_map(|group| {
        let health = group.server()?.health_for(&view.agent.name);
        let status = json!({
            "state": health.state,
            "toolCount": group.tools.iter().filter(|tool| view.sees(&tool.row)).count(),
            "lastError": health.trouble.map(|trouble| trouble.message),
        });
        Some((group.name.as_str(), status))
    });
    Reply::json(&json!({"servers": servers.collect::<Value>()}))
}

#[derive(Deserialize, JsonSchema)]
struct Proposal {
    /// Up to 30 lower-case letters, digits and hyphens.
    name: String,
    /// Its URL, the command line that starts it, or its entry from a client's JSON config.
    /// Write a secret as ${VARIABLE}, for the operator to fill in.
    #[schemars(length(min = 1, max = 8000))]
    server: String,
    /// Why you need it, for the operator to read.
    #[schemars(length(min = 1, max = 1000))]
    reason: String,
}

async fn propose_server(
    Proposals { store, inbox }: Proposals,
    proposal: Proposal,
    context: Context,
) -> Result<String> {
    let agent = &caller(&context)?.party().to_string();
    let name =
        ServerName::parse(&proposal.name).map_err(|error| Error::invalid(error.to_string()))?;
    match store.propose_server(agent, &name, &proposal.server, &proposal.reason).await {
        Err(full @ StoreError::TooManyProposals { .. }) => {
            return Err(Error::invalid(full).suggest("Ask the user to look at the hub's Inbox."));
        }
        proposed => proposed?,
    };
    inbox.touch();
    Ok(format!(
        "`{name}` now waits in the operator's Inbox. If it is accepted, its tools will appear."
    ))
}
