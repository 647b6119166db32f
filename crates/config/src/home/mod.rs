//! The home folder: where it is, what is in it, and its first creation.

mod check;
mod lock;
mod own_paths;

use std::{
    fs::DirBuilder,
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use somahub_policy::{AgentName, Kind};

pub use lock::HomeLock;

use crate::{EditError, Problem, agent::RULES_FILE, edit::OwnWrites, text};

/// A somahub home. It is only a path, and cheap to clone; every read goes to the disk.
#[derive(Clone, Debug)]
pub struct Home {
    root: Arc<Path>,
    pub(crate) own_writes: Arc<OwnWrites>,
}

#[derive(Debug, thiserror::Error)]
pub enum HomeError {
    #[error("cannot tell where your home folder is; pass --home or set SOMAHUB_HOME")]
    Unknown,
    #[error(
        "another somahub process has this home open{}",
        url.as_ref().map(|url| format!(", at {url}")).unwrap_or_default()
    )]
    InUse { url: Option<String> },
    #[error("{} is empty; delete it, and the next start writes a new token", .0.display())]
    EmptyToken(PathBuf),
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Unreadable(#[from] Problem),
    #[error(transparent)]
    Edit(#[from] EditError),
}

impl HomeError {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}

impl Home {
    /// `flag`, or else `SOMAHUB_HOME`, or else `~/.somahub`.
    pub fn locate(flag: Option<PathBuf>) -> Result<Self, HomeError> {
        let variable = || std::env::var_os("SOMAHUB_HOME").filter(|value| !value.is_empty());
        let root = flag.or_else(|| variable().map(PathBuf::from));
        let root = root.or_else(|| Some(std::env::home_dir()?.join(".somahub")));
        Ok(Self::at(text::resolve(Path::new(""), root.ok_or(HomeError::Unknown)?)))
    }

    pub fn at(root: impl AsRef<Path>) -> Self {
        let root = root.as_ref();
        let root = std::path::absolute(root).unwrap_or_else(|_| root.to_owned());
        Self { root: root.into(), own_writes: Arc::default() }
    }

    /// Adds whatever a home needs and lacks. It changes nothing that exists.
    pub fn create(&self) -> Result<(), HomeError> {
        for folder in [self.agents_dir(), self.skills_dir()] {
            create_folder(&folder).map_err(HomeError::at(&folder))?;
        }
        let mut token = [0; 32];
        getrandom::fill(&mut token).map_err(io::Error::other).map_err(HomeError::at(&self.root))?;
        let token = format!("smh_admin_{}\n", BASE64_URL_SAFE_NO_PAD.encode(token));
        self.create_file(&self.admin_token_file(), &token)?;
        self.create_file(&self.config_file(), include_str!("../../data/starter-config.yaml"))?;

        if let (true, Ok(name)) = (self.agent_names()?.is_empty(), AgentName::parse("default")) {
            match self.create_agent(&name, Kind::Chat, None) {
                Ok(()) | Err(EditError::Exists(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    pub fn admin_token(&self) -> Result<String, HomeError> {
        let path = self.admin_token_file();
        let token = text::read(&path)?;
        match token.ok_or_else(|| HomeError::at(&path)(io::ErrorKind::NotFound.into()))?.trim() {
            "" => Err(HomeError::EmptyToken(path)),
            token => Ok(token.to_owned()),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(name)
    }

    pub fn config_file(&self) -> PathBuf {
        self.path("config.yaml")
    }

    pub fn database_file(&self) -> PathBuf {
        self.path("somahub.db")
    }

    pub fn admin_token_file(&self) -> PathBuf {
        self.path("admin.token")
    }

    pub fn skills_dir(&self) -> PathBuf {
        self.path("skills")
    }

    pub fn agents_dir(&self) -> PathBuf {
        self.path("agents")
    }

    pub fn agent_dir(&self, agent: &AgentName) -> PathBuf {
        self.agents_dir().join(agent.as_str())
    }

    pub fn agent_file(&self, agent: &AgentName) -> PathBuf {
        self.agent_dir(agent).join(RULES_FILE)
    }
}

/// Makes a folder and its parents, for their owner only.
pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
