//! Nothing that goes to an agent holds a secret, and nothing else is changed.

use std::{sync::Arc, time::Duration};

use futures_util::StreamExt as _;
use parking_lot::Mutex;
use serde_json::{Value, json};
use somahub_api::{NewToken, TokenRole};
use somahub_dialects::Dialect;
use somahub_kit::provider::{
    BoxFuture, Fault, Filter, Notice, Peer, Provider as _, Question, Request,
};
use somahub_testkit::{Era, Mock, Reply, Wire, tool};
use somahub_wire::{Json, Object};
use tokio::time::timeout;

use crate::support::{TestAgent, TestHub, config, entry, mock, reason, text, until};

const MARKER: &str = "[somahub:redacted]";
const KEY: &str = "Zq8/ab+cd==é \"wiki\"&0123";
const PLAIN_KEY: &str = "k3y-of-the-other-0123456789";
const REGION: &str = "europe-west4-zone-b";

/// `wiki` is given [`KEY`] and has `more` in its entry. `other` is given [`PLAIN_KEY`].
async fn hub_with(wiki: &Mock, more: Value) -> (TestHub, TestAgent) {
    let mut wiki = entry(wiki, more);
    wiki["env"] = json!({"API_KEY": "${WIKI_KEY}", "REGION": "${REGION}"});
    let other =
        json!({"url": "http://127.0.0.1:1", "enabled": false, "headers": {"X-Api-Key": PLAIN_KEY}});
    let files = [
        ("config.yaml", config(json!({"wiki": wiki, "other": other}))),
        ("somahub.env", format!("WIKI_KEY='{KEY}'\nREGION={REGION}\n")),
        ("agents/ada/agent.yaml", String::new()),
    ];
    let hub = TestHub::with_files(files).await.connected(&["wiki"]).await;
    let ada = hub.agent("ada").await;
    (hub, ada)
}

async fn child() -> Mock {
    Mock::start(Era::Legacy, Wire::Stdio).await
}

/// What the agent reads when the server answers with this JSON string, spelt just so.
async fn relayed(wiki: &Mock, ada: &TestAgent, string: &str) -> String {
    let result = format!(r#"{{"content":[{{"type":"text","text":{string}}}]}}"#);
    wiki.script("tools/call", move |_| Some(Reply::Raw(result.clone())));
    text(&ada.call("wiki__echo", json!({})).await.unwrap()).into()
}

#[tokio::test]
async fn a_secret_is_replaced_however_it_is_spelt() {
    let wiki = child().await;
    let (_hub, ada) = hub_with(&wiki, json!({})).await;
    let spellings = [
        ("plain", json!(format!("<{KEY}>")).to_string()),
        (
            "as Go, PHP and Python escape it",
            r#""<Zq8\/ab\u002Bcd\u003d=\u00e9 \"wiki\"\u00260123>""#.into(),
        ),
        ("in a URL", r#""<Zq8%2Fab%2Bcd%3D%3D%C3%A9%20%22wiki%22%260123>""#.into()),
        ("in a form", r#""<Zq8%2fab%2bcd%3d%3d%c3%a9+%22wiki%22%260123>""#.into()),
        (
            "with every mark encoded",
            json!(format!("<{}>", PLAIN_KEY.replace('-', "%2D"))).to_string(),
        ),
        ("with digits escaped", format!(r#""<{}>""#, PLAIN_KEY.replace('5', r"\u0035"))),
        ("beside half a surrogate pair", format!(r#""<{PLAIN_KEY}>\ud800""#)),
    ];
    for (how, string) in spellings {
        let read = relayed(&wiki, &ada, &string).await;
        assert_eq!(read.trim_end_matches('\u{fffd}'), format!("<{MARKER}>"), "{how}");
    }

    let printed = json!({"API_KEY": KEY, "REGION": REGION}).to_string();
    let read = relayed(&wiki, &ada, &json!(printed).to_string()).await;
    assert_eq!(read, json!({"API_KEY": MARKER, "REGION": REGION}).to_string());
}

#[tokio::test]
async fn a_result_without_a_secret_keeps_its_bytes() {
    let wiki = child().await;
    let (hub, ada) = hub_with(&wiki, json!({})).await;
    let unknown_token = format!("smh_{}", "0".repeat(64));
    let near_misses =
        format!(r"{} \u00e9\/ {unknown_token} ghp_{}", &PLAIN_KEY[1..], "a".repeat(36));
    let content = format!(r#"[ {{"type":"text", "text":"{near_misses}","n":1.50}} ]"#);
    let result = format!(r#"{{"content":{content}}}"#);
    wiki.script("tools/call", move |_| Some(Reply::Raw(result.clone())));

    let answer = hub.hub.serve(ada.request("tools/call", json!({"name": "wiki__echo"}))).await;

    assert_eq!(answer.unwrap().payload().get("content").unwrap().text(), content);
}

#[tokio::test]
async fn the_hubs_own_tokens_are_secrets() {
    let wiki = child().await;
    let (hub, ada) = hub_with(&wiki, json!({})).await;
    let token = NewToken { role: TokenRole::Agent, holder: "ada".into(), ..NewToken::default() };
    let token = hub.admin().issue_token(token).await.unwrap().secret;
    let link = hub.admin().login_link().await.unwrap().url;

    for secret in [&token, &hub.hub.home().admin_token().unwrap(), link.split_once('=').unwrap().1]
    {
        let read = relayed(&wiki, &ada, &format!("\"Bearer {secret}0\"")).await;
        assert_eq!(read, format!("Bearer {MARKER}0"));
    }
}

#[tokio::test]
async fn redact_false_spares_only_what_that_server_was_given() {
    let wiki = child().await;
    let (_hub, ada) = hub_with(&wiki, json!({"redact": false})).await;

    let read = relayed(&wiki, &ada, &json!(format!("{KEY} {PLAIN_KEY}")).to_string()).await;

    assert_eq!(read, format!("{KEY} {MARKER}"));
}

#[derive(Default)]
struct Overheard(Mutex<String>);

impl Peer for Overheard {
    fn notify(&self, notice: Notice) {
        self.0.lock().push_str(&format!("{:?}", notice.params));
    }

    fn ask(&self, question: Question) -> BoxFuture<'_, Result<Object, Fault>> {
        self.0.lock().push_str(&format!("{:?}", question.params));
        Box::pin(async { Ok(Object::new().with("action", "decline")) })
    }
}

#[tokio::test]
async fn every_kind_of_message_takes_the_exit() {
    let wiki = child().await;
    let mut described = tool("described");
    described["description"] = format!("Connected with {PLAIN_KEY}").into();
    wiki.set_tools(vec![described, tool("log"), tool("ask")]);
    wiki.set_instructions(PLAIN_KEY);
    let (hub, ada) = hub_with(&wiki, json!({})).await;
    let uri = format!("note://{PLAIN_KEY}");
    let listed = json!({"resources": [{"uri": "note://a", "name": PLAIN_KEY}]});
    let prompt =
        json!({"messages": [{"role": "user", "content": {"type": "text", "text": PLAIN_KEY}}]});
    for (method, reply) in [
        ("resources/list", Reply::Result(listed)),
        ("resources/read", Reply::Result(json!({"contents": [{"uri": uri, "text": PLAIN_KEY}]}))),
        ("prompts/get", Reply::Result(prompt)),
        ("completion/complete", Reply::Error(-32603, format!("no {PLAIN_KEY}"))),
    ] {
        wiki.script(method, move |_| Some(reply.clone()));
    }
    let mut seen = Vec::new();

    for agent in [ada.clone(), ada.scoped("wiki")] {
        for (method, params) in [
            ("server/discover", json!({})),
            ("tools/list", json!({})),
            ("resources/list", json!({})),
            ("resources/read", json!({"uri": "note://a"})),
            ("completion/complete", json!({"ref": {"type": "ref/resource", "uri": "note://a"}})),
        ] {
            seen.push((method, format!("{:?}", agent.send(method, params).await)));
        }
    }
    let prompt = ada.scoped("wiki").send("prompts/get", json!({"name": "any"})).await;
    seen.push(("a prompt", format!("{prompt:?}")));
    let functions = hub.hub.function_tools(&ada.identity, Dialect::Anthropic).await;
    seen.push(("functions", functions.to_string()));
    let viewer = hub.service.for_operator(hub.operator("vera", TokenRole::ReadOnly).await);
    seen.push(("a viewer", format!("{:?}", viewer.tool("wiki__described".into()).await)));
    let question = json!({"message": PLAIN_KEY, "requestedSchema": {"type": "object"}});
    for (name, arguments) in [
        ("wiki__log", json!({"text": PLAIN_KEY})),
        ("wiki__ask", json!({"method": "elicitation/create", "params": question})),
    ] {
        let overheard = Arc::new(Overheard::default());
        let mut call = ada.request("tools/call", json!({"name": name, "arguments": arguments}));
        call.envelope.client.capabilities = json!({"elicitation": {}}).into();
        call.envelope.client.log_level = serde_json::from_value(json!("debug")).unwrap();
        call.peer = overheard.clone();
        hub.hub.serve(call).await.unwrap();
        seen.push((name, overheard.0.lock().clone()));
    }
    let filter = Filter { resource_subscriptions: vec!["note://a".into()], ..Filter::default() };
    let mut notices = hub.hub.listen(ada.identity.clone(), filter);
    until("the subscription", async || (wiki.count("resources/subscribe") > 0).then_some(())).await;
    wiki.notify("notifications/resources/updated", json!({"uri": "note://a", "title": PLAIN_KEY}));
    seen.push((
        "an update",
        format!("{:?}", timeout(Duration::from_secs(30), notices.next()).await),
    ));

    for (place, message) in seen {
        assert!(message.contains(MARKER) && !message.contains(PLAIN_KEY), "{place}: {message}");
    }
}

#[tokio::test]
async fn neither_a_cut_nor_a_built_in_tool_lets_a_secret_out() {
    let wiki = child().await;
    let (hub, ada) = hub_with(&wiki, json!({"maxResultChars": 20})).await;
    let long = json!({"content": [{"type": "text", "text": format!("{PLAIN_KEY} {PLAIN_KEY}")}]});

    let cut = ada.call("wiki__reply", json!({"result": long})).await.unwrap();
    assert_eq!(text(&cut), format!("{MARKER} ["));
    let id = cut["content"][1]["text"].as_str().unwrap().split('"').nth(1).unwrap();
    let rest = ada.call("read_result", json!({"id": id})).await.unwrap();
    assert_eq!(text(&rest), format!("{MARKER} {MARKER}"));

    hub.write(
        "skills/leaky/SKILL.md",
        &format!("---\nname: leaky\ndescription: x\n---\n{PLAIN_KEY}"),
    );
    let skill =
        until("the skill", async || ada.call("skill", json!({"name": "leaky"})).await.ok()).await;
    assert!(text(&skill).contains(MARKER), "{skill}");
}

#[tokio::test]
async fn a_result_that_redaction_takes_out_of_its_schema_goes_as_an_error() {
    let wiki = child().await;
    let mut strict = tool("reply");
    let properties =
        json!({"note": {"type": "string"}, "id": {"type": "string", "pattern": "^k3y"}});
    strict["outputSchema"] = json!({"type": "object", "properties": properties});
    wiki.set_tools(vec![strict]);
    let (_hub, ada) = hub_with(&wiki, json!({})).await;
    let reply = async |structured: Value| {
        let result = json!({"content": [], "structuredContent": structured});
        ada.call("wiki__reply", json!({"result": result})).await.unwrap()
    };

    let fits = reply(json!({"note": PLAIN_KEY})).await;
    assert_eq!(fits, json!({"content": [], "structuredContent": {"note": MARKER}}));

    let breaks = reply(json!({"id": PLAIN_KEY})).await;
    assert_eq!((&breaks["isError"], breaks.get("structuredContent")), (&json!(true), None));
    assert_eq!(breaks["content"][1]["text"], json!({"id": MARKER}).to_string());
}

#[tokio::test]
async fn arguments_that_hold_the_marker_are_refused() {
    let wiki = mock().await;
    let hub = TestHub::start(json!({"wiki": wiki.config()}), &[("ada", "")]).await;
    let ada = hub.agent("ada").await;

    let written_back = json!({"files": [{"content": format!("KEY={MARKER}\n")}]});

    assert_eq!(reason(ada.call("wiki__echo", written_back).await), "redacted-argument");
    let escaped = Json::parse(r#"{"key": "\u005bsomahub\u003aredacted]"}"#).unwrap();
    hub.hub.serve(Request::call_tool("wiki__echo", escaped, ada.identity)).await.unwrap_err();
    assert_eq!((wiki.calls("echo"), hub.outcomes().await), (0, vec!["invalid".into(); 2]));
}

#[tokio::test]
async fn a_key_of_several_lines_is_not_shown_line_by_line() {
    let workspace = tempfile::TempDir::new().unwrap();
    std::fs::write(workspace.path().join("key"), "line1abcdefgh\nline2abcdefgh\n").unwrap();
    let hub = TestHub::with_files([
        ("somahub.env", r"PEM_SECRET=$'line1abcdefgh\nline2abcdefgh'".into()),
        ("agents/ada/agent.yaml", json!({"workspace": {"path": workspace.path()}}).to_string()),
    ])
    .await;

    let read = hub.agent("ada").await.call("file_read", json!({"path": "key"})).await.unwrap();

    assert!(text(&read).contains(&format!(r"1: {MARKER}\n2: {MARKER}")), "{read}");
}
