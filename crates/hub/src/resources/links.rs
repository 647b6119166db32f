//! Finds the server behind a URI that does not name one.
//!
//! The resource links in a result pass through the hub unchanged, so they hold a server's own URIs,
//! and an agent must be able to read those.

use std::sync::{Arc, LazyLock};

use compact_str::CompactString;
use futures_util::future::join_all;
use indexmap::IndexMap;
use memchr::memmem::Finder;
use parking_lot::Mutex;
use somahub_identity::{Caller, Party};
use somahub_kit::provider::Request;
use somahub_policy::ServerName;
use somahub_wire::{Json, Method, Object, RpcError};

use super::{lists, uris};
use crate::snapshot::{Group, View};

const MAX_LINKS: usize = 4096;
const MAX_URI_LENGTH: usize = 2048;

static LINK: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("\"resource_link\""));

/// Which server last gave each agent each link, oldest first.
#[derive(Default)]
pub(crate) struct Links(Mutex<IndexMap<(Party, CompactString), ServerName>>);

impl Links {
    pub(crate) fn learn(&self, caller: &Caller, server: &ServerName, result: &Object) {
        let content =
            result.get("content").filter(|content| LINK.find(content.as_bytes()).is_some());
        for block in
            content.and_then(Json::items).unwrap_or_default().iter().filter_map(Json::object)
        {
            let Some(uri) = block.string("uri").filter(|uri| uri.len() <= MAX_URI_LENGTH) else {
                continue;
            };
            let mut links = self.0.lock();
            if links.len() == MAX_LINKS {
                links.drain(..MAX_LINKS / 2);
            }
            links.insert((caller.party(), uri.into()), server.clone());
        }
    }

    /// The server that linked the agent to `uri`, or else the only one whose resources it sees.
    pub(crate) fn likely_owner<'v>(
        &self,
        caller: &Caller,
        view: &'v View,
        uri: &str,
    ) -> Option<&'v Arc<Group>> {
        match self.0.lock().get(&(caller.party(), uri.into())) {
            Some(server) => view.catalogue.server(server),
            None => match view.servers_with_resources(None).collect::<Vec<_>>()[..] {
                [only] => Some(only),
                _ => None,
            },
        }
    }

    /// Servers are asked only for their lists, so none learns of a URI that is another's.
    pub(crate) async fn owner_of<'v>(
        &self,
        caller: &Caller,
        view: &'v View,
        request: &Request,
        uri: &str,
    ) -> Result<Option<&'v Arc<Group>>, RpcError> {
        if let Some(group) = self.likely_owner(caller, view, uri) {
            return Ok(Some(group));
        }
        let groups: Vec<_> = view.servers_with_resources(None).collect();
        let claims = join_all(groups.iter().map(|group| claims(group, request, uri))).await;
        let owners: Vec<_> = groups.into_iter().zip(claims).filter(|(_, claims)| *claims).collect();
        match owners[..] {
            [] => Ok(None),
            [(only, _)] => Ok(Some(only)),
            _ => {
                let choices: Vec<_> =
                    owners.iter().map(|(group, _)| uris::qualify(&group.name, uri)).collect();
                let problem =
                    format!("several servers have that URI; use one of {}", choices.join(", "));
                Err(RpcError::invalid_params(problem))
            }
        }
    }
}

async fn claims(group: &Group, request: &Request, uri: &str) -> bool {
    let Some(server) = group.server() else { return false };
    let (resources, templates) = tokio::join!(
        lists::read_all(server, request, Method::ListResources),
        lists::read_all(server, request, Method::ListResourceTemplates),
    );
    let expands_to_it = |template: &Object| {
        let template = template.string("uriTemplate").unwrap_or_default();
        template
            .split_once('{')
            .is_some_and(|(fixed, _)| !fixed.is_empty() && uri.starts_with(fixed))
    };
    resources.iter().any(|resource| resource.string("uri").as_deref() == Some(uri))
        || templates.iter().any(expands_to_it)
}
