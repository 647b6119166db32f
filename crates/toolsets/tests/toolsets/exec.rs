//! Commands in the sandbox. These tests need a working bubblewrap.
#![cfg(target_os = "linux")]

use std::{fs::File, sync::Arc, time::Duration};

use serde_json::{Value, json};
use somahub_toolsets::{
    Toolset,
    exec::{Settings, toolset},
};
use tokio::net::TcpListener;

use crate::{Disk, call, call_as, refusal};

async fn shell_with(disk: &Arc<Disk>, settings: Settings) -> Toolset {
    toolset(settings, disk.clone()).await.unwrap_or_else(|unavailable| panic!("{unavailable}")).0
}

async fn shell() -> (Arc<Disk>, Toolset) {
    let disk = Disk::with_workspace("work");
    (disk.clone(), shell_with(&disk, Settings::default()).await)
}

async fn run(tools: &Toolset, command: &str) -> Value {
    call(tools, "exec", json!({"command": command})).await
}

async fn eventually(condition: impl AsyncFn() -> bool) {
    let waiting = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect("the condition comes true");
}

#[tokio::test]
async fn a_command_works_in_the_workspace_and_reports_all() {
    let (disk, tools) = shell().await;
    disk.put("work/sub/in", "");
    let arguments = json!({"command": "echo $A >made; ls; echo oops >&2; exit 3", "cwd": "sub", "env": {"A": "b c"}});
    let done = call(&tools, "exec", arguments).await;
    assert_eq!(
        json!([done["ok"], done["exit_code"], done["stdout"], done["stderr"]]),
        json!([false, 3, "in\nmade\n", "oops\n"])
    );
    assert_eq!(disk.get("work/sub/made"), "b c\n");
    assert_eq!(
        call(&tools, "exec", json!({"command": "test -t 1", "pty": true})).await["ok"],
        true
    );
    refusal(&tools, "exec", json!({"command": "true", "cwd": ".."})).await;
    assert!(
        refusal(&tools, "exec", json!({"command": "true", "inherit_agent_env": true}))
            .await
            .contains("inherit_agent_env")
    );
}

#[tokio::test]
async fn a_command_gets_only_what_was_granted() {
    let (disk, plain) = shell().await;
    let env = [("GRANTED".to_owned(), "yes".to_owned())].into();
    let granted =
        shell_with(&disk, Settings { network: true, env, read_only: vec![disk.path("")] }).await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let connect = format!(": </dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    for (command, when_plain, when_granted) in [
        ("cat ../outside.txt", false, true),
        ("test -n \"$GRANTED\"", false, true),
        (&connect, false, true),
        ("cat ../home/admin.token", false, false),
        ("test -n \"$CARGO_MANIFEST_DIR\"", false, false),
    ] {
        assert_eq!(run(&plain, command).await["ok"], when_plain, "{command}");
        assert_eq!(run(&granted, command).await["ok"], when_granted, "{command}");
    }
    assert_eq!(run(&granted, "echo changed >../outside.txt").await["ok"], false);

    let too_wide = shell_with(&Disk::with_workspace("."), Settings::default()).await;
    assert!(refusal(&too_wide, "exec", json!({"command": "true"})).await.contains("holds"));
}

#[tokio::test]
async fn what_is_hidden_stays_so_when_it_is_replaced_or_made_later() {
    let disk = Disk::with_workspace("work");
    disk.put("logins/now", "old ");
    disk.put("logins/plain", "plain");
    let read_only = vec![disk.path("")];
    let tools = shell_with(&disk, Settings { read_only, ..Settings::default() }).await;
    let looking = run(&tools, "touch in; until [ -e go ]; do sleep 0.02; done; cat ../logins/*");
    let replacing = async {
        eventually(async || disk.path("work/in").exists()).await;
        disk.put("renewed", "new ");
        std::fs::rename(disk.path("renewed"), disk.path("logins/now")).unwrap();
        disk.put("logins/later", "later ");
        disk.put("work/go", "");
    };
    assert_eq!(tokio::join!(looking, replacing).0["stdout"], "plain");
}

#[tokio::test]
async fn long_output_keeps_its_ends_and_a_slow_command_is_ended() {
    let (_disk, tools) = shell().await;
    let done = run(&tools, "seq 200000").await;
    let stdout = done["stdout"].as_str().unwrap();
    assert!(
        stdout.starts_with("1\n2\n") && stdout.ends_with("\n200000\n") && stdout.len() < 60_100
    );
    assert_eq!(done["truncated"], true);
    let slow =
        call(&tools, "exec", json!({"command": "sleep 600 & sleep 600", "timeout_ms": 100})).await;
    assert!(
        slow["ok"] == false && slow["exit_code"].is_null() && slow["hint"].is_string(),
        "{slow}"
    );
}

#[tokio::test]
async fn a_job_takes_input_and_signals_from_its_own_agent() {
    let (_disk, tools) = shell().await;
    let command = "trap 'echo bye; exit 7' TERM; read line; echo got $line; sleep 600 & wait";
    let id = call(&tools, "exec", json!({"command": command, "background": true})).await["job_id"]
        .take();
    let process = async |action| {
        call(
            &tools,
            "process",
            json!({"action": action, "job_id": id, "text": "x\n", "tail_lines": 1}),
        )
        .await
    };
    assert_eq!(process("write").await["bytes_written"], 2);
    eventually(async || process("log").await["stdout_tail"] == "got x\n").await;
    assert_eq!(process("list").await["jobs"][0]["state"], "running");
    call_as("bob", &tools, "process", json!({"action": "kill", "job_id": id})).await.unwrap_err();

    assert_eq!(process("kill").await["was_running"], true);
    eventually(async || process("poll").await["exit_code"] == 7).await;
    let log = process("log").await;
    assert_eq!(json!([log["stdout_tail"], log["truncated"]]), json!(["bye\n", true]));
}

#[tokio::test]
async fn jobs_are_limited_and_end_with_the_toolset() {
    let (disk, tools) = shell().await;
    disk.put("work/lock", "");
    let job = json!({"command": "setsid flock -s lock sleep 600 & wait", "background": true});
    for _ in 0..8 {
        call(&tools, "exec", job.clone()).await;
    }
    assert!(refusal(&tools, "exec", job).await.contains("at most 8"));
    let is_free = || File::open(disk.path("work/lock")).unwrap().try_lock().is_ok();
    eventually(async || !is_free()).await;
    drop(tools);
    eventually(async || is_free()).await;
}
