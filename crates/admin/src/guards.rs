//! A guard as its file has it, and as a form shows it.

use serde_json::{Map, Value, json};
use somahub_api::{Guard, GuardKind};

use crate::error::{Error, Result};

const KEYWORDS: [(GuardKind, &str); 2] =
    [(GuardKind::Folders, "pathUnder"), (GuardKind::Hosts, "urlHost")];

/// It is one of folders or hosts only if that is all that its schema says.
pub(crate) fn read(guard: &Value) -> Guard {
    let schema = &guard["arguments"];
    let argument = schema["required"][0].as_str().unwrap_or_default();
    let simple = KEYWORDS.into_iter().find_map(|(kind, keyword)| {
        let places = &schema["properties"][argument][keyword];
        (*schema == requiring(argument, keyword, places))
            .then(|| (kind, argument, texts(places).join("\n")))
    });
    let (kind, argument, condition) =
        simple.unwrap_or((GuardKind::Schema, "", format!("{schema:#}")));
    let (tools, asks) = (texts(&guard["tools"]), guard["otherwise"] == "ask");
    Guard { tools, kind, argument: argument.into(), condition, asks }
}

pub(crate) fn written(guard: &Guard) -> Result<Value> {
    let places: Vec<_> =
        guard.condition.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let argument = guard.argument.trim();
    let schema = match KEYWORDS.into_iter().find(|(kind, _)| *kind == guard.kind) {
        _ if guard.tools.is_empty() => {
            return Err(Error::invalid("a guard needs at least one tool"));
        }
        Some(_) if argument.is_empty() || places.is_empty() => {
            let needs = format!(
                "a guard of {} needs an argument's name, and at least one of them",
                guard.kind
            );
            return Err(Error::invalid(needs));
        }
        Some((_, keyword)) => requiring(argument, keyword, &json!(places)),
        None => serde_json::from_str::<Map<_, _>>(&guard.condition)
            .map_err(|error| {
                Error::invalid(format!("a guard's schema is not a JSON object: {error}"))
            })?
            .into(),
    };
    let mut written = json!({"tools": guard.tools, "arguments": schema});
    if guard.asks {
        written["otherwise"] = "ask".into();
    }
    Ok(written)
}

/// One text, or a list of them.
pub(crate) fn texts(json: &Value) -> Vec<String> {
    let items = json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(String::from).collect()
}

fn requiring(argument: &str, keyword: &str, places: &Value) -> Value {
    json!({"required": [argument], "properties": {argument: {keyword: places}}})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guard_is_simple_only_if_the_form_says_all_of_it() {
        let under = json!({"path": {"pathUnder": ["/a", "/b"]}});
        let cases = [
            (json!({"required": ["path"], "properties": under}), GuardKind::Folders),
            (
                json!({"required": ["url"], "properties": {"url": {"urlHost": ["a.test"]}}}),
                GuardKind::Hosts,
            ),
            (json!({"properties": under}), GuardKind::Schema),
            (json!({"required": ["path", "text"], "properties": under}), GuardKind::Schema),
            (
                json!({"required": ["path"], "properties": under, "maxProperties": 1}),
                GuardKind::Schema,
            ),
        ];
        for (schema, kind) in cases {
            let guard = json!({"tools": ["t"], "arguments": schema, "otherwise": "ask"});
            assert_eq!(read(&guard).kind, kind, "{schema}");
            assert_eq!(written(&read(&guard)).unwrap(), guard);
        }
    }
}
