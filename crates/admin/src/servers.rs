//! The servers' health, and all that is known about one of them.

use std::time::{SystemTime, UNIX_EPOCH};

use somahub_api::{
    ActivityFilter, Confinement, Millis, Reconnected, SearchState, SearchStatus, ServerDetail,
    ServerState, ServerStatus, Status, ToolChange, ToolNote,
};
use somahub_config::{Auth, Env, ExpandError, Grant, Instances, Transport};
use somahub_gateway::{self as gateway, Health, Stage, State};
use somahub_hub::snapshot::{Group, Snapshot};
use somahub_kit::redact::Redactor;
use somahub_policy::Kind;
use somahub_sandbox::Mechanism;
use somahub_search as search;
use somahub_store::{self as store, Filter, now_ms};

use crate::{
    check,
    definition::{provider_warnings, summary},
    error::{Error, Result, no_such},
    holds,
    operations::Operations,
    text::{count, json_diff},
};

const SHOWN_CHANGES: u32 = 20;
const LATEST_CALLS: u32 = 100;
const NOTICEABLE_WAIT_US: u64 = 100_000;

impl Operations {
    pub(crate) async fn status(&self) -> Result<Status> {
        self.require_running()?;
        let snapshot = self.hub.snapshot();
        let settings = &snapshot.settings;
        let servers = settings
            .config
            .server_names()
            .filter_map(|name| Some((name.into(), self.status_of(&snapshot, name)?)));
        Ok(Status {
            enabled: true,
            servers: servers.collect(),
            search: self.search_status(&snapshot),
            config_problem: settings
                .config_problem
                .as_ref()
                .or_else(|| snapshot.failed_reads().map(|(_, problem)| problem).next())
                .map(|problem| check::shown(problem, self.hub.home(), &snapshot)),
            audit_problems: self.audit_problems(),
            now: now_ms(),
        })
    }

    pub(crate) async fn reconnect(&self, name: &str) -> Result<Reconnected> {
        self.require_running()?;
        let snapshot = self.hub.snapshot();
        if let Some(server) = snapshot.catalogue.server(name).and_then(|group| group.server()) {
            if !server.entry.enabled {
                return Err(Error::invalid(format!("`{name}` is disabled; enable it first")));
            }
            server.upstream.reconnect().await;
            self.hub.sources().refresh().await;
        }
        let snapshot = self.hub.snapshot();
        let status = self
            .status_of(&snapshot, name)
            .ok_or_else(|| Error::invalid(no_such_server(&snapshot, name)))?;
        Ok(Reconnected { ok: true, status })
    }

    pub(crate) async fn server(&self, name: &str) -> Result<ServerDetail> {
        self.require_running()?;
        let snapshot = self.hub.snapshot();
        let status = self
            .status_of(&snapshot, name)
            .ok_or_else(|| Error::not_found(no_such_server(&snapshot, name)))?;
        let plot = self
            .activity_plot(ActivityFilter {
                server: Some(name.into()),
                ..ActivityFilter::default()
            })
            .await?;
        let logins = self.logins(&snapshot, name).await?;
        let history = self.hub.store().definition_history(Some(name), SHOWN_CHANGES).await?;
        let queued_calls = self.queued_calls(&snapshot, name).await?;
        let costs = self.state.costs.so_far(self.hub.snapshot()).await;
        let name = name.to_owned();
        // Every schema is parsed for every provider.
        self.with_home(move |home| {
            let changes = history.into_iter().map(|change| ToolChange {
                diff: json_diff(change.previous.as_deref(), change.current.as_deref()),
                tool: change.tool,
                time: change.time_ms,
            });
            let mut detail = ServerDetail {
                status,
                logins,
                changes: changes.collect(),
                plot,
                queued_calls,
                ..ServerDetail::default()
            };
            if let Some(group) = snapshot.catalogue.server(&name) {
                describe(&mut detail, group, &snapshot);
                detail.tokens = group.tools.iter().map(|tool| costs.of(tool)).sum();
                let covering = group
                    .server()
                    .and_then(|server| server.entry.covers(home, &snapshot.settings.env));
                detail.warnings.extend(crate::login::scope_warnings(group));
                detail.warnings.extend(covering.map(|argument| covers_home(&argument)));
            }
            Ok(ServerDetail { name, ..detail })
        })
        .await
    }

    pub(crate) fn search_status(&self, snapshot: &Snapshot) -> SearchStatus {
        let status = self.hub.search().status();
        let (state, is_working) = match status.state {
            search::State::Lexical => (SearchState::Lexical, false),
            search::State::Downloading => (SearchState::Downloading, true),
            search::State::Indexing => (SearchState::Indexing, true),
            search::State::Hybrid => (SearchState::Hybrid, false),
        };
        let percent = (status.done * 100).checked_div(status.total).filter(|_| is_working);
        SearchStatus {
            state,
            model: snapshot.settings.config.search.model.clone(),
            percent: percent.map(|percent| percent.min(100) as u8),
            error: status.error,
        }
    }

    async fn queued_calls(&self, snapshot: &Snapshot, name: &str) -> Result<u32> {
        let server = snapshot.catalogue.server(name).and_then(|group| group.server());
        if server.is_none_or(|server| server.entry.parallel) {
            return Ok(0);
        }
        let filter = Filter {
            kind: Some(store::Kind::Call),
            server: Some(name.into()),
            ..Filter::default()
        };
        let latest = self.hub.audit().activity(&filter, None, LATEST_CALLS).await?.entries;
        Ok(count(latest.iter().filter(|call| call.queue_us >= NOTICEABLE_WAIT_US).count()))
    }

    fn status_of(&self, snapshot: &Snapshot, name: &str) -> Option<ServerStatus> {
        let settings = &snapshot.settings;
        if let Some(problem) = settings.config.parked.get(name) {
            let is_failing = settings.config.failing().any(|failing| failing == name);
            return Some(ServerStatus {
                state: if is_failing { ServerState::Failed } else { ServerState::Disabled },
                stage: Some(Stage::Configure.as_str().into()),
                last_error: Some(check::shown(problem, self.hub.home(), snapshot).to_string()),
                ..ServerStatus::default()
            });
        }
        let group = snapshot.catalogue.server(name)?;
        let server = group.server()?;
        let mut health = server.upstream.best_health();
        // Its tools are stored and compared before agents get them, and that takes a moment.
        if health.state == State::Connected && group.discovered().is_none() {
            health.state = State::Pending;
        }
        let login_would_help = crate::login::would_help(server, &health);
        let affected = snapshot.views().into_iter().filter(|view| {
            // Of a server that has never listed, a builder has only what its `agents` gives.
            let policy = &view.agent.policy;
            let may_have = group.discovered().is_some()
                || policy.kind() == Kind::Chat
                || policy.gates().contains_key(name);
            may_have && view.reachable_server(name).is_some()
        });
        let status = status(health, &server.entry.transport, &settings.env, &settings.redactor);
        Some(ServerStatus {
            can_log_in: status.can_log_in || login_would_help,
            tool_count: count(group.tools.len()),
            affected_agents: affected.map(|view| view.agent.name.to_string()).collect(),
            agents: server
                .entry
                .agents
                .as_ref()
                .map(|all| all.iter().map(ToString::to_string).collect()),
            held_back: holds::held_back(snapshot, name),
            ..status
        })
    }
}

pub(crate) fn state(health: &Health) -> ServerState {
    match health.state {
        State::Connected => ServerState::Connected,
        State::Pending => ServerState::Pending,
        State::Failed => ServerState::Failed,
        State::NeedsAuth => ServerState::NeedsAuth,
        State::Disabled => ServerState::Disabled,
    }
}

/// The part of a status that needs no catalogue.
pub(crate) fn status(
    health: Health,
    transport: &Transport,
    env: &Env,
    redactor: &Redactor,
) -> ServerStatus {
    let (state, trouble) = (state(&health), health.trouble.as_ref());
    let logs_in = matches!(transport, Transport::Http(http)
        if matches!(&http.auth, Some(Auth::Oauth(oauth)) if oauth.grant == Grant::AuthorizationCode));
    ServerStatus {
        state,
        transport: health.transport.map(|transport| transport.as_str().into()),
        sandbox: confinement(transport),
        last_error: trouble.map(|trouble| redactor.text(&trouble.message).into_owned()),
        last_connected_at: health.last_connected.map(millis),
        consecutive_failures: health.failures,
        since: Some(millis(health.since)),
        stage: trouble.map(|trouble| trouble.stage.as_str().into()),
        http_status: trouble.and_then(|trouble| trouble.http_status),
        exit_code: trouble.and_then(|trouble| trouble.exit_code),
        stderr_tail: if trouble.is_some() {
            redacted(&health.log_tail, redactor)
        } else {
            Vec::new()
        },
        next_try_at: health.next_try.map(millis),
        missing_variables: if state.is_troubled() {
            missing_variables(transport, env)
        } else {
            Vec::new()
        },
        can_log_in: state == ServerState::NeedsAuth
            && (logs_in || trouble.is_some_and(|trouble| trouble.oauth_offered)),
        ..ServerStatus::default()
    }
}

/// Nothing for a hosted server, or while it is not known: no local server starts then.
fn confinement(transport: &Transport) -> Option<Confinement> {
    let Transport::Stdio(stdio) = transport else { return None };
    if !stdio.is_confined {
        return Some(Confinement::Off);
    }
    Some(match somahub_sandbox::mechanism().ok()? {
        Some(Mechanism::Namespaces) => Confinement::Namespaces,
        Some(Mechanism::Landlock) => Confinement::Landlock,
        Some(Mechanism::Seatbelt) => Confinement::Seatbelt,
        None => Confinement::None,
    })
}

/// The URL or the command line, as the entry has it.
pub(crate) fn target(transport: &Transport) -> String {
    match transport {
        Transport::Http(http) => http.url.clone(),
        Transport::Stdio(stdio) => {
            shell_words::join([&stdio.command].into_iter().chain(&stdio.args))
        }
    }
}

pub(crate) fn covers_home(argument: &str) -> String {
    format!(
        "`{argument}` covers the hub's home, so agents could reach its secrets and their own rules."
    )
}

pub(crate) fn no_such_server(snapshot: &Snapshot, name: &str) -> String {
    no_such("server", name, snapshot.settings.config.server_names())
}

pub(crate) fn skipped(catalogue: &gateway::Catalogue) -> impl Iterator<Item = ToolNote> {
    catalogue.skipped.iter().map(|skipped| note(&skipped.name, &skipped.reason))
}

pub(crate) fn repairs(catalogue: &gateway::Catalogue) -> impl Iterator<Item = ToolNote> {
    catalogue
        .tools
        .iter()
        .flat_map(|tool| tool.repairs.iter().map(|repair| note(&tool.name, repair)))
}

pub(crate) fn note(tool: &str, note: impl ToString) -> ToolNote {
    ToolNote { tool: tool.into(), note: note.to_string() }
}

fn describe(detail: &mut ServerDetail, group: &Group, snapshot: &Snapshot) {
    let Some(server) = group.server() else { return };
    let (settings, mut transport) = (&snapshot.settings, server.entry.transport.clone());
    // Before quoting, which could split a secret.
    let mut hide = settings.config.masker(&server.name);
    match &mut transport {
        Transport::Http(http) => http.url = hide(&http.url),
        Transport::Stdio(stdio) => {
            stdio.args.iter_mut().for_each(|argument| *argument = hide(argument))
        }
    }
    detail.target = settings.redactor.text(&target(&transport)).into_owned();
    detail.protocol = server.upstream.best_health().version.map(|version| version.as_str().into());
    detail.per_agent = server.entry.instances != Instances::Shared;
    detail.log = redacted(&server.upstream.log_tail(), &settings.redactor);
    for tool in &group.tools {
        let warnings = provider_warnings(tool.row.name(), &tool.definition);
        detail
            .provider_warnings
            .extend(warnings.iter().map(|warning| note(&tool.own_name, warning)));
    }
    if let Some(catalogue) = group.discovered() {
        let admitted = catalogue.tools.iter().filter(|tool| server.entry.tools.admits(&tool.name));
        let withheld =
            admitted.filter(|tool| snapshot.catalogue.tool_of(&server.name, &tool.name).is_none());
        let withheld = withheld.map(|tool| {
            note(&tool.name, "withheld: the server is pinned, and this is not accepted")
        });
        detail.skipped = skipped(catalogue).chain(withheld).collect();
        detail.repairs = repairs(catalogue).collect();
        detail.version = catalogue.server_info.as_ref().and_then(|info| {
            let info = info.object()?;
            let version = format!("{} {}", info.string("name")?, info.string("version")?);
            Some(summary(&settings.redactor.text(&version)))
        });
        detail.warnings.clone_from(&catalogue.warnings);
    }
    if let Some(flood) = server.upstream.best_health().flood {
        detail.warnings.push(format!(
            "It sends a flood of {flood}. The hub reads that more slowly, which may delay its calls."
        ));
    }
    if server.entry.experimental {
        detail
            .warnings
            .push("This preset is experimental: its service may change without notice.".into());
    }
}

fn missing_variables(transport: &Transport, env: &Env) -> Vec<String> {
    let mut missing: Vec<String> = Vec::new();
    // Expansion stops at the first one, so each is given a value in turn.
    let with_stand_ins =
        |missing: &[String]| env.with(missing.iter().map(|name| (name.clone(), "-".into())));
    while let Err(ExpandError::Missing(name)) = transport.expand(&with_stand_ins(&missing)) {
        missing.push(name);
    }
    missing
}

fn redacted(lines: &[String], redactor: &Redactor) -> Vec<String> {
    lines.iter().map(|line| redactor.text(line).into_owned()).collect()
}

fn millis(time: SystemTime) -> Millis {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}
