//! What a request is addressed to, and which row of the matrix governs it.

use compact_str::CompactString;
use somahub_kit::provider::Request;
use somahub_policy::Tool as Row;
use somahub_wire::{Json, Method};

use crate::snapshot::{Group, Tool, View};

pub(super) struct Target<'s> {
    /// The caller's, in which it was found.
    pub(super) view: &'s View,
    pub(super) group: &'s Group,
    pub(super) row: &'s Row,
    pub(super) tool: Option<&'s Tool>,
    /// The prompt name, URI or task id that the server knows, where the agent used another.
    pub(super) own_name: Option<CompactString>,
}

impl Target<'_> {
    /// The same tool, resources or prompts in a later view, if they are still there.
    pub(super) fn within<'v>(&self, view: &'v View) -> Option<Target<'v>> {
        let (group, row, tool) = match (self.group.server(), self.tool) {
            (Some(server), Some(tool)) => {
                let (group, tool) = view.catalogue.tool_of(&server.name, &tool.own_name)?;
                (group, &tool.row, Some(tool))
            }
            (Some(server), None) => {
                let group = &**view.catalogue.server(&server.name)?;
                (
                    group,
                    group.resources.iter().chain(&group.prompts).find(|row| *row == self.row)?,
                    None,
                )
            }
            (None, was_tool) => {
                let (group, tool) = view.catalogue.tool(self.row.name())?;
                (group, &tool.row, was_tool.and(Some(tool)))
            }
        };
        view.has(group).then(|| Target { view, group, row, tool, own_name: self.own_name.clone() })
    }
}

/// Completions and the upkeep of a task need their row to be visible, but no approval or guard.
pub(super) fn is_follow_up(request: &Request) -> bool {
    use Method::{CancelTask, Complete, GetTask, UpdateTask};
    matches!(request.envelope.method, Complete | GetTask | UpdateTask | CancelTask)
}

/// What guards test, approvers read and the audit keeps: a tool's arguments, or else the params.
pub(super) fn judged_part(request: &Request) -> Option<Json> {
    if request.envelope.method == Method::CallTool {
        return request.arguments().cloned();
    }
    let mut params = request.params.clone();
    params.retain(|key, _| !matches!(key, "requestState" | "inputResponses"));
    Some(params.into())
}
