//! `file_patch`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use similar::TextDiff;
use somahub_kit::{Context, Error, Reply, Result};

use super::{
    matching,
    read::{MAX_FILE, load},
    write::{CHANGING, replace},
};
use crate::{reply, start_of_line, workspace::Workspace};

const MAX_DIFF: usize = 8000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Patch {
    path: String,
    #[schemars(length(min = 1))]
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

pub(super) fn run(workspace: &Workspace, patch: Patch, _: &Context) -> Result<Reply> {
    let Patch { path, old_string, new_string, replace_all } = patch;
    if old_string == new_string {
        return Err(Error::invalid("old_string and new_string are the same"));
    }
    let (place, changing) = (workspace.resolve(&path)?, CHANGING.lock());
    let refuse = |problem: &str| place.blame(Error::invalid(problem));
    let before =
        String::from_utf8(load(&place, MAX_FILE)?).map_err(|_| refuse("it is not UTF-8 text"))?;
    let (strategy, edits) = matching::find(&before, &old_string, &new_string).ok_or_else(|| {
        refuse("old_string is not in it").suggest("Read the file again, and copy the text exactly.")
    })?;
    if edits.len() > 1 && !replace_all {
        return Err(refuse(&format!("old_string occurs {} times", edits.len()))
            .suggest("Add the lines around it until it is unique, or set replace_all."));
    }

    let (mut after, mut copied, mut replacements) = (String::new(), 0, 0);
    for (range, new) in &edits {
        if let Some(between) = before.get(copied..range.start) {
            after.extend([between, new]);
            (copied, replacements) = (range.end, replacements + 1);
        }
        if after.len() > MAX_FILE {
            return Err(refuse(&format!("it would be over the limit of {} MiB", MAX_FILE >> 20)));
        }
    }
    let line_at_end_of = |text: &str| text.matches('\n').count() + 1;
    let from = line_at_end_of(&before[..edits[0].0.start]);
    let to = line_at_end_of(after.strip_suffix('\n').unwrap_or(&after)).max(from);
    after.push_str(&before[copied..]);
    replace(&place, &after).map_err(|error| place.blame(error))?;
    drop(changing);

    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&before, &after);
    let diff = diff.unified_diff().context_radius(2).to_string();
    reply(json!({
        "path": place.path().to_string_lossy(),
        "replacements": replacements,
        "bytes": after.len(),
        "strategy": strategy,
        "lines": {"from": from, "to": to},
        "diff": start_of_line(&diff, MAX_DIFF),
        "note": (strategy != "exact").then_some("old_string did not match exactly, so check the diff"),
    }))
}
