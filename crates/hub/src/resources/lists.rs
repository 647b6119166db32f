//! The lists of resources, templates, prompts and skills, read live from the servers an agent sees.
//!
//! They are not kept in the snapshot: a server may answer each agent's instance differently.

use std::{sync::Arc, time::Duration};

use compact_str::CompactString;
use foldhash::HashSet;
use futures_util::future::join_all;
use somahub_kit::provider::{Answer, Fault, Provider as _, Request};
use somahub_policy::Tool as Row;
use somahub_wire::{Json, Method, Object, meta::SKILLS_EXTENSION};

use super::{skills, uris};
use crate::{
    server::Server,
    snapshot::{Group, View},
};

/// How long the other servers' items wait for a slow one's.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_PAGES: usize = 1000;
const MAX_ITEMS: usize = 10_000;

/// `key` is the member of the result that holds the items.
pub(crate) async fn list(view: &View, request: Request, key: &str) -> Result<Answer, Fault> {
    let method = request.envelope.method.clone();
    let items = match request.caller.scope.clone() {
        None => merged_list(view, &request, method).await,
        Some(scope) => match offering(view, Some(&scope), &method).next() {
            None => Vec::new(),
            Some(server) => {
                // What one agent is allowed to see must not be cached for another.
                let mut page = server.upstream.serve(request).await?;
                page.payload_mut().remove("cacheScope");
                return Ok(page);
            }
        },
    };
    Ok(Object::new().with(key, Json::array(items)).into())
}

/// The items of the home's skills and of every server, under names that cannot clash.
pub(crate) async fn merged_list(view: &View, on_behalf_of: &Request, method: Method) -> Vec<Json> {
    let mut items = skills::items(view, page_request(on_behalf_of, &method, Object::new())).await;
    let lists =
        offering(view, None, &method).map(|server| qualified(server, on_behalf_of, method.clone()));
    items.extend(join_all(lists.collect::<Vec<_>>()).await.into_iter().flatten().map(Json::from));
    items
}

fn offering<'v>(
    view: &'v View,
    scope: Option<&str>,
    method: &Method,
) -> impl Iterator<Item = &'v Arc<Server>> {
    let groups: Vec<_> = view.servers(scope).filter(|group| offers(view, group, method)).collect();
    groups.into_iter().filter_map(|group| group.server())
}

fn offers(view: &View, group: &Group, method: &Method) -> bool {
    let row = if *method == Method::ListPrompts { &group.prompts } else { &group.resources };
    row.as_ref().is_some_and(|row| view.sees(row))
        && (*method != Method::ListSkills || group.has_extension(SKILLS_EXTENSION))
}

async fn qualified(server: &Server, request: &Request, method: Method) -> Vec<Object> {
    let mut items = read_all(server, request, method.clone()).await;
    if method == Method::ListPrompts {
        name_prompts(server, &mut items);
    } else {
        items.iter_mut().for_each(|item| uris::qualify_within(item, &server.name));
    }
    items
}

/// Gives prompts their listed names, by the rules for tools, and remembers the way back.
fn name_prompts(server: &Server, prompts: &mut [Object]) {
    let own_name = |prompt: &Object| prompt.string("name").unwrap_or_default().into();
    let own_names: Vec<CompactString> = prompts.iter().map(own_name).collect();
    let rows = Row::of_server(&server.name, &own_names);
    for (prompt, row) in prompts.iter_mut().zip(&rows) {
        prompt.set("name", row.listed());
    }
    *server.prompt_names.lock() =
        rows.iter().map(|row| row.listed().into()).zip(own_names).collect();
}

/// The server's own name for a listed prompt.
pub(crate) async fn own_prompt_name(
    server: &Server,
    request: &Request,
    name: &str,
) -> Option<CompactString> {
    let known = || server.prompt_names.lock().get(name).cloned();
    if known().is_none() {
        qualified(server, request, Method::ListPrompts).await;
    }
    known()
}

/// Every page that the server gives in time. A server in trouble costs only its own items.
pub(super) async fn read_all(
    server: &Server,
    on_behalf_of: &Request,
    method: Method,
) -> Vec<Object> {
    let mut items = Vec::new();
    let reading = read_pages(server, on_behalf_of, &method, &mut items);
    match tokio::time::timeout(PATIENCE, reading).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => {
            tracing::debug!(server = %server.name, %method, %error, "a list is incomplete")
        }
        Err(_) => tracing::warn!(server = %server.name, %method, "a list took over {PATIENCE:?}"),
    }
    items
}

async fn read_pages(
    server: &Server,
    on_behalf_of: &Request,
    method: &Method,
    items: &mut Vec<Object>,
) -> Result<(), Fault> {
    let (mut params, mut cursors, mut seen) =
        (Object::new(), HashSet::default(), HashSet::default());
    while cursors.len() < MAX_PAGES && items.len() < MAX_ITEMS {
        let request = page_request(on_behalf_of, method, params.clone());
        let page = server.upstream.serve(request).await?.into_payload().into_object();
        let found = method.list_key().and_then(|key| page.get(key)?.each_item());
        let objects = found.into_iter().flatten().filter_map(|item| Some((item.object()?, item)));
        items.extend(objects.filter_map(|(object, text)| seen.insert(text).then_some(object)));
        match page.get("nextCursor").filter(|cursor| !cursor.is_null()) {
            Some(cursor) if cursors.insert(cursor.clone()) => params.set("cursor", cursor.clone()),
            _ => break,
        }
    }
    Ok(())
}

fn page_request(on_behalf_of: &Request, method: &Method, params: Object) -> Request {
    let mut request = Request::new(method.clone(), params, on_behalf_of.caller.clone());
    request.envelope.client = on_behalf_of.envelope.client.clone();
    request
}
