//! The ways in which a program that quotes a value may write it: plain, JSON-escaped or URL-encoded.
//!
//! Encoders differ in which characters they escape. Go's writes `&` as `\u0026`, PHP's `/` as `\/`,
//! and a form has `+` for a space. So each character may have any of its spellings.

use std::fmt::Write as _;

/// A longer anchor finds no fewer false leads, and makes the automaton larger.
const MAX_ANCHOR: usize = 16;

/// How JSON may write a letter or a digit. Hardly any encoder does, and it would hide an anchor.
pub(super) const ESCAPED_ANCHORS: [&str; 14] = [
    r"\u0030", r"\u0031", r"\u0032", r"\u0033", r"\u0034", r"\u0035", r"\u0036", r"\u0037",
    r"\u0038", r"\u0039", r"\u004", r"\u005", r"\u006", r"\u007",
];

/// Part of the value that every spelling has as it is. The end of a run is taken, since tokens of
/// one kind often begin alike.
pub(super) fn anchor(value: &str) -> &str {
    let runs = value.split(|character: char| !character.is_ascii_alphanumeric());
    let longest = runs.max_by_key(|run| run.len()).unwrap_or_default();
    &longest[longest.len().saturating_sub(MAX_ANCHOR)..]
}

/// A regular expression for all spellings, also in JSON that is quoted within JSON.
pub(super) fn expression(value: &str) -> String {
    value.chars().map(spellings_of).collect()
}

fn spellings_of(character: char) -> String {
    let plain = regex::escape(character.encode_utf8(&mut [0; 4]));
    if character.is_ascii_alphanumeric() {
        return plain;
    }
    let (mut unicode, mut percent) = (String::new(), String::new());
    for unit in character.encode_utf16(&mut [0; 2]) {
        _ = write!(unicode, r"\\+u(?i:{unit:04x})");
    }
    for byte in character.encode_utf8(&mut [0; 4]).bytes() {
        _ = write!(percent, "%(?i:{byte:02x})");
    }
    let short = match character {
        '\n' => r"|\\+n",
        '\r' => r"|\\+r",
        '\t' => r"|\\+t",
        '"' => r#"|\\+""#,
        '/' => r"|\\+/",
        '\\' => r"|\\{4}|\\{2}",
        ' ' => r"|\+",
        _ => "",
    };
    format!("(?:{unicode}|{percent}{short}|{plain})")
}
