//! The requests of one kind of client, and what each reply must contain.

use anyhow::Result;
use bytes::Bytes;
use http::{
    Request,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST},
    request::Builder,
};
use http_body_util::Full;
use serde_json::{Value, json};
use somahub_wire::{Version, headers, meta};
use tokio_rustls::TlsConnector;

/// Stands in a body for the serial number that its reply must repeat.
const SERIAL: &str = "@serial@";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Way {
    Modern,
    Legacy,
    Functions,
    Get,
    Post,
}

#[derive(Clone)]
pub(crate) struct Traffic {
    pub(crate) port: u16,
    pub(crate) way: Way,
    pub(crate) tls: Option<TlsConnector>,
    path: String,
    token: String,
    method: &'static str,
    name: Option<String>,
    body: String,
    expected: String,
}

impl Traffic {
    pub(crate) fn new(port: u16, way: Way, path: &str, token: &str) -> Self {
        let (path, token) = (path.into(), token.into());
        Self {
            port,
            way,
            tls: None,
            path,
            token,
            method: "",
            name: None,
            body: "".into(),
            expected: "".into(),
        }
    }

    pub(crate) fn call(&self, tool: &str) -> Self {
        self.call_padded(tool, "")
    }

    pub(crate) fn call_padded(&self, tool: &str, padding: &str) -> Self {
        let text = format!("call {SERIAL}.");
        self.call_with(tool, json!({"text": text, "limit": 20, "padding": padding}), &text)
    }

    pub(crate) fn call_with(&self, tool: &str, arguments: Value, expected: &str) -> Self {
        let body = if self.way == Way::Functions {
            let function = json!({"name": tool, "arguments": arguments.to_string()});
            json!({"tool_calls": [{"id": "1", "type": "function", "function": function}]})
        } else {
            self.rpc("tools/call", json!({"name": tool, "arguments": arguments}))
        };
        let (name, body, expected) = (Some(tool.into()), body.to_string(), expected.into());
        Self { method: "tools/call", name, body, expected, ..self.clone() }
    }

    /// A modern call that asks for progress and for logs.
    pub(crate) fn call_noisily(&self, tool: &str, arguments: &Value) -> Self {
        let meta = json!({meta::PROGRESS_TOKEN: 1, meta::LOG_LEVEL: "debug"});
        let params = json!({"name": tool, "arguments": arguments, meta::KEY: meta});
        Self { name: Some(tool.into()), ..self.ask("tools/call", params) }
    }

    pub(crate) fn ask(&self, method: &'static str, params: Value) -> Self {
        Self { method, body: self.rpc(method, params).to_string(), ..self.clone() }
    }

    /// A list that must hold a tool whose name ends in `tool`.
    pub(crate) fn list(&self, tool: &str) -> Self {
        Self { expected: format!("{tool}\""), ..self.ask("tools/list", json!({})) }
    }

    /// A stream of changes to the list of tools.
    pub(crate) fn listen(&self) -> Self {
        self.listen_to(&json!({"toolsListChanged": true}))
    }

    pub(crate) fn listen_to(&self, notifications: &Value) -> Self {
        self.ask("subscriptions/listen", json!({"notifications": notifications}))
    }

    pub(crate) fn size(&self) -> usize {
        self.body.len()
    }

    /// A request to the admin API.
    pub(crate) fn post(&self, body: &Value) -> Self {
        Self { body: body.to_string(), ..self.clone() }
    }

    pub(crate) fn expected(&self, serial: u64) -> String {
        self.expected.replace(SERIAL, &serial.to_string())
    }

    pub(crate) fn request(&self, serial: u64) -> Result<Request<Full<Bytes>>> {
        let mut request = self.head();
        if self.way == Way::Modern {
            request = request
                .header(headers::PROTOCOL_VERSION, Version::LATEST.as_str())
                .header(headers::METHOD, self.method);
            if let Some(name) = &self.name {
                request = request.header(headers::NAME, name);
            }
        } else if self.way == Way::Legacy {
            request = request.header(headers::PROTOCOL_VERSION, Version::LATEST_LEGACY.as_str());
        }
        Ok(request.body(self.body.replace(SERIAL, &serial.to_string()).into())?)
    }

    /// The two messages that open a legacy session.
    pub(crate) fn handshake(&self) -> Result<[Request<Full<Bytes>>; 2]> {
        let params = json!({"protocolVersion": Version::LATEST_LEGACY.as_str(), "capabilities": {},
                            "clientInfo": {"name": "bench", "version": "1"}});
        let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        let post = |body: Value| self.head().body(body.to_string().into());
        Ok([post(self.rpc("initialize", params))?, post(initialized)?])
    }

    fn head(&self) -> Builder {
        Request::builder()
            .method(if self.way == Way::Get { "GET" } else { "POST" })
            .uri(&self.path)
            .header(HOST, format!("127.0.0.1:{}", self.port))
            .header(AUTHORIZATION, format!("Bearer {}", self.token))
            .header(ACCEPT, "application/json, text/event-stream")
            .header(CONTENT_TYPE, "application/json")
    }

    fn rpc(&self, method: &str, mut params: Value) -> Value {
        if self.way == Way::Modern {
            let own = &mut params[meta::KEY];
            own[meta::PROTOCOL_VERSION] = Version::LATEST.as_str().into();
            own[meta::CLIENT_CAPABILITIES] = json!({});
            own[meta::CLIENT_INFO] = json!({"name": "bench", "version": "1"});
        }
        json!({"jsonrpc": "2.0", "id": SERIAL, "method": method, "params": params})
    }
}
