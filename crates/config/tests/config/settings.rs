//! Loading `config.yaml`.

use std::time::Duration;

use somahub_config::{Auth, Cause, Config, Grant, Instances, SearchProvider, Transport};

use crate::{Scratch, as_saved};

const FULL: &str = r#"
providers: {local: {engine: openai-compatible}}
tmux: {enabled: true}
agentLoop: {toolCallTimeoutMs: 30000}
skills: {maxSkillsInPrompt: 150, envScoping: true}
x-defaults: &slow {timeoutMs: 90_000}
server: {port: "8080", resumeAfterRestart: all}
mcp:
  servers:
    files:
      <<: *slow
      command: npx
      args: [-y, 1.10, 007, yes, ~]
      env: {PORT: 8080, DEBUG: true, EMPTY: }
      cwd: work
      instances: Per-Agent
      idleStopMs: 600000
      protocol: 2025-11-25
      relay: [sampling]
      pin: yes
    tracker:
      url: https://mcp.example.com/mcp
      type: streamable-http
      enabled: False
      headers:
        X-Key: ${KEY}
      tools: {exclude: [drop]}
      auth: {type: oauth, clientId: 123, clientSecret: "${S}", scopes: a b, grant: client_credentials}
web:
  searxng: {baseUrl: "http://localhost:8888"}
exec:
"#;

fn load(source: &str) -> (Scratch, Config) {
    let home = Scratch::with(&[("config.yaml", source)]);
    let config = home.config().unwrap_or_else(|problem| panic!("{problem} in {source:?}"));
    (home, config)
}

#[test]
fn every_key_is_read_however_the_file_was_saved() {
    for source in as_saved(FULL) {
        let (home, config) = load(&source);
        assert_eq!((config.parked.first(), config.warnings.first()), (None, None));
        assert_eq!(config.server.port, 8080);
        assert!(config.exec.is_some() && config.feedback.is_none());
        let provider = SearchProvider::Searxng { base_url: "http://localhost:8888" };
        assert_eq!(config.web.unwrap().search_provider(), Some(provider));

        let files = &config.servers["files"];
        let Transport::Stdio(stdio) = &files.transport else { panic!("a command") };
        assert_eq!(stdio.args, ["-y", "1.10", "007", "yes", "~"]);
        assert!(stdio.env.values().eq(["8080", "true", ""]));
        assert_eq!(stdio.cwd.as_deref(), home.path("work").to_str());
        assert_eq!(
            (files.timeout, files.idle_stop),
            (Duration::from_secs(90), Some(Duration::from_secs(600)))
        );
        assert_eq!(
            (files.instances, files.protocol.as_deref()),
            (Instances::PerAgent, Some("2025-11-25"))
        );
        assert!(
            files.enabled
                && files.pin
                && files.relay.sampling
                && !files.relay.roots
                && !files.parallel
        );

        let tracker = &config.servers["tracker"];
        let Transport::Http(http) = &tracker.transport else { panic!("a URL") };
        let Some(Auth::Oauth(oauth)) = &http.auth else { panic!("a login") };
        assert_eq!(http.headers["x-key"], "${KEY}");
        assert_eq!(
            (oauth.client_id.as_deref(), oauth.grant),
            (Some("123"), Grant::ClientCredentials)
        );
        assert_eq!(oauth.scopes, ["a", "b"]);
        assert!(!tracker.enabled && tracker.tools.admits("keep") && !tracker.tools.admits("drop"));
        assert_eq!(
            (tracker.connect_timeout, tracker.max_result_chars),
            (Duration::from_secs(15), 100_000)
        );
    }
}

#[test]
fn an_empty_file_has_the_defaults() {
    for source in ["", "# nothing\n", "---\n", "mcp:\n", "mcp:\n  servers:\n", "  mcp: {}\n---\n"] {
        let (_, config) = load(source);
        assert_eq!((config.server.host.as_str(), config.server.port), ("127.0.0.1", 18737));
        assert_eq!(config.audit.retention_days.get(), 90);
        assert!(config.servers.is_empty() && config.web.is_none() && config.exec.is_none());
    }
}

#[test]
fn a_bare_tilde_is_the_users_home() {
    let (home, config) = load("mcp: {servers: {a: {command: cat, args: [~/a, a~], cwd: ~}}}");
    let transport = config.servers["a"].transport.expand(&home.env()).unwrap().value;
    let Transport::Stdio(stdio) = transport else { panic!("a command") };
    let user = std::env::home_dir().unwrap().display().to_string();
    assert_eq!((stdio.args, stdio.cwd), (vec![format!("{user}/a"), "a~".into()], Some(user)));
}

#[test]
fn a_preset_fills_in_what_the_entry_leaves_out() {
    let (_, config) =
        load("mcp: {servers: {d: {preset: claude-design, headers: {x-anthropic-client: mine}}}}");
    let Transport::Http(http) = &config.servers["d"].transport else { panic!("a URL") };
    let Some(Auth::OauthRefresh(auth)) = &http.auth else { panic!("a credential file") };
    assert!(config.servers["d"].experimental);
    assert_eq!(http.url, "https://api.anthropic.com/v1/design/mcp");
    assert!(http.headers.values().eq(["mine"]));
    assert_eq!(auth.credential_keys, ["designOauth", "claudeAiOauth"]);
    assert_eq!(auth.owned_keys, ["designOauth"]);
    assert!(auth.credential_file.ends_with(".somora/claude-home/.credentials.json"));
}

#[test]
fn a_bad_entry_parks_that_server_alone() {
    #[rustfmt::skip]
    let cases = [
        ("timeoutMs: 5s", "`mcp.servers.bad.timeoutMs` must be a whole number, with no unit or sign"),
        ("timeoutMs: 0", "`mcp.servers.bad.timeoutMs` must be above zero"),
        ("enable: false", "unknown key `mcp.servers.bad.enable`; did you mean `enabled`?"),
        ("disabled: true", "unknown key `mcp.servers.bad.disabled`; did you mean `enabled`?"),
        ("timeout_ms: 1", "unknown key `mcp.servers.bad.timeout_ms`; did you mean `timeoutMs`?"),
        ("tools: {hide: [a]}", "unknown key `mcp.servers.bad.tools.hide`; the keys here are include, exclude"),
        ("tools: {exclude: ['a*']}", "`mcp.servers.bad.tools.exclude` takes exact names; globs work in an agent's `tools.deny`"),
        ("instances: many", "`mcp.servers.bad.instances` must be one of shared, per-agent, per-session"),
        ("command: npx", "`mcp.servers.bad.command` cannot be used beside `url`"),
        ("args: [a]", "`mcp.servers.bad.args` is for a server with a `command`, and this one has a `url`"),
        ("headers: [a]", "`mcp.servers.bad.headers` must be a mapping of `key: value` lines"),
        ("auth: {type: oauth-refresh}", "`mcp.servers.bad.auth` needs the key `credentialKey`"),
        ("auth: {clientId: a}", "`mcp.servers.bad.auth` needs the key `type`"),
    ];
    for (line, message) in cases {
        let (home, config) = load(&format!(
            "mcp:\n  servers:\n    bad:\n      url: http://a.test\n      {line}\n    good: {{command: cat}}\n"
        ));
        assert_eq!(home.tell(&config.parked["bad"]), format!("config.yaml:5: {message}"));
        assert!(config.servers.keys().map(|name| name.as_str()).eq(["good"]));
    }

    let (_, config) = load(
        "mcp: {servers: {My_Wiki: {command: cat}, a: , b: {command: npx -y x}, c: {url: a.test}}}",
    );
    let messages: Vec<_> = config.parked.values().map(|problem| problem.message()).collect();
    let endings =
        ["call it `my-wiki`", "or `command` is needed", "the list `args`", "http:// or https://"];
    assert_eq!(messages.len(), endings.len());
    assert!(
        messages.iter().zip(endings).all(|(message, end)| message.ends_with(end)),
        "{messages:?}"
    );
}

#[test]
fn a_broken_file_names_its_line_and_cause() {
    #[rustfmt::skip]
    let cases = [
        ("mcp:\n\tservers: {}\n", 2, "indent with plain spaces"),
        ("mcp:\n  servers:\n    a: {url: 'x}\n", 3, "not valid YAML"),
        ("mcp: {}\nsearch: {}\nmcp: {}\n", 3, "`mcp` is repeated; it is first set on line 1"),
        ("\nmpc: {}\n", 2, "did you mean `mcp`?"),
        ("mcpServers: {}\n", 1, "did you mean `mcp.servers`?"),
        ("mcp:\n  servers: [a]\n", 2, "`mcp.servers` must be a mapping"),
        ("server:\n  port: 70000\n", 2, "`server.port` is too large"),
        ("server:\n  host: 0.0.0.0\n", 2, "`server.tls`"),
        ("server:\n  trustedProxies: [\"::1\", 10.0.0.0/8, proxy.test]\n", 2, "not an IP address"),
        ("server:\n  tls: {cert: a}\n", 2, "needs the key `key`"),
        ("exec:\n  enabled: false\n", 2, "unknown key `exec.enabled`"),
        ("feedback: {labels: [a]}\n", 1, "needs either `github` or `webhook`"),
        ("- a\n", 1, "the file must be a mapping"),
        ("a: 1\n---\nb: 2\n", 3, "a second YAML document"),
    ];
    for (source, line, part) in cases {
        let problem = Scratch::with(&[("config.yaml", source)]).config().unwrap_err();
        assert!(problem.line == Some(line) && problem.message().contains(part), "{problem}");
    }
}

#[test]
fn unknown_keys_far_from_ours_only_warn() {
    let (home, config) = load("colour: red\nserver: {auth: off}\n");
    let warnings: Vec<_> = config.warnings.iter().map(|warning| home.tell(warning)).collect();
    let expected = [
        "config.yaml:1: unknown key `colour`; it is ignored",
        "config.yaml:2: `server.auth` has no effect: somahub always asks for a token",
    ];
    assert_eq!(warnings, expected);
}

#[test]
fn files_past_the_limits_are_refused() {
    let cause =
        |source: &str| Scratch::with(&[("config.yaml", source)]).config().unwrap_err().cause;
    let laughs = (1..12).map(|n| format!("x-{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    assert_eq!(cause(&format!("x-0: &a0 lol\n{}", laughs.collect::<String>())), Cause::TooLarge);
    assert_eq!(cause(&"#".repeat(5 << 20)), Cause::TooLarge);
    assert_eq!(cause(&format!("x-a: {}{}", "[".repeat(129), "]".repeat(129))), Cause::TooDeep);
    assert_eq!(cause(&format!("x-a:\n{}a", "- ".repeat(10_000))), Cause::TooDeep);
    let nested = (1..200).map(|n| format!("x-{n}: &a{n} [*a{}]\n", n - 1));
    assert_eq!(cause(&format!("x-0: &a0 a\n{}", nested.collect::<String>())), Cause::TooDeep);
}

#[test]
fn utf_16_is_read_and_other_encodings_are_named() {
    let home = Scratch::with(&[]);

    let wide = "\u{feff}server: {port: 1}".encode_utf16().flat_map(u16::to_le_bytes);
    home.write("config.yaml", wide.collect::<Vec<_>>());
    assert_eq!(home.config().unwrap().server.port, 1);
    home.write("config.yaml", b"mcp:\nsearch: {model: caf\xe9}\n");
    assert_eq!(
        home.tell(&home.config().unwrap_err()),
        "config.yaml:2: is not UTF-8 text; save it as UTF-8"
    );
}

#[test]
fn a_missing_file_is_not_an_empty_one() {
    let home = Scratch::with(&[]);
    std::fs::remove_file(home.config_file()).unwrap();
    assert!(matches!(home.config().unwrap_err().cause, Cause::Unreadable(_)));
    assert_eq!(home.check(), []);
}

#[test]
fn check_names_what_only_somora_obeys_and_a_certificate_that_is_missing() {
    let config =
        "server: {auth: off, tls: {cert: c.pem, key: k.pem, publicHost: a.test, renew: true}}
workspace: {default: ~/work}
web: {fetchAllowPrivate: true}";
    let files = [("config.yaml", config), ("somora.env", "A=1\nA=2"), ("server.key", "")];
    let said = format!("{:?}", Scratch::with(&files).check());
    let keys = ["server.auth", "server.tls.renew", "workspace.default", "web.fetchAllowPrivate"];
    for words in keys.into_iter().chain(["c.pem", "first in somora", "admin.token"]) {
        assert!(said.contains(words), "{words} in {said}");
    }
}

#[test]
fn a_list_of_agents_with_no_names_is_nobody() {
    let cases = [
        ("", None),
        ("agents: [ada]", Some(vec![crate::ada()])),
        ("agents: []", Some(Vec::new())),
        ("agents:\n      # - ada", Some(Vec::new())),
    ];
    for (key, agents) in cases {
        let (_, config) = load(&format!("mcp:\n  servers:\n    a:\n      command: a\n      {key}"));
        assert_eq!((&config.servers["a"].agents, config.servers["a"].redact), (&agents, true));
    }
    for key in ["agent: [ada]", "agents: ada", "agents: ['*']", "agents: [ada bob]"] {
        let (_, config) = load(&format!("mcp: {{servers: {{a: {{command: a, {key}}}}}}}"));
        assert!(config.parked.contains_key("a"), "{key}");
    }
}

#[test]
fn only_off_takes_a_server_out_of_its_sandbox() {
    let cases = [
        ("", Some(true)),
        ("sandbox:", Some(true)),
        ("sandbox: off", Some(false)),
        ("sandbox: 'Off'", Some(false)),
        ("sandbox: false", Some(false)),
        ("sandbox: on", None),
        ("sandbox: {}", None),
        ("sandbox: {network: false}", None),
    ];
    for (key, expected) in cases {
        let (_, config) = load(&format!("mcp:\n  servers:\n    a:\n      command: a\n      {key}"));
        let is_confined = config.servers.get("a").map(|server| server.is_confined());
        assert_eq!(is_confined, expected, "{key}");
        assert_eq!(config.parked.contains_key("a"), expected.is_none(), "{key}");
    }
}
