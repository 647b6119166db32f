//! The library as its users see it.

mod app;
mod feedback;
mod limits;
mod redact;
mod server;
mod telemetry;
mod tls;

use std::sync::Arc;

use axum::{Json, Router};
use http::{HeaderMap, StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::{Value, json};
use somahub_kit::{
    net,
    provider::{Answer, Failure, Fault, Identity, Provider, Request},
    wire::Object,
};
use tokio::net::TcpListener;

fn request(method: &str, params: Value) -> Request {
    let params = Object::encode(&params).expect("parameters are an object");
    Request::new(method.into(), params, Arc::new(Identity::new("tester")))
}

fn result_of(answer: Answer) -> Value {
    json!(answer.into_payload().into_object())
}

async fn ask(provider: &impl Provider, method: &str, params: Value) -> Result<Value, Fault> {
    provider.serve(request(method, params)).await.map(result_of)
}

async fn call(provider: &impl Provider, tool: &str, arguments: Value) -> Result<Value, Fault> {
    ask(provider, "tools/call", json!({"name": tool, "arguments": arguments})).await
}

/// Requests that a server of the test's own has had: path, headers and JSON body.
type Received = Arc<Mutex<Vec<(String, HeaderMap, Value)>>>;

/// Answers every POST with `status` and `answer`. Returns its URL.
async fn receiver(status: StatusCode, answer: Value) -> (String, Received) {
    let received = Received::default();
    let log = received.clone();
    let router = Router::new().fallback(async move |uri: Uri, headers, Json(body)| {
        log.lock().push((uri.path().to_owned(), headers, body));
        (status, Json(answer))
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
    let url = format!("http://{}", listener.local_addr().expect("a bound socket"));
    tokio::spawn(net::serve(listener, None, router, std::future::pending()));
    (url, received)
}

#[track_caller]
fn failure(outcome: Result<Value, Fault>) -> Failure {
    match outcome {
        Err(Fault::Failure(failure)) => failure,
        other => panic!("expected a failure, got {other:?}"),
    }
}
