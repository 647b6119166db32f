//! `auth: {type: oauth-refresh}`.

use std::{
    env, fs,
    os::unix::fs::{PermissionsExt as _, symlink},
    path::PathBuf,
    process::Stdio,
    time::{Duration, SystemTime},
};

use futures_util::future::join_all;
use serde_json::{Value, json};
use somahub_api::Enabled;
use somahub_api::ServerState::{Connected, Failed, NeedsAuth};
use somahub_store::now_ms;
use somahub_testkit::eventually;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt as _, BufReader},
    process::Command,
};

use super::{
    assert_hidden, assert_works,
    authority::{Authority, MARKER, fields, merged, token},
    cause, once, reconnect,
};
use crate::support::{TestAgent, TestHub, entry};

const MINUTE: i64 = 60_000;
/// Holds the server's entry for a second process.
const ENTRY_VARIABLE: &str = "SOMAHUB_TEST_ENTRY";

struct Setup {
    authority: Authority,
    folder: TempDir,
}

impl Setup {
    /// With an entry under `own` that expires in so many minutes.
    async fn new(minutes: i64) -> Self {
        let setup = Self { authority: Authority::start().await, folder: TempDir::new().unwrap() };
        setup.write(&json!({"own": setup.credential(minutes)}));
        setup
    }

    fn credential(&self, minutes: i64) -> Value {
        let (access, refresh) = self.authority.state().issue("");
        json!({"accessToken": access, "refreshToken": refresh, "expiresAt": now_ms() + minutes * MINUTE})
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("credentials.json")
    }

    fn write(&self, document: &Value) {
        fs::write(self.path(), document.to_string()).unwrap();
    }

    fn text(&self) -> String {
        fs::read_to_string(self.path()).unwrap()
    }

    fn read(&self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    fn entry(&self, auth: &Value) -> Value {
        let usual = json!({
            "type": "oauth-refresh",
            "credentialFile": self.path(),
            "credentialKey": ["own", "other"],
            "tokenEndpoint": self.authority.token_endpoint(),
            "refresh": ["own"],
            "loginHint": "Run the login again.",
        });
        let more = json!({"auth": merged(usual, auth), "supportsParallelToolCalls": true});
        entry(&self.authority.wiki, more)
    }

    async fn start(&self) -> (TestHub, TestAgent) {
        start(self.entry(&Value::Null)).await
    }

    fn refreshes(&self) -> usize {
        self.authority.requests("/token").len()
    }
}

async fn start(entry: Value) -> (TestHub, TestAgent) {
    let hub = TestHub::start(json!({"wiki": entry}), &[("ada", "")]).await;
    let ada = hub.agent("ada").await;
    (hub, ada)
}

#[tokio::test]
async fn a_token_near_its_expiry_is_rotated_and_all_else_in_the_file_stays() {
    let setup = Setup::new(0).await;
    let own = merged(setup.credential(4), &json!({"clientId": "app", "plan": {"tier": 2}}));
    let before = json!({"z": [1, "two"], "own": own, "a": {"accessToken": "kept"}});
    let real = setup.folder.path().join("real.json");
    fs::write(&real, format!("\u{feff}{before:#}").replace('\n', "\r\n")).unwrap();
    fs::remove_file(setup.path()).unwrap();
    symlink(&real, setup.path()).unwrap();
    setup.authority.state().reply = json!({"scope": "read write"});

    let (hub, ada) = setup.start().await;
    once(&hub, Connected).await;
    assert_works(&ada).await;

    let [request] = &setup.authority.requests("/token")[..] else { panic!("one refresh") };
    assert_eq!(request.header("content-type"), Some("application/json"));
    let sent = json!({"grant_type": "refresh_token", "refresh_token": token("refresh", 2), "client_id": "app"});
    assert_eq!(json!(fields(request)), sent);
    assert_eq!(setup.authority.last_bearer(), token("access", 3));

    let expires_at = setup.read()["own"]["expiresAt"].as_i64().unwrap();
    assert!(expires_at > now_ms() + 50 * MINUTE);
    let renewed = json!({
        "accessToken": token("access", 3), "refreshToken": token("refresh", 3),
        "expiresAt": expires_at, "scopes": ["read", "write"],
    });
    let after = merged(before, &json!({"own": merged(own, &renewed)}));
    assert_eq!(setup.text(), format!("{after:#}\n"));
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(setup.path().is_symlink());
    assert_eq!(fs::read_dir(setup.folder.path()).unwrap().count(), 2, "no lock or draft is left");
}

#[tokio::test]
async fn a_reply_with_a_short_life_or_none_causes_no_further_refresh() {
    for expires_in in [json!(240), json!("240"), Value::Null] {
        let setup = Setup::new(-1).await;
        setup.authority.state().reply = json!({"expires_in": expires_in, "refresh_token": null});
        let (hub, ada) = setup.start().await;
        once(&hub, Connected).await;
        reconnect(&hub).await;
        assert_works(&ada).await;
        assert_eq!(setup.refreshes(), 1, "{expires_in}");
        assert_eq!(setup.read()["own"]["refreshToken"], token("refresh", 1));
        assert_eq!(setup.read()["own"]["expiresAt"].is_null(), expires_in.is_null());
    }
}

#[tokio::test]
async fn a_chain_that_is_not_ours_is_never_refreshed_and_its_owner_is_followed() {
    let setup = Setup::new(0).await;
    setup.write(&json!({"own": {"accessToken": ""}, "other": setup.credential(-1)}));
    let (hub, ada) = setup.start().await;
    once(&hub, Connected).await;
    assert_works(&ada).await;
    assert_eq!(setup.authority.last_bearer(), token("access", 2));

    setup.authority.state().access.clear();
    setup.write(&json!({"other": setup.credential(60)}));
    assert_works(&ada).await;
    assert_eq!((setup.authority.last_bearer(), setup.refreshes()), (token("access", 3), 0));
}

#[tokio::test]
async fn a_rejected_chain_moves_aside_and_the_next_key_takes_over() {
    let setup = Setup::new(0).await;
    let own = setup.credential(-1);
    setup.write(&json!({"own": own, "other": setup.credential(60)}));
    setup.authority.state().refresh.clear();
    let (hub, ada) = setup.start().await;

    let status = once(&hub, NeedsAuth).await;
    let document = setup.read();
    let keys: Vec<_> = document.as_object().unwrap().keys().collect();
    let shape = keys[1].replace(|letter: char| letter.is_ascii_digit(), "0");
    assert_eq!((keys.len(), &*shape), (2, "own_stale_0000-00-00T00-00-00-000Z"));
    assert_eq!(document[keys[1]], own);
    assert!(cause(&status).contains(keys[1]) && cause(&status).ends_with("login again."));
    assert!(!cause(&status).contains(MARKER) && !status.can_log_in, "{status:?}");

    assert_eq!(reconnect(&hub).await.state, Connected);
    assert_works(&ada).await;
    assert_eq!(setup.authority.last_bearer(), token("access", 3));
}

#[tokio::test]
async fn no_other_failure_costs_the_credential() {
    let cases = [
        (503, r#"{"error":"invalid_grant"}"#, Failed),
        (429, "", Failed),
        (400, "<html>Bad Request</html>", Failed),
        (400, r#"{"error":"temporarily_unavailable"}"#, Failed),
        (200, "{}", Failed),
        (401, r#"{"error":"invalid_client"}"#, NeedsAuth),
        (200, r#"{"error":"bad_refresh_token"}"#, NeedsAuth),
    ];
    for (http_status, body, state) in cases {
        let setup = Setup::new(-1).await;
        let before = setup.text();
        setup.authority.state().trouble = Some((http_status, body.into()));
        let (hub, _) = setup.start().await;
        let status = once(&hub, state).await;
        assert!(cause(&status).contains(&format!("HTTP {http_status}")), "{status:?}");
        assert_eq!(setup.text(), before);

        setup.authority.state().trouble = None;
        reconnect(&hub).await;
        once(&hub, Connected).await;
    }
}

#[tokio::test]
async fn a_token_that_is_still_good_serves_through_a_failed_refresh() {
    let setup = Setup::new(4).await;
    setup.authority.state().trouble = Some((503, String::new()));
    let (hub, ada) = setup.start().await;
    once(&hub, Connected).await;
    assert_works(&ada).await;
    assert_eq!((setup.authority.last_bearer(), setup.refreshes()), (token("access", 1), 1));
}

#[tokio::test]
async fn a_file_that_is_half_written_during_a_refresh_is_left_and_the_new_token_is_not_lost() {
    let setup = Setup::new(-1).await;
    let whole = setup.text();
    setup.authority.issuer.hang();
    let (hub, ada) = setup.start().await;
    eventually("the refresh has begun", || setup.refreshes() == 1).await;
    fs::write(setup.path(), &whole[..40]).unwrap();
    setup.authority.issuer.resume();

    let status = once(&hub, Failed).await;
    assert!(cause(&status).contains("cannot be read") && !cause(&status).contains(MARKER));
    assert_eq!(setup.text(), whole[..40]);
    assert!(setup.authority.wiki.received().is_empty(), "a token is stored before it is used");

    fs::write(setup.path(), whole).unwrap();
    assert_eq!(reconnect(&hub).await.state, Connected);
    assert_works(&ada).await;
    assert_eq!(setup.read()["own"]["refreshToken"], token("refresh", 2));
    assert_eq!(setup.refreshes(), 1);
}

#[tokio::test]
async fn a_token_that_could_not_be_written_outlives_an_edit_and_is_written_at_the_end() {
    let setup = Setup::new(-1).await;
    let whole = setup.text();
    setup.authority.issuer.hang();
    let (hub, _) = setup.start().await;
    eventually("the refresh has begun", || setup.refreshes() == 1).await;
    fs::write(setup.path(), &whole[..40]).unwrap();
    setup.authority.issuer.resume();
    once(&hub, Failed).await;
    hub.admin().enable_server("wiki".into(), Enabled { enabled: false }).await.unwrap();

    fs::write(setup.path(), whole).unwrap();
    hub.hub.shutdown().await;
    assert_eq!(setup.read()["own"]["refreshToken"], token("refresh", 2));
}

#[tokio::test]
async fn an_entry_that_another_program_replaced_during_our_refresh_stays() {
    for is_rejected in [false, true] {
        let setup = Setup::new(-1).await;
        setup.authority.issuer.hang();
        let (hub, _) = setup.start().await;
        eventually("the refresh has begun", || setup.refreshes() == 1).await;
        setup.authority.state().refresh.retain(|_| !is_rejected);
        let theirs = json!({"own": setup.credential(60)});
        setup.write(&theirs);
        setup.authority.issuer.resume();
        once(&hub, Connected).await;
        assert_eq!(setup.read(), theirs);
    }
}

#[tokio::test]
async fn a_missing_file_and_a_servers_refusal_each_say_why_a_login_is_needed() {
    let setup = Setup::new(60).await;
    let whole = setup.read();
    fs::remove_file(setup.path()).unwrap();
    let (hub, _) = setup.start().await;
    let status = once(&hub, NeedsAuth).await;
    assert!(cause(&status).ends_with("no token under `own` or `other`. Run the login again."));
    assert!(!setup.path().exists());

    setup.write(&whole);
    setup.authority.state().refusal = Some((403, "your plan lacks this"));
    let status = reconnect(&hub).await;
    assert!(status.state == NeedsAuth && cause(&status).contains("your plan lacks this"));
    assert_eq!(setup.read(), whole);
}

#[tokio::test]
async fn a_call_in_flight_survives_a_rotation() {
    let setup = Setup::new(60).await;
    let (hub, ada) = setup.start().await;
    once(&hub, Connected).await;
    let wiki = &setup.authority.wiki;
    let rotation = async {
        eventually("the call runs", || wiki.calls("sleep") == 1).await;
        setup.authority.state().access.clear();
        join_all((0..10).map(|_| assert_works(&ada))).await;
    };
    let (slow, ()) = tokio::join!(ada.call("wiki__sleep", json!({"ms": 1500})), rotation);
    assert_ne!(slow.unwrap()["isError"], true);
    assert_eq!((setup.refreshes(), wiki.calls("sleep"), wiki.calls("echo")), (1, 1, 10));
}

#[tokio::test]
async fn somoras_lockfile_is_honoured_until_it_is_old() {
    let setup = Setup::new(-1).await;
    let path = setup.folder.path().join("credentials.json.own.refresh.lock");
    let lockfile = fs::File::create(&path).unwrap();
    let (hub, _) = setup.start().await;
    tokio::time::sleep(Duration::from_millis(500)).await;
    assert_eq!(setup.refreshes(), 0);

    lockfile.set_modified(SystemTime::now() - Duration::from_mins(1)).unwrap();
    once(&hub, Connected).await;
    assert_eq!(setup.refreshes(), 1);
}

#[tokio::test]
async fn two_processes_and_ten_callers_cause_one_refresh() {
    let setup = Setup::new(-1).await;
    setup.authority.issuer.hang();
    let mut processes = Vec::new();
    // With another first key, the second has another lockfile.
    for keys in [json!(["own"]), json!(["absent", "own"])] {
        let mut process = Command::new(env::current_exe().unwrap())
            .args(["--ignored", "--nocapture", "--exact", "credentials::file::five_callers"])
            .env(ENTRY_VARIABLE, setup.entry(&json!({"credentialKey": keys})).to_string())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        while !lines.next_line().await.unwrap().expect("it starts").ends_with("started") {}
        processes.push((process, lines));
    }
    // The time for the second to send the same token, if nothing held it back.
    tokio::time::sleep(Duration::from_millis(500)).await;
    setup.authority.issuer.resume();

    for (process, _) in &mut processes {
        assert!(process.wait().await.unwrap().success());
    }
    assert_eq!((setup.refreshes(), setup.authority.wiki.calls("echo")), (1, 10));
    assert_eq!(setup.read()["own"]["refreshToken"], token("refresh", 2));
}

#[tokio::test]
#[ignore = "a process of `two_processes_and_ten_callers_cause_one_refresh`"]
async fn five_callers() {
    let Ok(entry) = env::var(ENTRY_VARIABLE) else { return };
    let (hub, ada) = start(serde_json::from_str(&entry).unwrap()).await;
    println!("started");
    once(&hub, Connected).await;
    join_all((0..5).map(|_| assert_works(&ada))).await;
}

#[tokio::test]
async fn the_claude_design_preset_works_against_a_stand_in() {
    let setup = Setup::new(0).await;
    let preset =
        TestHub::start(json!({"wiki": {"preset": "claude-design", "enabled": false}}), &[]);
    let config = preset.await.hub.config();
    let somahub_config::Transport::Http(http) = &config.servers[0].transport else { panic!() };
    let Some(somahub_config::Auth::OauthRefresh(auth)) = &http.auth else { panic!() };
    // The preset's own keys and ownership, with the stand-in's file and addresses.
    let mut entry =
        setup.entry(&json!({"credentialKey": auth.credential_keys, "refresh": auth.owned_keys}));
    entry["preset"] = "claude-design".into();
    entry["headers"] = json!({"Authorization": "Bearer dropped"});

    let claude_codes = setup.credential(-1);
    setup.write(&json!({"claudeAiOauth": claude_codes}));
    let (hub, ada) = start(entry).await;
    once(&hub, Connected).await;
    assert_works(&ada).await;
    assert_eq!((setup.authority.last_bearer(), setup.refreshes()), (token("access", 2), 0));

    setup.write(&json!({"claudeAiOauth": claude_codes, "designOauth": setup.credential(-1)}));
    reconnect(&hub).await;
    assert_works(&ada).await;
    assert_eq!((setup.authority.last_bearer(), setup.refreshes()), (token("access", 4), 1));
    assert_eq!(setup.read()["claudeAiOauth"], claude_codes);
    let call = setup.authority.wiki.requests("tools/call").remove(0);
    assert_eq!(call.header("x-anthropic-client"), Some("claude-cli-design-tool"));
}

#[tokio::test]
async fn no_result_shows_a_token_of_the_file_be_it_replaced_or_kept_in_reserve() {
    let setup = Setup::new(1).await;
    setup.write(&merged(setup.read(), &json!({"other": setup.credential(60)})));
    let (_hub, ada) = start(setup.entry(&json!({}))).await;
    let secrets: Vec<_> = (1..=3).flat_map(|n| [("access", n), ("refresh", n)]).collect();
    assert_hidden(&setup.authority, &ada, &secrets).await;
}
