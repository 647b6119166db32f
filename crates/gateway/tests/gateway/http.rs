//! The ways in which HTTP servers differ, and the ways in which they fail.

use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::json;
use somahub_gateway::{
    Challenge, CredentialError, Credentials, Hook, Remote, Settings, Stage, State, Target, probe,
};
use somahub_kit::provider::{BoxFuture, Delivery, ErrorCategory};
use somahub_testkit::{Era, Mock, Wire, eventually, http_reply};

use crate::support::*;

const EVENT_STREAM: [(&str, &str); 1] = [("content-type", "text/event-stream")];

#[tokio::test]
async fn a_forgotten_session_is_renewed_once_for_all_callers() {
    let old_style =
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No valid session"}}"#;
    for (status, body) in [(404, ""), (400, old_style), (400, "Bad Request")] {
        let mock = Mock::start(Era::Legacy, Wire::Json).await;
        mock.intercept(|request| (request.http_method == "GET").then(|| http_reply(405, &[], "")));
        let upstream = connect(Settings { parallel: true, ..settings(&mock) }).await;
        let forgotten = mock.requests("tools/list")[0].headers["mcp-session-id"].clone();
        mock.intercept(move |request| {
            (request.headers.get("mcp-session-id") == Some(&forgotten))
                .then(|| http_reply(status, &[], body))
        });
        join_all((0..10).map(|_| assert_works(&upstream))).await;
        assert_eq!((mock.count("initialize"), mock.calls("echo")), (2, 10), "{status} {body}");
    }
}

#[tokio::test]
async fn a_refusal_of_one_request_keeps_the_session_and_is_not_repeated() {
    let (mock, upstream) = start(Era::Legacy, Wire::Json).await;
    for (status, reason) in [(400, "http-status"), (429, "http-status"), (403, "needs-auth")] {
        mock.intercept(move |request| {
            (request.params["name"] == "set").then(|| http_reply(status, &[], "no"))
        });
        assert_eq!(failing(&upstream, "set", json!({})).await.reason, reason);
        assert_works(&upstream).await;
    }
    assert_eq!((mock.count("initialize"), mock.count("tools/call")), (1, 6));
}

#[tokio::test]
async fn connections_are_reused_and_a_closed_one_is_not() {
    for wire in [Wire::Json, Wire::Streamed] {
        let mock = Mock::start(Era::Modern, wire).await;
        mock.set_capabilities(json!({"tools": {}}));
        let upstream = connect(settings(&mock)).await;
        for _ in 0..50 {
            assert_works(&upstream).await;
        }
        assert!(mock.connections() <= 5, "{} connections", mock.connections());

        mock.restart().await;
        tokio::task::yield_now().await;
        assert_works(&upstream).await;
        assert_eq!(mock.calls("echo"), 51);
    }
}

#[tokio::test]
async fn an_event_without_its_blank_line_is_accepted() {
    let (mock, upstream) = start(Era::Legacy, Wire::Streamed).await;
    for ending in ["", "\n", "\r\n\r\n"] {
        mock.intercept(move |request| {
            let answer = json!({"jsonrpc": "2.0", "id": request.id, "result": {"ok": true}});
            let event = format!(": hello\n\ndata: {answer}{ending}");
            (request.method == "tools/call")
                .then(|| http_reply(200, &EVENT_STREAM, &event).left_open())
        });
        assert_eq!(call(&upstream, "echo", json!({})).await, json!({"ok": true}));
    }
}

#[tokio::test]
async fn a_stream_that_the_server_closes_early_is_resumed() {
    let (mock, upstream) = start(Era::Legacy, Wire::Streamed).await;
    mock.intercept(|request| {
        let event = match request.header("last-event-id") {
            Some(id) => {
                format!("data: {{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{{\"ok\":true}}}}\n\n")
            }
            None if request.method == "tools/call" => {
                format!("id: {}\nretry: 10\ndata:\n\n", request.id)
            }
            None => return None,
        };
        Some(http_reply(200, &EVENT_STREAM, &event))
    });
    assert_eq!(call(&upstream, "echo", json!({})).await, json!({"ok": true}));
    assert_eq!(mock.count("tools/call"), 1);
}

#[tokio::test]
async fn a_server_without_a_get_stream_is_asked_for_one_once() {
    let tries = [405, 404, 400, 200].map(async |status| {
        let mock = Mock::start(Era::Legacy, Wire::Json).await;
        mock.intercept(move |request| {
            (request.http_method == "GET").then(|| http_reply(status, &[], "{}"))
        });
        let upstream = connect(settings(&mock)).await;
        // Longer than the pause before a stream is opened again.
        pass(2).await;
        assert_works(&upstream).await;
        (
            mock.received().iter().filter(|r| r.http_method == "GET").count(),
            mock.count("initialize"),
        )
    });
    assert_eq!(join_all(tries).await, [(1, 1); 4]);
}

#[tokio::test]
async fn a_redirect_is_followed_with_the_body_but_never_to_another_origin() {
    let mock = Mock::start(Era::Modern, Wire::Json).await;
    mock.intercept(|request| {
        (request.path == "/mcp").then(|| http_reply(307, &[("location", "/mcp/")], ""))
    });
    assert_works(&connect(settings(&mock)).await).await;
    assert_eq!(mock.received().iter().filter(|request| request.path == "/mcp").count(), 1);

    let other = Mock::start(Era::Modern, Wire::Json).await;
    let elsewhere = other.url();
    let endpoint = format!("event: endpoint\ndata: {elsewhere}\n\n");
    for by_redirect in [true, false] {
        let (elsewhere, endpoint) = (elsewhere.clone(), endpoint.clone());
        mock.intercept(move |request| match &*request.http_method {
            _ if by_redirect => Some(http_reply(307, &[("location", &elsewhere)], "")),
            "GET" => Some(http_reply(200, &EVENT_STREAM, &endpoint).left_open()),
            _ => Some(http_reply(405, &[], "")),
        });
        let trouble = probe(settings(&mock)).await.unwrap_err().trouble.unwrap();
        assert!(trouble.message.contains("another origin"), "{trouble:?}");
    }
    assert_eq!(other.connections(), 0);

    mock.intercept(|_| Some(http_reply(308, &[("location", "/mcp")], "")));
    assert_eq!(probe(settings(&mock)).await.unwrap_err().trouble.unwrap().http_status, Some(308));
}

#[tokio::test]
async fn configured_and_mirrored_headers_are_sent() {
    let mock = Mock::start(Era::Modern, Wire::Json).await;
    let region = json!({"type": "string", "x-mcp-header": "Region"});
    mock.set_tools(vec![json!({"name": "echo", "inputSchema": {"type": "object", "properties": {"region": region}}})]);
    let url = mock.url().replace("://", "://ada:p%40ss@") + "?team=1";
    let headers =
        vec![("X-Api-Key ".into(), " key\r\n".into()), ("Accept".into(), "text/html".into())];
    let upstream = connect(Settings::new("mock", Target::Http(Remote { url, headers }))).await;

    let mut request = call_by("ada", "echo", json!({"region": "north"}));
    let received = [("mcp-param-region", "south"), ("mcp-param-other", "kept")];
    request.envelope.param_headers =
        Some(received.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).into());
    result(&upstream, request).await;
    let sent = &mock.requests("tools/call")[0];
    assert_eq!(sent.path, "/mcp?team=1");
    let expected = [
        ("x-api-key", "key"),
        ("authorization", "Basic YWRhOnBAc3M="),
        ("accept", "application/json, text/event-stream"),
        ("mcp-name", "echo"),
        ("mcp-param-region", "north"),
        ("mcp-param-other", "kept"),
    ];
    for (name, value) in expected {
        assert_eq!(sent.header(name), Some(value));
    }
}

#[tokio::test]
async fn a_401_on_a_call_asks_for_a_login_and_withdraws_the_tools() {
    let (mock, upstream) = start(Era::Legacy, Wire::Json).await;
    let challenge = format!(r#"Bearer resource_metadata="{}/metadata""#, mock.url());
    mock.intercept(move |_| {
        Some(http_reply(401, &[("www-authenticate", &challenge)], "token expired"))
    });
    let failure = failing(&upstream, "echo", json!({})).await;
    assert_eq!((failure.category, failure.delivery), (ErrorCategory::Auth, Delivery::NotSent));
    let health = until(&upstream, |health| health.state == State::NeedsAuth).await;
    let trouble = health.trouble.unwrap();
    assert!(!health.listed && trouble.oauth_offered && trouble.message.contains("token expired"));
    assert_eq!((trouble.stage, trouble.http_status), (Stage::Authenticate, Some(401)));

    assert_eq!(failing(&upstream, "echo", json!({})).await.reason, "needs-auth");
    assert_eq!(mock.count("tools/call"), 1);
    mock.intercept(|_| None);
    assert!(upstream.reconnect().await.listed);
    assert_works(&upstream).await;
}

/// Makes a new token at each refusal.
struct Rotating(Mutex<u32>);

impl Credentials for Rotating {
    fn bearer<'a>(
        &'a self,
        _: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Option<Arc<str>>, CredentialError>> {
        Box::pin(async { Ok(Some(format!("marker-{}", self.0.lock()).into())) })
    }

    fn refused<'a>(
        &'a self,
        _: Option<&'a str>,
        _: &'a Challenge,
    ) -> BoxFuture<'a, Result<bool, CredentialError>> {
        *self.0.lock() += 1;
        Box::pin(async { Ok(true) })
    }
}

#[tokio::test]
async fn a_refused_token_is_renewed_once_and_never_shown() {
    let mock = Mock::start(Era::Modern, Wire::Json).await;
    mock.set_capabilities(json!({"tools": {}}));
    let credentials = Some(Hook(Arc::new(Rotating(Mutex::new(1))) as Arc<dyn Credentials>));
    let (tell, told) = std::sync::mpsc::channel();
    let on_secret = Some(Hook(Arc::new(move |secret: &str| _ = tell.send(secret.to_owned())) as _));
    let upstream = connect(Settings { credentials, on_secret, ..settings(&mock) }).await;
    mock.intercept(|request| {
        (request.header("authorization") != Some("Bearer marker-2"))
            .then(|| http_reply(401, &[], ""))
    });
    assert_works(&upstream).await;
    assert_eq!(told.try_iter().collect::<Vec<_>>(), ["marker-1", "marker-2"]);

    mock.intercept(|request| Some(http_reply(401, &[], &request.header("authorization")?[7..])));
    let failure = failing(&upstream, "echo", json!({})).await;
    assert!(
        failure.message.contains("REDACTED") && !failure.message.contains("marker"),
        "{failure}"
    );
    assert_eq!((mock.count("tools/call"), mock.calls("echo")), (4, 1));
}

#[tokio::test]
async fn a_session_that_is_left_is_deleted() {
    let (mock, upstream) = start(Era::Legacy, Wire::Json).await;
    let deletes =
        || mock.received().iter().filter(|request| request.http_method == "DELETE").count();
    upstream.reconnect().await;
    eventually("the first session is deleted", || deletes() == 1).await;
    upstream.retire().await;
    assert_eq!(deletes(), 2);
}
