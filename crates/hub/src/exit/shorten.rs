//! Makes a JSON value smaller while keeping its shape: arrays lose their last items, strings their
//! ends, and objects keep every key.

use somahub_wire::{Json, Kind};

const STRING_MARKER: &str = "…[cut]";
/// Shorter strings are likely to be ids, dates or names, which are worthless in part.
const SHORTEST_CUT: usize = 64;

/// The result is about `budget` characters long, or longer where the shape leaves no choice.
///
/// Recursion follows the value's nesting, which the caller must have bounded.
pub(super) fn shorten(value: &Json, budget: usize) -> Json {
    if length(value) <= budget {
        return value.clone();
    }
    let shortened = match value.kind() {
        Kind::String => shorten_string(value, budget),
        Kind::Array => shorten_array(value, budget),
        Kind::Object => shorten_object(value, budget),
        Kind::Null | Kind::Bool | Kind::Number => None,
    };
    shortened.unwrap_or_else(|| value.clone())
}

/// In characters of JSON text.
pub(super) fn length(value: &Json) -> usize {
    value.text().chars().count()
}

fn shorten_string(value: &Json, budget: usize) -> Option<Json> {
    let mut room = budget.max(SHORTEST_CUT) - STRING_MARKER.chars().count() - 2;
    let fits = |character: &char| {
        let written = match character {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            '\0'..' ' => 6,
            _ => 1,
        };
        room.checked_sub(written).map(|left| room = left).is_some()
    };
    let whole = value.string()?;
    let head: String = whole.chars().take_while(fits).collect();
    Some(if whole.len() - head.len() <= STRING_MARKER.len() {
        (*whole).into()
    } else {
        (head + STRING_MARKER).into()
    })
}

fn shorten_array(value: &Json, budget: usize) -> Option<Json> {
    let mut room = budget.saturating_sub(1);
    let fits = |item: &Json| room.checked_sub(length(item) + 1).map(|left| room = left).is_some();
    let mut fitting = value.each_item()?.take_while(fits).peekable();
    if fitting.peek().is_some() {
        return Some(Json::array(fitting));
    }
    let first = value.each_item()?.next();
    Some(Json::array(first.map(|first| shorten(&first, budget.saturating_sub(2)))))
}

/// Small members stay whole, and the large ones share what is left equally.
fn shorten_object(value: &Json, budget: usize) -> Option<Json> {
    let mut object = value.object()?;
    let keys: usize = object.iter().map(|(key, _)| length(&key.into()) + 2).sum();
    let mut room = budget.saturating_sub(keys + 1);
    let mut members: Vec<&mut Json> = object.iter_mut().map(|(_, member)| member).collect();
    members.sort_by_cached_key(|member| length(member));
    let count = members.len();
    for (done, member) in members.into_iter().enumerate() {
        *member = shorten(member, room / (count - done));
        room = room.saturating_sub(length(member));
    }
    Some(object.into())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn small_members_survive_and_large_ones_share_the_rest() {
        let rows: Value = (0..1000).map(|id| json!({"id": id})).collect();
        let value = json!({"rows": rows, "total": 1000, "log": "line\n".repeat(1000)}).into();

        let short = shorten(&value, 400);

        assert!((350..=400).contains(&length(&short)), "{short}");
        let short: Value = short.decode().unwrap();
        assert_eq!((&short["total"], &short["rows"][3]), (&json!(1000), &json!({"id": 3})));
        assert!(short["log"].as_str().unwrap().ends_with(STRING_MARKER));
    }
}
