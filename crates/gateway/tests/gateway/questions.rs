//! A server's question reaches the agent whose call raised it, or nobody.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use somahub_gateway::{Relay, Settings, Terms};
use somahub_kit::provider::{Answer, Provider as _};
use somahub_testkit::{Era, Mock, Wire, eventually, http_reply};
use somahub_wire::{Json, Version};

use crate::support::*;

const ELICIT: &str = "elicitation/create";

async fn ask(upstream: &somahub_gateway::Upstream, person: &Arc<Person>, method: &str) -> Value {
    result(upstream, person.calls("ask", json!({"method": method}))).await["structuredContent"]
        .take()
}

#[tokio::test]
async fn a_legacy_question_goes_to_the_caller_on_every_transport() {
    for wire in [Wire::Json, Wire::Streamed, Wire::Sse, Wire::Stdio] {
        let (mock, upstream) = start(Era::Legacy, wire).await;
        eventually("the stream is open", || mock.listeners() == 1).await;
        let (ada, bob) = (Person::new("ada"), Person::new("bob"));
        let answers = tokio::join!(ask(&upstream, &ada, ELICIT), ask(&upstream, &bob, ELICIT));
        assert_eq!(
            answers,
            (json!({"result": {"from": "ada"}}), json!({"result": {"from": "bob"}}))
        );
        assert_eq!(ask(&upstream, &ada, "ping").await, json!({"result": {}}));
        assert_eq!(ada.questions.lock().len(), 1);
    }
}

#[tokio::test]
async fn parallel_calls_are_asked_only_where_the_stream_says_whose_question_it_is() {
    for (wire, is_relayed) in [(Wire::Streamed, true), (Wire::Sse, false), (Wire::Stdio, false)] {
        let mock = Mock::start(Era::Legacy, wire).await;
        let upstream = connect(Settings { parallel: true, ..settings(&mock) }).await;
        let ada = Person::new("ada");
        assert_eq!(ask(&upstream, &ada, ELICIT).await["error"].is_null(), is_relayed);
        assert_eq!(ada.questions.lock().len(), usize::from(is_relayed));
        let declared = mock.requests("initialize").pop().unwrap().params["capabilities"].take();
        assert_eq!(declared["elicitation"].is_object(), is_relayed);
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_cancelled_call_may_have_sent_reaches_no_other_agent() {
    let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
    let upstream = connect(piped(&mock)).await;
    let (ada, bob) = (Person::new("ada"), Person::new("bob"));
    let cancelled = spawn(&upstream, ada.calls("sleep", json!({"ms": 60_000})));
    pass(1).await;
    cancelled.abort();

    let running = spawn(&upstream, bob.calls("sleep", json!({"ms": 5000})));
    pass(1).await;
    mock.emit(&json!({"jsonrpc": "2.0", "id": "late", "method": ELICIT}).to_string());
    mock.notify("notifications/message", json!({"level": "info", "data": "for ada"}));
    running.await.unwrap().unwrap();
    assert!(bob.questions.lock().is_empty() && bob.notices.lock().is_empty());
    assert!(mock.received().iter().any(|reply| reply.id == "late" && reply.text.contains("error")));
    assert!(upstream.log_tail().concat().contains("for ada"));

    assert_eq!(ask(&upstream, &ada, ELICIT).await["result"]["from"], "ada");
    pass(300).await;
    assert_eq!(ask(&upstream, &bob, ELICIT).await["result"]["from"], "bob");
}

#[tokio::test(start_paused = true)]
async fn the_time_a_person_takes_to_answer_is_not_the_servers() {
    let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
    let upstream = connect(piped(&mock)).await;
    let thinking = |seconds| {
        Arc::new(Person {
            name: "ada",
            thinks_for: Duration::from_secs(seconds),
            ..Person::default()
        })
    };
    assert_eq!(ask(&upstream, &thinking(500), ELICIT).await["result"]["from"], "ada");
    for (thinks_for, asking, is_answered) in [(500, 500, true), (700, 597, false)] {
        let call = thinking(thinks_for).calls("ask", json!({"method": ELICIT, "afterMs": 3000}));
        let dispatched = upstream.dispatch(&call, Terms::default()).await;
        let reported = dispatched.asking.as_secs_f32().round() as u64;
        assert_eq!((reported, dispatched.answer.is_ok()), (asking, is_answered));
    }
    let is_told = || mock.received().iter().any(|reply| reply.text.contains("the call ended"));
    eventually("the server is told that no answer will come", is_told).await;
}

#[tokio::test]
async fn sampling_and_roots_are_relayed_only_when_allowed() {
    for relay in [
        Relay::default(),
        Relay { sampling: true, roots: false },
        Relay { sampling: false, roots: true },
    ] {
        let kinds = [
            ("sampling", "sampling/createMessage", relay.sampling),
            ("roots", "roots/list", relay.roots),
        ];
        let mock = Mock::start(Era::Both, Wire::Streamed).await;
        let speaking =
            |version| connect(Settings { relay, protocol: Some(version), ..settings(&mock) });
        let (legacy, modern) =
            (speaking(Version::LATEST_LEGACY).await, speaking(Version::LATEST).await);
        for (capability, method, is_allowed) in kinds {
            let ada = Person::new("ada");
            assert_eq!(ask(&legacy, &ada, method).await["error"].is_null(), is_allowed);
            let declared = &mock.requests("initialize")[0].params["capabilities"];
            assert_eq!(declared[capability].is_object(), is_allowed);

            let mut request = ada.calls("ask", json!({"method": method}));
            request.envelope.client.capabilities = Json::literal(r#"{"sampling":{},"roots":{}}"#);
            assert_eq!(
                matches!(modern.serve(request).await, Ok(Answer::InputRequired(_))),
                is_allowed
            );
            let meta = mock.requests("tools/call").pop().unwrap().params["_meta"].take();
            assert_eq!(
                meta["io.modelcontextprotocol/clientCapabilities"][capability].is_object(),
                is_allowed
            );
        }
    }
}

#[tokio::test]
async fn a_modern_question_and_its_state_make_the_round_trip() {
    let (_mock, upstream) = start(Era::Modern, Wire::Json).await;
    let mut request = call_by("ada", "ask", json!({"method": ELICIT}));
    let Ok(Answer::InputRequired(asked)) = upstream.serve(request.clone()).await else {
        panic!("no question")
    };
    request.params.set("requestState", asked.get("requestState").unwrap().clone());
    request.params.set("inputResponses", json!({"question": {"action": "accept"}}));
    assert_eq!(
        result(&upstream, request).await["structuredContent"],
        json!({"result": {"action": "accept"}})
    );
}

#[tokio::test]
async fn tasks_are_declared_only_for_a_modern_agent() {
    let (_mock, upstream) = start(Era::Modern, Wire::Json).await;
    let tasks = json!({"io.modelcontextprotocol/tasks": {}});
    for (version, extensions) in
        [(Version::LATEST, tasks.clone()), (Version::LATEST_LEGACY, json!({}))]
    {
        let mut request = call_by("ada", "inspect", json!({}));
        request.envelope.client.version = version;
        request.envelope.client.capabilities = json!({"tasks": {}, "extensions": tasks}).into();
        let meta = &result(&upstream, request).await["structuredContent"]["_meta"];
        assert_eq!(
            meta["io.modelcontextprotocol/clientCapabilities"],
            json!({"extensions": extensions})
        );
    }
}

#[tokio::test]
async fn a_question_that_the_server_withdraws_is_no_longer_waited_on() {
    let (mock, upstream) = start(Era::Legacy, Wire::Streamed).await;
    let question = json!({"jsonrpc": "2.0", "id": "q", "method": ELICIT, "params": {}});
    let params = json!({"requestId": "q"});
    let withdrawal =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params});
    let stream = format!("data: {question}\n\ndata: {withdrawal}\n\n");
    mock.intercept(move |request| {
        let events = || http_reply(200, &[("content-type", "text/event-stream")], &stream);
        (request.method == "tools/call").then(|| events().left_open())
    });
    let ada = Arc::new(Person { thinks_for: Duration::from_secs(600), ..Person::default() });
    let terms = Terms { timeout: Some(Duration::from_secs(3)), ..Terms::default() };

    // An open question would renew the timeout ten times.
    let dispatched = upstream.dispatch(&ada.calls("ask", json!({})), terms).await;
    assert!(dispatched.answer.unwrap_err().to_string().contains("did not answer in 3."));
    assert_eq!(ada.questions.lock().len(), 1);
}
