//! Turns a call of `call_tool` into the call inside it, before the call path begins.

use somahub_kit::provider::Request;
use somahub_wire::{Json, Kind, Method};

use crate::snapshot::Snapshot;

pub(crate) const CALL_TOOL: &str = "call_tool";

/// Returns the wrapper's name if there was one. One that is not well formed is left as it is, for
/// the tool's own checks to explain.
pub(super) fn unwrap(snapshot: &Snapshot, request: &mut Request) -> Option<&'static str> {
    let is_wrapper = request.envelope.name.as_deref() == Some(CALL_TOOL)
        && request.envelope.method == Method::CallTool
        && request.caller.scope.is_none()
        && snapshot.view_of(&request.caller).is_ok_and(|view| view.agent.file.tool_search);
    let mut inner = request.arguments().filter(|_| is_wrapper)?.object()?;
    let (name, arguments) = (inner.remove("name")?, inner.remove("arguments"));
    let arguments = arguments.filter(|arguments| !arguments.is_null());
    if !inner.is_empty()
        || arguments.as_ref().is_some_and(|arguments| arguments.kind() != Kind::Object)
    {
        return None;
    }
    request.rename(&name.string()?);
    request.params.set("arguments", arguments.unwrap_or(Json::EMPTY_OBJECT));
    // The client mirrored the wrapper's schema, which marks nothing.
    request.envelope.param_headers = None;
    Some(CALL_TOOL)
}
