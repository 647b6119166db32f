//! `somahub demo`: an ordinary hub in a throw-away home.
//!
//! Nothing on its pages is canned. Its servers are child processes written on `somahub-kit`, and
//! its audit holds calls that its agents really make.

mod dice;
mod maths;
mod notes;
mod scene;

use std::{env, fs, path::Path, sync::Arc};

use anyhow::Result;
use clap::ValueEnum;
use somahub_config::Home;
use somahub_kit::door::{Door, Options};

use crate::serve::{Arguments, Server, say};

macro_rules! files {
    ($($path:literal,)*) => { [$(($path, include_str!(concat!("home/", $path))),)*] };
}

const HOME_FILES: &[(&str, &str)] = &files![
    "config.yaml",
    "agents/ada/AGENTS.md",
    "agents/ada/agent.yaml",
    "agents/mason/AGENTS.md",
    "agents/mason/agent.yaml",
    "agents/scout/AGENTS.md",
    "agents/scout/agent.yaml",
    "skills/fair-draw/SKILL.md",
    "skills/meeting-notes/SKILL.md",
    "skills/release-checklist/SKILL.md",
];

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("somahub-demo-").tempdir()?;
    let home = Home::at(folder.path().join("home"));
    furnish(&home, &folder.path().join("data"))?;

    let server = Server::open(home.clone(), arguments).await?;
    say(&format!("Its home, deleted at exit, is {}", home.root().display()));
    say(&format!("Log in at {}", server.login_link().await?));
    scene::start(&server.hub, &*server.admin.for_operator(somahub_identity::Operator::owner()))
        .await?;
    server.run().await
}

fn furnish(home: &Home, data: &Path) -> Result<()> {
    // A JSON string is a YAML string too, whatever the path holds.
    let program = serde_json::to_string(&env::current_exe()?)?;
    let data_folder = serde_json::to_string(data)?;
    for (path, text) in HOME_FILES {
        let file = home.path(path);
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(file, text.replace("@PROGRAM@", &program).replace("@DATA@", &data_folder))?;
    }
    Ok(fs::create_dir_all(data)?)
}

/// The demo's servers. Each keeps its state in the working directory.
#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Example {
    Notes,
    Maths,
    Dice,
}

impl Example {
    pub(crate) async fn serve(self) -> Result<()> {
        let server = match self {
            Self::Notes => notes::server(),
            Self::Maths => maths::server(),
            Self::Dice => dice::server()?,
        };
        Ok(Door::new(Arc::new(server), Options::default()).serve_stdio(Arc::default()).await?)
    }
}
