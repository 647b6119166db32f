//! All that the hub knows of somora, whose home it can open as it is and share with it.

use std::sync::LazyLock;

use somahub_policy::{Kind, Rules, Tool};

use crate::{Cause, Problem, yaml::Node};

pub(crate) const ENV_FILE: &str = "somora.env";
/// Its key for its own HTTP API.
pub(crate) const KEY_FILE: &str = "server.key";
/// Where its Claude Code login is kept.
pub(crate) const CREDENTIAL_FILE: &str = "~/.somora/claude-home/.credentials.json";
/// Where a skill's front matter has its requirements and tags.
pub(crate) const SKILL_EXTRAS: [&str; 2] = ["metadata", "somora"];

pub(crate) const ON_REPEATED_VARIABLE: &str = "the last wins here, and the first in somora";
pub(crate) const ON_EXCEPTION: &str = "newer versions of somora read it as an exception; here deny \
    always wins, and a chat agent gets only what its allow list names. Deny the unwanted tools by \
    name instead";

const CONFIG_KEYS: &str = "a2a agentLoop attachments browser claudeCli codexCli compaction \
    decisions engineWatchdog external fallback imageGen lsp memory mobile obsidian projects \
    promptBudgets providers realtimeVoice rem resources sentinel sse stt subagents thinkingContent \
    tmux toolCatalog tts tui updateCheck videoGen vision wiki workspace";
const AGENT_KEYS: &str = "a2a agentLoop dreams fallback imageReview model rem resources sampling \
    steering thinking voice";

#[rustfmt::skip]
const TOOLSETS: [(&str, &str); 17] = [
    ("memory", "memory_search memory_get memory_list memory_write memory_edit memory_delete \
                somora_docs_list somora_docs_read resource_list resource_test"),
    ("dream", "dream_list dream_get dream_apply dream_dismiss dream_run dream_review"),
    ("wiki", "wiki_edit wiki_create wiki_delete wiki_move"),
    ("time", "time_now"),
    ("web", "web_fetch web_search"),
    ("file", "file_read file_write file_patch file_search file_list analyze_file"),
    ("exec", "exec process tmux"),
    ("agents", "spawn_subagent spawn_subagents subagent_status subagent_result subagent_list \
                subagent_cancel agent_ask agent_ask_result agent_ask_cancel session_list \
                session_model builder_dispatch"),
    ("skills", "skill skill_list"),
    ("projects", "entity_list project_list project_get project_create project_update project_focus"),
    ("image", "image_generate image_models"),
    ("video", "video_generate video_status video_models"),
    ("media", "media_list"),
    ("sentinel", "sentinel"),
    ("browser", "browser"),
    ("decision", "decision_evaluate"),
    ("builder", "todo_write ask_user plan_write"),
];

/// Its built-in tools. A rule may name one that is absent here, or not configured, and be sound.
pub fn tools() -> &'static [Tool] {
    static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
        let tools = TOOLSETS
            .iter()
            .flat_map(|(toolset, names)| names.split(' ').map(|name| Tool::builtin(name, toolset)));
        tools.collect()
    });
    &TOOLS
}

/// Whether this key of `config.yaml`, in the section at that dotted path, is somora's alone.
pub(crate) fn owns_config_key(section: &str, key: &str) -> bool {
    match (section, key) {
        ("", _) => CONFIG_KEYS.split(' ').any(|own| own == key),
        ("server", "auth" | "resumeAfterRestart")
        | ("server.tls", "renew")
        | ("skills", "envScoping" | "maxSkillsInPrompt" | "maxPromptChars")
        | ("web", "fetchAllowPrivate") => true,
        _ => false,
    }
}

pub(crate) fn owns_agent_key(key: &str) -> bool {
    AGENT_KEYS.split(' ').any(|own| own == key)
}

/// Its switch of that name in `agent.yaml`, which the hub only passes on.
pub(crate) fn steering(agent: &Node) -> bool {
    agent.at(&["steering"]).is_some_and(|node| node.to_json() == true)
}

/// It leaves `toolset:builder` in chat agents' deny lists, and does not obey that itself.
pub(crate) fn clear_debris(rules: &mut Rules) {
    if rules.kind == Kind::Chat {
        rules.tools.deny.retain(|entry| entry != "toolset:builder");
    }
}

/// Settings that somora obeys, where a user would otherwise think that we do too.
pub(crate) fn idle_keys(config: &Node) -> impl Iterator<Item = Problem> {
    let is_off = |node: &Node| matches!(node.text(), Some("off" | "false"));
    let keys = [
        ("server.auth", true, "somahub always asks for a token"),
        ("server.tls.renew", false, "renew the certificate yourself, and it is picked up"),
        ("workspace.default", false, "an agent has file tools only with its own `workspace.path`"),
        ("web.fetchAllowPrivate", false, "private addresses are always refused"),
    ];
    keys.into_iter().filter_map(move |(key, when_off, instead)| {
        let node = config.at(&key.split('.').collect::<Vec<_>>())?;
        let cause = Cause::invalid(key, format!("has no effect: {instead}"));
        (is_off(node) == when_off).then(|| cause.at(node.line).into_warning())
    })
}

pub(crate) fn unused_key_file() -> Problem {
    let unused = Cause::Syntax("is somora's key, and is not accepted".into()).into_problem();
    unused.into_warning().suggest("send the token in admin.token")
}

/// The other way round: the hub obeys a server's `agents`, and somora does not.
pub(crate) fn ignored_agents(server: &str) -> Cause {
    let reason = "is obeyed by the hub, but somora ignores the key: if somora reads this file too, \
        all of its agents get the server";
    Cause::invalid(format!("mcp.servers.{server}.agents"), reason)
}
