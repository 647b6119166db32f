//! What to type or paste so that each known client reaches the hub as one agent.

use serde_json::{Value, json};
use somahub_api::Snippet;

/// What clients call the hub. They put it before each tool's name, so it is short and has no `_`.
const NAME: &str = "somahub";
const PLACEHOLDER: &str = "YOUR_AGENT_TOKEN";

/// The two ways to the hub: its URL with a token, or its program as a stdio bridge.
pub(crate) struct Address<'a> {
    pub(crate) url: &'a str,
    pub(crate) token: Option<&'a str>,
    pub(crate) program: &'a str,
    pub(crate) home: &'a str,
    pub(crate) agent: &'a str,
}

enum Text<'a> {
    Shell(&'a [&'a str]),
    Json(Value),
    Toml(String),
}

pub(crate) fn for_every_client(address: &Address<'_>) -> Vec<Snippet> {
    let &Address { url, token, program, home, agent } = address;
    let bearer = format!("Bearer {}", token.unwrap_or(PLACEHOLDER));
    let header = format!("Authorization: {bearer}");
    let headers = json!({"Authorization": bearer});
    let in_project =
        "Run this in your project's folder. Add `--scope user` to have it in every project.";
    // A JSON string is also a TOML string.
    let (quoted_url, quoted_bearer) = (json!(url), json!(bearer));
    let bridge = json!({"command": program, "args": ["--home", home, "connect", "--agent", agent]});

    vec![
        snippet(
            "Claude Code",
            in_project,
            Text::Shell(&[
                "claude",
                "mcp",
                "add",
                "--transport",
                "http",
                NAME,
                url,
                "--header",
                &header,
            ]),
        ),
        snippet(
            "Codex",
            "Add this to ~/.codex/config.toml.",
            Text::Toml(format!(
                "[mcp_servers.{NAME}]\nurl = {quoted_url}\nhttp_headers = {{ Authorization = {quoted_bearer} }}"
            )),
        ),
        snippet(
            "Gemini CLI",
            in_project,
            Text::Shell(&[
                "gemini",
                "mcp",
                "add",
                "--transport",
                "http",
                "--header",
                &header,
                NAME,
                url,
            ]),
        ),
        snippet(
            "Grok CLI",
            "Run this in a terminal.",
            Text::Shell(&[
                "grok",
                "mcp",
                "add",
                "--transport",
                "http",
                NAME,
                url,
                "--header",
                &header,
            ]),
        ),
        snippet(
            "Cursor",
            "Add this to ~/.cursor/mcp.json.",
            Text::Json(json!({"mcpServers": {NAME: {"url": url, "headers": headers}}})),
        ),
        snippet(
            "VS Code",
            "Run “MCP: Open User Configuration” and add this.",
            Text::Json(
                json!({"servers": {NAME: {"type": "http", "url": url, "headers": headers}}}),
            ),
        ),
        Snippet {
            needs_token: false,
            ..snippet(
                "Claude Desktop",
                "On the hub's machine, add this to claude_desktop_config.json and restart the app.",
                Text::Json(json!({"mcpServers": {NAME: bridge}})),
            )
        },
        snippet(
            "Other",
            "Any MCP client: streamable HTTP, with this URL and header.",
            Text::Json(json!({"url": url, "headers": headers})),
        ),
    ]
}

fn snippet(client: &str, instruction: &str, text: Text<'_>) -> Snippet {
    let (language, text) = match text {
        Text::Shell(words) => ("shell", shell_words::join(words)),
        Text::Json(json) => ("json", format!("{json:#}")),
        Text::Toml(text) => ("toml", text),
    };
    Snippet {
        id: client.to_lowercase().replace(' ', "-"),
        client: client.into(),
        instruction: instruction.into(),
        language: language.into(),
        text,
        needs_token: true,
        in_use: false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_characters_stay_text_in_every_language() {
        let url = r#"https://hub.test/it's "$(here)"/mcp"#;
        let address = Address {
            url,
            token: Some("a`b\\c"),
            program: "/bin/hub",
            home: "/my home",
            agent: "ada",
        };
        let snippets = for_every_client(&address);
        let text =
            |id: &str| snippets.iter().find(|snippet| snippet.id == id).unwrap().text.as_str();
        let json = |id| serde_json::from_str::<Value>(text(id)).unwrap();

        for id in ["claude-code", "gemini-cli", "grok-cli"] {
            let words = shell_words::split(text(id)).unwrap();
            assert!(
                words.contains(&url.into())
                    && words.contains(&"Authorization: Bearer a`b\\c".into()),
                "{id}"
            );
        }
        let codex: Value = toml::from_str(text("codex")).unwrap();
        let expected = json!({"url": url, "http_headers": {"Authorization": "Bearer a`b\\c"}});
        assert_eq!(codex["mcp_servers"][NAME], expected);
        assert_eq!(json("cursor")["mcpServers"][NAME]["url"], url);
        assert_eq!(json("vs-code")["servers"][NAME]["headers"]["Authorization"], "Bearer a`b\\c");
        assert_eq!(json("claude-desktop")["mcpServers"][NAME]["args"][1], "/my home");
    }
}
