//! What one instance of a server keeps across its connections: its owner, its secrets and its log.

use std::{
    borrow::Cow,
    collections::VecDeque,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use arc_swap::ArcSwap;
use compact_str::{CompactString, format_compact};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use somahub_kit::{
    memory::{Budget, Charge},
    provider::Notice,
    redact::Redactor,
};
use somahub_wire::{Json, Method, Object, RpcError};
use url::Url;

use crate::{Settings, Target, throttle::Throttle};

const LOG_LINES: usize = 100;
const LONGEST_TEXT: usize = 1000;
/// Tokens are rotated for as long as the process lives, so old ones must be forgotten.
const TOKENS_REMEMBERED: usize = 4;

/// Whose instance this is. The default is everyone's.
#[derive(Default)]
pub(crate) struct Owner {
    pub(crate) agent: Option<CompactString>,
    pub(crate) is_session: bool,
    /// Parameters of `initialize` that replace the gateway's own.
    pub(crate) introduction: Object,
    pub(crate) working_directory: Option<PathBuf>,
}

/// What holds for every instance of one server.
pub(crate) struct Server {
    pub(crate) settings: ArcSwap<Settings>,
    throttle: Throttle,
    budget: Budget,
    /// What the budget calls this server. No agent has such a name.
    account: CompactString,
}

pub(crate) struct Context {
    server: Arc<Server>,
    pub(crate) owner: Owner,
    on_change: Box<dyn Fn(Notice) + Send + Sync>,
    /// How often its tools may have changed.
    tools_revision: AtomicU64,
    secrets: Mutex<Secrets>,
    log: Mutex<VecDeque<String>>,
}

#[derive(Default)]
struct Secrets {
    configured: Redactor,
    tokens: VecDeque<Arc<str>>,
    all: Redactor,
}

impl Server {
    pub(crate) fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            throttle: Throttle::new(),
            budget: settings.budget.as_deref().cloned().unwrap_or_default(),
            account: format_compact!("(server) {}", settings.name),
            settings: ArcSwap::from_pointee(settings),
        })
    }
}

impl Context {
    /// `on_change` hears of changed lists and updated resources.
    pub(crate) fn new(
        server: Arc<Server>,
        owner: Owner,
        on_change: impl Fn(Notice) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (tools_revision, secrets, log) = Default::default();
        Arc::new(Self {
            server,
            owner,
            on_change: Box::new(on_change),
            tools_revision,
            secrets,
            log,
        })
    }

    pub(crate) fn settings(&self) -> Arc<Settings> {
        self.server.settings.load_full()
    }

    pub(crate) fn throttle(&self) -> &Throttle {
        &self.server.throttle
    }

    /// For a message while it is being read: the agent's if it is known to be for one.
    pub(crate) fn charge(&self, agent: Option<&str>) -> Charge {
        self.server.budget.charge(agent.unwrap_or(&self.server.account))
    }

    pub(crate) fn agent(&self) -> Option<&str> {
        self.owner.agent.as_deref()
    }

    /// Whether every call comes from the same agent.
    pub(crate) fn is_private(&self) -> bool {
        self.owner.agent.is_some()
    }

    /// Where to connect now. From here on, its secrets are scrubbed.
    pub(crate) fn target(&self) -> Target {
        let settings = self.settings();
        let own = settings.agent_target.as_ref().zip(self.agent());
        let own = own.and_then(|(target_of, agent)| target_of(agent));
        let (target, own) = own.unwrap_or_else(|| (settings.target.clone(), Vec::new()));
        let mut secrets = self.secrets.lock();
        let values = [secrets_in(&target), own, settings.secrets.clone()].concat();
        secrets.configured = secrets.configured.clone().with_secrets(values);
        secrets.combine();
        target
    }

    pub(crate) fn keep_secret(&self, token: &Arc<str>) {
        if let Some(on_secret) = &self.settings().on_secret {
            on_secret(token);
        }
        let mut secrets = self.secrets.lock();
        secrets.tokens.push_front(Arc::clone(token));
        secrets.tokens.truncate(TOKENS_REMEMBERED);
        secrets.combine();
    }

    /// `text` without secrets, and short enough to show.
    pub(crate) fn scrub(&self, text: &str) -> String {
        self.redactor().text_capped(text, LONGEST_TEXT).into_owned()
    }

    /// A server's error is relayed unchanged, unless it gives away a secret.
    pub(crate) fn scrub_error(&self, RpcError { code, message, data }: RpcError) -> RpcError {
        let message = self.redactor().text(&message).into_owned();
        RpcError { code, message, data: data.map(|data| self.scrub_json(data)) }
    }

    pub(crate) fn scrub_json(&self, json: Json) -> Json {
        let redactor = self.redactor();
        if let Cow::Borrowed(_) = redactor.text(&plainly_escaped(&json)) {
            return json;
        }
        Json::parse(redactor.json(&json).into_owned()).unwrap_or(Json::NULL)
    }

    pub(crate) fn announce(&self, change: Notice) {
        if change.method == Method::ToolsChanged {
            self.outdate_tools();
        }
        (self.on_change)(change);
    }

    /// No list that was asked for before now counts as current.
    pub(crate) fn outdate_tools(&self) {
        self.tools_revision.fetch_add(1, Relaxed);
    }

    pub(crate) fn tools_revision(&self) -> u64 {
        self.tools_revision.load(Relaxed)
    }

    /// Keeps a line that the server wrote for its operator.
    pub(crate) fn log(&self, line: &[u8]) {
        let line = self.scrub(String::from_utf8_lossy(line).trim_end());
        if line.is_empty() {
            return;
        }
        tracing::debug!(server = %self.settings().name, ?line, "mcp.hub.server_log");
        let mut log = self.log.lock();
        // A program that cannot start says the same at each try.
        if log.back() == Some(&line) {
            return;
        }
        if log.len() == LOG_LINES {
            log.pop_front();
        }
        log.push_back(line);
    }

    pub(crate) fn log_tail(&self) -> Vec<String> {
        self.log.lock().iter().cloned().collect()
    }

    fn redactor(&self) -> Redactor {
        self.secrets.lock().all.clone()
    }
}

impl Secrets {
    fn combine(&mut self) {
        self.all = self.configured.clone().with_secrets(&self.tokens);
    }
}

/// PHP writes `/` as `\/` and Go `&` as `\u0026`, behind which a secret would not be found.
fn plainly_escaped(json: &Json) -> Cow<'_, str> {
    let rewritten = json.text().contains('\\').then(|| json.decode::<Value>().ok()).flatten();
    rewritten.map_or(json.text().into(), |value| value.to_string().into())
}

fn secrets_in(target: &Target) -> Vec<String> {
    let mut secrets = Vec::new();
    match target {
        Target::Http(remote) => {
            for (_, value) in &remote.headers {
                // `Bearer x` is often quoted back as `x` alone.
                let credential = value.trim().split_once(' ').map(|(_, credential)| credential);
                secrets.extend(credential.into_iter().chain([&**value]).map(str::to_owned));
            }
            if let Ok(url) = Url::parse(&remote.url) {
                let query = url.query().into_iter().flat_map(|query| query.split('&'));
                let values = query.filter_map(|pair| pair.split_once('=')).map(|(_, value)| value);
                for value in values.chain(url.password()).chain([url.username()]) {
                    secrets.push(percent_decode_str(value).decode_utf8_lossy().into_owned());
                    secrets.push(value.to_owned());
                }
            }
        }
        // The log is scrubbed line by line, and a private key has several.
        #[cfg(not(target_arch = "wasm32"))]
        Target::Stdio(program) => {
            secrets.extend(program.env.iter().flat_map(|(_, value)| value.lines()).map(Into::into));
        }
        _ => {}
    }
    secrets
}
