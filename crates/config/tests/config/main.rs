//! The config crate, through its public API and on real files.

#![allow(clippy::unwrap_used)]

mod agents;
mod documents;
mod edits;
mod entries;
mod env;
mod home;
mod import;
mod manual;
mod roster;
mod secrets;
mod settings;
mod skills;
mod switches;
mod watching;

use std::{
    fs::{self, File},
    ops::Deref,
    time::SystemTime,
};

use proptest::test_runner::{Config, RngSeed};
use somahub_config::{AgentFile, Home, Problem, SETTLE};
use somahub_policy::AgentName;
use tempfile::TempDir;

const RULES: &str = "agents/ada/agent.yaml";

/// A home in a temporary folder.
struct Scratch {
    home: Home,
    folder: TempDir,
}

impl Deref for Scratch {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.home
    }
}

impl Scratch {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let scratch = Self { home: Home::at(folder.path().join("home")), folder };
        fs::create_dir(scratch.root()).expect("a home");
        scratch.write("config.yaml", "");
        files.iter().for_each(|(name, content)| scratch.write(name, content));
        scratch
    }

    /// Writes a file that is old enough for an edit not to wait.
    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a parent")).expect("folders");
        fs::write(&path, content).expect("a write");
        let aged = File::open(&path).and_then(|file| file.set_modified(SystemTime::now() - SETTLE));
        aged.expect("a new time");
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect("a read")
    }

    fn rules(&self) -> Result<AgentFile, Problem> {
        self.agent(&ada()).expect("the agent").file
    }

    /// A problem as it is printed, with a path that starts in the home.
    fn tell(&self, problem: &Problem) -> String {
        problem.to_string().replace(&format!("{}/", self.root().display()), "")
    }
}

fn ada() -> AgentName {
    AgentName::parse("ada").expect("a legal name")
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// `text` as editors save it.
fn as_saved(text: &str) -> Vec<String> {
    let crlf = text.replace('\n', "\r\n");
    vec![
        text.to_owned(),
        format!("\u{feff}{crlf}"),
        crlf.trim_end().to_owned(),
        text.trim_end().to_owned(),
        text.replace('\n', "\r"),
        text.replace('\n', "  \n"),
        format!("\u{feff}{text}\n\n"),
    ]
}
