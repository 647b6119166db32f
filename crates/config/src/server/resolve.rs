//! Checks a server's entry as a whole, and applies its preset and the defaults.

use std::{num::NonZeroU32, path::Path, sync::LazyLock, time::Duration};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value as Json;
use url::Url;

use super::{
    Http, Relay, Server, ServerEntry, Stdio, Transport,
    entry::{Relayed, TransportName},
};
use crate::{
    Cause,
    yaml::{
        self,
        de::{Reader, Stray},
    },
};

const PROTOCOLS: [&str; 5] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"];

#[derive(Deserialize)]
struct Preset {
    experimental: bool,
    entry: ServerEntry,
}

static PRESETS: LazyLock<IndexMap<String, Preset>> = LazyLock::new(|| {
    yaml::parse(include_str!("../../data/presets.yaml"))
        .and_then(|presets| Reader::new(|_, _| Stray::Forbidden).read(&presets, ""))
        .expect("the bundled presets are valid")
});

impl ServerEntry {
    /// Relative paths start at `home`. An error's key is relative to the entry.
    pub(crate) fn resolve(mut self, home: &Path) -> Result<Server, Cause> {
        let experimental = self.apply_preset()?;
        let millis = |value: NonZeroU32| Duration::from_millis(value.get().into());
        Ok(Server {
            transport: self.transport(home)?,
            protocol: self.protocol()?,
            enabled: self.enabled.unwrap_or(true),
            timeout: self.timeout_ms.map_or(Duration::from_secs(60), millis),
            connect_timeout: self.connect_timeout_ms.map_or(Duration::from_secs(15), millis),
            max_result_chars: self.max_result_chars.map_or(100_000, |chars| chars.get() as usize),
            parallel: self.supports_parallel_tool_calls.unwrap_or(false),
            instances: self.instances.unwrap_or_default(),
            idle_stop: self.idle_stop_ms.map(millis),
            relay: Relay {
                sampling: self.relay.contains(&Relayed::Sampling),
                roots: self.relay.contains(&Relayed::Roots),
            },
            pin: self.pin.unwrap_or(false),
            tools: self.tool_filter()?,
            redact: self.redact.unwrap_or(true),
            agents: self.agents,
            experimental,
        })
    }

    /// Says whether the preset is experimental.
    fn apply_preset(&mut self) -> Result<bool, Cause> {
        let Some(name) = &self.preset else { return Ok(false) };
        let preset = PRESETS.get(&name.to_lowercase()).ok_or_else(|| {
            let known: Vec<_> = PRESETS.keys().map(String::as_str).collect();
            Cause::invalid("preset", format!("must be one of {}", known.join(", ")))
        })?;
        let mut base = preset.entry.clone();
        self.url = self.url.take().or(base.url);
        self.auth = self.auth.take().or(base.auth);
        base.headers
            .retain(|name, _| !self.headers.keys().any(|own| own.eq_ignore_ascii_case(name)));
        self.headers.extend(base.headers);
        Ok(preset.experimental)
    }

    fn transport(&self, home: &Path) -> Result<Transport, Cause> {
        let is_stdio = self.transport.map(|name| name == TransportName::Stdio);
        match (&self.url, &self.command) {
            (Some(url), None) => {
                let local = [
                    ("args", !self.args.is_empty()),
                    ("env", !self.env.is_empty()),
                    ("cwd", self.cwd.is_some()),
                    ("sandbox", self.sandbox.is_some()),
                    ("transport", is_stdio == Some(true)),
                ];
                refuse_any(&local, "is for a server with a `command`, and this one has a `url`")?;
                self.http(url.trim(), home).map(Transport::Http)
            }
            (None, Some(command)) => {
                let hosted = [
                    ("headers", !self.headers.is_empty()),
                    ("auth", self.auth.is_some()),
                    ("transport", is_stdio == Some(false)),
                ];
                refuse_any(&hosted, "is for a server with a `url`, and this one has a `command`")?;
                self.stdio(command.trim(), home).map(Transport::Stdio)
            }
            (Some(_), Some(_)) => Err(Cause::invalid("command", "cannot be used beside `url`")),
            (None, None) => Err(Cause::invalid("url", "or `command` is needed")),
        }
    }

    fn http(&self, url: &str, home: &Path) -> Result<Http, Cause> {
        check_url("url", url)?;
        let mut headers = IndexMap::new();
        for (name, value) in &self.headers {
            let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
            if name.is_empty() || !name.chars().all(is_token) {
                return Err(Cause::invalid("headers", "has a name that HTTP does not allow"));
            }
            let key = || format!("headers.{name}");
            if value.trim().contains(|c: char| c.is_control() || (c.is_whitespace() && c != ' ')) {
                return Err(Cause::invalid(key(), "must be one line, with only plain spaces"));
            }
            if headers.insert(name.to_lowercase(), value.trim().to_owned()).is_some() {
                return Err(Cause::invalid(key(), "is repeated in another letter case"));
            }
        }
        let auth = self.auth.clone().map(|auth| auth.resolve(home)).transpose()?;
        Ok(Http { url: url.to_owned(), headers, auth })
    }

    fn stdio(&self, command: &str, home: &Path) -> Result<Stdio, Cause> {
        let program = command.split_whitespace().next();
        let program = program.ok_or_else(|| Cause::invalid("command", "is empty"))?;
        // Only a path can have spaces in it.
        if program != command && !program.contains(['/', '$']) {
            let reason = "takes the program alone; put its arguments into the list `args`";
            return Err(Cause::invalid("command", reason));
        }
        if self.env.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(Cause::invalid("env", "takes `NAME: value` lines"));
        }
        let cwd = self.cwd.as_ref().map(|cwd| {
            if cwd.starts_with(['~', '$']) {
                cwd.clone()
            } else {
                home.join(cwd).display().to_string()
            }
        });
        let (args, env, is_confined) = (self.args.clone(), self.env.clone(), self.is_confined()?);
        Ok(Stdio { command: command.into(), args, env, cwd, is_confined })
    }

    /// A server that was given limits must not run without them.
    fn is_confined(&self) -> Result<bool, Cause> {
        match &self.sandbox {
            None => Ok(true),
            Some(Json::String(word)) if word.eq_ignore_ascii_case("off") => Ok(false),
            // Programs that rewrite YAML read `off` as this.
            Some(Json::Bool(false)) => Ok(false),
            Some(Json::Object(_)) => Err(Cause::invalid(
                "sandbox",
                "cannot enforce `read`, `write` or `network`; leave it out for the default sandbox",
            )),
            Some(_) => Err(Cause::invalid("sandbox", "must be `off`, or be left out")),
        }
    }

    fn protocol(&self) -> Result<Option<String>, Cause> {
        match self.protocol.as_deref().filter(|version| !version.eq_ignore_ascii_case("auto")) {
            Some(version) if !PROTOCOLS.contains(&version) => Err(Cause::invalid(
                "protocol",
                format!("must be one of auto, {}", PROTOCOLS.join(", ")),
            )),
            version => Ok(version.map(String::from)),
        }
    }

    /// A glob would silently exclude nothing.
    fn tool_filter(&self) -> Result<super::ToolFilter, Cause> {
        let has_glob = |names: &[String]| names.iter().any(|name| name.contains('*'));
        let globs = [
            ("tools.include", has_glob(&self.tools.include)),
            ("tools.exclude", has_glob(&self.tools.exclude)),
        ];
        refuse_any(&globs, "takes exact names; globs work in an agent's `tools.deny`")?;
        Ok(self.tools.clone())
    }
}

fn refuse_any(keys: &[(&str, bool)], reason: &str) -> Result<(), Cause> {
    match keys.iter().find(|(_, is_wrong)| *is_wrong) {
        Some((key, _)) => Err(Cause::invalid(*key, reason)),
        None => Ok(()),
    }
}

/// A URL with variables can only be checked once they are filled in.
pub(super) fn check_url(key: &str, text: &str) -> Result<(), Cause> {
    match Url::parse(text) {
        _ if text.contains("${") => Ok(()),
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(()),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            Err(Cause::invalid(key, "must start with http:// or https://"))
        }
        Err(error) => Err(Cause::invalid(key, format!("is not a URL: {error}"))),
    }
}
