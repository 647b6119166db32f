//! `find_tools` and `call_tool`, which stand in for the list of an agent with `toolSearch`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use somahub_kit::{Content, Context, Error, Reply, Result, Tool};
use somahub_wire::{Json, Object};

use super::views::Views;
use crate::{call::CALL_TOOL, search::ToolSearch, snapshot};

pub(super) fn tools(views: &Views, search: Arc<ToolSearch>) -> [Tool; 2] {
    let find = "Searches all the tools that you can use. Do this before saying that you cannot do something.";
    let call = "Calls a tool that find_tools returned, with arguments that fit its inputSchema.";
    [
        Tool::with_state("find_tools", find, (views.clone(), search), find_tools)
            .read_only()
            .open_world(false),
        Tool::new(CALL_TOOL, call, refuse_nested_call),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct FindTools {
    /// What you want to do, in a few words, or a tool's name.
    #[schemars(length(min = 1, max = 4000))]
    query: String,
    /// How many tools to return. By default 5.
    #[schemars(range(min = 1, max = 50))]
    limit: Option<usize>,
}

async fn find_tools(
    (views, search): (Views, Arc<ToolSearch>),
    find: FindTools,
    context: Context,
) -> Result<Reply> {
    let view = views.of(&context)?;
    let found = search.find(&view, &find.query, find.limit.unwrap_or(5)).await;
    let entry = |tool: &snapshot::Tool| {
        let mut members = tool.members();
        members.retain(|key, _| matches!(key, "name" | "description" | "inputSchema"));
        members.to_json()
    };
    let found = Object::new().with("tools", Json::array(found.into_iter().map(entry))).to_json();
    Ok(Reply::new([Content::text(found.text())]).structured(found))
}

#[derive(Deserialize, JsonSchema)]
struct CallTool {
    name: String,
    #[expect(dead_code, reason = "only its schema is needed")]
    arguments: Option<Map<String, Value>>,
}

async fn refuse_nested_call(call: CallTool, _: Context) -> Result<String> {
    Err(Error::invalid(format!("`{}` cannot be called this way", call.name))
        .suggest("Give call_tool one `name` from find_tools, and its `arguments` as an object."))
}
