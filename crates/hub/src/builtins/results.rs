//! `read_result`: the rest of a result that was cut.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use somahub_kit::{Content, Context, Error, Result, Tool};

use super::views::caller;
use crate::exit::{KeptResults, READ_RESULT};

const PAGE: usize = 20_000;

pub(super) fn tool(kept: Arc<KeptResults>) -> Tool {
    let description = "Reads a page of a result that was truncated. It is kept for 15 minutes.";
    Tool::with_state(READ_RESULT, description, kept, read_result).read_only().open_world(false)
}

#[derive(Deserialize, JsonSchema)]
struct ReadResult {
    /// From the note that ended the truncated result.
    id: String,
    /// How many characters to skip.
    offset: Option<usize>,
    /// How many characters to read. By default 20,000.
    #[schemars(range(min = 1, max = 100_000))]
    limit: Option<usize>,
}

async fn read_result(
    kept: Arc<KeptResults>,
    page: ReadResult,
    context: Context,
) -> Result<Vec<Content>> {
    let text = kept.get(&caller(&context)?.party(), &page.id).ok_or_else(|| {
        Error::not_found("no result is kept under that id")
            .suggest("It may have expired. Call the tool again.")
    })?;

    let total = text.chars().count();
    let start = page.offset.unwrap_or(0).min(total);
    let end = start.saturating_add(page.limit.unwrap_or(PAGE)).min(total);
    let next =
        if end < total { format!("Go on with offset {end}.") } else { "That is the end.".into() };
    Ok(vec![
        Content::text(text.chars().skip(start).take(end - start).collect::<String>()),
        Content::text(format!("[Characters {start} to {end} of {total}. {next}]")),
    ])
}
