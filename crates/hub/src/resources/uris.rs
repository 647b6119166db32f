//! Resource URIs where all servers share one endpoint.
//!
//! Two servers may use the same URI, so lists name the server in it: `mcp://<server>/<uri>`. A
//! skill's URI must keep its scheme and its last segments, and becomes `skill://mcp__<server>/…`.

use compact_str::{CompactString, format_compact};
use somahub_wire::{Json, Kind, Object};

const PREFIX: &str = "mcp://";
const SKILL_SCHEME: &str = "skill://";
const SKILL_PREFIX: &str = "skill://mcp__";

pub(crate) fn qualify(server: &str, own_uri: &str) -> String {
    match own_uri.strip_prefix(SKILL_SCHEME) {
        Some(path) => format!("{SKILL_PREFIX}{server}/{path}"),
        None => format!("{PREFIX}{server}/{own_uri}"),
    }
}

/// The reverse of [`qualify`]: the server, and the URI that it knows.
pub(crate) fn split(uri: &str) -> Option<(&str, CompactString)> {
    if let Some(rest) = uri.strip_prefix(SKILL_PREFIX) {
        let (server, path) = rest.split_once('/')?;
        return Some((server, format_compact!("{SKILL_SCHEME}{path}")));
    }
    let (server, own_uri) = uri.strip_prefix(PREFIX)?.split_once('/')?;
    Some((server, own_uri.into()))
}

/// Qualifies the URIs of a resource, a template or a skill, or of a result that holds some.
pub(crate) fn qualify_within(object: &mut Object, server: &str) {
    // Result, skill, the skill's resources: the protocol goes no deeper.
    qualify_to_depth(object, server, 3);
}

fn qualify_to_depth(object: &mut Object, server: &str, depth: u8) {
    let qualified = |value: &Json| match value.object() {
        Some(mut inner) if depth > 1 => {
            qualify_to_depth(&mut inner, server, depth - 1);
            inner.into()
        }
        _ => value.clone(),
    };
    for (key, value) in object.iter_mut() {
        *value = match (key, value.kind()) {
            ("uri" | "uriTemplate", Kind::String) => {
                qualify(server, &value.string().unwrap_or_default()).into()
            }
            ("contents" | "resources", Kind::Array) => {
                Json::array(value.each_item().into_iter().flatten().map(|item| qualified(&item)))
            }
            ("skill", Kind::Object) => qualified(value),
            _ => continue,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_qualified_uri_leads_back_to_its_server_and_itself() {
        for own in ["file:///a/b.txt", "skill://team/pdf/SKILL.md", "mcp://other/x://y", "urn:a:b"]
        {
            assert_eq!(split(&qualify("docs", own)), Some(("docs", own.into())));
        }
        assert_eq!(split("skill://pdf/SKILL.md"), None);
    }
}
