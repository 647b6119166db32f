//! Turns what a person pastes, or another client's config file, into server entries.
//!
//! [`parse`] and [`read`] find the servers. [`Found::plan`] then fits them into a home: it names
//! them, drops those that are there already, and moves their secrets into variables. Nothing is
//! written until [`Home::add_server`](crate::Home::add_server), and the source never is.

mod client;
mod command_line;
mod naming;
mod places;
mod plan;
mod variables;

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::Value as Json;
use somahub_policy::ServerName;

pub use places::{Place, usual_places};
pub use plan::{NewServer, Plan};
pub(crate) use variables::extract_secrets;

use crate::{Cause, MAX_FILE_BYTES, Problem, ServerEntry, text, yaml};

/// Claude Code keeps its history in the same file as its servers.
const MAX_SOURCE_BYTES: usize = 16 * MAX_FILE_BYTES;

/// The servers of one or more sources, not yet fitted into a home.
#[derive(Clone, Debug, Default)]
pub struct Found {
    drafts: Vec<Draft>,
    skipped: Vec<Skipped>,
}

#[derive(Clone, Debug)]
struct Draft {
    /// As the source has it.
    name: String,
    entry: ServerEntry,
    notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    pub name: String,
    pub reason: SkipReason,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SkipReason {
    #[error("it is there already, as `{0}`")]
    Duplicate(ServerName),
    #[error("it is the entry for somahub itself")]
    TheHub,
    #[error(transparent)]
    Unusable(Cause),
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("no MCP server was found: expected a URL, a command line, or a client's JSON or TOML")]
    NoServers,
    #[error("not valid {format}{}: {message}", line.map(|n| format!(" on line {n}")).unwrap_or_default())]
    Syntax { format: &'static str, line: Option<usize>, message: String },
    #[error("{}{message}", line.map(|n| format!("line {n}: ")).unwrap_or_default())]
    Entry { line: Option<usize>, message: String },
    #[error("{0}")]
    Invalid(Cause),
    #[error("there is no file {}", .0.display())]
    NoFile(PathBuf),
    #[error("this is larger than the limit of 64 MiB")]
    TooLarge,
    #[error(transparent)]
    Unreadable(Problem),
}

impl Found {
    pub fn extend(&mut self, other: Self) {
        self.drafts.extend(other.drafts);
        self.skipped.extend(other.skipped);
    }

    /// The names of the usable servers, as the source has them.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.drafts.iter().map(|draft| draft.name.as_str())
    }

    /// Keeps only the server that a plan's [`NewServer::position`] points to, and calls it `name`.
    #[must_use]
    pub fn pick(&self, position: usize, name: &str) -> Self {
        let picked = self.drafts.get(position).cloned();
        let drafts =
            picked.map(|draft| Draft { name: name.to_owned(), ..draft }).into_iter().collect();
        Self { drafts, skipped: Vec::new() }
    }
}

/// Finds the servers in a URL, a command line, or a client's JSON, TOML or YAML, whole or in part.
pub fn parse(text: &str) -> Result<Found, ImportError> {
    parse_in(text, None)
}

/// Like [`parse`], for a client's file. Relative paths start at the project that it belongs to.
pub fn read(path: &Path) -> Result<Found, ImportError> {
    let bytes =
        text::read_bytes(path, MAX_SOURCE_BYTES).map_err(|problem| match problem.cause {
            Cause::TooLarge => ImportError::TooLarge,
            _ => ImportError::Unreadable(problem),
        })?;
    let bytes = bytes.ok_or_else(|| ImportError::NoFile(path.to_owned()))?;
    let source = text::decode(path, &bytes).map_err(ImportError::Unreadable)?;
    if let Format::CommandLine = Format::of(&cleaned(&source)) {
        return Err(ImportError::NoServers);
    }
    let mut found = parse_in(&source, places::project_of(path).as_deref())?;
    found.apply_gemini_switches(path);
    Ok(found)
}

/// Like [`parse`], with the folder where relative paths start.
pub fn parse_in(text: &str, project: Option<&Path>) -> Result<Found, ImportError> {
    if text.len() > MAX_SOURCE_BYTES {
        return Err(ImportError::TooLarge);
    }
    let text = cleaned(text);
    let document = match Format::of(&text) {
        Format::Json => json(&text)?,
        Format::Toml => toml(&text)?,
        Format::Yaml => yaml_tree(&text)?.to_json(),
        Format::CommandLine => command_line::parse(&text)?,
    };
    let found = client::servers_in(&document, project);
    if found.drafts.is_empty() && found.skipped.is_empty() {
        return Err(ImportError::NoServers);
    }
    Ok(found)
}

/// The text with LF line ends, and without what copying adds: a fence and no-break spaces.
fn cleaned(text: &str) -> String {
    let lines = text::lines(text.trim_start_matches('\u{feff}'));
    let lines = lines.map(|line| if line.trim_start().starts_with("```") { "" } else { line });
    lines.collect::<Vec<_>>().join("\n").replace('\u{a0}', " ")
}

enum Format {
    Json,
    Toml,
    Yaml,
    CommandLine,
}

impl Format {
    /// Judged by the first line that is not a comment, so that an error is in the right language.
    fn of(text: &str) -> Self {
        let mut lines = text::lines(text).map(str::trim);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with('#') && *line != "---");
        let first = first.unwrap_or_default();
        let key_end = first.find(|c: char| !c.is_alphanumeric() && !"_-.$".contains(c));
        let after_key = &first[key_end.unwrap_or(first.len())..];
        let is_member = first.starts_with('"')
            && first[1..].split('"').nth(1).is_some_and(|rest| rest.trim_start().starts_with(':'));

        if is_member || ["{", "//", "/*"].iter().any(|start| first.starts_with(start)) {
            Self::Json
        } else if first.starts_with('[')
            || after_key.trim_start().starts_with("= ")
            || (after_key.starts_with('=') && text.contains("[mcp_servers"))
        {
            Self::Toml
        } else if after_key == ":" || after_key.starts_with(": ") {
            Self::Yaml
        } else {
            Self::CommandLine
        }
    }
}

/// JSON with comments and trailing commas, or some members cut out of an object.
fn json(text: &str) -> Result<Json, ImportError> {
    let text = if text.trim_start().starts_with('"') { &format!("{{{text}\n}}") } else { text };
    jsonc_parser::parse_to_serde_value(text, &jsonc_parser::ParseOptions::default()).map_err(
        |error| {
            let (line, message) = (Some(error.line_display()), error.kind().to_string());
            ImportError::Syntax { format: "JSON", line, message }
        },
    )
}

fn toml(text: &str) -> Result<Json, ImportError> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.map(|before| before.matches('\n').count() + 1);
        ImportError::Syntax { format: "TOML", line, message: error.message().to_owned() }
    })
}

fn yaml_tree(text: &str) -> Result<yaml::Node, ImportError> {
    yaml::parse(text).map_err(in_entry)
}

pub(crate) fn in_entry(problem: Problem) -> ImportError {
    let message = problem.message();
    match message.strip_prefix("not valid YAML: ") {
        Some(why) => {
            ImportError::Syntax { format: "YAML", line: problem.line, message: why.into() }
        }
        None => ImportError::Entry { line: problem.line, message },
    }
}

/// Variables by name, in the order in which they were found.
pub(crate) type Secrets = IndexMap<String, String>;
