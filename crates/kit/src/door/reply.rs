//! Writes a provider's answer or fault the way the client's era expects it.

use std::sync::Arc;

use somahub_wire::{
    Era, Id, Json, Kind, Message, Method, Object, Payload, RpcError, Version, code, meta,
};

use super::{Door, incoming::supported_versions};
use crate::provider::{Answer, ErrorCategory, Fault, Identity, Provider, Request};

const RESULT_TYPE: &str = "resultType";
const SERVER_INFO: &str = "serverInfo";
const TTL: &str = "ttlMs";
const CACHE_SCOPE: &str = "cacheScope";

/// The server's name and version, which every modern result carries.
pub(super) struct Signature {
    info: Json,
    /// A whole `_meta` that holds only `info`, encoded once.
    meta: Json,
}

impl Signature {
    pub(super) async fn of(provider: &dyn Provider, caller: &Identity) -> Option<Self> {
        let caller = Arc::new(Identity { scope: None, ..caller.clone() });
        let answer = provider.serve(Request::new(Method::Discover, Object::new(), caller)).await;
        Some(Self::new(answer.ok()?.payload().get(SERVER_INFO)?.detached()))
    }

    fn new(info: Json) -> Self {
        Self { meta: Object::new().with(meta::SERVER_INFO, info.clone()).into(), info }
    }

    fn sign(&self, result: &mut Object) {
        let meta = match result.object(meta::KEY) {
            Some(meta) => meta.with(meta::SERVER_INFO, self.info.clone()).into(),
            None => self.meta.clone(),
        };
        result.set(meta::KEY, meta);
    }
}

pub(super) fn message(id: Id, result: Result<Payload, RpcError>) -> Message {
    match result {
        Ok(result) => Message::Response { id, result },
        Err(error) => Message::Error { id: Some(id), error },
    }
}

pub(super) fn error(fault: Fault) -> RpcError {
    match fault {
        Fault::Rpc(error) => error,
        Fault::Failure(failure) => failure.to_rpc_error(),
    }
}

/// Stands for a reply that there was no room to keep.
pub(super) fn dropped() -> RpcError {
    RpcError::internal("the reply was dropped, as too many are unread; the request may have run")
}

pub(super) fn shape(
    door: &Door,
    method: &Method,
    era: Era,
    outcome: Result<Answer, Fault>,
) -> Result<Payload, RpcError> {
    let answer = match outcome {
        Ok(Answer::InputRequired(_)) if !method.may_need_input() => {
            return Err(RpcError::internal(format!("`{method}` cannot ask for input")));
        }
        Ok(answer) => answer,
        Err(Fault::Failure(failure)) if *method == Method::CallTool => {
            failure.to_tool_result().into()
        }
        Err(fault) => return Err(error_in_era(fault, method, era)),
    };
    Ok(match era {
        Era::Modern => modern(answer, method, door.0.signature.get()),
        Era::Legacy => legacy(answer.into_payload(), method),
    })
}

/// The result of `initialize`, from the provider's answer to `Method::Discover`.
pub(super) fn initialized(discovered: Payload, version: Version, lasting: bool) -> Payload {
    let mut result = legacy(discovered, &Method::Discover);
    let mut capabilities = result.object("capabilities").unwrap_or_default();
    let mut withhold = |capability, feature| {
        if let Some(mut features) = capabilities.object(capability) {
            features.remove(feature);
            capabilities.set(capability, features);
        }
    };
    withhold("extensions", meta::TASKS_EXTENSION);
    if !lasting {
        withhold("resources", "subscribe");
        ["tools", "prompts", "resources"].into_iter().for_each(|it| withhold(it, "listChanged"));
    }
    result.set("capabilities", capabilities);
    result.set("protocolVersion", version);
    result
}

fn error_in_era(fault: Fault, method: &Method, era: Era) -> RpcError {
    let is_missing_resource = match &fault {
        Fault::Rpc(error) => error.code == code::RESOURCE_NOT_FOUND,
        Fault::Failure(failure) => {
            *method == Method::ReadResource && failure.category == ErrorCategory::NotFound
        }
    };
    let error = error(fault);
    match era {
        _ if !is_missing_resource => error,
        Era::Legacy => RpcError { code: code::RESOURCE_NOT_FOUND, ..error },
        Era::Modern => RpcError { code: code::INVALID_PARAMS, ..error },
    }
}

fn modern(answer: Answer, method: &Method, signature: Option<&Signature>) -> Payload {
    let is_cacheable = method.has_cache_hints() && matches!(answer, Answer::Complete(_));
    let (result_type, mut result) = match answer {
        Answer::Complete(result) => (r#""complete""#, result),
        Answer::InputRequired(result) => (r#""input_required""#, result),
        Answer::Task(result) => (r#""task""#, result),
    };
    result.set(RESULT_TYPE, Json::literal(result_type));
    if is_cacheable {
        for (hint, cautious) in [(TTL, "0"), (CACHE_SCOPE, r#""private""#)] {
            if !result.contains(hint) {
                result.set(hint, Json::literal(cautious));
            }
        }
    }
    let mut discovered = None;
    if *method == Method::Discover {
        result.set("supportedVersions", supported_versions());
        discovered = result.remove(SERVER_INFO).map(Signature::new);
    }
    if let Some(signature) = discovered.as_ref().or(signature) {
        signature.sign(&mut result);
    }
    result
}

fn legacy(mut result: Payload, method: &Method) -> Payload {
    if method.has_cache_hints() {
        result.retain(|key, _| key != TTL && key != CACHE_SCOPE);
    }
    match method {
        Method::CallTool => drop_bare_structure(&mut result),
        Method::ListTools => drop_bare_output_schemas(&mut result),
        _ => {}
    }
    result
}

/// Legacy clients refuse structured content that is not an object. Its text takes its place.
fn drop_bare_structure(result: &mut Object) {
    const KEY: &str = "structuredContent";
    let Some(bare) = result.get(KEY).filter(|it| it.kind() != Kind::Object).cloned() else {
        return;
    };
    result.remove(KEY);
    if result.get("content").and_then(|blocks| blocks.each_item()?.next()).is_none() {
        let block = Object::new().with("type", "text").with("text", bare.text());
        result.set("content", Json::array([block.into()]));
    }
}

/// One schema for such content would make them refuse the whole list.
fn drop_bare_output_schemas(result: &mut Object) {
    const KEY: &str = "outputSchema";
    let tools = result.get("tools").filter(|tools| tools.text().contains(KEY));
    let Some(tools) = tools.and_then(Json::items) else { return };
    let without_bare_schema = |tool: &Json| {
        let mut tool = tool.object()?;
        let root = tool.remove(KEY)?.object().unwrap_or_default();
        (root.string("type").as_deref() != Some("object")).then(|| tool.into())
    };
    let tools = tools.into_iter().map(|tool| without_bare_schema(&tool).unwrap_or(tool));
    result.set("tools", Json::array(tools));
}
