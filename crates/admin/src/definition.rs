//! Reads a tool's definition for a person: its summary, its hints and its parameters.

use indexmap::IndexMap;
use serde_json::Value;
use somahub_api::{Hint, Parameter, ParameterKind};
use somahub_dialects::Dialect;
use somahub_wire::{Json, Object};

const SUMMARY_CHARS: usize = 140;

pub(crate) struct Definition(Object);

impl Definition {
    pub(crate) fn new(definition: &Json) -> Self {
        Self(definition.object().unwrap_or_default())
    }

    pub(crate) fn title(&self) -> Option<String> {
        let annotated = || Some(self.0.object("annotations")?.string("title")?.into_owned());
        self.0.string("title").map(String::from).or_else(annotated)
    }

    pub(crate) fn description(&self) -> String {
        self.0.string("description").unwrap_or_default().into_owned()
    }

    pub(crate) fn summary(&self) -> String {
        summary(&self.0.string("description").unwrap_or_default())
    }

    /// An annotation such as `readOnlyHint`, if the tool states it.
    pub(crate) fn annotation(&self, key: &str) -> Option<bool> {
        self.0.object("annotations")?.get(key)?.decode().ok()
    }

    pub(crate) fn hint(&self) -> Option<Hint> {
        if self.annotation("readOnlyHint") == Some(true) {
            return Some(Hint::ReadOnly);
        }
        self.annotation("destructiveHint")?.then_some(Hint::Destructive)
    }

    pub(crate) fn input_schema(&self) -> Json {
        self.0.get("inputSchema").cloned().unwrap_or(Json::EMPTY_OBJECT)
    }

    /// The members that a client passes on to its model, and so pays for.
    pub(crate) fn seen_by_model(mut self) -> Json {
        self.0.retain(|key, _| matches!(key, "name" | "description" | "inputSchema"));
        self.0.to_json()
    }

    pub(crate) fn parameters(&self) -> Vec<Parameter> {
        let root: Value = self.input_schema().decode().unwrap_or_default();
        let required = root["required"].as_array().map_or(&[][..], Vec::as_slice);
        let properties = root["properties"].as_object().into_iter().flatten();
        let parameters = properties.map(|(name, written)| {
            let schema = essence(written, &root);
            let either = |key| written.get(key).or_else(|| schema.get(key));
            Parameter {
                name: name.clone(),
                kind: kind(schema),
                description: either("description")
                    .and_then(Value::as_str)
                    .unwrap_or_default()
                    .into(),
                required: required.iter().any(|entry| entry == name),
                choices: schema["enum"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(Value::to_string)
                    .collect(),
                default: either("default").map(Value::to_string),
            }
        });
        parameters.collect()
    }
}

/// The start of a description, as lists show it.
pub(crate) fn summary(description: &str) -> String {
    description.chars().take(SUMMARY_CHARS).collect()
}

/// What has to change for a model provider to accept the tool, each with the providers that need it.
pub(crate) fn provider_warnings(name: &str, definition: &Json) -> Vec<String> {
    let mut providers: IndexMap<String, Vec<&str>> = IndexMap::new();
    for dialect in Dialect::ALL {
        for warning in dialect.export(name, definition).warnings {
            providers.entry(warning.to_string()).or_default().push(dialect.as_str());
        }
    }
    providers
        .into_iter()
        .map(|(warning, providers)| format!("{}: {warning}", providers.join(", ")))
        .collect()
}

/// Looks through "this or null" and through a local `$ref`, which is how generators write optional enums.
fn essence<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let branches = schema.get("anyOf").or_else(|| schema.get("oneOf")).and_then(Value::as_array);
    let schema = only(branches.into_iter().flatten().filter(|branch| branch["type"] != "null"))
        .unwrap_or(schema);
    let pointer = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
    pointer.and_then(|pointer| root.pointer(pointer)).unwrap_or(schema)
}

fn kind(schema: &Value) -> ParameterKind {
    let stated = &schema["type"];
    let names = stated.as_array().map_or(std::slice::from_ref(stated), Vec::as_slice);
    let name = only(names.iter().filter(|name| *name != "null")).and_then(Value::as_str);
    ParameterKind::ALL
        .iter()
        .copied()
        .find(|kind| Some(kind.as_str()) == name)
        .unwrap_or(ParameterKind::Any)
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_parameter_has_the_kind_that_a_form_can_offer() {
        let cases = [
            (json!({"type": "integer"}), ParameterKind::Integer, 0),
            (json!({"type": ["string", "null"]}), ParameterKind::String, 0),
            (json!({"type": ["string", "number"]}), ParameterKind::Any, 0),
            (
                json!({"anyOf": [{"$ref": "#/$defs/size"}, {"type": "null"}]}),
                ParameterKind::String,
                2,
            ),
            (json!({"oneOf": [{"type": "array"}, {"type": "string"}]}), ParameterKind::Any, 0),
            (json!({"$ref": "#/properties/it"}), ParameterKind::Any, 0),
            (json!(true), ParameterKind::Any, 0),
        ];
        for (schema, kind, choices) in cases {
            let size = json!({"type": "string", "enum": ["s", "m"]});
            let tool =
                json!({"inputSchema": {"properties": {"it": schema}, "$defs": {"size": size}}});
            let parameter = Definition::new(&tool.into()).parameters().remove(0);
            assert_eq!((parameter.kind, parameter.choices.len()), (kind, choices), "{schema}");
        }
    }
}
