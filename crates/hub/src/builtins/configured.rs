//! The toolsets that exist only once the config sets them up: `exec`, `web` and `feedback`.
//!
//! A tool that cannot run is never offered, so whatever stops one is logged and shown instead.

use std::sync::{Arc, Weak};

use serde_json::json;
use somahub_config::{self as config, Env, ExpandError, SearchProvider};
use somahub_kit::{
    feedback::{Feedback, GitHub, Webhook},
    redact::{Pattern, Redactor},
    report::BuildInfo,
};
use somahub_toolsets::{self as toolsets, Toolset, exec, web};

use super::views::Views;
use crate::{
    settings::Settings,
    snapshot::{Group, Needs},
};

type Unusable = Box<dyn std::error::Error + Send + Sync>;

#[derive(Default)]
pub(super) struct Configured {
    exec: Slot<(config::Exec, Result<Vec<String>, ExpandError>)>,
    pub(super) jobs: Weak<exec::Jobs>,
    web: Slot<(config::Web, Env)>,
    /// Why `web` lacks the search that it asks for.
    no_search: Option<ExpandError>,
    feedback: Slot<(config::Feedback, Env, Vec<String>)>,
}

/// A toolset with what it was made from. It is made again only when that changes, since it may
/// hold running jobs.
struct Slot<From>(Option<(From, Result<Arc<Group>, String>)>);

impl Configured {
    pub(super) async fn update(&mut self, views: &Views, settings: &Settings) {
        let Settings { config, env, secrets, .. } = settings;
        let values =
            |exec: &config::Exec| exec.env.values().map(|value| env.expand(value)).collect();
        let wanted = config.exec.clone().map(|exec| (exec.clone(), values(&exec)));
        if let Some(wanted) = self.exec.outdated(wanted) {
            let made = exec_toolset(views, wanted.clone()).await;
            self.jobs = made.as_ref().map(|(_, jobs)| jobs.clone()).unwrap_or_default();
            self.exec.fill("exec", wanted, made.map(|(toolset, _)| toolset), Needs::Sandbox);
        }
        if let Some(wanted) = self.web.outdated(config.web.clone().map(|web| (web, env.clone()))) {
            let search = search_service(&wanted.0, env);
            self.no_search = search.as_ref().err().cloned();
            let settings = web::Settings { search: search.ok().flatten(), ..Default::default() };
            let made = web::toolset(settings).map_err(Into::into);
            self.web.fill("web", wanted, made, Needs::Nothing);
        }
        let wanted =
            config.feedback.clone().map(|feedback| (feedback, env.clone(), secrets.clone()));
        if let Some(wanted) = self.feedback.outdated(wanted) {
            let made = feedback_toolset(&wanted.0, env, secrets);
            self.feedback.fill("feedback", wanted, made, Needs::Nothing);
        }
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &Arc<Group>> {
        self.all().flatten()
    }

    /// Why something that the config asks for is not offered.
    pub(super) fn problems(&self) -> Vec<String> {
        let no_search = self.web.made().and(self.no_search.as_ref());
        let no_search = no_search.map(|why| format!("`web_search` is not offered: {why}"));
        self.all().filter_map(|made| made.as_ref().err().cloned()).chain(no_search).collect()
    }

    fn all(&self) -> impl Iterator<Item = &Result<Arc<Group>, String>> {
        [self.exec.made(), self.web.made(), self.feedback.made()].into_iter().flatten()
    }
}

impl<From: PartialEq> Slot<From> {
    /// Drops a toolset that is no longer wanted as it is, and returns what to make instead.
    fn outdated(&mut self, wanted: Option<From>) -> Option<From> {
        self.0.take_if(|(from, _)| Some(&*from) != wanted.as_ref());
        wanted.filter(|_| self.0.is_none())
    }

    fn fill(&mut self, section: &str, from: From, made: Result<Toolset, Unusable>, needs: Needs) {
        let made = made.map(|toolset| Arc::new(Group::of_toolset(toolset, needs)));
        let made = made.map_err(|why| format!("the `{section}` tools are not offered: {why}"));
        self.0 = Some((from, made.inspect_err(|problem| tracing::warn!("{problem}"))));
    }

    fn made(&self) -> Option<&Result<Arc<Group>, String>> {
        self.0.as_ref().map(|(_, made)| made)
    }
}

impl<From> Default for Slot<From> {
    fn default() -> Self {
        Self(None)
    }
}

async fn exec_toolset(
    views: &Views,
    (exec, values): (config::Exec, Result<Vec<String>, ExpandError>),
) -> Result<(Toolset, Weak<exec::Jobs>), Unusable> {
    let env = exec.env.into_keys().zip(values?).collect();
    let settings = exec::Settings { network: exec.network, env, read_only: exec.read_only };
    Ok(exec::toolset(settings, Arc::new(views.clone())).await?)
}

fn search_service(wanted: &config::Web, env: &Env) -> Result<Option<web::Search>, ExpandError> {
    let service = wanted.search_provider().map(|provider| match provider {
        SearchProvider::Brave { api_key } => {
            Ok(web::Search::Brave { api_key: env.expand(api_key)? })
        }
        SearchProvider::Searxng { base_url } => {
            Ok(web::Search::Searxng { url: env.expand(base_url)? })
        }
    });
    service.transpose()
}

fn feedback_toolset(
    wanted: &config::Feedback,
    env: &Env,
    secrets: &[String],
) -> Result<Toolset, Unusable> {
    let mut feedback = match (&wanted.github, &wanted.webhook) {
        (Some(github), _) => {
            let issues = GitHub::new(&github.repo, env.expand(&github.token)?);
            Feedback::new(github.base_url.iter().fold(issues, GitHub::base_url))
        }
        (None, Some(webhook)) => {
            let mut hook = Webhook::new(env.expand(&webhook.url)?);
            for (name, value) in &webhook.headers {
                hook = hook.header(name, env.expand(value)?);
            }
            Feedback::new(hook)
        }
        (None, None) => return Err("it names no destination".into()),
    };
    feedback = feedback.labels(&wanted.labels).redactor(Redactor::personal().with_secrets(secrets));
    feedback = feedback.enrich(async |_, _| {
        json!({"name": crate::NAME, "version": crate::VERSION, "build": BuildInfo::from_env()})
    });
    for own in &wanted.redaction_patterns {
        let pattern = Pattern::new(&own.name, &own.pattern)?;
        feedback = feedback.pattern(own.replacement.iter().fold(pattern, Pattern::replacement));
    }
    if let Some(per_hour) = wanted.per_hour {
        feedback = feedback.per_hour(per_hour.get() as usize);
    }
    Ok(toolsets::feedback::toolset(feedback))
}
