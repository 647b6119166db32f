//! A row of the matrix, and how an upstream's tool gets its two names.
//!
//! The full name, `mcp__<server>__<tool>`, is used in rules, the UI and the audit. MCP clients add
//! a prefix of their own, so they are shown the shorter `<server>__<tool>`.

use std::borrow::Cow;

use foldhash::HashSet;
use sha2::{Digest, Sha256};

use crate::ServerName;

/// The longest name listed over MCP. It leaves 18 of a provider's 64 characters to the client.
pub const MAX_LISTED_NAME: usize = 46;
const MAX_FULL_NAME: usize = 128;
const PREFIX: &str = "mcp__";
const SEPARATOR: &str = "__";
/// In hexadecimal digits.
const HASH_LENGTH: usize = 6;

/// `mcp__wiki__search` for either form of that name. A built-in tool's name stays as it is.
pub fn full_name(name: &str) -> Cow<'_, str> {
    if name.contains(SEPARATOR) && !name.starts_with(PREFIX) {
        format!("{PREFIX}{name}").into()
    } else {
        name.into()
    }
}

/// `wiki__search` for either form of that name.
pub fn bare_name(name: &str) -> &str {
    name.strip_prefix(PREFIX).unwrap_or(name)
}

/// `wiki` for either form of `wiki__search`, and for a pattern such as `wiki__*`.
pub fn server_in(name: &str) -> Option<&str> {
    split_server(name).map(|(server, _)| server)
}

pub(crate) fn split_server(name: &str) -> Option<(&str, &str)> {
    bare_name(name).split_once(SEPARATOR)
}

pub(crate) fn is_full(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// How the full names of all of a server's rows start.
pub(crate) fn prefix_of(server: &str) -> String {
    format!("{PREFIX}{server}{SEPARATOR}")
}

/// What is left of the upstream's name in one that was shortened.
pub(crate) fn without_hash(name: &str) -> Option<&str> {
    let (start, hash) = name.rsplit_once('_')?;
    (hash.len() == HASH_LENGTH && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then_some(start)
}

/// Something that tool rules decide about: a tool, or a server's resources or prompts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tool {
    name: Box<str>,
    /// The listed name behind [`PREFIX`], where it had to be shortened.
    short: Option<Box<str>>,
    source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Source {
    Toolset(Box<str>),
    Server(ServerName),
}

impl Tool {
    pub fn builtin(name: &str, toolset: &str) -> Self {
        Self { name: name.into(), short: None, source: Source::Toolset(toolset.into()) }
    }

    /// The row that stands for all of a server's resources.
    pub fn resources(server: &ServerName) -> Self {
        Self::external(server, prefix_of(server) + ":resources", None)
    }

    /// The row that stands for all of a server's prompts.
    pub fn prompts(server: &ServerName) -> Self {
        Self::external(server, prefix_of(server) + ":prompts", None)
    }

    /// Names a server's tools, in the order given.
    ///
    /// Different raw names get different names, whatever their order. A raw name that is legal as
    /// it stands always keeps it; one that would collide gets a hash of itself appended.
    pub fn of_server(server: &ServerName, raw_names: &[impl AsRef<str>]) -> Vec<Self> {
        let mut by_claim: Vec<_> = raw_names.iter().map(AsRef::as_ref).zip(0_usize..).collect();
        let room = MAX_LISTED_NAME - server.len() - SEPARATOR.len();
        by_claim
            .sort_by_cached_key(|&(raw, _)| (!raw.chars().all(is_legal), raw.len() > room, raw));

        let mut taken = HashSet::default();
        let mut named = Vec::with_capacity(raw_names.len());
        for (raw, position) in by_claim {
            let legal: String = raw.chars().map(|c| if is_legal(c) { c } else { '_' }).collect();
            let plain = prefix_of(server) + &legal;
            let name = claim(&mut taken, &plain, raw, MAX_FULL_NAME);
            let limit = PREFIX.len() + MAX_LISTED_NAME;
            let short = (name.len() > limit).then(|| claim(&mut taken, &plain, raw, limit));
            named.push((position, Self::external(server, name, short)));
        }
        named.sort_unstable_by_key(|(position, _)| *position);
        named.into_iter().map(|(_, tool)| tool).collect()
    }

    fn external(server: &ServerName, name: String, short: Option<String>) -> Self {
        let source = Source::Server(server.clone());
        Self { name: name.into(), short: short.map(Into::into), source }
    }

    /// The name in rules, the UI and the audit.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name that MCP clients see.
    pub fn listed(&self) -> &str {
        bare_name(self.short.as_deref().unwrap_or(&self.name))
    }

    /// The tag that `toolset:` rules test; `mcp` for everything external.
    pub fn toolset(&self) -> &str {
        match &self.source {
            Source::Toolset(tag) => tag,
            Source::Server(_) => "mcp",
        }
    }

    pub fn server(&self) -> Option<&ServerName> {
        match &self.source {
            Source::Toolset(_) => None,
            Source::Server(server) => Some(server),
        }
    }

    /// What an exact rule may say, once it is read with [`PREFIX`].
    pub(crate) fn spellings(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&*self.name).chain(self.short.as_deref())
    }
}

fn is_legal(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Takes `plain` if it fits and is free, or else its head with a hash of the raw name.
fn claim(taken: &mut HashSet<String>, plain: &str, raw: &str, limit: usize) -> String {
    let mut name = plain.to_owned();
    let mut digest = Sha256::digest(raw);
    while name.len() > limit || taken.contains(&name) {
        let hash = u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]) >> 8;
        let suffix = format!("_{hash:0HASH_LENGTH$x}");
        name = format!("{}{suffix}", &plain[..plain.len().min(limit - suffix.len())]);
        digest = Sha256::digest(digest);
    }
    taken.insert(name.clone());
    name
}
