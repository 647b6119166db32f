//! The built-in tools: the toolsets wired to this hub, and the tools that are about a view.

mod builder;
mod configured;
mod info;
mod results;
mod search;
mod servers;
mod skills;
mod views;

use std::{
    path::PathBuf,
    sync::{Arc, Weak},
};

use somahub_identity::Party;
use somahub_kit::{Server, Tool};
use somahub_policy::AgentName;
use somahub_store::Store;
use somahub_toolsets::{self as toolsets, Toolset};

use self::{builder::BuilderReports, configured::Configured, servers::Proposals, views::Views};
use crate::{
    call::CallPath,
    exit::KeptResults,
    inbox::Inbox,
    search::ToolSearch,
    settings::Settings,
    snapshot::{Current, Group, Needs},
};

/// The parts that built-in tools use. The snapshot holds the tools, so what leads to it is weak.
pub(crate) struct Uses {
    pub(crate) home: PathBuf,
    pub(crate) store: Store,
    pub(crate) current: Weak<Current>,
    pub(crate) calls: Weak<CallPath>,
    pub(crate) inbox: Arc<Inbox>,
    pub(crate) search: Arc<ToolSearch>,
    pub(crate) kept: Arc<KeptResults>,
}

pub(crate) struct Builtins {
    views: Views,
    always: Vec<Arc<Group>>,
    configured: Configured,
    kept: Arc<KeptResults>,
}

impl Builtins {
    pub(crate) fn new(Uses { home, store, current, calls, inbox, search, kept }: Uses) -> Self {
        let views = Views { current, home };
        let proposals = Proposals { store: store.clone(), inbox: inbox.clone() };
        let reports = BuilderReports { views: views.clone(), store, inbox, calls };
        let always = [
            (toolset("search", search::tools(&views, search)), Needs::ToolSearch),
            (toolsets::time::toolset(), Needs::Nothing),
            (toolset("hub", [info::tool(&views), results::tool(kept.clone())]), Needs::Nothing),
            (toolsets::skills::toolset(Arc::new(views.clone())), Needs::Nothing),
            (toolsets::builder::toolset(Arc::new(reports)), Needs::Nothing),
            (toolsets::file::toolset(Arc::new(views.clone())), Needs::Workspace),
            (toolset("servers", servers::tools(&views, proposals)), Needs::HubTools),
        ];
        let always = always.map(|(toolset, needs)| Arc::new(Group::of_toolset(toolset, needs)));
        Self { views, always: always.into(), configured: Configured::default(), kept }
    }

    pub(crate) async fn configure(&mut self, settings: &Settings) {
        self.configured.update(&self.views, settings).await;
    }

    /// Ends what a removed agent has left: its kept results and its jobs.
    pub(crate) fn forget(&self, agent: &AgentName) {
        self.kept.forget(&Party::of(agent));
        if let Some(jobs) = self.configured.jobs.upgrade() {
            jobs.end_all_of(agent);
        }
    }

    pub(crate) fn groups(&self) -> impl Iterator<Item = &Arc<Group>> {
        self.always.iter().chain(self.configured.groups())
    }

    /// Why a toolset that the config asks for is not offered.
    pub(crate) fn problems(&self) -> Vec<String> {
        self.configured.problems()
    }
}

fn toolset(tag: &'static str, tools: impl IntoIterator<Item = Tool>) -> Toolset {
    Toolset { tag, server: tools.into_iter().fold(Server::new(tag, crate::VERSION), Server::tool) }
}
