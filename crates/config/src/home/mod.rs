//! The home folder: where it is, what is in it, and its first creation.

mod check;
mod lock;
mod own_paths;

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use parking_lot::Mutex;
use somahub_policy::{AgentName, Kind};

pub use lock::HomeLock;

use crate::{
    Documents, EditError, Problem, agent,
    documents::{Folder, create_folder},
    outline::OwnEdits,
    text,
};

pub(crate) const CONFIG_FILE: &str = "config.yaml";
const ADMIN_TOKEN_FILE: &str = "admin.token";

/// A somahub home: a folder, and its documents. It is cheap to clone, and remembers nothing read.
#[derive(Clone, Debug)]
pub struct Home {
    root: Arc<Path>,
    pub(crate) documents: Arc<dyn Documents>,
    /// Edits through one home take turns, so that they need not race and start over.
    pub(crate) editing: Arc<Mutex<()>>,
    pub(crate) own_edits: Arc<OwnEdits>,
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
    #[error("{} was deleted, moved or replaced", .0.display())]
    Gone(PathBuf),
    #[error("{} is empty; delete it, and the next start writes a new token", .0.display())]
    EmptyToken(PathBuf),
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Unreadable(#[from] Problem),
    #[error(transparent)]
    Edit(#[from] EditError),
}

impl HomeError {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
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
        let documents = Arc::new(Folder::at(root.clone()));
        Self { root: root.into(), documents, editing: Arc::default(), own_edits: Arc::default() }
    }

    /// The same home, with its documents held elsewhere than in its folder.
    #[must_use]
    pub fn with_documents(self, documents: Arc<dyn Documents>) -> Self {
        Self { documents, ..self }
    }

    /// Adds whatever a home needs and lacks. It changes nothing that exists.
    pub fn create(&self) -> Result<(), HomeError> {
        for folder in [self.agents_dir(), self.skills_dir()] {
            create_folder(&folder).map_err(HomeError::at(&folder))?;
        }
        let mut token = [0; 32];
        getrandom::fill(&mut token).map_err(io::Error::other).map_err(HomeError::at(&self.root))?;
        let token = format!("smh_admin_{}\n", BASE64_URL_SAFE_NO_PAD.encode(token));
        self.create_document(ADMIN_TOKEN_FILE, &token)?;
        self.create_document(CONFIG_FILE, include_str!("../../data/starter-config.yaml"))?;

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
        let token = self.read(ADMIN_TOKEN_FILE)?;
        match token.ok_or_else(|| HomeError::at(&path)(io::ErrorKind::NotFound.into()))?.trim() {
            "" => Err(HomeError::EmptyToken(path)),
            token => Ok(token.to_owned()),
        }
    }

    /// A document's text, or `None` if there is no such document.
    pub(crate) fn read(&self, name: &str) -> Result<Option<String>, Problem> {
        Ok(self.documents.read(name)?.map(|document| document.text))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(name)
    }

    pub fn config_file(&self) -> PathBuf {
        self.path(CONFIG_FILE)
    }

    pub fn database_file(&self) -> PathBuf {
        self.path("somahub.db")
    }

    pub fn admin_token_file(&self) -> PathBuf {
        self.path(ADMIN_TOKEN_FILE)
    }

    pub fn skills_dir(&self) -> PathBuf {
        self.path("skills")
    }

    pub fn agents_dir(&self) -> PathBuf {
        self.path(agent::AGENTS)
    }

    pub fn agent_dir(&self, agent: &AgentName) -> PathBuf {
        self.path(agent::folder(agent))
    }

    /// Where `somahub connect` keeps the agent's token.
    pub fn bridge_token_file(&self, agent: &AgentName) -> PathBuf {
        self.agent_dir(agent).join("connect.token")
    }

    pub fn agent_file(&self, agent: &AgentName) -> PathBuf {
        self.path(agent::rules_file(agent))
    }
}
