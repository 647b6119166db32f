//! JSON and counts, written out for a person.

use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::Value;
use similar::TextDiff;
use somahub_wire::Json;

/// After this the diff is still right, but no longer the shortest.
const DIFF_EFFORT: Duration = Duration::from_millis(50);

/// Two spaces a level. Every value stays as it was written, so a long number is not rounded.
pub(crate) fn indented(json: &Json) -> String {
    let pretty =
        (!json.nests_too_deeply()).then(|| serde_json::to_string_pretty(&Opened(json)).ok());
    pretty.flatten().unwrap_or_else(|| json.to_string())
}

struct Opened<'a>(&'a Json);

impl Serialize for Opened<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(object) = self.0.object() {
            serializer.collect_map(object.iter().map(|(key, value)| (key, Opened(value))))
        } else if let Some(items) = self.0.items() {
            serializer.collect_seq(items.iter().map(Opened))
        } else {
            self.0.serialize(serializer)
        }
    }
}

/// A unified diff of two JSON texts, either of which may be missing. The order of keys is no difference.
pub(crate) fn json_diff(before: Option<&str>, after: Option<&str>) -> String {
    let lines = |text: &str| match serde_json::from_str::<Value>(text) {
        Ok(mut json) => {
            json.sort_all_objects();
            format!("{json:#}\n")
        }
        Err(_) => format!("{text}\n"),
    };
    let [before, after] = [before, after].map(|text| text.map(lines).unwrap_or_default());
    TextDiff::configure()
        .timeout(DIFF_EFFORT)
        .diff_lines(&before, &after)
        .unified_diff()
        .to_string()
}

/// The name if there is one, or else how many there are.
pub(crate) fn name_or_count(names: &[String], plural: &str) -> String {
    match names {
        [name] => name.clone(),
        _ => format!("{} {plural}", names.len()),
    }
}

/// The store writes absent text as empty.
pub(crate) fn present(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

pub(crate) fn count(number: impl TryInto<u32>) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indenting_keeps_long_numbers() {
        let json = Json::literal(r#"{"id":123456789012345678901234567890,"at":[1.10],"none":{}}"#);
        let expected = "{\n  \"id\": 123456789012345678901234567890,\n  \"at\": [\n    1.10\n  ],\n  \"none\": {}\n}";
        assert_eq!(indented(&json), expected);
    }
}
