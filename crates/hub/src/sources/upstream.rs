//! Turns a server's entry in the config into what the gateway needs to reach it.

use std::sync::Arc;

use somahub_config::{self as config, Env, Home, Transport};
use somahub_gateway::{self as gateway, Credentials, Hook, Instances, Program, Remote, Target};
use somahub_policy::AgentName;
use somahub_sandbox::Sandbox;
use somahub_store::Digest;
use somahub_wire::Version;

use crate::credentials::Keyring;

/// Without hooks, so that two readings of an unchanged entry are equal.
pub fn settings(
    name: &str,
    entry: &config::Server,
    env: &Env,
    sandbox: &Sandbox,
) -> gateway::Settings {
    let (target, secrets) = if entry.enabled {
        target(&entry.transport, env, sandbox)
    } else {
        (Target::Disabled, Vec::new())
    };
    let mut settings = gateway::Settings::new(name, target);
    settings.tools = entry.tools.clone();
    settings.timeout = entry.timeout;
    settings.connect_timeout = entry.connect_timeout;
    settings.parallel = entry.parallel;
    settings.instances = entry.instances;
    settings.idle_stop = entry.idle_stop;
    settings.protocol = entry.protocol.as_deref().and_then(Version::parse);
    settings.relay = entry.relay;
    settings.secrets = secrets;
    settings
}

/// Adds the server's tokens, and gives each agent's instance that agent's own variables.
pub(super) fn add_hooks(
    settings: &mut gateway::Settings,
    entry: &config::Server,
    home: &Home,
    sandbox: &Sandbox,
    keyring: Option<Arc<Keyring>>,
) {
    settings.credentials = keyring.clone().map(|keyring| Hook(keyring as Arc<dyn Credentials>));
    if entry.instances != Instances::Shared {
        let (home, transport, sandbox) = (home.clone(), entry.transport.clone(), sandbox.clone());
        let for_agent = move |agent: &str| {
            let env = home.agent_env(&home.env(), &AgentName::parse(agent).ok()?);
            // The line that was lost may be the one that replaces a shared credential.
            if let Some(problem) = env.gap() {
                return Some((Target::Unusable(problem.to_string()), Vec::new()));
            }
            if let Some(keyring) = &keyring {
                keyring.fit(agent, &env);
            }
            Some(target(&transport, &env, &sandbox))
        };
        settings.agent_target = Some(Hook(Arc::new(for_agent)));
    }
}

/// Names what is being talked to, so that one server's stored catalogue is never another's.
pub(super) fn fingerprint(entry: &config::Server) -> Digest {
    // What 0.1.0 stored for such a server may be one agent's list, and is not for the others.
    let apart = if entry.instances == Instances::Shared { "" } else { "\0apart" };
    Digest::of(entry.transport.address() + apart)
}

/// With the secrets that went into it.
fn target(transport: &Transport, env: &Env, sandbox: &Sandbox) -> (Target, Vec<String>) {
    let expanded = match transport.expand(env) {
        Ok(expanded) => expanded,
        Err(problem) => return (Target::Unusable(problem.to_string()), Vec::new()),
    };
    let target = match expanded.value {
        Transport::Http(http) => {
            Target::Http(Remote { url: http.url, headers: http.headers.into_iter().collect() })
        }
        Transport::Stdio(stdio) => Target::Stdio(Program {
            command: stdio.command,
            args: stdio.args,
            env: stdio.env.into_iter().collect(),
            cwd: stdio.cwd.map(Into::into),
            sandbox: stdio.is_confined.then(|| sandbox.clone()),
        }),
    };
    (target, expanded.secrets)
}
