//! A JSON object opened one level deep: keys are decoded, values stay raw.

use std::{borrow::Cow, fmt};

use bytes::Bytes;
use compact_str::CompactString;
use serde::{
    Serialize, Serializer,
    de::{self, DeserializeOwned, DeserializeSeed, MapAccess, Visitor},
};

use crate::{Json, Slices};

/// An opened member takes ten times the memory of the shortest that can be written.
pub const MAX_MEMBERS: usize = 100_000;

/// Members in their original order.
///
/// A repeated key is refused when parsing: two readers could disagree on which one counts, and
/// one of them may be a policy.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Object(Vec<(CompactString, Json)>);

impl Object {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Fails for a repeated key, and for more than [`MAX_MEMBERS`].
    pub fn parse(text: &Bytes) -> serde_json::Result<Self> {
        let mut deserializer = serde_json::Deserializer::from_slice(text);
        let object = ObjectWithin(text).deserialize(&mut deserializer)?;
        deserializer.end()?;
        Ok(object)
    }

    /// Fails when `value` does not serialize as an object.
    pub fn encode<T: Serialize + ?Sized>(value: &T) -> serde_json::Result<Self> {
        Self::parse(Json::encode(value)?.as_bytes())
    }

    pub fn decode<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        self.to_json().decode()
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// The member's content, if it is a string.
    pub fn string(&self, key: &str) -> Option<Cow<'_, str>> {
        self.get(key)?.string()
    }

    /// The member's own members, if it is an object.
    pub fn object(&self, key: &str) -> Option<Object> {
        self.get(key)?.object()
    }

    /// Whether this is the result of a tool that failed.
    pub fn is_error(&self) -> bool {
        self.get("isError").is_some_and(Json::is_true)
    }

    /// Replaces the member in its place, or adds it at the end.
    pub fn set(&mut self, key: &str, value: impl Into<Json>) {
        match self.0.iter_mut().find(|(name, _)| name == key) {
            Some((_, old)) => *old = value.into(),
            None => self.0.push((key.into(), value.into())),
        }
    }

    /// [`Object::set`], for building an object in one expression.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.set(key, value);
        self
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        let position = self.0.iter().position(|(name, _)| name == key)?;
        Some(self.0.remove(position).1)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, &Json) -> bool) {
        self.0.retain(|(key, value)| keep(key, value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut Json)> {
        self.0.iter_mut().map(|(key, value)| (key.as_str(), value))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The length of the object's text, not counting escapes in keys.
    pub fn size(&self) -> usize {
        let members = self.0.iter().map(|(key, value)| key.len() + value.as_bytes().len() + 4);
        members.sum::<usize>().max(1) + 1
    }

    pub fn to_json(&self) -> Json {
        let mut out = Slices::with_capacity(self.size());
        self.write(&mut out);
        Json::trusted(out.into_bytes())
    }

    pub(crate) fn write(&self, out: &mut Slices) {
        out.text("{");
        self.write_members(out);
        out.text("}");
    }

    pub(crate) fn write_members(&self, out: &mut Slices) {
        for (index, (key, value)) in self.0.iter().enumerate() {
            if index > 0 {
                out.text(",");
            }
            out.string(key);
            out.text(":");
            out.share(value.as_bytes());
        }
    }

    fn repeated_key(&self) -> Option<&str> {
        let mut keys: smallvec::SmallVec<[&str; 8]> = self.iter().map(|(key, _)| key).collect();
        keys.sort_unstable();
        keys.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
    }
}

/// Reads an object whose values become slices of the buffer being parsed.
pub(crate) struct ObjectWithin<'a>(pub(crate) &'a Bytes);

impl<'de> DeserializeSeed<'de> for ObjectWithin<'de> {
    type Value = Object;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Object, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for ObjectWithin<'de> {
    type Value = Object;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object, A::Error> {
        let mut object = Object::new();
        while let Some(key) = map.next_key()? {
            if object.len() == MAX_MEMBERS {
                let problem = format_args!("an object is over the limit of {MAX_MEMBERS} keys");
                return Err(de::Error::custom(problem));
            }
            object.0.push((key, Json::within(self.0, map.next_value()?)));
        }
        match object.repeated_key() {
            Some(key) => Err(de::Error::custom(format_args!("the key `{key}` is repeated"))),
            None => Ok(object),
        }
    }
}

impl From<Object> for Json {
    fn from(object: Object) -> Self {
        object.to_json()
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_map().entries(self.iter()).finish()
    }
}
