//! Clients that stall or crowd a server. The clock is paused, so each deadline passes at once.

use std::{future::pending, net::SocketAddr, time::Duration};

use axum::routing::{get, post};
use bytes::Bytes;
use somahub_kit::{App, Route};
use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _},
    net::{TcpListener, TcpStream},
    sync::oneshot,
    task::JoinHandle,
    time::{Instant, sleep},
};

use crate::server::greeter;

const HEALTH: &str = "GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n";
const HALF_A_HEAD: &str = "GET /health HTTP/1.1\r\nhost: loc";
const UNREAD_BYTES: usize = 64 << 20;

async fn serve(stop: impl Future + Send + 'static) -> (SocketAddr, JoinHandle<()>) {
    let slow = async || sleep(Duration::from_secs(25)).await;
    let app = App::new(greeter())
        .require_token("secret")
        .route(Route::new("/upload", post(async |_: Bytes| "stored")))
        .route(Route::new("/slow", get(slow)))
        .route(Route::new("/large", get(async || vec![0_u8; UNREAD_BYTES])));
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
    let address = listener.local_addr().expect("a bound socket");
    (address, tokio::spawn(app.serve_until(listener, async { _ = stop.await })))
}

fn head(method: &str, path: &str, length: usize) -> String {
    format!(
        "{method} {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer secret\r\n\
         content-type: application/json\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"
    )
}

async fn send(address: SocketAddr, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.expect("a connection");
    stream.set_nodelay(true).expect("an open socket");
    stream.write_all(text.as_bytes()).await.expect("an open socket");
    stream
}

/// All that the server says before it closes the connection.
async fn rest(mut stream: TcpStream) -> String {
    let mut text = Vec::new();
    _ = stream.read_to_end(&mut text).await;
    String::from_utf8_lossy(&text).into_owned()
}

#[tokio::test(start_paused = true)]
async fn whatever_waits_for_a_client_has_a_deadline() {
    let (address, _) = serve(pending::<()>()).await;
    let cases = [
        ("silence", String::new(), "", 10),
        ("half a head", HALF_A_HEAD.into(), "", 10),
        ("too long a head", format!("GET / HTTP/1.1\r\nx: {}", "x".repeat(33 << 10)), "431", 0),
        ("half a call", head("POST", "/mcp", 100) + "{", "408", 20),
        ("half an upload", head("POST", "/upload", 100) + "{", "too slow", 20),
        ("a slow answer", head("GET", "/slow", 0), "200", 25),
        ("no next request", HEALTH.into(), "200", 300),
    ];
    for (what, request, said, seconds) in cases {
        let start = Instant::now();
        let response = rest(send(address, &request).await).await;
        let waited = start.elapsed().as_secs();
        assert!(response.contains(said), "{what}: {response}");
        assert!((seconds..seconds + 6).contains(&waited), "{what}: {waited} s");
    }
}

#[tokio::test(start_paused = true)]
async fn a_trickle_earns_no_more_time_and_a_steady_upload_does() {
    let (address, _) = serve(pending::<()>()).await;
    let cases = [
        ("a later head", HEALTH.to_owned(), 1, false),
        ("a trickled body", head("POST", "/upload", 100), 1, false),
        ("a steady body", head("POST", "/upload", 100 * 5000), 5000, true),
    ];
    for (what, start, bytes_a_second, is_served) in cases {
        let (mut stream, mut pieces) = (send(address, &start).await, 0);
        while pieces < 100 && stream.write_all(&b"X".repeat(bytes_a_second)).await.is_ok() {
            sleep(Duration::from_secs(1)).await;
            pieces += 1;
        }
        assert_eq!(pieces > 30, is_served, "{what}: {pieces}");
        assert_eq!(rest(stream).await.ends_with("stored"), is_served, "{what}");
    }
}

#[tokio::test(start_paused = true)]
async fn stalled_uploads_fill_only_their_share_and_only_until_they_time_out() {
    let (address, _) = serve(pending::<()>()).await;
    let mut stalled = Vec::new();
    for path in ["/mcp", "/upload"].repeat(4) {
        stalled.push(send(address, &head("POST", path, 16 << 20)).await);
    }
    let upload = async |size| {
        let request = head("POST", "/upload", size) + &"x".repeat(size);
        rest(send(address, &request).await).await
    };
    assert!(upload(100).await.ends_with("stored"));
    assert!(upload(20_000).await.contains("429"));
    sleep(Duration::from_secs(25)).await;
    assert!(upload(20_000).await.ends_with("stored"));
}

#[tokio::test(start_paused = true)]
async fn a_response_that_is_not_read_is_given_up() {
    let (address, _) = serve(pending::<()>()).await;
    let unread = send(address, &head("GET", "/large", 0)).await;
    sleep(Duration::from_secs(400)).await;
    assert!(rest(unread).await.len() < UNREAD_BYTES);
}

#[tokio::test(start_paused = true)]
async fn a_stop_waits_for_calls_and_for_no_client() {
    for with_a_call in [false, true] {
        let (stop, stopped) = oneshot::channel::<()>();
        let (address, server) = serve(stopped).await;
        let mut idlers = Vec::new();
        for text in ["", HALF_A_HEAD, HEALTH, &head("POST", "/mcp", 9), &head("GET", "/large", 0)] {
            idlers.push(send(address, text).await);
        }
        let path = if with_a_call { "/slow" } else { "/health" };
        let call = send(address, &head("GET", path, 0)).await;
        sleep(Duration::from_secs(1)).await;

        let start = Instant::now();
        drop(stop);
        server.await.unwrap();
        assert_eq!(start.elapsed() > Duration::from_secs(5), with_a_call);
        assert!(rest(call).await.starts_with("HTTP/1.1 200"));
    }
}
