//! Creating, locking and checking a home.

use std::{fs, os::unix::fs::PermissionsExt};

use somahub_config::{EditError, Home, HomeError};
use somahub_policy::Kind;

use crate::{RULES, Scratch, ada};

#[test]
fn a_new_home_is_private_complete_and_sound() {
    let scratch = Scratch::with(&[]);
    let home = Home::at(scratch.path("new"));
    home.create().unwrap();
    let mode = |name| home.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(""), mode("admin.token"), mode("config.yaml")], [0o700, 0o600, 0o600]);
    assert_eq!(home.agent_names().unwrap()[0].as_str(), "default");
    assert_eq!(home.check(), []);

    let token = home.admin_token().unwrap();
    home.create().unwrap();
    assert_eq!(home.admin_token().unwrap(), token);
    scratch.write("new/admin.token", " \n");
    assert!(matches!(home.admin_token(), Err(HomeError::EmptyToken(_))));
}

#[test]
fn one_process_holds_a_home() {
    let home = Scratch::with(&[("hub.lock", "http://stale.test\n")]);
    assert_eq!(home.running_url(), None);
    let mut lock = home.lock().unwrap();
    assert_eq!(home.running_url(), None);
    lock.announce("http://127.0.0.1:1").unwrap();
    let refusal = home.lock().unwrap_err().to_string();
    assert_eq!(refusal, "another somahub process has this home open, at http://127.0.0.1:1");
    drop(lock);
    assert_eq!(home.running_url(), None);
    home.lock().unwrap();
}

#[test]
fn deleting_files_lets_no_second_process_in() {
    let home = Scratch::with(&[]);
    let mut lock = home.lock().unwrap();
    lock.announce("http://127.0.0.1:1").unwrap();
    let losses: [fn(&Home); 3] = [
        |home| fs::remove_file(home.path("hub.lock")).unwrap(),
        |home| fs::write(home.path("hub.lock"), "").unwrap(),
        |home| {
            fs::read_dir(home.root())
                .unwrap()
                .for_each(|it| fs::remove_file(it.unwrap().path()).unwrap())
        },
    ];
    for lose in losses {
        lose(&home);
        assert!(matches!(home.lock(), Err(HomeError::InUse { url: None })));
        lock.keep_up().unwrap();
        assert_eq!(home.running_url().as_deref(), Some("http://127.0.0.1:1"));
    }
    home.set_env("T_A", "edits go on").unwrap();

    fs::remove_dir_all(home.root()).unwrap();
    home.create().unwrap();
    assert!(matches!(lock.keep_up(), Err(HomeError::Gone(_))));
}

#[test]
fn agents_come_and_go_without_losing_files() {
    let home = Scratch::with(&[]);
    for round in ["ada", "ada-2"] {
        home.create_agent(&ada(), Kind::Builder, Some("a: \"b\"\n---\nc")).unwrap();
        let agent = home.agent(&ada()).unwrap();
        assert_eq!(agent.profile.unwrap().description.as_deref(), Some("a: \"b\"\n---\nc"));
        assert_eq!(agent.file.unwrap().rules.kind, Kind::Builder);
        assert!(matches!(home.create_agent(&ada(), Kind::Chat, None), Err(EditError::Exists(_))));
        home.remove_agent(&ada()).unwrap();
        assert_eq!(home.agent(&ada()), None);
        assert!(home.read(&format!("removed-agents/{round}/agent.yaml")).contains("builder"));
    }
}

#[test]
fn check_lists_problems_by_file_and_line() {
    let home = Scratch::with(&[
        (RULES, "tools:\n  deny: ['*']\n  allow: [wiki__a]\nservers:\n  deny: [wikki]\n"),
        ("agents/bad name/agent.yaml", ""),
        ("skills/a/SKILL.md", "no front matter"),
    ]);
    let above = home.folder.path().display();
    home.write("config.yaml", format!(
        "mcp:\n  servers:\n    wiki: {{url: '${{T_UNSET}}'}}\n    files: {{command: docker, sandbox: off, args: [-v, '{above}:/data']}}\n    near: {{command: cat, sandbox: off, args: ['{above}/home/skills', 'http://a.test/']}}\n    confined: {{command: cat, args: ['{above}']}}\n"
    ));
    let expected = [
        (false, "agents/ada/agent.yaml:3: `wiki__a` in tools.allow has no effect"),
        (
            false,
            "agents/ada/agent.yaml:5: `wikki` in servers.deny matches nothing; did you mean `wiki`?",
        ),
        (true, "agents/bad name: `bad name` cannot name an agent"),
        (false, "config.yaml:3: the variable `T_UNSET` is not set"),
        (false, "config.yaml:4: server `files` is given"),
        (true, "skills/a/SKILL.md:1: there is no front matter"),
    ];
    let problems = home.check();
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    for (problem, (is_error, start)) in problems.iter().zip(expected) {
        assert!(
            problem.is_error() == is_error && home.tell(problem).starts_with(start),
            "{problem}"
        );
    }
}
