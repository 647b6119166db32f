//! The grid, token costs, and the poll that says when to fetch them again.

use std::fs;

use serde_json::json;
use somahub_api::{Grid, GridQuery, GroupKind, Hint, ParameterKind, Switch};

use super::{EDIT, READ, to, tool, wiki};
use crate::support::{TestHub, until};

async fn grid(hub: &TestHub) -> Grid {
    hub.admin().grid(GridQuery::default()).await.unwrap()
}

fn position(grid: &Grid, name: &str) -> usize {
    grid.rows.as_ref().unwrap().rows.iter().position(|row| row.name == name).unwrap()
}

#[tokio::test]
async fn a_cell_tells_which_rule_decided() {
    let agents = [
        ("ada", "tools: {deny: [mcp__wiki__edit, mcp__wiki__raed]}\nask: [mcp__wiki__read]\n"),
        ("bob", "kind: builder\n"),
        ("cy", "tools: {deny: [mcp__wiki__e*]}\n"),
        ("di", "kind: chat\ntools: [oops\n"),
    ];
    let (hub, _wiki) = TestHub::with_wiki(&agents).await;
    let grid = grid(&hub).await;
    let [ada, bob, cy, di] = &grid.columns[..] else { panic!("{:?}", grid.columns) };

    let cases = [
        (ada, EDIT, Some(Switch::Hidden), "named in tools.deny"),
        (ada, READ, Some(Switch::Ask), "named in ask"),
        (ada, "todo_write", None, "for builders only"),
        (ada, "propose_server", None, "needs hubTools: true"),
        (bob, "todo_write", Some(Switch::Shown), "on by default for builders"),
        (bob, READ, Some(Switch::Hidden), "off for builders unless switched on"),
        (cy, EDIT, Some(Switch::Hidden), "tools.deny: mcp__wiki__e*"),
        (di, READ, Some(Switch::Hidden), "agent.yaml is broken"),
    ];
    for (column, row, switch, rule) in cases {
        let verdict = column.verdict(position(&grid, row)).unwrap();
        assert_eq!(
            (verdict.switch, verdict.rule.as_str()),
            (switch, rule),
            "{} and {row}",
            column.agent.name
        );
    }
    assert!(ada.warnings[0].contains("did you mean `mcp__wiki__read`?"), "{:?}", ada.warnings);
    assert_eq!(cy.tool_patterns, ["tools.deny: mcp__wiki__e*"]);
    assert_eq!(di.broken.as_ref().unwrap().file, "agents/di/agent.yaml");

    let rows = grid.rows.as_ref().unwrap();
    let wiki = rows.groups.iter().find(|group| group.kind == GroupKind::Server).unwrap();
    let hints: Vec<_> = rows.rows[wiki.range()].iter().map(|row| row.hint).collect();
    assert_eq!(hints, [Some(Hint::ReadOnly), Some(Hint::Destructive)]);
}

#[tokio::test]
async fn a_large_grid_is_small_once_its_rows_are_known() {
    let wiki = wiki().await;
    wiki.set_tools((0..2000).map(|number| tool(&format!("t{number}"), json!({}))).collect());
    let denied: Vec<_> = (0..1000).map(|number| format!("mcp__wiki__t{number}")).collect();
    let rules = json!({"tools": {"deny": denied}}).to_string();
    let names: Vec<_> = (0..20).map(|number| format!("agent{number}")).collect();
    let agents: Vec<_> = names.iter().map(|name| (name.as_str(), rules.as_str())).collect();
    let hub =
        TestHub::start(json!({"wiki": wiki.config()}), &agents).await.connected(&["wiki"]).await;

    let again = until("rows that stay the same", async || {
        let query =
            GridQuery { known_rows: Some(grid(&hub).await.rows_revision), ..GridQuery::default() };
        Some(hub.admin().grid(query).await.unwrap()).filter(|again| again.rows.is_none())
    });
    let again = again.await;
    let cells: usize = again.columns.iter().map(|column| column.cells.len()).sum();
    let bytes = serde_json::to_vec(&again).unwrap().len();
    assert!(cells > 40_000 && bytes < cells * 5 / 2, "{bytes} bytes for {cells} cells");
}

#[tokio::test]
async fn the_revisions_change_only_for_what_happened() {
    let (hub, _wiki) = TestHub::with_wiki(&[("ada", "")]).await;
    let (admin, ada) = (hub.admin(), hub.agent("ada").await);
    let idle = admin.revisions().await.unwrap();
    admin.status().await.unwrap();
    assert_eq!(admin.revisions().await.unwrap(), idle);
    assert!(serde_json::to_vec(&idle).unwrap().len() < 200);

    ada.call("time_now", json!({})).await.unwrap();
    let called = admin.revisions().await.unwrap();
    assert!(
        called.activity != idle.activity
            && called.abilities == idle.abilities
            && called.servers == idle.servers
    );
    let grid = grid(&hub).await;
    assert_eq!(grid.columns[0].last_used[0].0 as usize, position(&grid, "time_now"));

    let before = admin.revisions().await.unwrap();
    admin.toggle_tools("ada".into(), to(Switch::Hidden, &[EDIT])).await.unwrap();
    assert_ne!(admin.revisions().await.unwrap().abilities, before.abilities);
}

#[tokio::test]
async fn a_definition_is_counted_once_even_across_a_restart() {
    let (hub, _wiki) = TestHub::with_wiki(&[("ada", "")]).await;
    let costs = async |hub: &TestHub| {
        let log = hub.home.path().join("counted");
        // A tokenizer that keeps what it is given, and finds a token in each character.
        hub.service.count_tokens_with(
            "sh",
            ["-c", r#"tee -a "$0" | awk '{ print length }'"#, log.to_str().unwrap()],
        );
        let rows = async || grid(hub).await.rows.unwrap().rows;
        let costs = until("all costs", async || {
            rows().await.iter().map(|row| row.tokens).collect::<Option<Vec<_>>>()
        });
        (costs.await, fs::read_to_string(log).unwrap())
    };
    let (first, counted) = costs(&hub).await;
    let line = counted.lines().find(|line| line.contains("wiki__read")).unwrap();
    assert_eq!(first[position(&grid(&hub).await, READ)] as usize, line.len());
    assert!(!line.contains("readOnlyHint"), "a model is not sent annotations");

    let hub = hub.restart().await.connected(&["wiki"]).await;
    assert_eq!(costs(&hub).await, (first, counted));
}

#[tokio::test]
async fn a_tool_has_a_detail_under_either_name() {
    let (hub, _wiki) = TestHub::with_wiki(&[]).await;
    let detail = hub.admin().tool("wiki__edit".into()).await.unwrap();
    assert_eq!(
        (detail.name.as_str(), detail.destructive, detail.read_only),
        (EDIT, Some(true), None)
    );
    let page = &detail.parameters[0];
    assert_eq!(
        (page.name.as_str(), page.kind, page.required),
        ("page", ParameterKind::String, true)
    );
    assert_eq!(hub.admin().tool(EDIT.into()).await.unwrap().input_schema, detail.input_schema);
}
