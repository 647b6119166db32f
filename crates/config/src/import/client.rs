//! Reads the server entries of other MCP clients, whose dialects differ in small ways.

use std::{fs, num::NonZeroU32, path::Path};

use indexmap::IndexMap;
use serde_json::{Map, Value as Json, json};

use super::{Draft, Found, SkipReason, Skipped, naming, variables::Translator};
use crate::{Cause, ServerEntry};

const URL_KEYS: [&str; 4] = ["httpUrl", "url", "serverUrl", "uri"];

/// Where each client has its map of servers.
const CONTAINERS: [&str; 7] = [
    "/mcpServers",
    "/mcp_servers",
    "/servers",
    "/mcp/servers",
    "/mcp.servers",
    "/context_servers",
    "/mcp",
];

pub(super) fn servers_in(document: &Json, project: Option<&Path>) -> Found {
    let mut found = Found::default();
    if is_entry(document) {
        let name = document["name"].as_str().unwrap_or_default();
        found.take(name, document, project, false);
        return found;
    }
    // Claude Code has a map for each project too.
    let projects = document["projects"].as_object().into_iter().flatten();
    let projects = projects.map(|(folder, settings)| (settings, Some(Path::new(folder))));
    for (settings, project) in [(document, project)].into_iter().chain(projects) {
        let container = CONTAINERS.iter().find_map(|path| settings.pointer(path)?.as_object());
        // Other settings have commands too, so a bare map must hold nothing but servers.
        let bare = settings.as_object().filter(|map| map.values().all(is_entry));
        let entries = container.or(bare).into_iter().flatten();
        // In a map that is known to list servers, an entry that makes no sense is worth a word.
        let is_known = container.is_some_and(|map| Some(map) != settings["mcp"].as_object());
        for (name, entry) in entries.filter(|(_, entry)| is_known || is_entry(entry)) {
            found.take(name, entry, project, is_switched_off(name, settings));
        }
    }
    found
}

fn is_entry(value: &Json) -> bool {
    let mut keys = URL_KEYS.iter().chain(&["command", "preset"]);
    keys.any(|key| value[key].is_string()) || value["command"].is_array()
}

/// Claude Code and Gemini CLI list disabled servers apart from their entries.
fn is_switched_off(name: &str, settings: &Json) -> bool {
    let lists = |path: &str| {
        let names = settings.pointer(path)?.as_array().filter(|names| !names.is_empty())?;
        Some(names.iter().filter_map(Json::as_str).any(|listed| listed.eq_ignore_ascii_case(name)))
    };
    let excluded = ["/disabledMcpServers", "/mcp/excluded"].map(lists).contains(&Some(true));
    excluded || lists("/mcp/allowed") == Some(false)
}

impl Found {
    /// `gemini mcp disable` writes a file of its own, beside the user's settings.
    pub(super) fn apply_gemini_switches(&mut self, settings: &Path) {
        let switches = fs::read(settings.with_file_name("mcp-server-enablement.json"));
        let switches: Json =
            serde_json::from_slice(&switches.unwrap_or_default()).unwrap_or_default();
        for draft in &mut self.drafts {
            if switches[draft.name.trim().to_lowercase()]["enabled"] == false {
                draft.entry.enabled = Some(false);
            }
        }
    }

    fn take(&mut self, name: &str, entry: &Json, project: Option<&Path>, off: bool) {
        match convert(name, entry, project) {
            Ok(mut draft) => {
                draft.entry.enabled = draft.entry.enabled.filter(|_| !off).or(off.then_some(false));
                self.drafts.push(draft);
            }
            Err(cause) => {
                let name = if name.is_empty() { "server" } else { name }.to_owned();
                self.skipped.push(Skipped { name, reason: SkipReason::Unusable(cause) });
            }
        }
    }
}

fn convert(name: &str, foreign: &Json, project: Option<&Path>) -> Result<Draft, Cause> {
    let mut entry = own_keys(foreign)?;
    let mut notes = Vec::new();
    entry.url = first(foreign, &URL_KEYS).and_then(text);
    if entry.url.is_some() || entry.preset.is_some() {
        entry.headers = headers(foreign)?;
    } else {
        launch(foreign, &mut entry)?;
        if !anchor(&mut entry, project) {
            notes.push("It has a relative path; set its `cwd`.".into());
        }
    }
    let says = |key: &str, word| text(&foreign[key]).is_some_and(|t| t.eq_ignore_ascii_case(word));
    if says("disabled", "true") || says("enabled", "false") {
        entry.enabled = Some(false);
    }
    filter(foreign, &mut entry)?;
    timeouts(foreign, &mut entry);
    if let Some(file) = foreign["envFile"].as_str() {
        notes.push(format!("The variables in {file} were not copied; name them under `env`."));
    }

    let name = if name.is_empty() { naming::guess(&entry) } else { name.to_owned() };
    let mut translator = Translator { server: &name, project, notes };
    translator.translate(&mut entry);
    Ok(Draft { notes: translator.notes, name, entry })
}

/// The keys that only somahub has, and the OAuth client, which clients spell much as we do.
fn own_keys(foreign: &Json) -> Result<ServerEntry, Cause> {
    const KEYS: &str = "preset timeoutMs connectTimeoutMs maxResultChars supportsParallelToolCalls \
        instances idleStopMs protocol relay pin agents redact sandbox";
    let mut own: Map<_, _> = KEYS
        .split(' ')
        .filter_map(|key| Some((key.to_owned(), foreign.get(key)?.clone())))
        .collect();

    let oauth = first(foreign, &["oauth", "auth"]).unwrap_or(&Json::Null);
    if oauth["type"].as_str().is_some_and(|kind| kind.starts_with("oauth")) {
        own.insert("auth".into(), oauth.clone());
    } else if let Some(id) = first(oauth, &["clientId", "client_id", "CLIENT_ID"]) {
        let secret = first(oauth, &["clientSecret", "client_secret", "CLIENT_SECRET"]);
        let scopes = first(oauth, &["scopes", "scope"]);
        let auth =
            json!({"type": "oauth", "clientId": id, "clientSecret": secret, "scopes": scopes});
        own.insert("auth".into(), auth);
    }
    serde_json::from_value(own.into()).map_err(|error| Cause::Syntax(error.to_string()))
}

fn headers(foreign: &Json) -> Result<IndexMap<String, String>, Cause> {
    let mut headers = pairs(foreign, &["headers", "http_headers"])?;
    let from_variables = pairs(foreign, &["env_http_headers"])?.into_iter();
    headers.extend(from_variables.map(|(name, variable)| (name, format!("${{{variable}}}"))));
    let variable = foreign["bearer_token_env_var"].as_str().map(|name| format!("${{{name}}}"));
    if let Some(token) = variable.or_else(|| text(&foreign["bearer_token"])) {
        headers.insert("Authorization".into(), format!("Bearer {token}"));
    }
    Ok(headers)
}

/// Makes relative paths start at the project, as they do in the client. Says whether it could.
fn anchor(entry: &mut ServerEntry, project: Option<&Path>) -> bool {
    let is_relative = |word: &String| {
        let is_in_project = !word.is_empty()
            && Path::new(word).is_relative()
            && project.is_some_and(|project| project.join(word).exists());
        word == "." || word.starts_with("./") || word.starts_with("../") || is_in_project
    };
    let has_relative = entry.command.iter().chain(&entry.args).any(is_relative);
    let cwd = match (project, &entry.cwd) {
        (Some(project), Some(cwd)) if !cwd.starts_with(['~', '$']) => project.join(cwd),
        (Some(project), None) if has_relative => project.to_owned(),
        (None, None) => return !has_relative,
        _ => return true,
    };
    entry.cwd = Some(cwd.display().to_string());
    true
}

fn launch(foreign: &Json, entry: &mut ServerEntry) -> Result<(), Cause> {
    let has_args = foreign["args"].as_array().is_some_and(|args| !args.is_empty());
    let is_path = |command: &str| command.starts_with(['/', '~']) || command.contains('\\');
    let mut words = match foreign["command"].as_str().map(str::trim) {
        Some(program) if has_args || is_path(program) => vec![program.to_owned()],
        // Cursor takes a whole command line here.
        Some(line) => shell_words::split(line)
            .map_err(|_| Cause::invalid("command", "has an unclosed quote"))?,
        None => list(foreign, &["command"])?.unwrap_or_default(),
    };
    if words.is_empty() {
        return Ok(());
    }
    words.extend(list(foreign, &["args"])?.unwrap_or_default());
    let mut words = words.into_iter();
    entry.command = words.next();
    entry.args = words.collect();
    entry.cwd = text(&foreign["cwd"]);
    entry.env = pairs(foreign, &["env", "environment"])?;
    // Codex passes these on from its own environment, if they are set.
    let passed = foreign["env_vars"].as_array().into_iter().flatten();
    for name in passed.filter_map(|item| item.as_str().or(item["name"].as_str())) {
        entry.env.entry(name.to_owned()).or_insert_with(|| format!("${{{name}:-}}"));
    }
    Ok(())
}

fn filter(foreign: &Json, entry: &mut ServerEntry) -> Result<(), Cause> {
    let own = &foreign["tools"];
    let include = match list(foreign, &["includeTools", "enabled_tools"])? {
        // Copilot CLI has the list itself under `tools`.
        None if own.is_array() => list(foreign, &["tools"])?,
        None => list(own, &["include"])?.filter(|names| !names.is_empty()),
        names => names,
    };
    // There an empty list lets no tool in; here it would let in all.
    if include.as_ref().is_some_and(Vec::is_empty) {
        entry.enabled = Some(false);
    }
    entry.tools.include =
        include.filter(|names| !names.iter().any(|name| name == "*")).unwrap_or_default();
    let exclude = list(foreign, &["excludeTools", "disabled_tools", "disabledTools"])?;
    entry.tools.exclude = exclude.or(list(own, &["exclude"])?).unwrap_or_default();
    Ok(())
}

fn timeouts(foreign: &Json, entry: &mut ServerEntry) {
    let number = |key: &str| text(&foreign[key])?.trim().parse::<f64>().ok();
    let millis = |key: &str, unit: f64| NonZeroU32::new((number(key)? * unit) as u32);
    // Gemini CLI counts `timeout` in milliseconds and Cline in seconds. Nobody means under 1 s.
    let unit = if number("timeout").is_some_and(|n| n < 1000.0) { 1000.0 } else { 1.0 };
    entry.timeout_ms =
        entry.timeout_ms.or(millis("tool_timeout_sec", 1000.0)).or(millis("timeout", unit));
    let startup = millis("startup_timeout_sec", 1000.0).or(millis("startup_timeout_ms", 1.0));
    entry.connect_timeout_ms = entry.connect_timeout_ms.or(startup);
}

fn first<'j>(object: &'j Json, keys: &[&str]) -> Option<&'j Json> {
    keys.iter().map(|key| &object[key]).find(|value| !value.is_null())
}

fn text(value: &Json) -> Option<String> {
    match value {
        Json::String(text) => Some(text.clone()),
        Json::Number(_) | Json::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn list(object: &Json, keys: &[&str]) -> Result<Option<Vec<String>>, Cause> {
    let Some(key) = keys.iter().find(|key| !object[key].is_null()) else { return Ok(None) };
    let items = object[key].as_array().and_then(|items| items.iter().map(text).collect());
    items.map(Some).ok_or_else(|| Cause::invalid(*key, "must be a list of texts"))
}

fn pairs(object: &Json, keys: &[&str]) -> Result<IndexMap<String, String>, Cause> {
    let Some(value) = first(object, keys) else { return Ok(IndexMap::new()) };
    let pairs = value.as_object().and_then(|map| {
        let set = map.iter().filter(|(_, value)| !value.is_null());
        set.map(|(name, value)| Some((name.clone(), text(value)?))).collect()
    });
    pairs.ok_or_else(|| Cause::invalid(keys[0], "must map names to texts"))
}
