//! `somahub status`, `reconnect` and `server show`: how the servers are doing, and why.

use anyhow::Result;
use somahub_api::{
    Admin, Confinement, ServerDetail, ServerState, ServerStatus, Severity, ToolNote,
};

use super::{
    Failed,
    output::{Output, counted, indented, table},
    time::local,
};

pub(super) async fn overview(admin: &dyn Admin, out: Output) -> Result<()> {
    let status = admin.status().await?;
    if let Some(problem) = &status.config_problem {
        out.note(&format!("The last good config is still in effect. {problem}"));
    }
    for held in status.servers.values().filter_map(|server| server.held_back.as_ref()) {
        out.note(&held.message);
    }
    out.show(&status, |status| {
        let mut servers: Vec<_> = status.servers.iter().collect();
        servers.sort_by_key(|(_, server)| server.state);
        let rows = servers.into_iter().map(|(name, server)| {
            let error = server.last_error.clone();
            [
                name.clone(),
                server.state.to_string(),
                server.tool_count.to_string(),
                server.transport.clone().unwrap_or_default(),
                sandbox(server).into(),
                error.filter(|_| server.state != ServerState::Connected).unwrap_or_default(),
            ]
        });
        let advice = "No servers yet. Add one with `somahub server add` or `somahub import`.";
        let audit = status.audit_problems.iter().map(|it| format!("{}: {it}\n", it.severity));
        audit.collect::<String>()
            + &table(["server", "state", "tools", "transport", "sandbox", "error"], rows, advice)
    })?;
    Failed::unless(status.audit_problems.iter().all(|problem| problem.severity != Severity::Error))
}

pub(super) async fn reconnect(admin: &dyn Admin, out: Output, server: String) -> Result<()> {
    let reconnected = admin.reconnect(server.clone()).await?;
    out.show(&reconnected, |reconnected| health(&server, &reconnected.status))?;
    Failed::unless(reconnected.status.state == ServerState::Connected)
}

pub(super) async fn detail(admin: &dyn Admin, out: Output, server: String) -> Result<()> {
    out.show(&admin.server(server).await?, |detail: &ServerDetail| {
        let status = ServerStatus { stderr_tail: Vec::new(), ..detail.status.clone() };
        [
            health(&detail.name, &status),
            section("Target", &detail.target),
            section("Protocol", detail.protocol.as_deref().unwrap_or_default()),
            section("Sandbox", sandbox(&status)),
            section("Agents that use it", &status.affected_agents.join(", ")),
            section("Held back", status.held_back.as_ref().map_or("", |held| &held.message)),
            section("Warnings", &detail.warnings.join("\n")),
            section("Skipped tools", &notes(&detail.skipped)),
            section("Repaired schemas", &notes(&detail.repairs)),
            section("Refused by a model provider", &notes(&detail.provider_warnings)),
            section("Log", &detail.log.join("\n")),
        ]
        .concat()
    })
}

/// A server's state, with the cause and the cure if it is in trouble.
pub(super) fn health(name: &str, status: &ServerStatus) -> String {
    if status.state == ServerState::Connected {
        return format!("{name}: connected, {}\n", counted(status.tool_count, "tool"));
    }
    let facts = [
        status.last_error.clone(),
        status.stage.as_ref().map(|stage| format!("stage: {stage}")),
        status.http_status.map(|code| format!("HTTP status: {code}")),
        status.exit_code.map(|code| format!("exit code: {code}")),
        status.since.map(|since| format!("since: {}", local(since))),
        status.next_try_at.map(|next| format!("next try: {}", local(next))),
        status.can_log_in.then(|| format!("to log in: somahub login {name}")),
    ];
    let missing = status.missing_variables.iter();
    let cures = missing.map(|variable| format!("to set it: somahub server secret {variable}"));
    let facts: Vec<_> = facts.into_iter().flatten().chain(cures).collect();
    let stderr = section("Its last output", &status.stderr_tail.join("\n"));
    format!("{name}: {}\n{}{stderr}", status.state, indented(&facts.join("\n")))
}

fn sandbox(status: &ServerStatus) -> &'static str {
    status.sandbox.map_or("", Confinement::as_str)
}

pub(super) fn notes(notes: &[ToolNote]) -> String {
    notes.iter().map(|ToolNote { tool, note }| format!("{tool}: {note}\n")).collect()
}

/// Nothing, when `body` is empty.
pub(super) fn section(title: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("{title}:\n{}", indented(body)) }
}
