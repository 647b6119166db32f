//! Holds a tool's result to `maxResultChars`. Images and audio are not counted.
//!
//! Text and structured content each get the whole allowance, since they usually say the same.

use somahub_kit::provider::{ErrorCategory, Failure};
use somahub_wire::{Json, Object};

use super::{
    content::{STRUCTURED, conforms, text_block, text_of},
    shorten::{length, shorten},
};
use crate::snapshot::Tool;

/// An opened block takes many times the memory of the shortest that can be written.
const MAX_BLOCKS: usize = 100_000;

/// `keep` is given the whole text of a result that gets cut, and may return a sentence that tells
/// the agent how to read it.
pub(super) fn apply(
    result: &mut Object,
    limit: usize,
    tool: &Tool,
    keep: impl Fn(String) -> Option<String>,
) -> Result<(), Failure> {
    // A character takes at least a byte, so nearly every result passes unopened.
    let long = |key| result.get(key).filter(|member| member.as_bytes().len() > limit);
    let structured = long(STRUCTURED).filter(|value| length(value) > limit).cloned();
    if structured.is_none() && long("content").is_none() {
        return Ok(());
    }
    let blocks = result.get("content").and_then(Json::each_item).into_iter().flatten();
    let (mut blocks, mut markers) = (blocks.take(MAX_BLOCKS + 1).collect::<Vec<_>>(), Vec::new());
    if blocks.len() > MAX_BLOCKS {
        blocks.pop();
        markers.push(format!("[Truncated: the content is over the limit of {MAX_BLOCKS} blocks.]"));
    }
    let hint = |whole| keep(whole).map(|hint| format!(" {hint}")).unwrap_or_default();

    if let Some(whole) = cut_text(&mut blocks, limit) {
        let total = whole.chars().count();
        markers
            .push(format!("[Truncated: {limit} of {total} characters are shown.{}]", hint(whole)));
    }
    if let Some(whole) = structured {
        let (total, hint) = (length(&whole), hint(whole.to_string()));
        match (fit(&whole, limit), tool.members().get("outputSchema")) {
            (Some(short), _) if conforms(&short, tool) => {
                result.set(STRUCTURED, short);
            }
            (_, None) => _ = result.remove(STRUCTURED),
            (_, Some(_)) => return Err(too_large(total, limit, &hint)),
        }
        markers.push(format!("[Truncated: the structured content had {total} characters.{hint}]"));
    }
    if !markers.is_empty() {
        blocks.push(text_block(&markers.join("\n")));
        result.set("content", Json::array(blocks));
    }
    Ok(())
}

/// Drops text past `limit` characters, and returns all of the text if there was any to drop.
fn cut_text(blocks: &mut Vec<Json>, limit: usize) -> Option<String> {
    let texts: Vec<Option<String>> = blocks.iter().map(text_of).collect();
    if texts.iter().flatten().map(|text| text.chars().count()).sum::<usize>() <= limit {
        return None;
    }
    let (mut room, mut each_text) = (limit, texts.iter());
    blocks.retain_mut(|block| {
        let Some(Some(text)) = each_text.next() else { return true };
        let head: String = text.chars().take(room).collect();
        room -= head.chars().count();
        if head.len() < text.len() {
            *block = with_text(block, &head);
        }
        !head.is_empty()
    });
    Some(texts.into_iter().flatten().collect::<Vec<_>>().join("\n"))
}

fn with_text(block: &Json, text: &str) -> Json {
    let block = block.object().unwrap_or_default();
    match block.object("resource") {
        Some(resource) => block.with("resource", resource.with("text", text)).into(),
        None => block.with("text", text).into(),
    }
}

fn fit(whole: &Json, limit: usize) -> Option<Json> {
    let short = (!whole.nests_too_deeply()).then(|| shorten(whole, limit))?;
    (length(&short) <= limit).then_some(short)
}

fn too_large(total: usize, limit: usize, hint: &str) -> Failure {
    let message = format!(
        "The call succeeded, but its result of {total} characters is over the limit of {limit}, \
         and cannot be shortened without breaking the tool's output schema.{hint}"
    );
    Failure::new(ErrorCategory::Validation, "result-too-large", message)
        .suggest("Do not repeat a call that changes something. Otherwise, ask for less at once.")
}
