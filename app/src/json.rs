//! Looks into JSON without changing it: numbers, the order of members and repeated names stay as they were written.

use serde::de::{Deserializer, MapAccess, Visitor};
use somahub_api::RawJson;

pub(crate) fn members(object: &str) -> serde_json::Result<Vec<(String, RawJson)>> {
    let mut deserializer = serde_json::Deserializer::from_str(object);
    let members = deserializer.deserialize_map(Members)?;
    deserializer.end().map(|()| members)
}

pub(crate) fn items(array: &str) -> Option<Vec<RawJson>> {
    serde_json::from_str(array).ok()
}

pub(crate) fn text(string: &str) -> Option<String> {
    serde_json::from_str(string).ok()
}

pub(crate) fn quoted(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_default()
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, RawJson)>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn members_are_given_as_written() {
        let members =
            super::members(r#"{"b": 1.00000000000000000001, "a": [ ], "b": "x"}"#).unwrap();
        let members: Vec<_> =
            members.iter().map(|(name, value)| (&**name, value.as_str())).collect();
        assert_eq!(members, [("b", "1.00000000000000000001"), ("a", "[ ]"), ("b", r#""x""#)]);
        assert!(super::members("{} {}").is_err());
    }
}
