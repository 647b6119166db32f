//! What may be shown of a proposed server. Its secrets are not the hub's yet, so no redactor knows
//! them, and they are told as an import would tell them.

use somahub_config::secret;
use somahub_kit::redact::REDACTED;
use somahub_wire::Json;

pub(crate) const TOOL: &str = "propose_server";
/// The arguments that hold the agent's free text.
pub(crate) const TEXTS: [&str; 2] = ["server", "reason"];
/// In bytes. This much holds any text that the tool accepts.
const LONGEST_TEXT: usize = 32 << 10;

pub fn text_without_secrets(text: &str) -> String {
    secret::hide(&text[..text.floor_char_boundary(LONGEST_TEXT)], REDACTED)
}

/// The arguments of any other tool come back as they are.
pub fn arguments_without_secrets(tool: &str, arguments: Json) -> Json {
    let Some(mut members) = (tool == TOOL).then(|| arguments.object()).flatten() else {
        return arguments;
    };
    // A call that is refused has a row too, so its members may have any name and shape.
    for (_, value) in members.iter_mut() {
        let text = value.string().unwrap_or(value.text().into());
        let hidden = text_without_secrets(&text);
        if hidden != text {
            *value = hidden.as_str().into();
        }
    }
    members.to_json()
}
