//! A real hub in a temporary home, and agents that talk to it through the provider seam.

use std::{fs, sync::Arc};

use serde_json::{Value, json};
use somahub_admin::AdminService;
use somahub_api::{ActivityFilter, ActivityKind, Admin, NewToken, TokenRole};
use somahub_config::Home;
use somahub_hub::{Hub, Mode};
use somahub_identity::Operator;
use somahub_kit::provider::{Answer, Fault, Identity, Provider as _, Request};
use somahub_testkit::{Era, Mock, Wire};
use somahub_wire::{Method, Object};
use tempfile::TempDir;

pub(crate) struct TestHub {
    pub(crate) hub: Hub,
    pub(crate) service: AdminService,
    pub(crate) home: TempDir,
}

#[derive(Clone)]
pub(crate) struct TestAgent {
    pub(crate) hub: Hub,
    pub(crate) identity: Arc<Identity>,
}

pub(crate) async fn mock() -> Mock {
    Mock::start(Era::Modern, Wire::Json).await
}

/// A mock's config entry with further keys.
pub(crate) fn entry(mock: &Mock, more: Value) -> Value {
    let mut entry = mock.config();
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    entry
}

impl TestHub {
    /// `servers` is the value of `mcp.servers`; `agents` pairs names with their `agent.yaml`.
    pub(crate) async fn start(servers: Value, agents: &[(&str, &str)]) -> Self {
        let files = agents
            .iter()
            .map(|(name, rules)| (format!("agents/{name}/agent.yaml"), rules.to_string()));
        Self::with_files(files.chain([("config.yaml".into(), config(servers))])).await
    }

    pub(crate) async fn with_files(
        files: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Self {
        let home = TempDir::new().unwrap();
        for (path, text) in files {
            write(&home, path.as_ref(), text.as_ref());
        }
        Self::open(home, Mode::Serve).await
    }

    pub(crate) async fn open(home: TempDir, mode: Mode) -> Self {
        let hub = Hub::open(Home::at(home.path()), mode).await.unwrap();
        Self { service: AdminService::new(hub.clone()), hub, home }
    }

    pub(crate) async fn restart(self) -> Self {
        self.hub.shutdown().await;
        Self::open(self.home, Mode::Serve).await
    }

    pub(crate) fn write(&self, path: &str, text: &str) {
        write(&self.home, path, text);
    }

    pub(crate) fn admin(&self) -> Arc<dyn Admin> {
        self.service.for_operator(Operator::owner())
    }

    /// The holder of a new admin token.
    pub(crate) async fn operator(&self, name: &str, role: TokenRole) -> Operator {
        let token = NewToken { role, holder: name.into(), ..NewToken::default() };
        let secret = self.admin().issue_token(token).await.unwrap().secret;
        self.hub.authenticator().operator(&secret, None).unwrap()
    }

    /// Authenticated with a new token of its own.
    pub(crate) async fn agent(&self, name: &str) -> TestAgent {
        let token = NewToken { role: TokenRole::Agent, holder: name.into(), ..NewToken::default() };
        let secret = self.admin().issue_token(token).await.unwrap().secret;
        TestAgent { hub: self.hub.clone(), identity: self.hub.agent_for(&secret, None).unwrap() }
    }

    /// Waits until each of these servers is connected and its tools are in the snapshot.
    pub(crate) async fn connected(self, servers: &[&str]) -> Self {
        for server in servers {
            let admin = self.admin();
            until(server, async || {
                let status = serde_json::to_value(admin.status().await.unwrap()).unwrap();
                let status = &status["servers"][server];
                (status["state"] == "connected" && status["toolCount"] != 0).then_some(())
            })
            .await;
        }
        self
    }

    /// The calls, oldest first, as `audit export` gives them.
    pub(crate) async fn audit(&self) -> Vec<Value> {
        self.exported(ActivityKind::Calls).await
    }

    pub(crate) async fn change_rows(&self) -> Vec<Value> {
        self.exported(ActivityKind::Changes).await
    }

    async fn exported(&self, kind: ActivityKind) -> Vec<Value> {
        let filter = ActivityFilter { kind: Some(kind), ..ActivityFilter::default() };
        let text = self.admin().export_activity(filter).await.unwrap().text;
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) async fn outcomes(&self) -> Vec<String> {
        self.audit().await.iter().map(|row| row["outcome"].as_str().unwrap().into()).collect()
    }
}

impl TestAgent {
    pub(crate) fn scoped(&self, server: &str) -> Self {
        Self { hub: self.hub.clone(), identity: Arc::new(self.identity.scoped(server)) }
    }

    pub(crate) fn request(&self, method: &str, params: Value) -> Request {
        Request::new(Method::from(method), Object::encode(&params).unwrap(), self.identity.clone())
    }

    pub(crate) async fn send(&self, method: &str, params: Value) -> Result<Value, Fault> {
        self.hub.serve(self.request(method, params)).await.map(result_of)
    }

    pub(crate) async fn call(&self, tool: &str, arguments: Value) -> Result<Value, Fault> {
        self.send("tools/call", json!({"name": tool, "arguments": arguments})).await
    }

    /// One member of each item of a list.
    pub(crate) async fn listed(&self, method: &str, member: &str) -> Vec<String> {
        let list = self.send(method, json!({})).await.unwrap();
        let items = list[Method::from(method).list_key().unwrap()].as_array().unwrap();
        items.iter().map(|item| item[member].as_str().unwrap().into()).collect()
    }

    pub(crate) async fn tools(&self) -> Vec<String> {
        self.listed("tools/list", "name").await
    }

    pub(crate) async fn sees(&self, tool: &str) -> bool {
        self.tools().await.iter().any(|name| name == tool)
    }
}

pub(crate) fn config(servers: Value) -> String {
    format!("{:#}\n", json!({"mcp": {"servers": servers}}))
}

pub(crate) fn result_of(answer: Answer) -> Value {
    answer.into_payload().into_object().decode().unwrap()
}

pub(crate) fn text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

/// The code that a failure has in the audit.
pub(crate) fn reason(result: Result<Value, Fault>) -> &'static str {
    match result {
        Err(Fault::Failure(failure)) => failure.reason,
        other => panic!("expected a failure, got {other:?}"),
    }
}

pub(crate) async fn until<T>(what: &str, check: impl AsyncFn() -> Option<T>) -> T {
    for _ in 0..3000 {
        if let Some(found) = check().await {
            return found;
        }
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    panic!("gave up waiting for {what}");
}

fn write(home: &TempDir, path: &str, text: &str) {
    let path = home.path().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}
