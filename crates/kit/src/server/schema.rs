//! JSON Schemas from Rust types, and arguments checked against them.

use schemars::{JsonSchema, generate::SchemaSettings, transform::RestrictFormats};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use somahub_wire::{Json, Object};

use super::{
    Error, Result,
    bounds::{Bounds, Breach},
};
use crate::provider::{ErrorCategory, Failure};

/// The arguments of a tool or prompt that takes none.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
pub struct NoArgs {}

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Value {
    // Clients warn about formats such as `uint32`, and many models cannot follow a `$ref`.
    let settings = settings.with_transform(RestrictFormats::default());
    let generator = settings.with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.ensure_object().retain(|key, _| !["$schema", "title", "description"].contains(&&**key));
    schema.to_value()
}

pub(super) fn input<T: JsonSchema>() -> Value {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12());
    let is_union = ["oneOf", "anyOf", "allOf"].iter().any(|key| schema.get(key).is_some());
    let is_closed = parameter_names(&schema).is_some();
    if let Some(root) = schema.as_object_mut() {
        root.insert("type".into(), "object".into());
        root.entry("properties").or_insert_with(|| json!({}));
        if is_closed && !is_union {
            root.insert("additionalProperties".into(), false.into());
        }
    }
    schema
}

pub(super) fn output<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

/// An elicitation form, whose fields may be left out but never be null.
pub(super) fn form<T: JsonSchema>() -> Value {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12());
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
    for field in fields.into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut) {
        if let Some(Value::Array(types)) = field.get("type") {
            let not_null = types.iter().find(|kind| *kind != "null").cloned();
            field.insert("type".into(), not_null.unwrap_or_default());
        }
        if let Some(Value::Array(choices)) = field.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        }
        field.retain(|_, value| !value.is_null());
    }
    schema
}

/// The names in a derived schema, or `None` if its type takes any name, as a map does.
fn parameter_names(schema: &Value) -> Option<Vec<String>> {
    let opens = |key: &&str| schema.get(key).is_some_and(|value| *value != false);
    let openers = ["additionalProperties", "unevaluatedProperties", "patternProperties", "$ref"];
    let branches = ["oneOf", "anyOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array());
    let branches: Vec<_> = branches.flatten().collect();
    if openers.iter().any(opens) || (schema.get("type").is_none() && branches.is_empty()) {
        return None;
    }
    let own = schema["properties"].as_object().into_iter().flat_map(Map::keys);
    let mut names: Vec<String> = own.cloned().collect();
    for branch in branches {
        names.extend(parameter_names(branch)?);
    }
    Some(names)
}

/// What a tool's arguments must be, beyond what deserializing them checks.
pub(super) struct Parameters {
    schema: Json,
    names: Option<Vec<String>>,
    bounds: Option<Bounds>,
}

impl Parameters {
    pub(super) fn of<T: JsonSchema>() -> Self {
        let names = parameter_names(&generate::<T>(SchemaSettings::draft2020_12()));
        Self { schema: input::<T>().into(), names, bounds: Bounds::of::<T>() }
    }

    #[cfg(feature = "validation")]
    pub(super) fn raw(schema: Json) -> Self {
        Self { schema, names: None, bounds: Some(Bounds::default()) }
    }

    pub(super) fn schema(&self) -> &Json {
        &self.schema
    }

    /// Checks the arguments, and returns their members.
    pub(super) fn check(&self, arguments: &Json) -> Result<Object> {
        let members = Object::parse(arguments.as_bytes()).map_err(|error| refuse("", error))?;
        if let Some(names) = &self.names {
            let is_unknown = |key: &&str| !names.iter().any(|name| name == key);
            if let Some(unknown) = members.iter().map(|(key, _)| key).find(is_unknown) {
                return Err(refuse("", format_args!("unknown parameter `{unknown}`")).suggest(
                    match names.join("`, `") {
                        none if none.is_empty() => "Call it without arguments.".to_owned(),
                        names => format!("The parameters are `{names}`."),
                    },
                ));
            }
        }
        match self.bounds.as_ref().map_or(Ok(()), |bounds| bounds.check(&self.schema, arguments)) {
            Ok(()) => Ok(members),
            #[cfg(feature = "validation")]
            Err(Breach::Argument { parameter, problem }) => Err(refuse(&parameter, problem)),
            Err(Breach::Unenforceable(cause)) => Err(Error::internal(cause)),
        }
    }
}

pub(super) fn decode<T: DeserializeOwned>(arguments: &Json) -> Result<T> {
    // Tracking the path has a price, so only a second reading of bad arguments pays it.
    arguments.decode().or_else(|_| {
        let mut text = serde_json::Deserializer::from_slice(arguments.as_bytes());
        serde_path_to_error::deserialize(&mut text).map_err(refuse_at)
    })
}

/// Reads prompt arguments and URI variables, which are all text, into fields of any plain type.
pub(super) fn decode_texts<T: DeserializeOwned>(pairs: &[(String, String)]) -> Result<T> {
    let query = serde_urlencoded::to_string(pairs).map_err(Error::internal)?;
    let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
    serde_path_to_error::deserialize(pairs).map_err(refuse_at)
}

fn refuse_at(error: serde_path_to_error::Error<impl std::fmt::Display>) -> Error {
    refuse(error.path().to_string().trim_start_matches('.'), error.inner())
}

pub(super) fn refuse(parameter: &str, problem: impl std::fmt::Display) -> Error {
    let message = match parameter {
        "" => format!("invalid arguments: {problem}"),
        _ => format!("invalid parameter `{parameter}`: {problem}"),
    };
    Failure::new(ErrorCategory::Validation, "bad-arguments", message).not_sent().into()
}
