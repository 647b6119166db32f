//! An agent: rmcp's client, which shares no code with the hub's protocol layer.

use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{
        CallToolRequestParams, ClientConfig, ElicitRequestParams, ElicitResult, ProtocolVersion,
        ResourceUpdatedNotificationParam,
    },
    service::{
        ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext, RunningService,
    },
    transport::{
        IntoTransport, StreamableHttpClientTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::{Value, from_value, json};
use somahub_wire::Era;
use tokio::{
    process::{Child, Command},
    sync::Notify,
};

use super::{http, in_time};

pub(crate) const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];

pub(crate) struct Agent {
    service: RunningService<RoleClient, Handler>,
    _bridge: Option<Child>,
}

/// Says yes to every question, and notes changes.
#[derive(Default)]
struct Handler {
    tools_changed: Notify,
    resource_updated: Notify,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.capabilities = from_value(json!({"elicitation": {"form": {}}})).unwrap();
        info
    }

    async fn create_elicitation(
        &self,
        _: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        Ok(from_value(json!({"action": "accept", "content": {"word": "gladly"}})).unwrap())
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }

    async fn on_resource_updated(
        &self,
        _: ResourceUpdatedNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        self.resource_updated.notify_one();
    }
}

impl Agent {
    pub(crate) async fn over_http(url: &str, token: &str, era: Era) -> Self {
        let config = StreamableHttpClientTransportConfig::with_uri(url).auth_header(token);
        let transport = StreamableHttpClientTransport::with_client(http().build().unwrap(), config);
        Self { service: connect(transport, era).await, _bridge: None }
    }

    pub(crate) async fn over_stdio(command: &mut Command, era: Era) -> Self {
        let mut bridge = command.spawn().unwrap();
        let pipes = (bridge.stdout.take().unwrap(), bridge.stdin.take().unwrap());
        Self { service: connect(pipes, era).await, _bridge: Some(bridge) }
    }

    pub(crate) async fn tools(&self) -> Vec<String> {
        let tools = in_time("a list", self.service.list_all_tools()).await.unwrap();
        tools.into_iter().map(|tool| tool.name.into_owned()).collect()
    }

    pub(crate) async fn has_tool(&self, name: &str) -> bool {
        self.tools().await.iter().any(|tool| tool == name)
    }

    pub(crate) async fn hears_of_changed_tools(&self) {
        in_time("a notification", self.service.service().tools_changed.notified()).await;
    }

    /// In the legacy era.
    pub(crate) async fn subscribe(&self, uri: &str) {
        let request = json!({"method": "resources/subscribe", "params": {"uri": uri}});
        in_time(uri, self.service.send_request(from_value(request).unwrap())).await.unwrap();
    }

    pub(crate) async fn hears_of_an_update(&self) {
        in_time("an update", self.service.service().resource_updated.notified()).await;
    }

    /// The result, or the text of an error of either kind.
    pub(crate) async fn call(&self, tool: &str, arguments: Value) -> Result<Value, String> {
        let call = CallToolRequestParams::new(tool.to_owned());
        let call = self.service.call_tool(call.with_arguments(from_value(arguments).unwrap()));
        let result = json!(in_time(tool, call).await.map_err(|error| error.to_string())?);
        if result["isError"] == true { Err(result.to_string()) } else { Ok(result) }
    }

    /// Starts a call, and cancels it once `moment` has come.
    pub(crate) async fn cancel_when(&self, tool: &str, arguments: Value, moment: impl Future) {
        let call =
            json!({"method": "tools/call", "params": {"name": tool, "arguments": arguments}});
        let call =
            self.service.send_cancellable_request(from_value(call).unwrap(), Default::default());
        let call = call.await.unwrap();
        moment.await;
        call.cancel(None).await.unwrap();
    }

    pub(crate) async fn assert_echoes(&self, tool: &str) {
        let result = self.call(tool, json!({"word": "hello"})).await.unwrap();
        assert_eq!(result["structuredContent"], json!({"word": "hello"}));
    }
}

async fn connect<E, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
    era: Era,
) -> RunningService<RoleClient, Handler>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let lifecycle = match era {
        Era::Legacy => ClientLifecycleMode::Initialize,
        Era::Modern => {
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] }
        }
    };
    let handshake = Handler::default().serve_with_lifecycle(transport, lifecycle);
    in_time("the handshake", handshake).await.unwrap()
}
