//! `file_read`.

use std::{fmt::Write as _, io::Read as _};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use somahub_kit::{Content, Contents, Context, Error, Reply, Result};
use url::Url;

use crate::{
    reply, start_of_line,
    workspace::{Place, Workspace},
};

const MIB: usize = 1 << 20;
pub(super) const MAX_FILE: usize = 32 * MIB;
/// What models take in one image or document.
const MAX_MEDIA: usize = 5 * MIB;
const MAX_LINE: usize = 2000;
const MAX_CONTENT: usize = 200_000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Read {
    path: String,
    /// How many lines to skip.
    offset: Option<usize>,
    /// The most lines to return. By default 2000.
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

pub(super) fn run(
    workspace: &Workspace,
    Read { path, offset, limit }: Read,
    _: &Context,
) -> Result<Reply> {
    let place = workspace.resolve(&path)?;
    match mime_guess::from_path(place.path()).first_raw() {
        Some(image @ ("image/png" | "image/jpeg" | "image/gif" | "image/webp")) => {
            return Ok(Reply::new([Content::image(load(&place, MAX_MEDIA)?, image)]));
        }
        Some(pdf @ "application/pdf") => {
            let uri = Url::from_file_path(place.path()).map(String::from).unwrap_or_default();
            let document = Contents::blob(&uri, load(&place, MAX_MEDIA)?).mime_type(pdf);
            return Ok(Reply::new([Content::resource(document)]));
        }
        _ => {}
    }

    let bytes = load(&place, MAX_FILE)?;
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        return Err(place.blame(Error::invalid("it is binary, and neither an image nor a PDF")));
    }
    let (lines, offset) = (text.lines().count(), offset.unwrap_or(0));
    if offset > 0 && offset >= lines {
        return Err(
            place.blame(Error::invalid(format!("it has {lines} lines, and offset is {offset}")))
        );
    }
    let (mut content, mut last, mut reason) = (String::new(), offset, None);
    for line in text.lines().skip(offset) {
        if last - offset == limit.unwrap_or(2000) || content.len() > MAX_CONTENT {
            reason = Some(if content.len() > MAX_CONTENT { "size limit" } else { "line limit" });
            break;
        }
        let (shown, separator) =
            (start_of_line(line, MAX_LINE), if last > offset { "\n" } else { "" });
        last += 1;
        write!(content, "{separator}{last}: {shown}")?;
        if shown.len() < line.len() {
            content.push_str(" [line cut]");
            reason = Some("long lines");
        }
    }
    let first = (offset + 1).min(last);
    reply(json!({
        "path": place.path().to_string_lossy(),
        "workspace_relative": place.relative().to_string_lossy(),
        "bytes": bytes.len(),
        "lines": lines,
        "range": {"from": first, "to": last},
        "truncated": reason.is_some(),
        "truncated_reason": reason,
        "next_offset": (last < lines).then_some(last),
        "summary": format!("lines {first} to {last} of {lines}"),
        "content": content,
    }))
}

pub(super) fn load(place: &Place, max: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = place.open().and_then(|file| file.take(max as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| place.blame(error))? > max {
        return Err(
            place.blame(Error::invalid(format!("it is over the limit of {} MiB", max / MIB)))
        );
    }
    Ok(bytes)
}
