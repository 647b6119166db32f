//! A protected MCP server and its authorization server, whose refresh tokens are good for one use.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::{Mutex, MutexGuard};
use reqwest::Url;
use serde_json::{Value, json};
use somahub_testkit::{HttpReply, Mock, Received, http_reply};

use crate::support::mock;

/// In every token and secret, so that one search finds any of them.
pub(super) const MARKER: &str = "marker";

pub(super) struct Authority {
    pub(super) wiki: Mock,
    pub(super) issuer: Mock,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(super) struct State {
    /// Access tokens that are good, with their scopes.
    pub(super) access: HashMap<String, String>,
    pub(super) refresh: HashSet<String>,
    /// Members that replace those of the authorization server's metadata.
    pub(super) metadata: Value,
    /// Members that replace those of each token reply.
    pub(super) reply: Value,
    /// What the token endpoint answers in place of a token.
    pub(super) trouble: Option<(u16, String)>,
    /// What the server answers whatever the token.
    pub(super) refusal: Option<(u16, &'static str)>,
    /// The authorization server that the server names in place of its own.
    pub(super) other_issuer: Option<String>,
    consented: String,
    issued: usize,
}

impl Authority {
    pub(super) async fn start() -> Self {
        let this = Self { wiki: mock().await, issuer: mock().await, state: Arc::default() };
        let (state, issuer) = (this.state.clone(), origin(&this.issuer));
        this.issuer.intercept(move |request| Some(state.lock().authorize(&issuer, request)));
        let (state, url, issuer) = (this.state.clone(), this.wiki.url(), origin(&this.issuer));
        // Named by its origin with no slash, which a URL parser would add.
        let resource = origin(&this.wiki);
        this.wiki.intercept(move |request| match request.path.as_str() {
            "/mcp/metadata" => {
                let named = state.lock().other_issuer.clone().unwrap_or_else(|| issuer.clone());
                Some(reply(200, json!({"resource": resource, "authorization_servers": [named]})))
            }
            _ => state.lock().guard(&format!("{url}/metadata"), request),
        });
        this
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) fn token_endpoint(&self) -> String {
        format!("{}/token", origin(&self.issuer))
    }

    pub(super) fn requests(&self, path: &str) -> Vec<Received> {
        self.issuer.received().into_iter().filter(|request| request.path == path).collect()
    }

    /// Agrees to what `url` asks for, and gives the query that the browser would be sent back with.
    pub(super) fn consent(&self, url: &str) -> String {
        let asked = query(url);
        self.state().consented = asked.get("scope").cloned().unwrap_or_default();
        format!("code={MARKER}-code&state={}&iss={}", asked["state"], origin(&self.issuer))
    }

    /// The token of the last call.
    pub(super) fn last_bearer(&self) -> String {
        bearer(&self.wiki.requests("tools/call").pop().unwrap()).into()
    }
}

impl State {
    /// Makes a pair of tokens, numbered from 1.
    pub(super) fn issue(&mut self, scope: &str) -> (String, String) {
        self.issued += 1;
        let [access, refresh] = ["access", "refresh"].map(|kind| token(kind, self.issued));
        self.access.insert(access.clone(), scope.into());
        self.refresh.insert(refresh.clone());
        (access, refresh)
    }

    /// The tool `write` needs the scope of that name.
    fn guard(&self, metadata: &str, request: &Received) -> Option<HttpReply> {
        let challenge = |status, more: &str, body: &str| {
            let header = format!("Bearer resource_metadata=\"{metadata}\", {more}");
            Some(http_reply(status, &[("www-authenticate", &header)], body))
        };
        match (self.refusal, self.access.get(bearer(request))) {
            (Some((status, body)), _) => Some(http_reply(status, &[], body)),
            (_, None) => challenge(401, "scope=\"read\"", &format!("bad: {}", bearer(request))),
            (_, Some(scopes)) if request.params["name"] == "write" && !scopes.contains("write") => {
                challenge(403, "error=\"insufficient_scope\", scope=\"write\"", "")
            }
            _ => None,
        }
    }

    fn authorize(&mut self, issuer: &str, request: &Received) -> HttpReply {
        match request.path.as_str() {
            "/.well-known/oauth-authorization-server" => {
                let metadata = json!({
                    "issuer": issuer,
                    "authorization_endpoint": format!("{issuer}/authorize"),
                    "token_endpoint": format!("{issuer}/token"),
                    "registration_endpoint": format!("{issuer}/register"),
                    "code_challenge_methods_supported": ["S256"],
                    "authorization_response_iss_parameter_supported": true,
                });
                reply(200, merged(metadata, &self.metadata))
            }
            "/register" => {
                let secret = token("secret", 0);
                reply(
                    201,
                    json!({"client_id": "new", "client_secret": secret, "redirect_uris": []}),
                )
            }
            "/token" => self.grant(&fields(request)),
            _ => http_reply(404, &[], ""),
        }
    }

    fn grant(&mut self, fields: &HashMap<String, String>) -> HttpReply {
        if let Some((status, body)) = &self.trouble {
            return http_reply(*status, &[("content-type", "application/json")], body);
        }
        if let Some(spent) = fields.get("refresh_token").filter(|sent| !self.refresh.remove(*sent))
        {
            return reply(400, json!({"error": "invalid_grant", "error_description": spent}));
        }
        let scope = fields.get("scope").unwrap_or(&self.consented).clone();
        let (access, refresh) = self.issue(&scope);
        let tokens = json!({
            "token_type": "Bearer", "access_token": access, "refresh_token": refresh, "expires_in": 3600,
        });
        reply(200, merged(tokens, &self.reply))
    }
}

pub(super) fn token(kind: &str, number: usize) -> String {
    format!("{MARKER}-{kind}-{number}")
}

pub(super) fn origin(mock: &Mock) -> String {
    Url::parse(&mock.url()).unwrap().origin().ascii_serialization()
}

pub(super) fn query(url: &str) -> HashMap<String, String> {
    Url::parse(url).unwrap().query_pairs().into_owned().collect()
}

/// Of a form or a JSON body.
pub(super) fn fields(request: &Received) -> HashMap<String, String> {
    serde_json::from_str(&request.text)
        .unwrap_or_else(|_| query(&format!("form:?{}", request.text)))
}

pub(super) fn merged(mut object: Value, more: &Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    object
}

fn bearer(request: &Received) -> &str {
    request.header("authorization").unwrap_or_default().trim_start_matches("Bearer ")
}

fn reply(status: u16, body: Value) -> HttpReply {
    http_reply(status, &[("content-type", "application/json")], &body.to_string())
}
