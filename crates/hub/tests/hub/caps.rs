//! Results over `maxResultChars`, and reading the rest of them.

use serde_json::{Value, json};
use somahub_api::NewAgent;
use somahub_testkit::{Mock, tool};

use crate::support::{TestHub, entry, mock, reason, text};

async fn capped_hub(output_schema: Option<Value>) -> (TestHub, Mock) {
    let (wiki, mut reply) = (mock().await, tool("reply"));
    if let Some(schema) = output_schema {
        reply["outputSchema"] = schema;
    }
    wiki.set_tools(vec![reply]);
    let servers = json!({"wiki": entry(&wiki, json!({"maxResultChars": 1000}))});
    (TestHub::start(servers, &[("ada", ""), ("bob", "")]).await.connected(&["wiki"]).await, wiki)
}

fn block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

#[tokio::test]
async fn characters_are_counted_and_images_are_not() {
    let (hub, _wiki) = capped_hub(None).await;
    let image = json!({"type": "image", "mimeType": "image/png", "data": "QUJD".repeat(1000)});
    let result = json!({"content": [block(&"😀".repeat(1000)), image]});
    let answer =
        hub.agent("ada").await.call("wiki__reply", json!({"result": result})).await.unwrap();
    assert_eq!(answer, result);
}

#[tokio::test]
async fn cut_text_can_be_read_on_by_that_agent_alone() {
    let (hub, _wiki) = capped_hub(None).await;
    let (ada, bob) = (hub.agent("ada").await, hub.agent("bob").await);
    let audio = json!({"type": "audio", "mimeType": "audio/wav", "data": "QQ=="});
    let content = json!([block(&"é".repeat(600)), block(&"b".repeat(600)), block("last"), audio]);

    let cut = ada.call("wiki__reply", json!({"result": {"content": content}})).await.unwrap();

    assert_eq!((&cut["content"][1], &cut["content"][2]), (&block(&"b".repeat(400)), &audio));
    let marker = cut["content"][3]["text"].as_str().unwrap();
    assert!(marker.starts_with("[Truncated: 1000 of 1206 characters"), "{marker}");
    let rest = json!({"id": marker.split('"').nth(1).unwrap(), "offset": 1001});
    assert_eq!(
        text(&ada.call("read_result", rest.clone()).await.unwrap()),
        format!("{}\nlast", "b".repeat(200))
    );
    assert!(bob.call("read_result", rest).await.is_err());
}

#[tokio::test]
async fn structured_content_is_shortened_only_while_its_schema_holds() {
    let rows: Vec<u32> = (0..2000).collect();
    let result =
        json!({"result": {"content": [], "structuredContent": {"rows": rows, "total": 2000}}});
    let schema = |least: u32| {
        let rows = json!({"type": "array", "minItems": least});
        json!({"type": "object", "properties": {"rows": rows, "total": {}}, "required": ["rows", "total"]})
    };

    let (hub, _wiki) = capped_hub(Some(schema(1))).await;
    let short = hub.agent("ada").await.call("wiki__reply", result.clone()).await.unwrap();
    let kept = &short["structuredContent"];
    assert!(kept.to_string().len() <= 1000 && kept["rows"][200] == 200 && kept["total"] == 2000);
    assert!(text(&short).starts_with("[Truncated"));

    let (hub, _wiki) = capped_hub(Some(schema(2000))).await;
    let refused = hub.agent("ada").await.call("wiki__reply", result).await;
    assert!(refused.as_ref().unwrap_err().to_string().starts_with("The call succeeded"));
    assert_eq!(reason(refused), "result-too-large");
}

#[tokio::test]
async fn a_kept_result_does_not_pass_to_a_later_agent_of_the_same_name() {
    let (hub, _wiki) = capped_hub(None).await;
    let long = json!({"result": {"content": [block(&"a".repeat(2000))]}});
    let cut = hub.agent("ada").await.call("wiki__reply", long).await.unwrap();
    let id = json!({"id": cut["content"][1]["text"].as_str().unwrap().split('"').nth(1)});
    hub.agent("ada").await.call("read_result", id.clone()).await.unwrap();

    hub.admin().remove_agent("ada".into()).await.unwrap();
    hub.admin().add_agent(NewAgent { name: "ada".into(), ..NewAgent::default() }).await.unwrap();

    hub.agent("ada").await.call("read_result", id).await.unwrap_err();
}
