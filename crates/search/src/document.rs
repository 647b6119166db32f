//! The parts of a tool's definition that are worth searching.

use serde_json::Value;

use crate::words::spaced;

/// Text past this, in one field, says little more about a tool and would only grow the index.
const MAX_FIELD_BYTES: usize = 4096;

pub(crate) struct Document {
    /// With its server's name.
    pub name: String,
    pub description: String,
    /// Their names, descriptions and listed values.
    pub parameters: String,
    parameter_names: Vec<String>,
}

impl Document {
    /// A definition that cannot be read leaves the name to search.
    pub(crate) fn new(name: &str, definition: &[u8]) -> Self {
        let tool: Value = serde_json::from_slice(definition).unwrap_or_default();
        let properties = || tool["inputSchema"]["properties"].as_object().into_iter().flatten();
        let parameters = properties().flat_map(|(name, schema)| {
            let values = schema["enum"].as_array().into_iter().flatten();
            let texts =
                [&schema["description"]].into_iter().chain(values).filter_map(Value::as_str);
            [name.as_str()].into_iter().chain(texts)
        });
        let title = tool["title"].as_str().or(tool["annotations"]["title"].as_str());
        Self {
            name: name.to_owned(),
            description: joined(title.into_iter().chain(tool["description"].as_str())),
            parameters: joined(parameters),
            parameter_names: properties().map(|(name, _)| spaced(name)).collect(),
        }
    }

    /// The tool as two texts for the encoder: its name alone, and all of it.
    pub(crate) fn passages(&self) -> [String; 2] {
        let name = spaced(&self.name);
        let mut whole = format!("{name}: {}", self.description);
        if !self.parameter_names.is_empty() {
            whole += &format!(" ({})", self.parameter_names.join(", "));
        }
        [name, joined([whole.as_str()].into_iter())]
    }
}

fn joined<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let mut text = texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    text.truncate(text.floor_char_boundary(MAX_FIELD_BYTES));
    text
}
