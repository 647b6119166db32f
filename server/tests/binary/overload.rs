//! Nobody stalls the hub: not a stranger, the log's reader, or a limit that the system sets.

use std::process::Stdio;

use reqwest::Method;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader},
    net::TcpStream,
    process::Command,
};

use crate::{
    access::status,
    support::{Home, assert_mentions, http, in_time},
};

async fn send(url: &str, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

async fn rest(mut stream: TcpStream) -> String {
    let mut said = Vec::new();
    _ = in_time("the end of a connection", stream.read_to_end(&mut said)).await;
    String::from_utf8(said).unwrap()
}

fn head(path: &str, token: &str, length: usize) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\n\
         content-type: application/json\r\ncontent-length: {length}\r\n\r\n"
    )
}

#[tokio::test]
async fn too_long_a_body_is_refused_unread_on_every_side() {
    let home = Home::new();
    let token = home.agent("ada", "{}").await;
    let hub = home.serve().await;
    for (path, token, limit) in [
        ("/login", "none", 16 << 10),
        ("/api/drafts", &hub.admin_token(), 16 << 20),
        ("/v1/tool-calls", &token, 16 << 20),
        ("/mcp", &token, 16 << 20),
    ] {
        let said = rest(send(&hub.url, &head(path, token, limit + 1)).await).await;
        assert_mentions(&said, "HTTP/1.1 413");
        assert_mentions(&said, &format!("limit of {limit} bytes"));
    }
}

#[tokio::test]
async fn an_operators_unfinished_bodies_count_and_hold_up_no_stop() {
    let home = Home::new();
    let mut hub = home.serve().await;
    let mut pending = vec![send(&hub.url, "GET /health HTTP/1.1\r\nhost: loc").await];
    for _ in 0..8 {
        let head = head("/api/drafts", &hub.admin_token(), 16 << 20);
        let mut stream =
            send(&hub.url, &head.replace("\r\n\r\n", "\r\nexpect: 100-continue\r\n\r\n")).await;
        // The hub asks for the body only once it has counted it.
        stream.read_exact(&mut [0; 12]).await.unwrap();
        pending.push(stream);
    }
    let one_more = send(&hub.url, &head("/api/drafts", &hub.admin_token(), 1 << 20)).await;
    assert_mentions(&rest(one_more).await, "HTTP/1.1 429");
    assert_eq!(
        status(hub.request(Method::GET, "/agents").bearer_auth(hub.admin_token())).await,
        200
    );

    hub.stop().await;
    for stream in pending {
        assert!(
            !rest(stream).await.contains("too slow"),
            "the stop waited for the body's deadline"
        );
    }
}

#[tokio::test]
async fn a_log_that_nobody_reads_stops_neither_calls_nor_sigterm() {
    let home = Home::new();
    home.configure(&json!({"telemetry": {"console": true, "tracing": true}}));
    let token = home.agent("ada", "{}").await;
    let mut hub = home.command(&["serve", "--port", "0"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdout = BufReader::new(hub.stdout.take().unwrap()).lines();
    let announcement = stdout.next_line().await.unwrap().unwrap();
    let url = format!("{}/v1/tool-calls", announcement.rsplit(' ').next().unwrap());

    // Together, their lines are several times what a pipe holds.
    let function = json!({"name": "time_now", "arguments": "{}"});
    let call = |id: u32| json!({"id": id.to_string(), "type": "function", "function": function});
    let calls = json!({"tool_calls": (0..50).map(call).collect::<Vec<_>>()});
    let client = http().build().unwrap();
    for _ in 0..40 {
        let request = client.post(&url).bearer_auth(&token).json(&calls);
        assert_eq!(in_time("a call", status(request)).await, 200);
    }
    kill_process(Pid::from_raw(hub.id().unwrap().cast_signed()).unwrap(), Signal::TERM).unwrap();
    assert!(in_time("the hub's exit", hub.wait()).await.unwrap().success());
}

#[tokio::test]
async fn a_limit_on_file_size_is_an_error_and_no_signal() {
    let home = Home::new();
    let mut limited = Command::new("/bin/sh");
    limited.args(["-c", r#"ulimit -f 1; exec "$0" agent add ada"#, env!("CARGO_BIN_EXE_somahub")]);
    let output = limited.env_clear().env("HOME", home.beside("")).output().await.unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_child_inherits_no_ignored_sigxfsz() {
    let home = Home::new();
    let script = "ulimit -f 0; echo x > too-large; echo survived >&2";
    let entry = json!({"command": "sh", "args": ["-c", script], "cwd": home.beside("")});
    home.configure(&json!({"mcp": {"servers": {"writer": entry}}}));
    let hub = home.serve().await;
    let status = crate::support::until("the child's end", async || {
        let status = hub.read_json("/mcp/status").await["servers"]["writer"].take();
        status["lastError"].is_string().then_some(status)
    });
    let status = status.await.to_string();
    assert!(status.contains("ended") && !status.contains("survived"), "{status}");
}
