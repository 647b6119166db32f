//! Resources and prompts.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use somahub_kit::{
    Content, Contents, Context, Message, NoArgs, Prompt, Resource, Result, Server, Template,
};

/// A PNG file of one red pixel.
const PIXEL: &[u8] =
    b"\x89PNG\x0d\x0a\x1a\x0a\0\0\0\x0dIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0\x90wS\xde\
    \0\0\0\x0cIDATx\x9cc\xf8\xcf\xc0\0\0\x03\x01\x01\0\xc9\xfe\x92\xef\
    \0\0\0\0IEND\xaeB\x60\x82";

#[derive(Deserialize, JsonSchema)]
struct RecordAddress {
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Pair {
    /// The first argument
    arg1: String,
    /// The second argument
    arg2: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Embedding {
    /// The URI of the resource to embed
    resource_uri: String,
}

pub(crate) fn pixel() -> Content {
    Content::image(PIXEL, "image/png")
}

pub(crate) fn add_to(server: Server) -> Server {
    let text = async |_| Ok("This is the content of the static text resource.");
    let binary = async |_| Ok(PIXEL.to_vec());
    let simple = async |_: NoArgs, _| Ok("This is a simple prompt for testing.");
    let with_pair = Prompt::new("test_prompt_with_arguments", "Repeats two arguments", repeat);
    let records = Template::new("test://template/{id}/data", "record", record);
    server
        .resource(
            Resource::new("test://static-text", "text", text)
                .description("Some text")
                .mime_type("text/plain"),
        )
        .resource(
            Resource::new("test://static-binary", "binary", binary)
                .description("A pixel")
                .mime_type("image/png"),
        )
        .resource(
            Resource::new("test://watched-resource", "watched", text)
                .description("Text to subscribe to"),
        )
        .template(records.description("A record by its id").mime_type("application/json"))
        .prompt(Prompt::new("test_simple_prompt", "One line", simple))
        .prompt(with_pair.complete("arg1", complete))
        .prompt(Prompt::new("test_prompt_with_embedded_resource", "Embeds a resource", embed))
        .prompt(Prompt::new("test_prompt_with_image", "Shows an image", show))
}

async fn record(RecordAddress { id }: RecordAddress, _: Context) -> Result<String> {
    Ok(json!({"id": id, "templateTest": true, "data": format!("Data for ID: {id}")}).to_string())
}

async fn repeat(Pair { arg1, arg2 }: Pair, _: Context) -> Result<String> {
    Ok(format!("Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"))
}

async fn complete(typed: String, _: Context) -> Result<Vec<String>> {
    let words = ["paris", "park", "party", "test"].into_iter();
    Ok(words.filter(|word| word.starts_with(&typed)).map(String::from).collect())
}

async fn embed(Embedding { resource_uri }: Embedding, _: Context) -> Result<Vec<Message>> {
    let contents = Contents::text(&resource_uri, "Embedded resource content for testing.");
    let resource = Content::resource(contents.mime_type("text/plain"));
    Ok(vec![Message::user(resource), Message::user("Please process the embedded resource above.")])
}

async fn show(_: NoArgs, _: Context) -> Result<Vec<Message>> {
    Ok(vec![Message::user(pixel()), Message::user("Please analyze the image above.")])
}
