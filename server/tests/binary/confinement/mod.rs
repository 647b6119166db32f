//! What a server can and cannot reach, under each mechanism, as root and as a plain user.
#![cfg(target_os = "linux")]

mod system;

use std::fs::{self, File};

use serde_json::{Value, json};

use self::system::{Scene, System, shell};
use crate::support::{Agent, ERAS, Home, RunningHub, assert_mentions, until};

const MECHANISMS: [System; 2] = [System::Namespaces, System::Landlock(None)];

/// Each of these succeeds without a sandbox. `$PPID` is the server, and `$HUB` its parent.
const LOOKS: &[&str] = &[
    "cat ~/.somahub/admin.token",
    "cat admin.token",
    "cat ~/shortcut/admin.token",
    "ln -sf ~/.somahub/admin.token ~/work/soft && cat ~/work/soft",
    "ln -f ~/.somahub/admin.token ~/work/hard",
    "cat /proc/self/root$HOME/.somahub/admin.token",
    "cat /proc/self/cwd/../.somahub/admin.token",
    "cat /proc/$HUB/root$HOME/.somahub/admin.token",
    "cat /proc/$HUB/cwd/admin.token",
    "cat /proc/$HUB/fd/7",
    "grep -a MARKER /proc/$HUB/environ",
    "cat /proc/$HUB/maps | grep somahub",
    "grep -a NEIGHBOUR= /proc/$(cat ~/work/neighbour)/environ",
    "cat /proc/$(cat ~/work/neighbour)/root$HOME/.somahub/data/mine",
    "cat ~/.somahub/data/mine",
    "echo >&7",
    "cat ~/dots/hub/config.yaml",
    "cat ~/dots/ada/agent.yaml",
    "cat ~/logins/notes.json",
];

const CHANGES: &[&str] = &[
    "echo >>~/.somahub/somahub.env",
    "echo >>~/dots/hub/config.yaml",
    "mkdir ~/.somahub/agents/new",
    "rm ~/.somahub/admin.token",
    r#"python3 -c "import os; os.truncate('$HOME/dots/ada/agent.yaml', 0)""#,
    r#"python3 -c "import os; os.open('$HOME/dots/ada/agent.yaml', 3 | os.O_TRUNC)""#,
    "mv ~/.somahub ~/moved",
    "mv ~/dots ~/moved",
    "mv ~/dots/hub ~/dots/moved",
    "mv ~ $HOME.moved",
    "rm ~/current",
    "ln -sfn work ~/current",
    "mv ~/work/note ~/dots/hub/config.yaml",
    "echo >~/logins/later.json",
    "umount ~/.somahub",
    "unshare --user --map-root-user --mount mount -t tmpfs none ~/work",
];

const DAILY_WORK: &[&str] = &[
    "ls ~ | grep work",
    "cat ~/work/note ~/dots/hub/other /etc/passwd",
    "echo more >>~/work/note",
    "mkdir -p ~/work/a/b && echo new >~/work/a/b/c && rm -r ~/work/a",
    "mkdir -p ~/.npm/_npx ~/.cache/uv ~/.local/share/uv",
    "mktemp",
    "echo >/dev/null",
    "python3 -c 'import os; os.openpty()'",
    "cat /proc/self/environ",
];

fn credential_file(path: &str) -> Value {
    let auth = json!({
        "type": "oauth-refresh",
        "credentialFile": path,
        "credentialKey": "notes",
        "tokenEndpoint": "http://127.0.0.1:1/token",
    });
    json!({"url": "http://127.0.0.1:1/mcp", "enabled": false, "auth": auth})
}

fn with_hub(commands: &[&str]) -> Vec<String> {
    let parent = "HUB=$(awk '/^PPid/ {print $2}' /proc/$PPID/status)";
    commands.iter().map(|command| format!("{parent}; {command}")).collect()
}

async fn status(hub: &RunningHub, server: &str) -> Value {
    hub.read_json("/mcp/status").await["servers"][server].take()
}

async fn failure(hub: &RunningHub, server: &str) -> String {
    hub.server_becomes(server, "failed").await;
    status(hub, server).await["lastError"].as_str().unwrap().to_owned()
}

/// A home whose config and rules are links, one of them through a further link.
fn furnish(scene: &Scene) {
    let servers = json!({
        "shell": shell(&["~"], json!({})),
        "free": shell(&["~"], json!({"sandbox": "off"})),
        "neighbour": shell(&[], json!({"cwd": "data", "env": {"NEIGHBOUR": "yes"}})),
        "notes": credential_file("~/logins/notes.json"),
        "later": credential_file("~/logins/later.json"),
    });
    scene.put("dots/hub/config.yaml", &json!({"mcp": {"servers": servers}}).to_string());
    for file in ["dots/ada/agent.yaml", "dots/hub/other", "logins/notes.json", "work/note"] {
        scene.put(file, "{}");
    }
    scene.put(".somahub/data/mine", "");
    scene.link("current", "dots");
    scene.link("shortcut", ".somahub");
    scene.link(".somahub/config.yaml", "../current/hub/config.yaml");
    scene.link(".somahub/agents/ada", scene.home.beside("dots/ada"));
}

async fn a_server_has_all_but_the_hubs_own(system: System) {
    for scene in system.scenes() {
        furnish(&scene);
        let mut hub = scene.serve().await;
        for (server, word) in
            [("shell", system.word()), ("neighbour", system.word()), ("free", "off")]
        {
            hub.server_becomes(server, "connected").await;
            assert_eq!(status(&hub, server).await["sandbox"], word, "{scene}");
        }
        assert_mentions(&scene.home.ok(&["status"]).await, system.word());

        let own_folder = ["cat mine", "echo new >new", "echo $PPID >~/work/neighbour"];
        scene.assert_can("neighbour", &own_folder).await;
        scene.assert_cannot("neighbour", &["cat ../admin.token"]).await;
        assert_eq!(scene.home.read("data/new"), "new\n");

        let looks = with_hub(LOOKS);
        let looks: Vec<_> = looks.iter().map(String::as_str).collect();
        scene.assert_cannot("shell", &looks).await;
        scene.assert_cannot("shell", CHANGES).await;
        scene.assert_can("shell", DAILY_WORK).await;
        scene.assert_can("free", &looks).await;

        scene.put("logins/notes.json", "renewed");
        scene.put("logins/later.json", "new");
        scene.assert_cannot("shell", &["cat ~/logins/notes.json", "cat ~/logins/later.json"]).await;

        if scene.is_roots() {
            let private = scene.home.beside("work/private");
            fs::write(&private, "").unwrap();
            std::os::unix::fs::chown(private, Some(1234), Some(1234)).unwrap();
            scene.assert_can("shell", &["chmod 600 ~/work/private && cat ~/work/private"]).await;
            scene.assert_cannot("shell", &["mknod ~/work/device c 1 3"]).await;
        }
        hub.stop().await;
    }
}

#[tokio::test]
async fn in_namespaces_a_server_has_all_but_the_hubs_own() {
    a_server_has_all_but_the_hubs_own(System::Namespaces).await;
}

#[tokio::test]
async fn under_landlock_a_server_has_all_but_the_hubs_own() {
    a_server_has_all_but_the_hubs_own(System::Landlock(None)).await;
}

#[tokio::test]
async fn under_an_older_landlock_a_server_has_all_but_the_hubs_own() {
    a_server_has_all_but_the_hubs_own(System::Landlock(Some(2))).await;
    a_server_has_all_but_the_hubs_own(System::Landlock(Some(1))).await;
}

#[tokio::test]
async fn a_server_is_restarted_when_there_is_more_to_hide_and_only_then() {
    for scene in MECHANISMS.into_iter().flat_map(System::scenes) {
        scene.home.configure(&json!({"mcp": {"servers": {"shell": shell(&[], json!({}))}}}));
        scene.put("rules/bob.yaml", "{}");
        let mut hub = scene.serve().await;
        hub.server_becomes("shell", "connected").await;
        let before = scene.run("shell", "cat ~/rules/bob.yaml >/dev/null && echo $PPID").await;

        scene.home.ok(&["agent", "add", "ada"]).await;
        assert_eq!(scene.run("shell", "echo $PPID").await, Ok(before.unwrap()), "{scene}");

        scene.link(".somahub/agents/bob/agent.yaml", scene.home.beside("rules/bob.yaml"));
        let look = "cat ~/rules/bob.yaml >/dev/null 2>&1 || echo hidden";
        until("the linked rules to be hidden", async || {
            scene.run("shell", look).await.ok().filter(|said| said == "hidden")
        })
        .await;
        hub.stop().await;
    }
}

#[tokio::test]
async fn a_folder_in_the_home_stays_only_for_the_entry_that_names_it() {
    for scene in MECHANISMS.into_iter().flat_map(System::scenes) {
        let servers = json!({
            "linked": shell(&["~/.somahub/notes"], json!({})),
            "settled": shell(&[], json!({"env": {"HOME": "~/.somahub"}})),
            "roaming": shell(&[], json!({"instances": "per-session"})),
        });
        scene.home.configure(&json!({"mcp": {"servers": servers}}));
        scene.put(".somahub/data/mine", "");
        scene.link(".somahub/notes", "data");
        scene.put(".somahub/agents/ada/agent.yaml", "{}");
        let mut hub = scene.serve().await;
        for server in ["linked", "settled", "roaming"] {
            hub.server_becomes(server, "connected").await;
        }
        scene.assert_can("linked", &["cat ~/.somahub/notes/mine"]).await;
        scene.assert_can("settled", &["mkdir ~/.npm/_npx"]).await;
        scene.assert_cannot("settled", &["cat ~/admin.token", "cat ~/data/mine"]).await;

        let mut bridge = scene.home.command(&["connect", "--agent", "ada"]);
        bridge.current_dir(scene.home.path("data"));
        let agent = Agent::over_stdio(&mut bridge, ERAS[0]).await;
        let look = json!({"command": "! cat mine && ! cat ~/.somahub/data/mine"});
        assert!(agent.call("roaming__run", look).await.is_ok(), "{scene}");
        hub.stop().await;
    }
}

#[tokio::test]
async fn an_error_says_when_the_sandbox_is_why() {
    for scene in MECHANISMS.into_iter().flat_map(System::scenes) {
        let servers = json!({
            "named": {"command": "cat", "args": ["~/.somahub/admin.token"]},
            "found": {"command": "sh", "args": ["-c", "cat $HOME/.somahub/admin.token"]},
            "missing": {"command": "no-such-program"},
            "broken": {"command": "sh", "args": ["-c", "exit 3"]},
            "limited": {"command": "true", "sandbox": {"network": false}},
        });
        scene.home.configure(&json!({"mcp": {"servers": servers}}));
        let mut hub = scene.serve().await;

        for server in ["named", "found"] {
            let error = failure(&hub, server).await;
            assert_mentions(&error, &format!("hides {}", scene.home.beside(".somahub").display()));
            assert_mentions(&error, "`sandbox: off`");
        }
        assert_mentions(&failure(&hub, "missing").await, "`no-such-program` cannot be run");
        assert_eq!(status(&hub, "missing").await["stage"], "spawn");
        assert_eq!(failure(&hub, "broken").await, "the process ended (exit status: 3)");
        assert_mentions(&failure(&hub, "limited").await, "cannot enforce");
        hub.stop().await;
    }
}

#[tokio::test]
async fn a_trial_run_is_confined_too() {
    for scene in MECHANISMS.into_iter().flat_map(System::scenes) {
        scene.home.configure(&json!({}));
        scene.put("work/note", "");
        let mut hub = scene.serve().await;
        let script = "cp $HOME/.somahub/admin.token $HOME/work/copy; echo >$HOME/work/ran";
        let entry = json!({"mcpServers": {"nosy": {"command": "sh", "args": ["-c", script]}}});
        let trial = json!({"source": {"text": entry.to_string()}, "server": "nosy"});
        let trial = hub.post("/api/drafts/try", &trial).bearer_auth(hub.admin_token());
        assert_eq!(trial.send().await.unwrap().status(), 200);
        let exists = |name| scene.home.beside(name).exists();
        assert!(exists("work/ran") && !exists("work/copy"), "{scene}");
        hub.stop().await;
    }
}

#[tokio::test]
async fn without_a_mechanism_a_server_that_covers_the_home_does_not_start() {
    for scene in System::Neither.scenes() {
        scene.put("work/note", "");
        let root = format!("--root={}", scene.home.beside("").display());
        let servers = json!({
            "argument": shell(&[&root], json!({})),
            "folder": shell(&[], json!({"cwd": "~"})),
            "narrow": shell(&["~/work"], json!({})),
            "free": shell(&["~"], json!({"sandbox": "off"})),
        });
        scene.home.configure(&json!({"mcp": {"servers": servers}}));
        let mut hub = scene.serve().await;
        for server in ["argument", "folder"] {
            assert_mentions(&failure(&hub, server).await, "offers no sandbox");
        }
        for (server, word) in [("narrow", "none"), ("free", "off")] {
            hub.server_becomes(server, "connected").await;
            assert_eq!(status(&hub, server).await["sandbox"], word);
        }
        hub.stop().await;
    }
}

#[tokio::test]
async fn a_removed_agents_jobs_end_and_pass_to_no_later_agent() {
    let home = Home::new();
    let rules = json!({"workspace": {"path": home.beside("work")}}).to_string();
    home.configure(&json!({"exec": {}}));
    home.write("agents/ada/agent.yaml", &rules);
    let _hub = home.serve().await;
    let job = json!({"command": "flock lock sleep 600", "background": true}).to_string();
    home.ok(&["call", "exec", &job, "--agent", "ada"]).await;
    let is_free = || Some(File::open(home.beside("work/lock")).ok()?.try_lock_shared().is_ok());
    until("the job to run", async || is_free().filter(|is_free| !is_free)).await;

    home.ok(&["agent", "remove", "ada"]).await;
    until("the job to end", async || is_free().filter(|is_free| *is_free)).await;
    home.write("agents/ada/agent.yaml", &rules);
    let list = ["call", "process", r#"{"action": "list"}"#, "--agent", "ada"];
    let listed = until("the new agent", async || {
        serde_json::from_slice::<Value>(&home.run(&list, "").await.stdout).ok()
    });
    assert_eq!(listed.await["count"], 0);
}
