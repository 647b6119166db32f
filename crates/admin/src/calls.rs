//! The operator's own calls and the playground. Both take the one call path.

use std::{sync::Arc, time::Duration};

use somahub_api::{Call, Called, ErrorKind, Image, Play, Played, RawJson};
use somahub_hub::call::Channel;
use somahub_identity::Caller;
use somahub_kit::provider::{Answer, Fault, Request};
use somahub_policy::bare_name;
use somahub_wire::{Json, Kind, Object};
use tokio::time::Instant;

use crate::{
    error::{Error, Result},
    operations::{Operations, view_of},
    servers::no_such_server,
    text::indented,
};

impl Operations {
    pub(crate) async fn call(
        &self,
        Call { server, tool, args, timeout_ms }: Call,
    ) -> Result<Called> {
        self.require_running()?;
        if server.is_empty() || tool.is_empty() || timeout_ms == Some(0) {
            return Err(Error::invalid(
                "`server` and `tool` must not be empty, and `timeoutMs` must be above zero",
            ));
        }
        let request = Request::call_tool(
            &tool,
            arguments(args)?,
            Arc::new(self.as_caller().into_identity().scoped(server.as_str())),
        );
        // A server's timeout is at most this long, too.
        let timeout = timeout_ms.map(|timeout| Duration::from_millis(timeout.min(u32::MAX.into())));
        let cause = match self.hub.calls().call(Channel::Admin { timeout }, request).await {
            Ok(Answer::Complete(result)) => {
                let content = Content::of(&result);
                let text = content.structured.unwrap_or(content.text);
                return Ok(Called { is_error: result.is_error(), text, images: content.images });
            }
            Ok(Answer::InputRequired(_) | Answer::Task(_)) => NEEDS_A_CLIENT.into(),
            Err(fault) => self.why_not(&server, &fault),
        };
        Err(ErrorKind::Upstream.because(cause).into())
    }

    pub(crate) async fn play(&self, play: Play) -> Result<Played> {
        self.require_running()?;
        let caller = match &play.agent {
            Some(agent) => {
                self.operator.acting_as(view_of(&self.hub.snapshot(), agent)?.agent.name.clone())
            }
            None => self.as_caller(),
        };
        let request =
            Request::call_tool(&play.tool, arguments(play.arguments)?, caller.into_identity());
        let started = Instant::now();
        let outcome = self.hub.calls().call(Channel::Playground, request).await;
        let duration_ms = started.elapsed().as_secs_f64() * 1000.0;

        let failed = |text: String, raw| (true, Content { text, ..Content::default() }, raw);
        let answered = |result: Object| (result.is_error(), Content::of(&result), result.to_json());
        let (is_error, content, raw) = match outcome {
            Ok(Answer::Complete(result)) => answered(result.into_object()),
            Ok(other) => failed(NEEDS_A_CLIENT.into(), other.payload().to_json()),
            Err(Fault::Failure(failure)) => answered(failure.to_tool_result()),
            Err(Fault::Rpc(error)) => {
                let cause = self.silent_server(&play.tool).unwrap_or(error.message.to_string());
                failed(cause, Json::encode(&error)?)
            }
        };
        let text = if content.text.is_empty() {
            content.structured.unwrap_or_default()
        } else {
            content.text
        };
        Ok(Played {
            is_error,
            text,
            images: content.images,
            raw: RawJson::parse(indented(&raw))?,
            duration_ms,
        })
    }

    fn as_caller(&self) -> Caller {
        Caller::Operator(self.operator.clone())
    }

    /// Whether `tool` is unknown only because its server has never listed any.
    fn silent_server(&self, tool: &str) -> Option<String> {
        let (snapshot, listed) = (self.hub.snapshot(), bare_name(tool));
        let group = snapshot.catalogue.groups().find(|group| group.could_have(listed))?;
        let server = &group.server().filter(|_| group.discovered().is_none())?.name;
        Some(format!("`{server}` has not connected; `somahub server show {server}` says why"))
    }

    /// The call path knows only that there is no such tool, when the cause may be its server.
    fn why_not(&self, server: &str, fault: &Fault) -> String {
        let snapshot = self.hub.snapshot();
        match (snapshot.catalogue.server(server), snapshot.settings.config.parked.get(server)) {
            (Some(group), _) if group.discovered().is_some() => fault.to_string(),
            (Some(_), _) => format!("`{server}` has not connected, so none of its tools is known"),
            (None, Some(problem)) => problem.to_string(),
            (None, None) => no_such_server(&snapshot, server),
        }
    }
}

const NEEDS_A_CLIENT: &str = "the tool asks for input, which only an MCP client can give";

fn arguments(given: Option<RawJson>) -> Result<Json> {
    let Some(given) = given else { return Ok(Json::EMPTY_OBJECT) };
    let arguments = Json::parse(given.as_str().to_owned())?;
    if arguments.kind() != Kind::Object {
        return Err(Error::invalid("the arguments must be a JSON object"));
    }
    if arguments.nests_too_deeply() {
        return Err(Error::invalid(format!(
            "the arguments nest deeper than the limit of {}",
            somahub_wire::MAX_NESTING
        )));
    }
    Ok(arguments)
}

/// A tool's result, for a person.
#[derive(Default)]
struct Content {
    text: String,
    structured: Option<String>,
    images: Vec<Image>,
}

impl Content {
    fn of(result: &Object) -> Self {
        let (mut lines, mut images) = (Vec::new(), Vec::new());
        let blocks = result.get("content").and_then(Json::items).unwrap_or_default();
        for block in blocks.iter().filter_map(Json::object) {
            let resource = block.object("resource").unwrap_or_default();
            let member =
                |key| block.string(key).or_else(|| resource.string(key)).unwrap_or_default();
            match &*member("type") {
                "text" => lines.push(member("text").into_owned()),
                "resource" if resource.contains("text") => {
                    lines.push(format!("[Resource {}] {}", member("uri"), member("text")))
                }
                "resource_link" => {
                    lines.push(format!("[Resource link: {}] {}", member("name"), member("uri")))
                }
                "image" => {
                    let mime_type =
                        block.string("mimeType").map_or("image/png".into(), String::from);
                    images.push(Image { data: member("data").into_owned(), mime_type });
                }
                _ => {}
            }
        }
        let structured = result.get("structuredContent").filter(|structured| !structured.is_null());
        Self { text: lines.join("\n"), structured: structured.map(indented), images }
    }
}
