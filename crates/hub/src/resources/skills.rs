//! The home's skills as resources.
//!
//! The `skill` tool and MCP's skills extension are under one policy: an agent gets the skills that
//! its rules allow, and none at all if that tool is hidden from it.

use somahub_kit::provider::Request;
use somahub_policy::Tool as Row;
use somahub_toolsets::skills::SCHEME;
use somahub_wire::Json;

use crate::snapshot::{Group, View};

/// The toolset that serves `uri`, and the row that governs it, if it is one of the home's skills.
pub(crate) fn gate_of<'v>(view: &'v View, uri: &str) -> Option<(&'v Group, &'v Row)> {
    let (group, tool) = view.catalogue.tool("skill").filter(|_| uri.starts_with(SCHEME))?;
    Some((group, &tool.row))
}

/// The home's part of a list of resources or skills.
pub(super) async fn items(view: &View, request: Request) -> Vec<Json> {
    let key = request.envelope.method.list_key().unwrap_or_default();
    let gate = gate_of(view, SCHEME).filter(|(_, row)| view.sees(row));
    let Some((group, _)) = gate else { return Vec::new() };
    let list = group.provider().serve(request).await.ok();
    list.and_then(|list| list.into_payload().into_object().get(key)?.items()).unwrap_or_default()
}
