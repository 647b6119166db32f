//! A hub on one kind of system, and a server of its that runs shell commands.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Stdio,
};

use rustix::process::geteuid;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::{Home, RunningHub};

const OTHER_SYSTEM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/other-system");
const NOBODY: &str = "65534";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum System {
    /// This one, which must allow namespaces.
    Namespaces,
    /// Namespaces are refused, and Landlock has this version or else the kernel's.
    Landlock(Option<u8>),
    Neither,
}

pub(super) struct Scene {
    pub(super) home: Home,
    pub(super) system: System,
    /// Whether the hub runs as another user than the test, which is then root.
    is_nobodys: bool,
}

impl System {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Landlock(_) => "landlock",
            Self::Neither => "none",
        }
    }

    /// For the user who runs the tests, and if that is root, also for a plain one.
    pub(super) fn scenes(self) -> impl Iterator<Item = Scene> {
        let users = [false].into_iter().chain(geteuid().is_root().then_some(true));
        users.map(move |is_nobodys| Scene { home: Home::new(), system: self, is_nobodys })
    }

    fn options(self) -> Vec<String> {
        let refusal = (self != Self::Namespaces).then(|| "--no-namespaces".to_owned());
        let landlock = match self {
            Self::Namespaces => None,
            Self::Landlock(version) => version,
            Self::Neither => Some(0),
        };
        refusal.into_iter().chain(landlock.map(|version| format!("--landlock={version}"))).collect()
    }
}

/// The entry of a server whose tool `run` takes a shell command, with these further keys.
pub(super) fn shell(arguments: &[&str], mut keys: Value) -> Value {
    keys["command"] = "/usr/bin/python3".into();
    keys["args"] = [&["-c", include_str!("shell.py")], arguments].concat().into();
    keys["connectTimeoutMs"] = 90_000.into();
    keys
}

impl Scene {
    pub(super) fn is_roots(&self) -> bool {
        geteuid().is_root() && !self.is_nobodys
    }

    /// Writes a file of the user's, by a rename as editors do.
    pub(super) fn put(&self, name: &str, text: &str) {
        let file = self.home.beside(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file.with_extension("new"), text).unwrap();
        fs::rename(file.with_extension("new"), file).unwrap();
    }

    pub(super) fn link(&self, name: &str, target: impl AsRef<Path>) {
        let link = self.home.beside(name);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(target, link).unwrap();
    }

    /// The hub is started in its home, with a secret in its environment and its env file left open.
    pub(super) async fn serve(&self) -> RunningHub {
        let user: PathBuf = self.home.beside("").components().collect();
        let mut options = self.system.options();
        if self.is_nobodys {
            options.push(format!("--user={NOBODY}"));
            let mut chown = Command::new("chown");
            chown.args(["-hR", &format!("{NOBODY}:{NOBODY}")]).arg(&user);
            assert!(chown.status().await.unwrap().success());
        }
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec "$@" 7>>somahub.env"#, "sh", OTHER_SYSTEM]).args(options);
        command.args([env!("CARGO_BIN_EXE_somahub"), "serve", "--port", "0"]);
        command.env_clear().env("HOME", &user).env("TMPDIR", &user).env("PATH", "/usr/bin:/bin");
        command.env("HUBS_OWN", "MARKER").current_dir(self.home.path(""));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
        RunningHub::spawn(&self.home, command).await
    }

    /// What the command printed, by whether it succeeded.
    pub(super) async fn run(&self, server: &str, command: &str) -> Result<String, String> {
        let arguments = json!({"command": command}).to_string();
        let output = self.home.run(&["call", &format!("{server}__run"), &arguments], "").await;
        let printed = String::from_utf8_lossy(&output.stdout).trim_end().to_owned();
        if output.status.success() { Ok(printed) } else { Err(printed) }
    }

    /// The commands that succeed. They are run in one call, each in a shell of its own.
    pub(super) async fn possible<'c>(&self, server: &str, commands: &[&'c str]) -> Vec<&'c str> {
        let tries =
            commands.iter().map(|command| format!("({command}) >/dev/null 2>&1; echo $?\n"));
        let codes = self.run(server, &tries.collect::<String>()).await.unwrap();
        assert_eq!(codes.lines().count(), commands.len(), "{codes}");
        let outcomes = commands.iter().zip(codes.lines());
        outcomes.filter(|(_, code)| *code == "0").map(|(command, _)| *command).collect()
    }

    pub(super) async fn assert_can(&self, server: &str, commands: &[&str]) {
        assert_eq!(self.possible(server, commands).await, commands, "{self}");
    }

    pub(super) async fn assert_cannot(&self, server: &str, commands: &[&str]) {
        assert_eq!(self.possible(server, commands).await, [""; 0], "{self}");
    }
}

impl std::fmt::Display for Scene {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let user = if self.is_roots() { "root" } else { "a plain user" };
        write!(formatter, "with {:?}, as {user}", self.system)
    }
}
