//! From a paste or another client's file to what would be added, and a trial of it. Nothing here writes.

use std::path::Path;

use somahub_api::{
    ClientFile, Draft, Preview, ServerState, ServerStatus, Source, Trial, TrialTool, TryServer,
    variables_in,
};
use somahub_config::{
    Env, Home, Transport,
    import::{self, Found, ImportError, NewServer, Plan},
};
use somahub_gateway as gateway;
use somahub_hub::sources::upstream;
use somahub_policy::{ServerName, Tool as Row};

use crate::{
    definition::{Definition, provider_warnings},
    error::{Error, Result, no_such},
    operations::Operations,
    servers::{self, note},
    text::count,
};

impl Operations {
    pub(crate) async fn client_files(&self) -> Result<Vec<ClientFile>> {
        let chosen = self.state.client_folder.get().cloned();
        let Some(user_home) = chosen.clone().or_else(std::env::home_dir) else {
            return Ok(Vec::new());
        };
        let project =
            chosen.or_else(|| std::env::current_dir().ok()).unwrap_or_else(|| user_home.clone());
        let url = self.url();
        self.with_home(move |home| {
            let (config, env) = (home.config()?, home.env());
            let files =
                import::usual_places(&user_home, &project).into_iter().filter_map(|place| {
                    let file = ClientFile {
                        client: place.client.into(),
                        path: place.path.display().to_string(),
                        ..ClientFile::default()
                    };
                    match import::read(&place.path)
                        .map(|found| found.plan_for(&config, &env, Some(&url)))
                    {
                        Ok(plan) => Some(ClientFile { new_servers: names(&plan.servers), ..file }),
                        Err(ImportError::NoFile(_) | ImportError::NoServers) => None,
                        Err(error) => Some(ClientFile { error: Some(error.to_string()), ..file }),
                    }
                });
            Ok(files.collect())
        })
        .await
    }

    pub(crate) async fn preview_servers(&self, source: Source) -> Result<Preview> {
        let url = self.url();
        self.with_home(move |home| {
            let (plan, env) = (plan(&source, home, &url)?, home.env());
            let servers =
                plan.servers.iter().map(|new| draft(new, home, &env)).collect::<Result<_>>()?;
            Ok(Preview { servers, notes: left_out(&plan) })
        })
        .await
    }

    pub(crate) async fn try_server(
        &self,
        TryServer { source, server }: TryServer,
    ) -> Result<Trial> {
        self.require_running()?;
        let url = self.url();
        let (plan, env) =
            self.with_home(move |home| Ok((plan(&source, home, &url)?, home.env()))).await?;
        let new = named(&plan, &server)?;
        let env = env.with(new.secrets.clone());
        let entry =
            somahub_config::Server { enabled: true, ..new.server().map_err(Error::invalid)? };
        let sandbox = self.hub.snapshot().settings.sandbox.clone();
        match gateway::probe(upstream::settings(&new.name, &entry, &env, &sandbox)).await {
            Ok(catalogue) => Ok(self.successful_trial(&new.name, &catalogue).await),
            Err(health) => {
                let status = servers::status(
                    *health,
                    &entry.transport,
                    &env,
                    &self.hub.snapshot().settings.redactor,
                );
                Ok(Trial {
                    status: ServerStatus { next_try_at: None, ..status },
                    ..Trial::default()
                })
            }
        }
    }

    async fn successful_trial(&self, server: &ServerName, catalogue: &gateway::Catalogue) -> Trial {
        let own_names: Vec<_> = catalogue.tools.iter().map(|tool| tool.name.as_str()).collect();
        let mut warnings: Vec<_> =
            servers::skipped(catalogue).chain(servers::repairs(catalogue)).collect();
        let mut definitions = Vec::new();
        for (row, tool) in Row::of_server(server, &own_names).iter().zip(&catalogue.tools) {
            definitions.push(
                tool.definition.object().unwrap_or_default().with("name", row.listed()).to_json(),
            );
            warnings.extend(
                provider_warnings(row.name(), &tool.definition)
                    .iter()
                    .map(|warning| note(&tool.name, warning)),
            );
        }
        let costs = self.state.costs.of_definitions(&definitions).await;
        let tools = catalogue.tools.iter().zip(&costs).map(|(tool, &tokens)| TrialTool {
            name: tool.name.clone(),
            description: Definition::new(&tool.definition).summary(),
            tokens,
        });
        Trial {
            status: ServerStatus {
                state: ServerState::Connected,
                tool_count: count(costs.len()),
                ..ServerStatus::default()
            },
            tools: tools.collect(),
            tokens: costs.iter().copied().sum(),
            warnings,
        }
    }
}

/// Fits the source's servers into the home as it is on disk now. `hub_url` is what marks the hub's own entry.
pub(crate) fn plan(source: &Source, home: &Home, hub_url: &str) -> Result<Plan> {
    let config = home.config()?;
    let plan = found_in(source)?.plan_for(&config, &home.env(), Some(hub_url));
    let chosen = source.name.as_deref().filter(|_| !plan.servers.is_empty());
    match chosen.map(ServerName::closest_to) {
        Some(name) if config.server_names().any(|taken| taken == name.as_str()) => {
            Err(Error::conflict(format!("there is a server `{name}` already; choose another name")))
        }
        _ => Ok(plan),
    }
}

fn found_in(source: &Source) -> Result<Found> {
    let found = match (&source.text, source.file.as_deref().map(Path::new)) {
        (Some(text), None) => import::parse_in(text, source.directory.as_deref().map(Path::new))?,
        (None, Some(file)) if file.is_absolute() => import::read(file)?,
        _ => return Err(Error::invalid("give either `text`, or an absolute path as `file`")),
    };
    match source.name.as_deref().map(str::trim).filter(|name| !name.is_empty()) {
        None => Ok(found),
        Some(name) => match found.names().count() {
            0 => Ok(found),
            1 => Ok(found.pick(0, &ServerName::tidied(name)?)),
            several => Err(Error::invalid(format!(
                "a name is for one server, and there are {several} here"
            ))),
        },
    }
}

pub(crate) fn named<'p>(plan: &'p Plan, name: &str) -> Result<&'p NewServer> {
    let names = plan.servers.iter().map(|new| new.name.as_str());
    let found = plan.servers.iter().find(|new| new.name.as_str() == name);
    found.ok_or_else(|| Error::invalid(no_such("new server", name, names)))
}

pub(crate) fn names(servers: &[NewServer]) -> Vec<String> {
    servers.iter().map(|new| new.name.to_string()).collect()
}

pub(crate) fn left_out(plan: &Plan) -> Vec<String> {
    plan.skipped
        .iter()
        .map(|skipped| format!("`{}` is left out: {}.", skipped.name, skipped.reason))
        .collect()
}

pub(crate) fn draft(new: &NewServer, home: &Home, env: &Env) -> Result<Draft> {
    let (server, yaml) = (new.server().map_err(Error::invalid)?, new.yaml());
    let mut warnings = new.notes.clone();
    if matches!(&server.transport, Transport::Stdio(stdio) if !stdio.is_confined) {
        warnings.push("With `sandbox: off`, it can read the hub's secrets and rules.".into());
    }
    warnings.extend(server.covers(home, env).as_deref().map(servers::covers_home));
    if !server.redact {
        warnings.push(
            "With `redact: false`, its results may show agents the secrets it is given.".into(),
        );
    }
    // Whoever wrote the entry may be after a secret that the hub already has.
    let taken = variables_in(&yaml).into_iter().filter(|name| env.get(name).is_some());
    warnings
        .extend(taken.map(|name| format!("This server will be given the hub's value of {name}.")));
    Ok(Draft {
        name: new.name.to_string(),
        target: servers::target(&server.transport),
        runs_command: matches!(server.transport, Transport::Stdio(_)),
        enabled: server.enabled,
        secrets: new.secrets.keys().cloned().collect(),
        warnings,
        yaml,
    })
}
