//! An agent, or a file, past each of the manual's limits on size and number.

use std::{collections::HashSet, fs};

use anyhow::{Context as _, Result, ensure};
use serde_json::{Map, Value, json};
use tokio::io::AsyncReadExt as _;

use super::{
    clients::{head, send},
    stage::{Case, Stage, answer, answer_on, crowd, expect, until},
};
use crate::{hub::Home, load::Connection, traffic::Way};

pub(super) fn cases() -> Vec<Case> {
    let rules = |rules| move |home: &mut Home| home.add_agent("greedy", rules);
    vec![
        Case::new("A body of 17 MiB", async |stage| {
            let mut said = String::new();
            for mut stream in send(stage, 1, &head("/mcp", stage.token(), 17 << 20)).await? {
                stream.read_to_string(&mut said).await?;
            }
            expect(&said, "limit of 16777216 bytes").map(|()| "refused unread".into())
        }),
        Case::new("40 bodies of 15 MiB to a hung server", async |stage| {
            let call = stage.call("hung__echo", json!({"padding": "x".repeat(15 << 20)}));
            crowd(&call, 40, 8, "limit of 134217728 bytes").await
        })
        .within(220.0),
        Case::new("1,500 calls to a hung server", async |stage| {
            crowd(&stage.call("hung__echo", json!({})), 1500, 1001, "limit of 1000 waiting").await
        }),
        Case::new("100 calls nested 130 deep", async |stage| {
            let nested = (0..130).fold(Value::Null, |inner, _| json!([inner]));
            crowd(&stage.call("modern__echo", json!({"text": nested})), 100, 0, "limit of 128")
                .await
        }),
        Case::new("A request of a million keys", async |stage| {
            let keys: Value = (0..1_000_000).map(|n| (n.to_string(), 0)).collect();
            let call = stage.greedy(Way::Modern).ask("tools/list", keys);
            expect(&answer(&call).await?, "limit of 100000 keys").map(|()| "refused".into())
        }),
        Case::new("20 function calls for a 10 MB image in one request", function_results)
            .within(300.0),
        Case::new("1,100 sessions", sessions),
        Case::new("150 calls that await approval", async |stage| {
            let call = stage.call("modern__echo", json!({"text": "call @serial@."}));
            crowd(&call, 150, 100, "limit of 100 ").await
        })
        .given(rules("ask: [mcp__modern__echo]\n")),
        Case::new("150 open questions", async |stage| {
            let question =
                json!({"question": "Which?", "options": [{"label": "a"}, {"label": "b"}]});
            // In one session, a new question would replace the last.
            let ask = stage.greedy(Way::Legacy).call_with("ask_user", question, "");
            crowd(&ask, 150, 100, "limit of 100 ").await
        })
        .given(rules("kind: builder\n")),
        Case::new("11 proposed servers", proposals).given(rules("hubTools: true\n")),
        Case::new("1 MB of arguments and of error text, for the audit", long_rows)
            .with_unruly(json!({})),
        Case::new("600 names of unknown tools", unknown_names),
        Case::new("50 cut results of 1 MiB", kept_results).with_unruly(json!({})),
        Case::new("A config file whose aliases expand to 1 GB", aliases),
    ]
}

async fn function_results(stage: &mut Stage) -> Result<String> {
    let function = json!({"name": "modern__image", "arguments": r#"{"text": "a"}"#});
    let call = |id: u32| json!({"id": id.to_string(), "type": "function", "function": function});
    let calls = json!({"tool_calls": (0..20).map(call).collect::<Value>()});
    let results = answer(&stage.greedy(Way::Functions).post(&calls)).await?;
    let errors = results.matches("over 64 MiB").count();
    ensure!(errors >= 13, "only {errors} results became errors: {results:.200}");
    Ok(format!("{errors} became errors"))
}

async fn sessions(stage: &mut Stage) -> Result<String> {
    let call = stage.greedy(Way::Legacy).call("modern__echo");
    let mut first = Connection::open(&call).await?;
    for _ in 1..1100 {
        Connection::open(&call).await?;
    }
    expect(&stage.admin("/health/detail").await?, r#""activeSessions":1000,"#)?;
    expect(&answer_on(&mut first, &call).await?, "Session not found")?;
    Ok("1,000 stay; the longest idle have ended".into())
}

async fn proposals(stage: &mut Stage) -> Result<String> {
    for n in 0..11 {
        let proposal = json!({"name": format!("new-{n}"), "server": "cat", "reason": "to try"});
        let said = answer(&stage.call("propose_server", proposal)).await?;
        expect(&said, if n < 10 { "Inbox. If it is accepted" } else { r#""isError":true"# })?;
    }
    Ok("1 refused".into())
}

async fn long_rows(stage: &mut Stage) -> Result<String> {
    let arguments = json!({"size": 1_000_000, "padding": "x ".repeat(500_000)});
    answer(&stage.call("unruly__fail", arguments)).await?;
    let row = rows_of_greedy(stage, 1).await?.swap_remove(0);
    let [arguments, error] = ["arguments", "error"].map(|key| row[key].to_string().len());
    ensure!((4000..4300).contains(&arguments) && (2000..2200).contains(&error), "got {row}");
    Ok(format!("cut to {arguments} and {error} bytes"))
}

async fn unknown_names(stage: &mut Stage) -> Result<String> {
    for n in 0..600 {
        answer(&stage.call(&format!("guess_{n}"), json!({}))).await?;
    }
    let rows = rows_of_greedy(stage, 600).await?;
    let names: HashSet<_> = rows.iter().filter_map(|row| row["tool"].as_str()).collect();
    ensure!(names.len() == 501 && names.contains("(unknown)"), "{} names are kept", names.len());
    Ok("100 read `(unknown)`".into())
}

async fn rows_of_greedy(stage: &Stage, count: usize) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    until("the audit's rows", async || {
        let export = stage.home.run(&["audit", "export", "--agent", "greedy"])?;
        rows = export.lines().map(serde_json::from_str::<Value>).collect::<Result<_, _>>()?;
        rows.retain(|row| row["method"] == "tools/call" && row["outcome"] != "running");
        Ok(rows.len() == count)
    })
    .await?;
    Ok(rows)
}

async fn kept_results(stage: &mut Stage) -> Result<String> {
    let mut reads = Vec::new();
    for _ in 0..50 {
        let cut = answer(&stage.call("unruly__text", json!({"size": 1 << 20}))).await?;
        let id = cut.split(r#"id \""#).nth(1).and_then(|rest| rest.split('\\').next());
        reads.push(stage.call("read_result", json!({"id": id.context("a result has no id")?})));
    }
    expect(&answer(&reads[17]).await?, "no result is kept")?;
    expect(&answer(&reads[19]).await?, "xxxx")?;
    Ok("the oldest have gone".into())
}

async fn aliases(stage: &mut Stage) -> Result<String> {
    let level =
        |n: u32| format!("x-{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 10].join(", "));
    let text = "x-0: &a0 0123456789\n".to_owned() + &(1..=8).map(level).collect::<String>();
    fs::write(stage.home.path().join("config.yaml"), text)?;
    until("a problem", async || Ok(stage.admin("/api/check").await?.contains("limit of 4 MiB")))
        .await?;
    stage.others_time(2).await?;
    stage.home.write_config(&Map::new())?;
    Ok("refused; the last good one stays".into())
}
