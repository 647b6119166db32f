//! What a call gave: its text, and whatever else is among its content.

use leptos::either::EitherOf3;
use leptos::html;
use leptos::prelude::*;
use serde::Deserialize;
use somahub_api::Played;

use crate::format;
use crate::widgets::{Fold, Icon, Shape, Tag, Tone, Verbatim};

#[derive(Default, Deserialize)]
#[serde(default)]
struct CallResult {
    content: Vec<Block>,
}

/// The members of MCP's content blocks, and of a resource in one, that carry bytes.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Block {
    mime_type: String,
    #[serde(alias = "blob")]
    data: Option<String>,
    uri: String,
    resource: Option<Box<Block>>,
}

#[component]
pub(super) fn PlayResult(played: Played) -> impl IntoView {
    let Played { is_error, text, raw, duration_ms, .. } = played;
    let element = NodeRef::<html::Div>::new();
    element.on_load(|result| result.scroll_into_view());
    let (tone, outcome) = if is_error { (Tone::Bad, "error") } else { (Tone::Good, "ok") };
    let blocks = serde_json::from_str::<CallResult>(raw.as_str()).unwrap_or_default().content;
    view! {
        <div node_ref=element class="stack result">
            <div class="chips">
                <h3 class="eyebrow">"Result"</h3>
                <Tag tone text=outcome />
                <span class="muted">{format::duration(duration_ms)}</span>
            </div>
            {(!text.is_empty()).then(|| view! { <Verbatim text /> })}
            {blocks.into_iter().map(|block| view! { <Attachment block /> }).collect_view()}
            <Fold summary="As the agent gets it"><Verbatim text=raw.as_str().to_owned() /></Fold>
        </div>
    }
}

#[component]
fn Attachment(block: Block) -> impl IntoView {
    let Block { mime_type, data, uri, .. } = match block.resource {
        Some(resource) => *resource,
        None => block,
    };
    data.map(|data| {
        let inline = || format!("data:{mime_type};base64,{data}");
        match mime_type.split('/').next() {
            Some("image") => EitherOf3::A(view! { <img alt="An image in the result" src=inline() /> }),
            Some("audio") => EitherOf3::B(view! {
                <audio controls aria-label="Audio in the result" src=inline()></audio>
            }),
            // Never under the type that the server gave, which could be that of a page with a script.
            _ => {
                let name = uri.rsplit('/').find(|part| !part.is_empty()).unwrap_or("result").to_owned();
                EitherOf3::C(view! {
                    <a
                        class="button attachment"
                        download=name.clone()
                        href=format!("data:application/octet-stream;base64,{data}")
                    >
                        <Icon shape=Shape::DOWNLOAD />
                        <span class="one-line">{format::reveal(&format!("{name} ({mime_type})"))}</span>
                    </a>
                })
            }
        }
    })
}
