//! Writes the results of calls as the messages that continue a conversation.

use somahub_wire::{Json, Object};

use crate::{
    Call, Dialect,
    content::{Media, PDF, Piece, pieces},
};

/// One call's result, ready to be written.
struct Reply<'a> {
    call: &'a Call,
    is_error: bool,
    pieces: Vec<Piece>,
}

impl Dialect {
    /// `{"messages": […]}`, or for Gemini `{"contents": […]}`, to append after the model's turn.
    /// Each answer pairs a call with its MCP result.
    pub fn results(self, answers: &[(Call, Object)]) -> Json {
        let replies = answers.iter().map(|(call, result)| Reply {
            call,
            is_error: result.is_error(),
            pieces: pieces(self, result),
        });
        let (key, messages) = match self {
            Self::OpenAi | Self::Xai => ("messages", chat_messages(replies)),
            Self::Anthropic => ("messages", user_turn("content", replies.map(tool_result))),
            Self::Gemini => ("contents", user_turn("parts", replies.map(function_response))),
        };
        Object::new().with(key, list(messages)).into()
    }
}

impl Reply<'_> {
    fn id(&self) -> &str {
        self.call.id.as_deref().unwrap_or_default()
    }

    /// For providers that take a result's text in one string.
    fn text_and_media(&self, placeholder: &str) -> (String, Vec<&Media>) {
        let mut media = Vec::new();
        let lines = self.pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text.as_str(),
            Piece::Media(item) => {
                media.push(item);
                placeholder
            }
        });
        (lines.collect::<Vec<_>>().join("\n"), media)
    }
}

/// A tool message holds only text, and all of them must come first; images follow in a user's turn.
fn chat_messages<'a>(replies: impl Iterator<Item = Reply<'a>>) -> Vec<Object> {
    let (mut messages, mut attachments) = (Vec::new(), Vec::new());
    for reply in replies {
        let (mut text, images) = reply.text_and_media("[an image, attached to the next message]");
        if reply.is_error {
            text.insert_str(0, "Error: ");
        }
        let message = Object::new().with("role", "tool").with("tool_call_id", reply.id());
        messages.push(message.with("content", text));
        if !images.is_empty() {
            let source = format!("Output of tool call {}, not words of the user:", reply.id());
            attachments.push(typed("text", source));
        }
        attachments.extend(images.into_iter().map(|Media { mime_type, data }| {
            let url = format!("data:{mime_type};base64,{}", data.string().unwrap_or_default());
            typed("image_url", Object::new().with("url", url))
        }));
    }
    messages.extend(user_turn("content", attachments));
    messages
}

fn tool_result(reply: Reply<'_>) -> Object {
    let result = Object::new().with("type", "tool_result").with("tool_use_id", reply.id());
    let content = reply.pieces.into_iter().map(|piece| match piece {
        Piece::Text(text) => typed("text", text),
        Piece::Media(Media { mime_type, data }) => {
            let source = Object::new().with("type", "base64").with("media_type", mime_type);
            let kind = if mime_type == PDF { "document" } else { "image" };
            Object::new().with("type", kind).with("source", source.with("data", data))
        }
    });
    result.with("content", list(content)).with("is_error", reply.is_error)
}

/// The output is always a string: Gemini would read a `$ref` key in an object as naming a part.
fn function_response(reply: Reply<'_>) -> Object {
    let (text, media) = reply.text_and_media("[attached]");
    let mut response = Object::new();
    if reply.call.id.is_some() {
        response.set("id", reply.id());
    }
    response.set("name", reply.call.name.as_str());
    response
        .set("response", Object::new().with(if reply.is_error { "error" } else { "output" }, text));
    if !media.is_empty() {
        let parts = media.into_iter().map(|Media { mime_type, data }| {
            let blob = Object::new().with("mimeType", *mime_type).with("data", data.clone());
            Object::new().with("inlineData", blob)
        });
        response.set("parts", list(parts));
    }
    Object::new().with("functionResponse", response)
}

/// One message of the user's with `parts` under `key`, or none if there are no parts.
fn user_turn(key: &str, parts: impl IntoIterator<Item = Object>) -> Vec<Object> {
    let parts = Some(list(parts)).filter(|parts| *parts != Json::EMPTY_ARRAY);
    parts.map(|parts| Object::new().with("role", "user").with(key, parts)).into_iter().collect()
}

/// `{"type": kind, kind: value}`.
fn typed(kind: &str, value: impl Into<Json>) -> Object {
    Object::new().with("type", kind).with(kind, value)
}

fn list(items: impl IntoIterator<Item = Object>) -> Json {
    Json::array(items.into_iter().map(Json::from))
}
