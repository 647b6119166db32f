//! What counts as a secret, and that the import and the redactors agree on it.

use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::TestRunner,
};
use serde_json::{Value, json};
use somahub_config::{Config, Transport, import, secret};

use crate::Scratch;

const RANDOM: &str = "q7Zk2LmX9vTb4RwN8sYc1HdF";
const UUID: &str = "3f2b8c1e-9d4a-4e7b-a6c5-0f1e2d3c4b5a";
const PEM: &str = "-----BEGIN PRIVATE KEY-----\nMIIB\nVgIB\n-----END PRIVATE KEY-----";

fn env(name: &str, value: &str) -> Value {
    json!({"command": "run", "env": {name: value}})
}

fn args(args: &[&str]) -> Value {
    json!({"command": "run", "args": args})
}

fn header(name: &str, value: &str) -> Value {
    json!({"url": "https://a.test/mcp", "headers": {name: value}})
}

fn url(url: &str) -> Value {
    json!({"url": url})
}

fn home_with(entry: &Value) -> (Scratch, Config) {
    let home =
        Scratch::with(&[("config.yaml", &json!({"mcp": {"servers": {"a": entry}}}).to_string())]);
    let config = home.config().expect("a config");
    (home, config)
}

/// Entries, each with the secret that it holds.
#[rustfmt::skip]
fn secrets() -> Vec<(Value, &'static str)> {
    let s = "plain-words-here";
    vec![
        (env("API_KEY", s), s),
        (env("PGPASSWORD", "correct horse battery"), "correct horse battery"),
        (env("githubTokenWork", s), s),
        (env("NEO4J_AUTH", s), s),
        (env("VAULT_SECRET_ID", UUID), UUID),
        (env("ANYTHING", RANDOM), RANDOM),
        (env("ANYTHING", "0123456789abcdef0123456789abcdef"), "0123456789abcdef0123456789abcdef"),
        (env("TEAM_ID", "xoxb-1111-2222-a1B2c3D4e5F6"), "xoxb-1111-2222-a1B2c3D4e5F6"),
        (env("ANYTHING", PEM), PEM),
        (env("HEADERS", r#"{"Authorization": "Bearer plain-words-here", "Version": "1"}"#), s),
        (env("HEADERS", "Accept=json,api-key=plain-words-here,Version=1"), s),
        (env("CONFIG", r#"{"inner": "{\"password\":\"plain-words-here\"}"}"#), s),
        (env("CONFIG", "{\n  'db': {\n    'passwd': 'plain-words-here'\n  }\n}"), s),
        (env("CONFIG", r#"{"url": "redis://:plain-words-here@cache:6379"}"#), s),
        (env("SQL", "Server=db;User Id=sa;Password=two w0rds&more;"), "two w0rds&more"),
        (env("SQL", "Password=plain-words-here;Server=db"), s),
        (env("SQL", "Driver={ODBC 18};UID=sa;PWD={semi;colon-here};"), "semi;colon-here"),
        (env("SQL", "Server=db; User Id=sa; Password='it''s;a secret'"), "it''s;a secret"),
        (env("SQL", "host=db password=plain-words-here dbname=shop"), s),
        (env("SQL", "jdbc:sqlserver://db:1433;user=sa;password=plain-words-here;x=1"), s),
        (env("SQL", "jdbc:oracle:thin:scott/plain-words-here@db:1521/shop"), s),
        (env("SQL", "app:plain-words-here@tcp(db:3306)/shop"), s),
        (env("STORAGE", "AccountName=me;AccountKey=Zq8/ab+cdEf12==;BlobEndpoint=https://a.test/"), "Zq8/ab+cdEf12=="),
        (env("DATABASE_URL", "postgres://app:p@ss:w0rd#here@db/shop"), "p@ss:w0rd#here"),
        (env("DATABASE_URL", "postgres://app:w0rd/with?more@db/shop"), "w0rd/with?more"),
        (env("SENTRY_DSN", "https://q7Zk2LmX9vTb4RwN8sYc1HdF@o1.test/42"), RANDOM),
        (env("SLACK_HOOK", "https://a.test/services/T01/B02/XXXXXXXXXXXXXXXXXXXXXXXX"), "XXXXXXXXXXXXXXXXXXXXXXXX"),
        (env("JAVA_OPTS", "-Xmx1g -Ddb.password=plain-words-here -Dx=1"), s),
        (args(&["--api-key", s]), s),
        (args(&["-u", "admin:plain-words-here"]), s),
        (args(&["--token", "-q7Zk2LmX9vTb4RwN8sYc1HdF"]), "-q7Zk2LmX9vTb4RwN8sYc1HdF"),
        (args(&["--password=two words;x=1"]), "two words;x=1"),
        (args(&["-e", "DB_PASSWORD=two words here"]), "two words here"),
        (args(&["--config", r#"{"region":"eu","apiKey":"plain-words-here"}"#]), s),
        (args(&["--config={\"apiKey\": \"plain-words-here\"}"]), s),
        (args(&["Server=db;User Id=sa;Password=plain-words-here;"]), s),
        (args(&["-H", "X-Access: Zq8/ab+cd=="]), "Zq8/ab+cd=="),
        (args(&["--header", "Authorization:Bearer plain-words-here"]), s),
        (args(&["--headers", "X-Api-Key", s]), s),
        (args(&["-c", "TOKEN=plain-words-here exec run --verbose"]), s),
        (args(&["-c", "exec run --api-key 'plain-words-here' /srv"]), s),
        (args(&["-c", "exec run --password p:ss=w,rd-here /srv"]), "p:ss=w,rd-here"),
        (args(&["serve", RANDOM]), RANDOM),
        (json!({"command": "/opt/run --api-key plain-words-here"}), s),
        (header("Authorization", "Bearer plain-words-here"), s),
        (header("Authorization", "Basic dXNlcjpwYXNzd29yZA=="), "dXNlcjpwYXNzd29yZA=="),
        (header("X-Access", "Zq8/ab+cd=="), "Zq8/ab+cd=="),
        (header("Acme-Pilot", UUID), UUID),
        (header("Cookie", "theme=dark; session=7f3a9c1b2d4e"), "7f3a9c1b2d4e"),
        (url("https://me:plain-words-here@a.test/mcp"), s),
        (url("https://a.test/mcp?page=3&exaApiKey=plain-words-here&x=1"), s),
        (url("https://a.test/api?code=q7Zk2LmX9vTb4RwN8sYc1HdF"), RANDOM),
        (url("https://a.test/s/q7Zk2LmX9vTb4RwN8sYc1HdF/mcp"), RANDOM),
        (url("https://mcp.a.test/3f2b8c1e-9d4a-4e7b-a6c5-0f1e2d3c4b5a/app"), UUID),
        (json!({"url": "https://a.test", "auth": {"type": "oauth", "clientId": "i", "clientSecret": s}}), s),
    ]
}

#[test]
fn a_secret_is_found_wherever_it_is_written() {
    for (entry, secret) in secrets() {
        let (home, config) = home_with(&entry);
        let all = config.secrets(&home.env());
        assert!(all.iter().any(|found| found == secret), "{entry} gave {all:?}");
        assert_eq!(config.servers["a"].secrets(&home.env()), all, "{entry}");
        assert!(!format!("{config:?}").contains(secret));
    }
}

#[test]
fn a_pasted_secret_goes_to_the_env_file_and_the_server_gets_what_was_pasted() {
    for (entry, secret) in secrets() {
        let home = Scratch::with(&[]);
        let found = import::parse(&json!({"a": entry}).to_string()).unwrap();
        home.add_server(&found.plan(&home.config().unwrap(), &home.env()).servers[0]).unwrap();

        let written = home.read("config.yaml");
        assert!(secret.lines().all(|line| !written.contains(line)), "{written}");
        let (config, env) = (home.config().unwrap(), home.env());
        let given: Transport = config.servers["a"].transport.expand(&env).unwrap().value;
        assert!(given == home_with(&entry).1.servers["a"].transport, "{entry} became {written}");
        assert!(config.secrets(&env).iter().any(|found| found == secret), "{entry}");
    }
}

#[test]
fn free_text_loses_its_secrets_and_nothing_else() {
    #[rustfmt::skip]
    let cases = [
        ("npx -y pay --api-key abc --region eu", "npx -y pay --api-key * --region eu"),
        ("TOKEN=abc npx pay -H 'X-Key: d e' --pass=f", "TOKEN=* npx pay -H 'X-Key: *' --pass=*"),
        (r#"{"args": ["--token", "abc", "/srv"], "env": {"KEY": "d"}}"#, r#"{"args": ["--token", "*", "/srv"], "env": {"KEY": "*"}}"#),
        ("args:\n  - --token\n  - abc\nenv:\n  KEY: d\n", "args:\n  - --token\n  - *\nenv:\n  KEY: *\n"),
        ("It's down, and the user's token doesn't work.", "It's down, and the user's token doesn't work."),
        ("run --token ${TOKEN}", "run --token ${TOKEN}"),
    ];
    for (text, hidden) in cases {
        assert_eq!(secret::hide(text, "*"), hidden);
    }
}

#[test]
fn a_plain_setting_is_no_secret_written_out_or_from_a_variable() {
    #[rustfmt::skip]
    let settings = [
        ("NOTES", "/srv/Projects/Q3Report2024/a1b2c3d4e5f6a7b8c9d0e1f2"),
        ("NOTES", "~/Documents/My Notes"),
        ("NOTES", "C:\\Users\\Kim\\Notes"),
        ("SSH_KEY", "/home/kim/.ssh/id_ed25519"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "keys/service-account.json"),
        ("TOKEN_FILE", "cache/github-login"),
        ("AWS_REGION", "ap-southeast-2"),
        ("WHERE", "australia-southeast1"),
        ("JIRA_URL", "https://example.atlassian.net/wiki/spaces/ENG?view=all"),
        ("AUTH", "https://login.example.com/3f2b8c1e-9d4a-4e7b-a6c5-0f1e2d3c4b5a/oauth2/token"),
        ("API", "https://a.test/accounts/0123456789abcdef0123456789abcdef/ai"),
        ("DATABASE_URL", "postgres://reporting_user@db.example.com:5432/shop"),
        ("SQL", "Server=db.example.com;Database=shop;Integrated Security=true;"),
        ("JIRA_USERNAME", "kim.miller2024@example.com"),
        ("WHO", "service-account-reporting"),
        ("TENANT_ID", UUID),
        ("ANYTHING", UUID),
        ("NOTION_PAGE_ID", "0123456789abcdef0123456789abcdef"),
        ("GIT_COMMIT", "3f786850e387550fdab836ed7e6dc881de23001b"),
        ("CLIENT", "1234567890-q7zk2lmx9vtb4rwn8syc1hdf.apps.example.com"),
        ("JIRA_PROJECT_KEY", "PLATFORMTEAM"),
        ("PRIMARY_KEY", "customer_number"),
        ("SECRET_NAME", "production/database/main"),
        ("KEY_VAULT", "company-production"),
        ("AUTH_TYPE", "service_principal"),
        ("AUTH", "client_credentials"),
        ("MAX_TOKENS", "100000"),
        ("MONKEY", "capuchin-and-friends"),
        ("ANYTHING", "claude-3-5-sonnet-20241022"),
        ("ANYTHING", "ProductionDataWarehouse2024Q1"),
        ("ANYTHING", "sk-telecom-quarterly-reports"),
        ("ANYTHING", "@modelcontextprotocol/server-sequentialthinking"),
        ("ANYTHING", "ghcr.io/acme/token:3f786850e387550fdab836ed7e6dc881de23001b"),
        ("ANYTHING", "git+https://a.test/acme/pay@3f786850e387550fdab836ed7e6dc881de23001b"),
        ("CONFIG", r#"{"region": "ap-southeast-2", "tokenUrl": "https://a.test/token", "auth": null}"#),
    ];
    for (name, value) in settings {
        let flag = format!("--{}", name.to_lowercase().replace('_', "-"));
        for text in [value, &format!("${{{name}}}")] {
            for entry in [env(name, text), args(&[&flag, text]), args(&[&format!("{flag}={text}")])]
            {
                let (home, config) = home_with(&entry);
                let env = home.env().with([(name.into(), value.into())]);
                assert_eq!(config.secrets(&env), [""; 0], "{entry}");
            }
        }
    }

    let headers = [
        ("Accept", "application/json, text/event-stream"),
        ("X-Team", "platform-engineering"),
        ("X-Tenant-Id", UUID),
        ("X-Acting-As", "kim.miller2024@example.com"),
        ("X-Features", "files-api-2025-04-14"),
        ("X-Near", "ap-southeast-2"),
    ];
    for (name, value) in headers {
        let (home, config) = home_with(&header(name, value));
        assert_eq!(config.secrets(&home.env()), [""; 0], "{name}");
    }
}

#[test]
fn a_secret_counts_as_a_program_reads_it_and_a_short_one_with_its_value() {
    let cases: [(_, &[_]); 3] = [
        ("https://me:p%40ss-w%2Frd-here@a.test", &["p%40ss-w%2Frd-here", "p@ss-w/rd-here"]),
        (r#"{"password": "line one\nline two"}"#, &["line one\nline two", r"line one\nline two"]),
        ("postgres://me:short@db/x", &["postgres://me:short@db/x", "short"]),
    ];
    for (value, expected) in cases {
        let home = Scratch::with(&[("somahub.env", &format!("T_ANY='{value}'"))]);
        assert_eq!(home.env().secrets(), expected);
    }
}

#[test]
fn every_section_and_a_parked_entry_give_up_their_secrets() {
    let config = r#"
mcp:
  servers:
    parked:
      url: http://a.test:port/mcp?key=plain-words-1&token=${T_UNSET}
      command: npx a --token plain-words-2
      header: {Authorization: plain-words-3}
      headers: {Authorization: "Bearer ${T_SET}", X-Key: "${T_SET:-plain-words-4}"}
      auth: {type: oauth, clientSecret: plain-words-5, credentialKey: claudeAiOauthLogin}
    lacking:
      url: "http://me:plain-words-6@${T_UNSET}/mcp"
web: {brave: {apiKey: plain-words-7}}
providers: {other: {apiKey: plain-words-8}}
server: {tls: {cert: certificate-chain, key: certificate-key}}
"#;
    let home = Scratch::with(&[("config.yaml", config), ("somahub.env", "T_SET=plain-words-9")]);
    let config = home.config().unwrap();
    let expected: Vec<_> = (1..=9).map(|number| format!("plain-words-{number}")).collect();
    assert_eq!(config.secrets(&home.env()), expected);
    assert_eq!(config.servers["lacking"].secrets(&home.env()), ["plain-words-6"]);
}

#[test]
fn a_pasted_default_that_is_a_secret_leaves_the_entry_too() {
    let home = Scratch::with(&[("somahub.env", "T_SET=mine")]);
    let entry = json!({"name": "a", "command": "a", "env": {
        "KEY": "${T_UNSET:-abc}", "TOKEN": "${T_SET:-def}", "MODE": "${T_UNSET:-fast}",
    }});
    let found = import::parse(&entry.to_string()).unwrap();
    let server = found.plan(&home.config().unwrap(), &home.env()).servers.remove(0);
    assert!(server.entry.env.values().eq(["${A_T_UNSET}", "${T_SET}", "${T_UNSET:-fast}"]));
    assert_eq!((&*server.secrets["A_T_UNSET"], server.notes.len()), ("abc", 2));
}

#[test]
fn a_random_key_is_nearly_always_known_by_its_shape_alone() {
    let mut runner = TestRunner::deterministic();
    let base62: String = ('0'..='9').chain('a'..='z').chain('A'..='Z').collect();
    let (standard, url_safe) = (format!("{base62}+/"), format!("{base62}-_"));
    for alphabet in [&base62[..16], &base62[..36], &base62, &standard, &url_safe] {
        let letter = proptest::sample::select(alphabet.chars().collect::<Vec<_>>());
        let key = proptest::collection::vec(letter, 32).prop_map(String::from_iter);
        let keys = (0..300).map(|_| key.new_tree(&mut runner).unwrap().current());
        let missed: Vec<_> = keys.filter(|key| secret::hide(key, "*") != "*").collect();
        assert!(missed.len() <= 15, "{} such as {}", missed.len(), missed[0]);
    }
}

proptest::proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn any_text_can_be_judged(
        text in r#"(key|--token|Bearer |://|\$\{|-H|[ \né=:;/@?&,'"\\{}\[a1]){0,24}"#,
    ) {
        proptest::prop_assert!(secret::hide(&text, "").len() <= text.len());
    }
}
