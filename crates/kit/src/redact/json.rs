//! Redacts JSON token by token, without building a tree, and stops when the output is full.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use somahub_wire::Json;

use super::{REDACTED, Redactor, cut_marker};

/// The longest spelling of one byte in a JSON string, such as `\u0041`.
const LONGEST_ESCAPE: usize = 6;

/// `source` must be valid JSON.
pub(super) fn rewrite(redactor: &Redactor, source: &[u8], max: usize) -> String {
    let out = String::with_capacity(source.len().min(max));
    let mut rewriter = Rewriter { redactor, source, at: 0, out, max };
    let mut closers = Vec::new();
    let mut hidden = false;

    while let Some(&byte) = source.get(rewriter.at) {
        let is_key = closers.last() == Some(&'}') && rewriter.out.ends_with(['{', ',']);
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' => rewriter.at += 1,
            b',' | b':' => rewriter.copy(byte),
            b'}' | b']' => {
                closers.pop();
                rewriter.copy(byte);
            }
            _ if rewriter.out.len() >= max => {
                rewriter.out.push_str(if is_key { r#""...":"# } else { "" });
                rewriter.write_string(&cut_marker(source.len()));
                break;
            }
            // Whether a password is set is no secret.
            _ if std::mem::take(&mut hidden) && !matches!(byte, b't' | b'f' | b'n') => {
                rewriter.hide_value();
            }
            b'{' | b'[' => {
                closers.push(if byte == b'{' { '}' } else { ']' });
                rewriter.copy(byte);
            }
            b'"' => match rewriter.string() {
                Some(content) => hidden = is_key && redactor.hides_key(&content),
                None => {
                    rewriter.out.push_str(if is_key { ":null" } else { "" });
                    break;
                }
            },
            _ => rewriter.scalar(),
        }
    }
    rewriter.out.extend(closers.into_iter().rev());
    rewriter.out
}

/// Shows `replace` the content of each string and key, and the text of each number, and puts a
/// string in the place of those that it changes. All else keeps its bytes. `None` if nothing changed.
pub fn replace_scalars(json: &Json, replace: impl Fn(&str) -> Option<String>) -> Option<Json> {
    let source = json.as_bytes();
    let (mut out, mut copied, mut at) = (Vec::new(), 0, 0);
    while let Some(byte) = source.get(at) {
        let start = at;
        let content = match byte {
            b'"' => {
                at += closing_quote(&source[start + 1..])? + 2;
                unescape(&source[start + 1..at - 1])
            }
            b'-' | b'0'..=b'9' => {
                let is_numeric = |byte: &&u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
                at += source[start..].iter().take_while(is_numeric).count();
                String::from_utf8_lossy(&source[start..at])
            }
            _ => {
                at += 1;
                continue;
            }
        };
        if let Some(replaced) = replace(&content) {
            out.extend_from_slice(&source[copied..start]);
            out.extend_from_slice(Json::from(replaced).as_bytes());
            copied = at;
        }
    }
    if copied == 0 {
        return None;
    }
    out.extend_from_slice(&source[copied..]);
    Json::parse(out).ok()
}

struct Rewriter<'a> {
    redactor: &'a Redactor,
    source: &'a [u8],
    at: usize,
    out: String,
    max: usize,
}

impl<'a> Rewriter<'a> {
    fn copy(&mut self, punctuation: u8) {
        self.out.push(punctuation.into());
        self.at += 1;
    }

    fn write_string(&mut self, content: &str) {
        self.out.push_str(Json::from(content).text());
    }

    fn room(&self) -> usize {
        self.max.saturating_sub(self.out.len())
    }

    fn take_value(&mut self) -> &'a [u8] {
        let rest = &self.source[self.at..];
        let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
        let length =
            if let Some(Ok(_)) = values.next() { values.byte_offset() } else { rest.len() };
        self.at += length;
        &rest[..length]
    }

    fn hide_value(&mut self) {
        self.take_value();
        self.write_string(REDACTED);
    }

    /// A number can be a secret too, or be longer than the room left.
    fn scalar(&mut self) {
        let text = String::from_utf8_lossy(self.take_value());
        match self.redactor.text_capped(&text, self.room().max(32)) {
            Cow::Borrowed(same) => self.out.push_str(same),
            Cow::Owned(changed) => self.write_string(&changed),
        }
    }

    /// Writes the next string and returns its content, unless it had to be cut.
    fn string(&mut self) -> Option<Cow<'a, str>> {
        let (rest, room) = (&self.source[self.at + 1..], self.room());
        let needed = room.saturating_add(self.redactor.reach()).saturating_mul(LONGEST_ESCAPE);
        let window = &rest[..rest.len().min(needed)];
        let end = closing_quote(window);
        let content = unescape(&window[..end.unwrap_or(window.len())]);
        let kept = self.redactor.start_of(&content, room);
        match end {
            Some(end) if content.len() <= room => {
                match (&content, &kept) {
                    // Nothing was escaped and nothing is replaced.
                    (Cow::Borrowed(_), Cow::Borrowed(same)) => self.out.extend(["\"", same, "\""]),
                    _ => self.write_string(&kept),
                }
                self.at += end + 2;
                Some(content)
            }
            _ => {
                self.write_string(&format!("{kept}{}", cut_marker(self.source.len())));
                None
            }
        }
    }
}

fn closing_quote(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}

/// Decodes the inside of a string that may end in the middle of an escape, or hold half a
/// surrogate pair. A JSON parser would refuse both, and leave the secrets around them in place.
fn unescape(text: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(text);
    if !text.contains('\\') {
        return text;
    }
    let (mut out, mut rest) = (String::with_capacity(text.len()), &*text);
    while let Some(at) = rest.find('\\') {
        out.push_str(&rest[..at]);
        rest = &rest[at..];
        let units = std::iter::from_fn(|| {
            let unit = u16::from_str_radix(rest.strip_prefix("\\u")?.get(..4)?, 16).ok()?;
            rest = &rest[LONGEST_ESCAPE..];
            Some(unit)
        });
        let before = out.len();
        out.extend(
            char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)),
        );
        if out.len() == before {
            let mut chars = rest[1..].chars();
            out.extend(chars.next().map(|letter| match letter {
                'b' => '\u{8}',
                'f' => '\u{c}',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                itself => itself,
            }));
            rest = chars.as_str();
        }
    }
    Cow::Owned(out + rest)
}
