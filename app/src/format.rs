//! Numbers, times and others' text, as a person reads them.

use somahub_api::Millis;

pub(crate) const MINUTE: Millis = 60_000;
pub(crate) const HOUR: Millis = 60 * MINUTE;
pub(crate) const DAY: Millis = 24 * HOUR;

/// With thousands marked: `12,345`.
pub(crate) fn number(value: u64) -> String {
    match value / 1000 {
        0 => value.to_string(),
        thousands => format!("{},{:03}", number(thousands), value % 1000),
    }
}

/// A cost in tokens, which the hub may still be counting.
pub(crate) fn cost(tokens: Option<u64>) -> String {
    tokens.map_or_else(|| "…".into(), number)
}

/// `1 tool`, `2 tools`.
pub(crate) fn count(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// A length of time in its largest whole unit.
pub(crate) fn period(length: Millis) -> String {
    match length.max(0) {
        length @ ..MINUTE => format!("{} s", length / 1000),
        length @ ..HOUR => format!("{} min", length / MINUTE),
        length @ ..DAY => format!("{} h", length / HOUR),
        length => count((length / DAY).unsigned_abs(), "day"),
    }
}

/// Changes at most once a minute, so that an idle page stays still.
pub(crate) fn ago(time: Millis, now: Millis) -> String {
    if now - time < MINUTE { "just now".into() } else { format!("{} ago", period(now - time)) }
}

/// `in 3 h`, and `expired` once the time has come.
pub(crate) fn expiry(until: Millis, now: Millis) -> String {
    if until > now { format!("in {}", period((until - now).max(1000))) } else { "expired".into() }
}

/// `4:07`, or `12 s`.
pub(crate) fn countdown(until: Millis, now: Millis) -> String {
    match (until - now + 999).max(0) / 1000 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        _ => period(until - now),
    }
}

/// A call's duration, to about three figures.
pub(crate) fn duration(ms: f64) -> String {
    match (ms * 1000.0).round() as u64 {
        micros @ ..10_000 => format!("{}.{:02} ms", micros / 1000, micros % 1000 / 10),
        micros @ ..1_000_000 => format!("{} ms", micros / 1000),
        micros => format!("{}.{} s", micros / 1_000_000, micros % 1_000_000 / 100_000),
    }
}

/// Spells out characters that take no space or reorder text, so that what a person approves is what they see.
pub(crate) fn reveal(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let unseen = matches!(character,
            '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}');
        if unseen || (character.is_control() && !matches!(character, '\n' | '\r' | '\t')) {
            shown.extend(character.escape_unicode());
        } else {
            shown.push(character);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_read_as_a_person_would_say_them() {
        let cases = [
            (number(999), "999"),
            (number(1_002_030), "1,002,030"),
            (count(1, "tool"), "1 tool"),
            (ago(0, MINUTE - 1), "just now"),
            (ago(5, 0), "just now"),
            (ago(0, 2 * DAY), "2 days ago"),
            (expiry(1, 0), "in 1 s"),
            (expiry(0, 0), "expired"),
            (countdown(247_000, 0), "4:07"),
            (countdown(1, 0), "1 s"),
            (countdown(0, 5000), "0 s"),
            (duration(0.084), "0.08 ms"),
            (duration(250.7), "250 ms"),
            (duration(61_250.0), "61.2 s"),
        ];
        for (shown, expected) in cases {
            assert_eq!(shown, expected);
        }
    }

    #[test]
    fn unseen_characters_are_spelled_out() {
        assert_eq!(reveal("rm \u{202e}txt.å\n\u{1b}"), "rm \\u{202e}txt.å\n\\u{1b}");
    }
}
