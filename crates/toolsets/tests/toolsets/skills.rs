//! Skills through the tools and through the extension, under one policy.

use std::{io, sync::Arc};

use serde_json::{Value, json};
use somahub_kit::provider::ErrorCategory;
use somahub_toolsets::{
    Toolset,
    skills::{Library, Skill, toolset},
};

use crate::{AGENT, ask_as, call, call_as, refusal};

const FILES: [(&str, &[u8]); 3] =
    [("SKILL.md", b"abc"), ("docs/a b.md", b"notes"), ("docs/deep/logo.png", b"\xff")];

/// One skill, which only `AGENT` may see.
struct Deploy;

impl Library for Deploy {
    fn visible(&self, caller: &somahub_kit::provider::Identity) -> Vec<Skill> {
        let skill = Skill {
            name: "deploy".into(),
            description: "Ships it".into(),
            body: "Steps".into(),
            unavailable_reason: Some("no gh".into()),
            front_matter: json!({"name": "deploy", "description": "Ships it", "own": 1}),
            ..Skill::default()
        };
        (caller.name == AGENT).then_some(skill).into_iter().collect()
    }

    fn files(&self, _: &str) -> io::Result<Vec<String>> {
        Ok(FILES.map(|(path, _)| path.to_owned()).into())
    }

    fn read(&self, _: &str, file: &str) -> io::Result<Vec<u8>> {
        Ok(FILES.iter().find(|(path, _)| *path == file).expect("a listed file").1.to_vec())
    }
}

fn skills() -> Toolset {
    toolset(Arc::new(Deploy))
}

async fn at(method: &str, uri: &str) -> Option<Value> {
    ask_as(AGENT, &skills(), method, json!({"uri": uri})).await.ok()
}

#[tokio::test]
async fn the_tools_list_and_load_even_an_unavailable_skill() {
    let summary = json!({"name": "deploy", "description": "Ships it", "available": false, "unavailable_reason": "no gh"});
    assert_eq!(
        call(&skills(), "skill_list", json!({})).await,
        json!({"count": 1, "skills": [summary]})
    );
    let loaded = call(&skills(), "skill", json!({"name": "deploy"})).await;
    assert_eq!(loaded["body"], "Warning: this skill is unavailable: no gh\n\nSteps");
    let file = json!({"name": "deploy", "file": loaded["files"][0]});
    assert_eq!(call(&skills(), "skill", file).await["text"], "notes");
    let outside = json!({"name": "deploy", "file": "../other/SKILL.md"});
    assert!(refusal(&skills(), "skill", outside).await.contains("has no file"));
}

#[tokio::test]
async fn the_manifest_names_files_that_can_be_read_and_browsed() {
    let skill = at("skills/get", "skill://deploy/SKILL.md").await.unwrap()["skill"].take();
    assert_eq!(at("skills/list", "").await.unwrap()["skills"], json!([skill]));
    assert_eq!(skill["frontmatter"]["own"], 1);
    let digest = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(skill["resources"][0], json!({"uri": skill["uri"], "digest": digest, "size": 3}));
    let read = async |index: usize| {
        at("resources/read", skill["resources"][index]["uri"].as_str().unwrap()).await.unwrap()
    };
    assert_eq!(read(1).await["contents"][0]["text"], "notes");
    assert_eq!(read(2).await["contents"][0]["blob"], "/w==");

    let children = json!([
        {"uri": "skill://deploy/docs/a%20b.md", "name": "a b.md", "mimeType": "text/markdown"},
        {"uri": "skill://deploy/docs/deep", "name": "deep", "mimeType": "inode/directory"},
    ]);
    assert_eq!(
        at("resources/directory/read", "skill://deploy/docs").await.unwrap()["resources"],
        children
    );
    assert_eq!(at("resources/directory/read", "skill://deploy/SKILL.md").await, None);
    assert_eq!(at("resources/read", "skill://deploy/%2E%2E/other").await, None);
}

#[tokio::test]
async fn a_hidden_skill_is_missing_on_every_path() {
    let skills = skills();
    let missing = call_as("bob", &skills, "skill", json!({"name": "deploy"})).await.unwrap_err();
    assert_eq!(missing.category, ErrorCategory::NotFound);
    for (method, uri) in [
        ("skills/get", "skill://deploy/SKILL.md"),
        ("resources/read", "skill://deploy/SKILL.md"),
        ("resources/directory/read", "skill://deploy"),
    ] {
        assert_eq!(ask_as("bob", &skills, method, json!({"uri": uri})).await.unwrap_err(), missing);
    }
    assert_eq!(
        ask_as("bob", &skills, "skills/list", json!({})).await.unwrap()["skills"],
        json!([])
    );
}
