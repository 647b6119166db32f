//! Ranking by words alone.

use serde_json::{Value, json};

use crate::{Fixture, described};

fn catalogue() -> Vec<(&'static str, Value)> {
    let format = json!({"description": "Output", "enum": ["markdown", "html"]});
    vec![
        ("github__create_repository", described("Create a new repository in your account")),
        ("github__listPullRequests", described("Lists what is waiting for review")),
        ("files__read_file", described("Read the contents of one file from the disk")),
        ("files__read_files", described("Read file after file: read any file")),
        ("web__fetch", json!({"inputSchema": {"properties": {"format": format}}})),
        ("bing__query", described("搜索指定的关键词")),
        ("team__get_me", json!(null)),
    ]
}

#[tokio::test]
async fn the_tool_that_fits_comes_first() {
    let fixture = Fixture::new();
    let index = fixture.index(&catalogue());
    let cases = [
        ("word endings", "creating repositories", 0),
        ("a shortened word", "repo", 0),
        ("parts of a name", "I need the pull request, please", 1),
        ("a name beats more mentions", "READ_FILE", 2),
        ("a full name", "files__read_file", 2),
        ("the server's name", "Bing", 5),
        ("a parameter's values", "markdown", 4),
        ("a script without spaces", "帮我搜索一下", 5),
        ("nothing but a stop word", "me", 6),
    ];
    for (why, query, expected) in cases {
        assert_eq!(fixture.find(&index, query).await.first(), Some(&expected), "{why}");
    }
}

#[tokio::test]
async fn only_allowed_tools_that_match_are_found() {
    let fixture = Fixture::new();
    let index = fixture.index(&catalogue());
    assert_eq!(fixture.search.find(&index, "read_file", 1, |tool| tool != 2).await, [3]);
    assert_eq!(fixture.search.find(&index, " * ", 2, |tool| tool > 0).await, [1, 2]);
    assert!(fixture.search.find(&index, "file", 0, |_| true).await.is_empty());
    assert!(fixture.find(&index, "the weather in Oslo").await.is_empty());
    assert!(fixture.find(&index, &"é".repeat(1_000_000)).await.is_empty());
    assert!(fixture.find(&fixture.index(&[]), "file").await.is_empty());
}
