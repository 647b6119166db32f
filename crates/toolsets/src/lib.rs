//! The hub's built-in tools, written on `somahub-kit` as any user's would be.
//!
//! Each module makes one [`Toolset`]. The agent is always the caller's name, and whatever a tool
//! needs from the hub comes through a trait that its module declares. Who may call what is decided
//! before a call gets here.

pub mod builder;
pub mod exec;
pub mod feedback;
pub mod file;
pub mod skills;
pub mod time;
pub mod web;
mod workspace;

use serde_json::Value;
use somahub_kit::{Error, Reply, Result, Server, Tool};
pub use workspace::Workspaces;

/// Tools that are switched on and off together, by the rule `toolset:<tag>`.
#[derive(Clone)]
pub struct Toolset {
    pub tag: &'static str,
    pub server: Server,
}

impl Toolset {
    fn new(tag: &'static str, tools: impl IntoIterator<Item = Tool>) -> Self {
        let server = Server::new(tag, env!("CARGO_PKG_VERSION"));
        Self { tag, server: tools.into_iter().fold(server, Server::tool) }
    }
}

/// Runs work that touches the disk on a thread that may block.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::internal("the tool crashed"))?
}

/// A result as JSON text, without the members that do not apply.
fn reply(result: Value) -> Result<Reply> {
    Reply::json(&without_nulls(result))
}

fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(members) = &mut object {
        members.retain(|_, value| !value.is_null());
    }
    object
}

fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// The start of a long line. A word that the cut would split is left out, unless it is very long:
/// the hub knows a secret only when it is whole.
fn start_of_line(line: &str, count: usize) -> &str {
    const LONGEST_WORD: usize = 256;
    let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || "-_+/=".contains(letter);
    let start = first_chars(line, count);
    let whole_words = start.trim_end_matches(is_in_word);
    let splits_a_word = line[start.len()..].starts_with(is_in_word);
    if splits_a_word && start.len() - whole_words.len() <= LONGEST_WORD {
        whole_words
    } else {
        start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_splits_no_word_that_could_be_a_key() {
        let long_word = "x".repeat(400);
        for (line, count, start) in [
            ("key: Zq8/ab+cd== end", 10, "key: "),
            ("key: Zq8/ab+cd== end", 16, "key: Zq8/ab+cd=="),
            ("short", 10, "short"),
            (&long_word, 300, &long_word[..300]),
        ] {
            assert_eq!(start_of_line(line, count), start);
        }
    }
}
