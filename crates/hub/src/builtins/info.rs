//! `info`: which hub this is, and how much of it the caller can see.

use somahub_kit::{
    Context, NoArgs, Reply, Result, Tool,
    report::{BuildInfo, Counts, Info, RuntimeInfo},
};
use somahub_wire::Method;

use super::views::Views;
use crate::resources::merged_list;

pub(super) fn tool(views: &Views) -> Tool {
    let description =
        "Gives this hub's version, and how many tools, resources and prompts you have.";
    Tool::with_state("info", description, views.clone(), info).read_only().open_world(false)
}

async fn info(views: Views, _: NoArgs, context: Context) -> Result<Reply> {
    let view = views.of(&context)?;
    let count = async |method| merged_list(&view, context.request(), method).await.len();
    let (resources, prompts) =
        tokio::join!(count(Method::ListResources), count(Method::ListPrompts));
    Reply::json(&Info {
        name: crate::NAME.into(),
        version: crate::VERSION.into(),
        build: BuildInfo::from_env(),
        runtime: RuntimeInfo::current(),
        capabilities: Counts { tools: view.tools().count(), resources, prompts },
    })
}
