//! Each toolset, called as the hub calls it.

mod builder;
mod exec;
mod file;
mod skills;
mod time;
mod web;

use std::{fs, path::PathBuf, sync::Arc};

use serde_json::{Value, json};
use somahub_kit::{
    provider::{Failure, Fault, Identity, Provider, Request},
    wire::Object,
};
use somahub_toolsets::{Toolset, Workspaces};
use tempfile::TempDir;

const AGENT: &str = "ada";

async fn ask_as(
    agent: &str,
    toolset: &Toolset,
    method: &str,
    params: Value,
) -> Result<Value, Failure> {
    let params = Object::encode(&params).expect("parameters are an object");
    let request = Request::new(method.into(), params, Arc::new(Identity::new(agent)));
    match toolset.server.serve(request).await {
        Ok(answer) => Ok(json!(answer.into_payload().into_object())),
        Err(Fault::Failure(failure)) => Err(failure),
        Err(Fault::Rpc(error)) => panic!("{error}"),
    }
}

/// The JSON in the result's first block, or that block itself if it holds none.
async fn call_as(
    agent: &str,
    toolset: &Toolset,
    tool: &str,
    arguments: Value,
) -> Result<Value, Failure> {
    let params = json!({"name": tool, "arguments": arguments});
    let block = ask_as(agent, toolset, "tools/call", params).await?["content"][0].take();
    Ok(block["text"].as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(block))
}

async fn call(toolset: &Toolset, tool: &str, arguments: Value) -> Value {
    call_as(AGENT, toolset, tool, arguments).await.unwrap_or_else(|failure| panic!("{failure}"))
}

async fn refusal(toolset: &Toolset, tool: &str, arguments: Value) -> String {
    call_as(AGENT, toolset, tool, arguments).await.expect_err("a refusal").message
}

/// A folder with `work`, `home/admin.token` and `outside.txt` in it.
struct Disk {
    folder: TempDir,
    workspace: &'static str,
}

impl Disk {
    fn with_workspace(workspace: &'static str) -> Arc<Self> {
        let disk = Self { folder: tempfile::tempdir().expect("a folder"), workspace };
        disk.put("home/admin.token", "marker");
        disk.put("outside.txt", "marker");
        fs::create_dir(disk.path("work")).expect("a folder");
        Arc::new(disk)
    }

    fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().expect("a parent")).expect("a folder");
        fs::write(path, content).expect("a file");
    }

    fn get(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).expect("a text file")
    }
}

impl Workspaces for Disk {
    fn workspace(&self, agent: &str) -> Option<PathBuf> {
        (agent == AGENT).then(|| self.path(self.workspace))
    }

    fn forbidden(&self) -> Vec<PathBuf> {
        vec![self.path("home"), self.path("logins/now"), self.path("logins/later")]
    }
}
