//! Clients that never finish what they send, never read what they get, or keep on connecting.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use serde_json::json;
use tokio::{
    io::{AsyncRead, AsyncReadExt as _, AsyncWriteExt as _},
    net::TcpStream,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::stage::{Case, Stage, answer, answer_on, expect, until};
use crate::{hub::Home, load::Connection, traffic::Way, unruly::RESOURCE};

pub(super) const HALF_A_HEAD: &str = "GET /health HTTP/1.1\r\nhost: localhost\r\nx: ";

pub(super) fn cases() -> Vec<Case> {
    let tls = |home: &mut Home| home.use_tls();
    let few_descriptors = |home: &mut Home| {
        home.limits += "ulimit -n 512;";
        Ok(())
    };
    vec![
        Case::new("No token: 60 unfinished logins of 15 MB", async |stage| {
            let request = head("/login", "", 15_000_000) + &"x".repeat(14_000_000);
            closed_within(10, send(stage, 60, &request).await?).await
        }),
        Case::new("No token: 1,000 unfinished logins of 15 KB", async |stage| {
            let request = head("/login", "", 15_000) + &"x".repeat(14_000);
            closed_within(20, send(stage, 1000, &request).await?).await
        }),
        Case::new("No token: 1,000 unfinished heads of 380 KB", async |stage| {
            let request = HALF_A_HEAD.to_owned() + &"x".repeat(380_000);
            closed_within(1, send(stage, 1000, &request).await?).await
        }),
        Case::new("No token: 4,000 unfinished heads of 30 KB", async |stage| {
            let request = HALF_A_HEAD.to_owned() + &"x".repeat(30_000);
            closed_within(10, send(stage, 4000, &request).await?).await
        }),
        Case::new("No token: 2,000 unfinished TLS handshakes", async |stage| {
            closed_within(10, send(stage, 2000, "\x16\x03\x01\x30\x00\x01").await?).await
        })
        .given(tls),
        Case::new("No token: 300 unfinished HTTP/2 heads", async |stage| {
            closed_within(10, send_http2(stage, 300, &frame(HEADERS, 0, 1, GET_LOGIN)).await?).await
        })
        .given(tls),
        Case::new("No token: 60,000 unread HTTP/2 responses", unread_http2).given(tls),
        Case::new("No token: 2,000 silent connections, with 512 descriptors", async |stage| {
            closed_within(10, send(stage, 2000, "").await?).await
        })
        .given(few_descriptors),
        Case::new("1,000 streams, with 512 descriptors", streams).given(few_descriptors),
        Case::new("2,000 unfinished bodies of 250 KB", async |stage| {
            unfinished_bodies(stage, "/mcp", stage.token()).await
        })
        .within(220.0),
        Case::new("2,000 unfinished function calls of 250 KB", async |stage| {
            unfinished_bodies(stage, "/v1/tool-calls", stage.token()).await
        })
        .within(220.0),
        Case::new("2,000 unfinished admin requests of 250 KB", async |stage| {
            unfinished_bodies(stage, "/api/drafts", &stage.home.admin_token()?).await
        })
        .within(220.0),
        Case::new("2,000 idle connections, each after a call of 250 KB", idle_connections)
            .within(200.0),
        Case::new("8 stalled uploads of 16 MiB", stalled_uploads),
        Case::new("100 calls for a 10 MB image, reading no reply", unread_replies).within(300.0),
        Case::new("An unread subscriber to 500 KB updates", unread_updates).with_unruly(json!({})),
    ]
}

pub(super) fn head(path: &str, token: &str, length: usize) -> String {
    let kind = if token.is_empty() { "x-www-form-urlencoded" } else { "json" };
    format!(
        "POST {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\n\
         content-type: application/{kind}\r\ncontent-length: {length}\r\n\r\n"
    )
}

/// Opens `count` connections, and writes as much of `text` to each as the hub takes.
pub(super) async fn send(stage: &Stage, count: usize, text: &str) -> Result<Vec<TcpStream>> {
    let mut streams = Vec::new();
    for _ in 0..count {
        let mut stream = TcpStream::connect(("127.0.0.1", stage.hub.port)).await?;
        _ = timeout(Duration::from_secs(1), stream.write_all(text.as_bytes())).await;
        streams.push(stream);
    }
    Ok(streams)
}

async fn closed_within<S: AsyncRead + Unpin>(seconds: u64, streams: Vec<S>) -> Result<String> {
    let (start, limit) = (Instant::now(), Duration::from_secs(seconds + 5));
    let is_closed =
        async |mut stream: S| timeout(limit, stream.read_to_end(&mut Vec::new())).await.is_ok();
    let open = join_all(streams.into_iter().map(is_closed)).await;
    let open = open.into_iter().filter(|is_closed| !is_closed).count();
    ensure!(open == 0, "{open} connections were still open after {limit:?}");
    Ok(format!("all closed within {} s", start.elapsed().as_secs() + 1))
}

async fn unfinished_bodies(stage: &Stage, path: &str, token: &str) -> Result<String> {
    let request = head(path, token, 250_000) + &"x".repeat(249_000);
    closed_within(20, send(stage, 2000, &request).await?).await
}

async fn stalled_uploads(stage: &mut Stage) -> Result<String> {
    let call = |size| stage.call("modern__echo", json!({"text": "a", "padding": "x".repeat(size)}));
    let stalled = send(stage, 8, &(head("/mcp", stage.token(), 16 << 20) + "{")).await?;
    expect(&answer(&call(1)).await?, "200 ")?;
    let closed = closed_within(20, stalled).await?;
    expect(&answer(&call(1 << 20)).await?, "200 ")?;
    Ok(format!("small calls get by; {closed}"))
}

async fn idle_connections(stage: &mut Stage) -> Result<String> {
    let ping = stage.greedy(Way::Modern).ask("ping", json!({"padding": "x".repeat(250_000)}));
    let mut idle = Vec::new();
    for _ in 0..2000 {
        let mut connection = Connection::open(&ping).await?;
        expect(&answer_on(&mut connection, &ping).await?, "jsonrpc")?;
        idle.push(connection);
    }
    ensure!(stage.hub.process.descriptors()? > idle.len(), "they did not stay open");
    Ok("all stay open".into())
}

async fn streams(stage: &mut Stage) -> Result<String> {
    let (listen, mut open) = (stage.greedy(Way::Modern).listen(), Vec::new());
    for _ in 0..1000 {
        let reply = Connection::open(&listen).await?.begin(listen.request(0)?).await?;
        open.extend(reply.status().is_success().then_some(reply));
    }
    expect(&answer(&listen).await?, "connections, and you have the most")?;
    stage.others_time(2).await?;
    Ok(format!("{} refused", 1000 - open.len()))
}

async fn unread_replies(stage: &mut Stage) -> Result<String> {
    let call = stage.call("modern__image", json!({"text": "a"}));
    let mut unread = JoinSet::new();
    for call in vec![call; 100] {
        unread.spawn(async move { Connection::open(&call).await?.begin(call.request(0)?).await });
    }
    let echo = stage.call("modern__echo", json!({"text": "a"}));
    until("a refusal", async || Ok(answer(&echo).await?.contains("unread replies"))).await?;
    drop(unread);
    until("room", async || Ok(answer(&echo).await?.starts_with("200"))).await?;
    Ok("its calls are refused until it lets go".into())
}

async fn unread_updates(stage: &mut Stage) -> Result<String> {
    let wanted = json!({"resourceSubscriptions": [format!("mcp://unruly/{RESOURCE}")]});
    let listen = stage.greedy(Way::Modern).listen_to(&wanted);
    let before = stage.hub.process.bytes_read()?;
    let _unread = Connection::open(&listen).await?.begin(listen.request(0)?).await?;
    let read = || anyhow::Ok((stage.hub.process.bytes_read()? - before) / 1_000_000);
    // The hub may read them slowly, but must not keep what it has read.
    _ = until("the updates", async || Ok(read()? >= 400)).await;
    ensure!(read()? >= 10, "the server sent no updates");
    Ok(format!("{} MB of updates read", read()?))
}

const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const END_STREAM_AND_HEADERS: u8 = 1 | 4;
/// `GET https://localhost/login` in HPACK.
const GET_LOGIN: &[u8] = b"\x82\x87\x04\x06/login\x01\x09localhost";

async fn unread_http2(stage: &mut Stage) -> Result<String> {
    let request = |n: u32| frame(HEADERS, END_STREAM_AND_HEADERS, 2 * n + 1, GET_LOGIN);
    let _unread = send_http2(stage, 300, &(0..200).flat_map(request).collect::<Vec<_>>()).await?;
    sleep(Duration::from_secs(2)).await;
    let descriptors = stage.hub.process.descriptors()?;
    ensure!(descriptors < 150, "the hub still has {descriptors} descriptors");
    Ok("the oldest connections are closed".into())
}

/// Each client has a window of one byte, so no response can be sent whole.
async fn send_http2(
    stage: &Stage,
    count: usize,
    frames: &[u8],
) -> Result<Vec<TlsStream<TcpStream>>> {
    let Some(mut config) = stage.home.tls.clone() else { anyhow::bail!("HTTP/2 needs TLS") };
    config.alpn_protocols = vec![b"h2".into()];
    let (tls, mut streams) = (TlsConnector::from(Arc::new(config)), Vec::new());
    let settings = frame(SETTINGS, 0, 0, &[0, 4, 0, 0, 0, 1]);
    let text = [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", &*settings, frames].concat();
    for _ in 0..count {
        let stream = TcpStream::connect(("127.0.0.1", stage.hub.port)).await?;
        let mut stream = tls.connect("localhost".try_into()?, stream).await?;
        stream.write_all(&text).await?;
        stream.flush().await?;
        streams.push(stream);
    }
    Ok(streams)
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}
