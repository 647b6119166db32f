//! The operator's operations.

mod activity;
mod adding;
mod agents;
mod gates;
mod grid;
mod home;
mod http;
mod inbox;
mod servers;
mod succession;
mod toggles;

use std::{fmt::Debug, fs};

use serde_json::{Value, json};
use somahub_api::{ActivityFilter, ActivityKind, ApiError, ErrorKind, Switch, Toggle};
use somahub_testkit::Mock;

use crate::support::{TestHub, mock};

const READ: &str = "mcp__wiki__read";
const EDIT: &str = "mcp__wiki__edit";

impl TestHub {
    /// A hub with the connected server `wiki`, whose tools are `read` and `edit`.
    async fn with_wiki(agents: &[(&str, &str)]) -> (Self, Mock) {
        let wiki = wiki().await;
        (Self::start(json!({"wiki": wiki.config()}), agents).await.connected(&["wiki"]).await, wiki)
    }

    fn file(&self, path: &str) -> String {
        fs::read_to_string(self.home.path().join(path)).unwrap()
    }

    /// Who made which change, oldest first.
    async fn changes(&self) -> Vec<String> {
        let changes =
            ActivityFilter { kind: Some(ActivityKind::Changes), ..ActivityFilter::default() };
        let rows = self.admin().activity(changes).await.unwrap().rows;
        rows.iter().rev().map(|row| format!("{} {}", row.agent, row.tool)).collect()
    }
}

async fn wiki() -> Mock {
    let wiki = mock().await;
    wiki.set_capabilities(json!({"tools": {"listChanged": true}}));
    wiki.set_tools(vec![
        tool("read", json!({"readOnlyHint": true})),
        tool("edit", json!({"destructiveHint": true})),
    ]);
    wiki
}

fn tool(name: &str, annotations: Value) -> Value {
    let schema =
        json!({"type": "object", "properties": {"page": {"type": "string"}}, "required": ["page"]});
    json!({"name": name, "description": format!("Can {name} a page"), "inputSchema": schema, "annotations": annotations})
}

fn to(switch: Switch, names: &[&str]) -> Toggle {
    Toggle::to(switch, names.iter().map(ToString::to_string).collect())
}

#[track_caller]
fn assert_refused<T: Debug>(outcome: Result<T, ApiError>, kind: ErrorKind, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(
        error.kind == kind && error.message.contains(cause),
        "expected {kind:?} with `{cause}`, got {error:?}"
    );
}
