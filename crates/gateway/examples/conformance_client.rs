//! The gateway as the client under test of the MCP conformance suite; see `conformance/run-client`.
//!
//! It stands in for the agent, which calls what is listed, and for the person, who agrees to all.

use std::{env, error::Error, sync::Arc};

use serde_json::{Map, Value, json};
use somahub_gateway::{
    Credentials, Hook, Relay, Settings, State, Target, Upstream,
    auth::{Callback, Login, LoginSettings, MemoryVault, Turns},
};
use somahub_kit::provider::{
    Answer, BoxFuture, Fault, Identity, Notice, Peer, Provider as _, Question, Request,
};
use somahub_wire::{Json, Method, Object, Version};

type Result<T, E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;

/// The person gives up after this many.
const MAX_LOGINS: usize = 3;
/// Never visited: the code is read from the redirect.
const REDIRECT_URI: &str = "http://127.0.0.1/oauth/callback";
/// The client id that the suite expects where it supports metadata documents. It is never fetched.
const METADATA_DOCUMENT: &str = "https://conformance-test.local/client-metadata.json";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let url = env::args().next_back().ok_or("no URL was given")?;
    let scenario = env::var("MCP_CONFORMANCE_SCENARIO")?;
    let context = env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or_else(|_| "{}".into());
    let context: Value = serde_json::from_str(&context)?;
    let text = |key: &str| context[key].as_str().map(String::from);
    let document = (scenario == "auth/basic-cimd").then(|| METADATA_DOCUMENT.into());
    let client = LoginSettings {
        client_id: text("client_id").or(document),
        client_secret: text("client_secret"),
        client_credentials: scenario.starts_with("auth/client-credentials"),
        ..LoginSettings::default()
    };
    let login = Login::new(&url, client, MemoryVault::default(), Turns::default())?;

    let mut settings = Settings::new("suite", Target::url(url));
    settings.credentials = Some(Hook(Arc::new(login.clone()) as Arc<dyn Credentials>));
    settings.relay = Relay { sampling: true, roots: true };
    // The older scenarios answer any method, `server/discover` too, and judge each request they get.
    let version = Version::parse(&env::var("MCP_CONFORMANCE_PROTOCOL_VERSION")?);
    settings.protocol = version.filter(|version| *version != Version::LATEST);
    let upstream = Upstream::start(settings, None);
    upstream.health().wait_for(|health| !health.first_attempt).await?;

    let mut outcome = use_server(&upstream, &context).await;
    for _ in 0..MAX_LOGINS {
        let needs_login = upstream.health().borrow().state == State::NeedsAuth;
        let is_refused = matches!(&outcome, Err(Fault::Failure(f)) if f.reason == "needs-auth");
        if !needs_login && !is_refused {
            break;
        }
        log_in(&login).await?;
        upstream.reconnect().await;
        outcome = use_server(&upstream, &context).await;
    }
    upstream.retire().await;
    outcome.map_err(|fault| format!("{fault:?}").into())
}

async fn log_in(login: &Login) -> Result<()> {
    let attempt = login.begin(REDIRECT_URI).await?;
    let browser = somahub_kit::http_client().no_proxy().redirect(reqwest::redirect::Policy::none());
    let page = browser.build()?.get(attempt.url()).send().await?;
    let back = page.headers().get("location").ok_or("there is no redirect")?.to_str()?;
    let (_, query) = back.split_once('?').ok_or("the redirect has no query")?;
    Ok(attempt.finish(&Callback(query)).await?)
}

async fn use_server(upstream: &Upstream, context: &Value) -> Result<(), Fault> {
    let send = async |method: Method, params: Value| send(upstream, method, params).await;
    let tools = send(Method::ListTools, json!({})).await?;
    let every_tool = items(&tools["tools"]).map(
        |tool| json!({"name": tool["name"], "arguments": required_arguments(&tool["inputSchema"])}),
    );
    let calls = context["toolCalls"].as_array().cloned().unwrap_or_else(|| every_tool.collect());
    for call in calls {
        send(Method::CallTool, call).await?;
    }
    let catalogue = upstream.catalogue().borrow().clone().unwrap_or_default();
    let others = [
        ("resources", Method::ListResources, Method::ReadResource, "uri"),
        ("prompts", Method::ListPrompts, Method::GetPrompt, "name"),
    ];
    for (kind, list, get, key) in others.into_iter().filter(|(kind, ..)| catalogue.offers(kind)) {
        for item in items(&send(list, json!({})).await?[kind]) {
            send(get.clone(), json!({key: item[key]})).await?;
        }
    }
    Ok(())
}

/// Sends the request again, with the answers, for as long as the server asks for input.
async fn send(upstream: &Upstream, method: Method, params: Value) -> Result<Value, Fault> {
    let mut round = params.clone();
    loop {
        let caller = Arc::new(Identity::new("suite"));
        let mut request = Request::new(method.clone(), object(&round), caller);
        request.peer = Arc::new(Person);
        request.envelope.client.capabilities =
            Json::literal(r#"{"elicitation":{"form":{}},"sampling":{},"roots":{}}"#);
        let answer = upstream.serve(request).await?;
        let wants_input = matches!(answer, Answer::InputRequired(_));
        let result: Value = answer.into_payload().into_object().decode().unwrap_or_default();
        if !wants_input {
            return Ok(result);
        }
        round = params.clone();
        let answers = members(&result["inputRequests"])
            .map(|(key, question)| (key.clone(), accept(&question["params"])));
        round["inputResponses"] = Value::Object(answers.collect());
        if let Some(state) = result.get("requestState") {
            round["requestState"] = state.clone();
        }
    }
}

/// A form, filled with its defaults.
fn accept(form: &Value) -> Value {
    let fields = members(&form["requestedSchema"]["properties"]);
    let value = |field: &Value| field.get("default").cloned().unwrap_or_else(|| example(field));
    let content: Map<_, _> = fields.map(|(name, field)| (name.clone(), value(field))).collect();
    json!({"action": "accept", "content": content})
}

fn required_arguments(schema: &Value) -> Map<String, Value> {
    let required = items(&schema["required"]).filter_map(Value::as_str);
    required.map(|name| (name.into(), example(&schema["properties"][name]))).collect()
}

fn example(schema: &Value) -> Value {
    match schema["type"].as_str() {
        Some("number" | "integer") => json!(1),
        Some("boolean") => json!(true),
        _ => json!("example"),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn object(value: &Value) -> Object {
    Object::encode(value).unwrap_or_default()
}

struct Person;

impl Peer for Person {
    fn notify(&self, _: Notice) {}

    fn ask(&self, question: Question) -> BoxFuture<'_, Result<Object, Fault>> {
        let answer = accept(&question.params.decode().unwrap_or_default());
        Box::pin(async move { Ok(object(&answer)) })
    }
}
