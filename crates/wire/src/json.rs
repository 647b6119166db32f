//! One JSON value, kept as the text it arrived in.

use std::{borrow::Cow, fmt};

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::Error as _};
use serde_json::{Value, value::RawValue};

use crate::Object;

/// How deeply arrays and objects may nest in anything that gets parsed.
pub const MAX_NESTING: usize = 128;

/// Valid JSON text with no white space around it. Cloning shares the buffer.
///
/// Equality compares the text, so `1.0` and `1` differ.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Json(Bytes);

/// The six types of JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

impl Json {
    pub const NULL: Self = Self::literal("null");
    pub const TRUE: Self = Self::literal("true");
    pub const FALSE: Self = Self::literal("false");
    pub const EMPTY_OBJECT: Self = Self::literal("{}");
    pub const EMPTY_ARRAY: Self = Self::literal("[]");

    /// JSON written out in the source code. The text is trusted to be valid.
    pub const fn literal(text: &'static str) -> Self {
        Self(Bytes::from_static(text.as_bytes()))
    }

    /// Checks that `text` is one JSON value, without building it.
    pub fn parse(text: impl Into<Bytes>) -> serde_json::Result<Self> {
        let text = text.into();
        Ok(Self::within(&text, serde_json::from_slice(&text)?))
    }

    pub fn encode<T: Serialize + ?Sized>(value: &T) -> serde_json::Result<Self> {
        serde_json::to_vec(value).map(|text| Self(text.into()))
    }

    pub fn array(items: impl IntoIterator<Item = Json>) -> Self {
        let mut text = vec![b'['];
        for item in items {
            if text.len() > 1 {
                text.push(b',');
            }
            text.extend_from_slice(item.as_bytes());
        }
        text.push(b']');
        Self(text.into())
    }

    /// `raw` must have been borrowed from `source`.
    pub(crate) fn within(source: &Bytes, raw: &RawValue) -> Self {
        Self(source.slice_ref(raw.get().as_bytes()))
    }

    pub(crate) fn trusted(text: Bytes) -> Self {
        Self(text)
    }

    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.0)
    }

    pub fn kind(&self) -> Kind {
        match self.0.first() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Bool,
            Some(b'n') => Kind::Null,
            _ => Kind::Number,
        }
    }

    pub fn is_null(&self) -> bool {
        self.kind() == Kind::Null
    }

    pub fn is_true(&self) -> bool {
        *self == Self::TRUE
    }

    /// The content of a JSON string, with its escapes decoded.
    pub fn string(&self) -> Option<Cow<'_, str>> {
        let inner = self.0.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
        match memchr::memchr(b'\\', inner) {
            None => str::from_utf8(inner).ok().map(Cow::Borrowed),
            Some(_) => self.decode().ok().map(Cow::Owned),
        }
    }

    /// The members of a JSON object. `None` for other types, and where [`Object::parse`] fails.
    pub fn object(&self) -> Option<Object> {
        Object::parse(&self.0).ok()
    }

    /// The items of a JSON array. Each takes 32 bytes, so see [`Json::each_item`] for long ones.
    pub fn items(&self) -> Option<Vec<Json>> {
        self.each_item().map(Iterator::collect)
    }

    /// The items of a JSON array, each read only when it is asked for.
    pub fn each_item(&self) -> Option<impl Iterator<Item = Json>> {
        let mut rest = self.0.strip_prefix(b"[")?;
        Some(std::iter::from_fn(move || {
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<&RawValue>();
            let item = values.next()?.ok()?;
            rest =
                rest[values.byte_offset()..].trim_ascii_start().strip_prefix(b",").unwrap_or(b"");
            Some(Self::within(&self.0, item))
        }))
    }

    /// Whether arrays and objects nest more than [`MAX_NESTING`] deep.
    pub fn nests_too_deeply(&self) -> bool {
        nests_deeper_than(&self.0, MAX_NESTING)
    }

    /// The same value in a buffer of its own, so that keeping it does not keep the whole message.
    pub fn detached(&self) -> Self {
        Self(Bytes::copy_from_slice(&self.0))
    }

    /// The JSON text itself. See [`Json::string`] for the content of a string.
    pub fn text(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }

    pub fn as_bytes(&self) -> &Bytes {
        &self.0
    }
}

pub(crate) fn nests_deeper_than(text: &[u8], limit: usize) -> bool {
    // Nearly every message has too few brackets to be worth walking.
    if text.len() <= limit || memchr::memchr2_iter(b'[', b'{', text).nth(limit).is_none() {
        return false;
    }
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) if depth == limit => return true,
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

pub(crate) fn write_string(out: &mut Vec<u8>, text: &str) {
    // Neither a string nor a vector can make serialization fail.
    _ = serde_json::to_writer(out, text);
}

impl From<&str> for Json {
    /// A JSON string with this content.
    fn from(content: &str) -> Self {
        let mut text = Vec::with_capacity(content.len() + 2);
        write_string(&mut text, content);
        Self(text.into())
    }
}

impl From<String> for Json {
    fn from(content: String) -> Self {
        content.as_str().into()
    }
}

impl From<bool> for Json {
    fn from(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }
}

impl From<u64> for Json {
    fn from(number: u64) -> Self {
        Self(Bytes::copy_from_slice(itoa::Buffer::new().format(number).as_bytes()))
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        Self(value.to_string().into())
    }
}

impl fmt::Display for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.text())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.decode::<&RawValue>().map_err(S::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        Ok(Self(text.into_string().into()))
    }
}
