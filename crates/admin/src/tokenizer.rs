//! Counts tokens in a short-lived child process, because the tokenizer's tables take 50 MB that are never given back.
//!
//! The child reads a JSON string a line, and writes a count a line.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

pub(crate) const NAME: &str = "o200k_base";
const PATIENCE: Duration = Duration::from_secs(120);

/// The child's whole work. A program offers it under the arguments that it gives to
/// [`AdminService::count_tokens_with`](crate::AdminService::count_tokens_with).
pub fn count_tokens(input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    let encoding = tiktoken_rs::o200k_base().map_err(io::Error::other)?;
    for line in input.lines() {
        let text: String = serde_json::from_str(&line?)?;
        // Clients encode a definition anew, so a server's spacing and escapes cost nothing.
        let text = serde_json::from_str::<Value>(&text).map_or(text, |json| json.to_string());
        writeln!(output, "{}", Value::from(encoding.count(&text, &HashSet::new()).ok()))?;
    }
    output.flush()
}

/// How to start the child.
pub(crate) struct Tokenizer {
    pub(crate) program: PathBuf,
    pub(crate) args: Vec<OsString>,
}

impl Tokenizer {
    /// A count for each text, in order; none for a text that the tokenizer gave up on.
    pub(crate) async fn count(&self, texts: &[&str]) -> io::Result<Vec<Option<u32>>> {
        let input: String = texts.iter().map(|&text| format!("{}\n", Value::from(text))).collect();
        let mut command = Command::new(&self.program);
        command.args(&self.args).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn()?;
        let mut stdin = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let feed = async move { stdin.write_all(input.as_bytes()).await };
        let exchange = async { tokio::try_join!(feed, child.wait_with_output()) };
        let ((), output) = tokio::time::timeout(PATIENCE, exchange).await??;
        if !output.status.success() {
            return Err(io::Error::other(format!("the tokenizer ended with {}", output.status)));
        }
        Ok(serde_json::Deserializer::from_slice(&output.stdout)
            .into_iter()
            .collect::<Result<_, _>>()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spacing_in_a_definition_costs_nothing() {
        let texts = ["hello world", r#"{"name":"é"}"#, "{\n  \"name\": \"\\u00e9\"\n}"];
        let input: String = texts.map(|text| format!("{}\n", Value::from(text))).concat();
        let mut output = Vec::new();
        count_tokens(input.as_bytes(), &mut output).unwrap();
        assert_eq!(String::from_utf8(output).unwrap(), "2\n5\n5\n");
    }
}
