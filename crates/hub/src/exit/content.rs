//! The parts of a tool's result.

use serde_json::Value;
use somahub_wire::{Json, Object};

use crate::snapshot::Tool;

pub(super) const STRUCTURED: &str = "structuredContent";

/// The text of a text block or of an embedded text resource.
pub(crate) fn text_of(block: &Json) -> Option<String> {
    let block = block.object()?;
    let holder = block.object("resource").unwrap_or(block);
    let text = holder.get("text")?;
    // Text with half a surrogate pair does not decode, and must not escape the limit by that.
    Some(text.string().map_or_else(|| text.to_string(), Into::into))
}

pub(super) fn text_block(text: &str) -> Json {
    Object::new().with("type", "text").with("text", text).into()
}

/// Whether a client would take this as the tool's structured content.
pub(super) fn conforms(value: &Json, tool: &Tool) -> bool {
    let Some(schema) = tool.members().remove("outputSchema") else { return true };
    let (Ok(value), Ok(schema)) = (value.decode::<Value>(), schema.decode::<Value>()) else {
        return false;
    };
    let validator = jsonschema::options().should_validate_formats(true).build(&schema);
    validator.is_ok_and(|validator| validator.is_valid(&value))
}
