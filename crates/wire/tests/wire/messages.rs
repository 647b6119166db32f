//! Reading and writing the JSON-RPC envelope.

use bytes::Bytes;
use proptest::prelude::*;
use serde_json::{Value, json};
use somahub_wire::{Json, MAX_MEMBERS, Malformed, Message, Object, Payload, code};

use crate::arbitrary;

fn parse(text: &str) -> Result<Message, Malformed> {
    Message::parse(&Bytes::copy_from_slice(text.as_bytes()))
}

#[test]
fn a_relayed_message_keeps_unknown_fields_and_long_numbers() {
    for text in [
        r#"{"jsonrpc":"2.0","id":12345678901234567890123,"method":"x/y","params":{"z":1.10,"a":{"n":1e400}}}"#,
        r#"{"jsonrpc":"2.0","id":"a\u0062","result":{"later":[0.1000000000000000000001]}}"#,
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":-1,"message":"no","data":{"b":1.0,"a":2}}}"#,
    ] {
        assert_eq!(parse(text).unwrap().encode().into_bytes(), text);
    }
}

#[test]
fn an_object_with_too_many_keys_is_not_opened() {
    let with_keys = |count| Json::from((0..count).map(|n| (n.to_string(), 0)).collect::<Value>());
    assert!(with_keys(MAX_MEMBERS).object().is_some());
    let refusal = Object::parse(with_keys(MAX_MEMBERS + 1).as_bytes()).unwrap_err();
    assert!(refusal.to_string().contains("limit of 100000 keys"), "{refusal}");
}

#[test]
fn malformed_input_gets_the_protocols_error_and_its_id_back() {
    let deep = format!(
        r#"{{"jsonrpc":"2.0","id":4,"method":"m","params":{{"a":{}{}}}}}"#,
        "[".repeat(127),
        "]".repeat(127)
    );
    let cases = [
        ("", code::PARSE_ERROR, None),
        (r#"{"jsonrpc":"2.0","id":1,"#, code::PARSE_ERROR, None),
        (r#"{"jsonrpc":"2.0","method":"m"} x"#, code::PARSE_ERROR, None),
        ("hello", code::PARSE_ERROR, None),
        ("7", code::INVALID_REQUEST, None),
        (r#"[{"jsonrpc":"2.0","method":"m"}]"#, code::INVALID_REQUEST, None),
        (r#"{"id":1,"method":"m"}"#, code::INVALID_REQUEST, Some(1)),
        (r#"{"jsonrpc":"2.0","id":2}"#, code::INVALID_REQUEST, Some(2)),
        (r#"{"jsonrpc":"2.0","id":null,"method":"m"}"#, code::INVALID_REQUEST, None),
        (r#"{"jsonrpc":"2.0","id":3,"method":"m","params":[]}"#, code::INVALID_REQUEST, Some(3)),
        (r#"{"jsonrpc":"2.0","method":"a","method":"b"}"#, code::INVALID_REQUEST, None),
        (
            r#"{"jsonrpc":"2.0","id":5,"method":"m","params":{"name":"a","n\u0061me":"b"}}"#,
            code::INVALID_REQUEST,
            Some(5),
        ),
        (&deep, code::INVALID_REQUEST, Some(4)),
    ];
    for (text, code, id) in cases {
        let malformed = parse(text).unwrap_err();
        assert_eq!((malformed.error.code, malformed.id), (code, id.map(Into::into)), "{text}");
    }
}

#[test]
fn brackets_inside_strings_are_not_nesting() {
    let text = Json::from(format!("\\\"{}", "[".repeat(500)));
    let at_limit = Json::parse(format!("{}{text}{}", "[".repeat(128), "]".repeat(128))).unwrap();
    assert!(!at_limit.nests_too_deeply());
    assert!(Json::array([at_limit]).nests_too_deeply());
}

#[test]
fn a_shared_list_is_written_as_one_array() {
    let long = Json::from("x".repeat(5000));
    let runs = [Bytes::from_static(b"1,2"), long.as_bytes().clone()];
    let mut result = Payload::list("tools", runs.into());
    result.set("ttlMs", 0);
    let expected =
        format!(r#"{{"jsonrpc":"2.0","id":1,"result":{{"tools":[1,2,{long}],"ttlMs":0}}}}"#);

    let encoded = Message::Response { id: 1.into(), result: result.clone() }.encode();

    assert!(encoded.clone().any(|chunk| chunk.as_ptr() == long.as_bytes().as_ptr()));
    assert_eq!(encoded.into_bytes(), expected);
    assert_eq!(result.into_object().get("tools").unwrap().items().unwrap().len(), 3);
}

proptest! {
    #![proptest_config(arbitrary::seeded())]

    #[test]
    fn items_are_read_one_by_one_however_they_are_spaced(
        items in prop::collection::vec(arbitrary::json(), 0..5),
    ) {
        let array = json!(items);
        for text in [format!("{array}"), format!("{array:#}").replace(",\n", " ,\n")] {
            let array = Json::parse(text).unwrap();
            let read: Vec<Value> = array.each_item().unwrap().map(|it| it.decode().unwrap()).collect();
            prop_assert_eq!(&read, &items);
        }
    }

    #[test]
    fn any_request_fits_on_one_line_unchanged(params in arbitrary::object(arbitrary::json())) {
        let sent = json!({"jsonrpc": "2.0", "id": 1, "method": "m", "params": params});
        let spread_out = format!("{sent:#}").replace('\n', "\r\n");

        let line = parse(&spread_out).unwrap().encode().into_line().into_bytes();

        prop_assert_eq!(line.iter().position(|byte| b"\r\n".contains(byte)), Some(line.len() - 1));
        prop_assert_eq!(serde_json::from_slice::<Value>(&line).unwrap(), sent);
    }

    #[test]
    fn a_damaged_message_is_refused_or_stays_json(
        params in arbitrary::object(arbitrary::json()),
        place in any::<prop::sample::Index>(),
        byte in any::<u8>(),
    ) {
        let mut text = json!({"jsonrpc": "2.0", "id": 1, "result": params}).to_string().into_bytes();
        *place.get_mut(&mut text) = byte;

        let answer = Message::parse(&text.into()).unwrap_or_else(Message::from);

        prop_assert!(Object::parse(&answer.encode().into_bytes()).is_ok());
    }
}
