//! The names of servers and agents, checked once so that paths and tool names can rely on them.

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

/// Why a text cannot name a server or an agent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error(
        "`{0}` cannot name a server: use 1 to 30 lowercase letters, digits and hyphens, with no hyphen first"
    )]
    Server(String),
    #[error("a server cannot be named `mcp`, which starts every external tool's name")]
    Reserved,
    #[error(
        "`{0}` cannot name an agent: use 1 to 64 letters, digits, `_`, `-` and `.`, with no dot first"
    )]
    Agent(String),
}

macro_rules! name_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = NameError;

            fn from_str(text: &str) -> Result<Self, NameError> {
                Self::parse(text)
            }
        }

        impl TryFrom<String> for $name {
            type Error = NameError;

            fn try_from(text: String) -> Result<Self, NameError> {
                Self::parse(&text)
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

name_type! {
    /// An upstream server's name. It has no underscore, so two servers never share a tool name.
    ServerName
}

name_type! {
    /// An agent's name, which is safe as the name of its folder.
    AgentName
}

impl ServerName {
    pub const MAX_LEN: usize = 30;

    pub fn parse(text: &str) -> Result<Self, NameError> {
        let legal = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        if text == "mcp" {
            Err(NameError::Reserved)
        } else if (1..=Self::MAX_LEN).contains(&text.len())
            && !text.starts_with('-')
            && text.bytes().all(legal)
        {
            Ok(Self(text.into()))
        } else {
            Err(NameError::Server(text.to_owned()))
        }
    }

    /// Puts letter case and separators right: `My_Tracker` gives `my-tracker`. Fails where that
    /// would lose a letter, or leave no legal name.
    pub fn tidied(text: &str) -> Result<Self, NameError> {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        Self::parse(&words.collect::<Vec<_>>().join("-").to_ascii_lowercase()).map_err(|error| {
            match error {
                NameError::Server(_) => NameError::Server(text.to_owned()),
                reserved => reserved,
            }
        })
    }

    /// The legal name closest to any text.
    pub fn closest_to(text: &str) -> Self {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty());
        let mut name = words.collect::<Vec<_>>().join("-");
        name.truncate(Self::MAX_LEN);
        Self::tidied(&name).unwrap_or_else(|_| Self("server".into()))
    }

    /// This name with `-2`, `-3` and so on, still within the length limit.
    pub fn numbered(&self, number: usize) -> Self {
        let suffix = format!("-{number}");
        let stem = &self[..self.len().min(Self::MAX_LEN - suffix.len())];
        Self(format!("{stem}{suffix}").into())
    }
}

impl AgentName {
    pub fn parse(text: &str) -> Result<Self, NameError> {
        let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        if (1..=64).contains(&text.len()) && !text.starts_with('.') && text.bytes().all(legal) {
            Ok(Self(text.into()))
        } else {
            Err(NameError::Agent(text.to_owned()))
        }
    }
}

/// The candidate that `name` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_ascii_lowercase();
    let (reach, letters) = ((name.len() / 3).clamp(1, 3), letter_counts(&name));
    // An edit moves at most two counts by one. That rules out most of a large catalogue cheaply.
    let may_be_close = |candidate: &&str| {
        let counts = letter_counts(candidate).into_iter().zip(letters);
        counts.map(|(theirs, ours)| theirs.abs_diff(ours)).sum::<usize>() <= 2 * reach
    };
    candidates
        .into_iter()
        .filter(may_be_close)
        .map(|candidate| (distance(name.as_bytes(), candidate.as_bytes()), candidate))
        .filter(|(distance, _)| *distance <= reach)
        .min()
        .map(|(_, candidate)| candidate)
}

/// The tools of a server share much of their names, and comparing that would be most of the work.
fn distance(mut ours: &[u8], mut theirs: &[u8]) -> usize {
    while let ([a, left @ ..], [b, right @ ..]) = (ours, theirs)
        && a.eq_ignore_ascii_case(b)
    {
        (ours, theirs) = (left, right);
    }
    let lowered = |bytes| String::from_utf8_lossy(bytes).to_ascii_lowercase();
    strsim::osa_distance(&lowered(ours), &lowered(theirs))
}

/// How often each letter occurs, in either case. Other bytes share the letters' places.
fn letter_counts(text: &str) -> [usize; 32] {
    let mut counts = [0; 32];
    text.bytes().for_each(|byte| counts[usize::from(byte % 32)] += 1);
    counts
}
