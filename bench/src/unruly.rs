//! A stdio server that misbehaves as its tools are asked to. It serves one request at a time.

use std::{
    fs::File,
    io::{self, BufRead as _, Write as _},
    net::TcpListener,
    thread,
    time::Duration,
};

use anyhow::{Result, bail};
use clap::ValueEnum;
use serde_json::{Value, json};

const TOOLS: [&str; 5] = ["sleep", "text", "fail", "numbers", "flood"];
pub(crate) const RESOURCE: &str = "bench://changing";

/// What is wrong with its list of tools.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Catalogue {
    Usual,
    TooManyTools,
    EndlessPages,
    HugeDefinition,
}

/// Only one process can hold a `port`, unless that is 0.
pub(crate) fn serve(catalogue: Catalogue, port: u16) -> Result<()> {
    let _held = TcpListener::bind(("127.0.0.1", port))?;
    for line in io::stdin().lock().lines() {
        let message: Value = serde_json::from_str(&line?)?;
        let (id, params) = (&message["id"], &message["params"]);
        let Some(method) = message["method"].as_str().filter(|_| !id.is_null()) else { continue };
        let result = match method {
            "initialize" => json!({
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}, "logging": {}, "resources": {"subscribe": true}},
                "serverInfo": {"name": "unruly", "version": "1"},
            })
            .to_string(),
            "tools/list" => list(catalogue, id).to_string(),
            "tools/call" => call(params)?,
            "resources/list" => json!({"resources": [{"uri": RESOURCE, "name": "it"}]}).to_string(),
            "resources/subscribe" => {
                let params = json!({"uri": RESOURCE, "padding": "x".repeat(500_000)});
                repeat(notification("resources/updated", params), 1_500, io::stdout);
                "{}".into()
            }
            "ping" | "logging/setLevel" | "resources/unsubscribe" => "{}".into(),
            _ => {
                let error = json!({"code": -32601, "message": "no such method"});
                println!("{}", json!({"jsonrpc": "2.0", "id": id, "error": error}));
                continue;
            }
        };
        println!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#);
    }
    Ok(())
}

fn list(catalogue: Catalogue, id: &Value) -> Value {
    let tool = |name: &str, size| json!({"name": name, "description": "x".repeat(size), "inputSchema": {"type": "object"}});
    let tools: Vec<_> = match catalogue {
        Catalogue::Usual => TOOLS.map(|name| tool(name, 1)).into(),
        Catalogue::TooManyTools => (0..10_500).map(|n| tool(&format!("tool_{n}"), 1)).collect(),
        Catalogue::HugeDefinition => vec![tool("small", 1), tool("huge", 300_000)],
        Catalogue::EndlessPages => {
            return json!({"tools": [tool(&format!("tool_{id}"), 1)], "nextCursor": id.to_string()});
        }
    };
    json!({"tools": tools})
}

/// The text of the result, which may be too large to build as a value.
fn call(params: &Value) -> Result<String> {
    let arguments = &params["arguments"];
    let size = usize::try_from(arguments["size"].as_u64().unwrap_or(0))?;
    let text = |text: &str| format!(r#""content":[{{"type":"text","text":"{text}"}}]"#);
    let members = match params["name"].as_str().unwrap_or_default() {
        "text" => text(&"x".repeat(size)),
        "fail" => format!(r#"{},"isError":true"#, text(&"x ".repeat(size / 2))),
        "numbers" => {
            format!(r#""content":[],"structuredContent":{{"n":[{}1]}}"#, "12,".repeat(size / 3))
        }
        "sleep" => {
            if let Some(ledger) = arguments["ledger"].as_str() {
                writeln!(File::options().create(true).append(true).open(ledger)?, "began")?;
            }
            thread::sleep(Duration::from_millis(arguments["ms"].as_u64().unwrap_or(0)));
            text("slept")
        }
        "flood" => {
            flood(arguments["with"].as_str().unwrap_or_default(), &params["_meta"])?;
            // Progress and logs belong to a call that is under way.
            thread::sleep(Duration::from_secs(10));
            text("flooded")
        }
        other => bail!("no tool `{other}`"),
    };
    Ok(format!("{{{members}}}"))
}

fn flood(with: &str, meta: &Value) -> Result<()> {
    let line = match with {
        "stdout" | "stderr" => "not a message".into(),
        "logs" => notification("message", json!({"level": "error", "data": "again"})),
        "progress" => {
            notification("progress", json!({"progressToken": meta["progressToken"], "progress": 1}))
        }
        other => bail!("cannot flood with `{other}`"),
    };
    let lines = vec![line; 500].join("\n");
    match with {
        "stderr" => repeat(lines, usize::MAX, io::stderr),
        _ => repeat(lines, usize::MAX, io::stdout),
    }
    Ok(())
}

fn notification(name: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "method": format!("notifications/{name}"), "params": params})
        .to_string()
}

fn repeat<W: io::Write + 'static>(line: String, times: usize, output: fn() -> W) {
    thread::spawn(move || (0..times).try_for_each(|_| writeln!(output(), "{line}")));
}
