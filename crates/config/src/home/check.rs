//! Everything that can be said about a home's files without connecting to a server.

use std::fs::File;

use somahub_policy::{AgentName, Known, Policy, nearest};

use super::CONFIG_FILE;
use crate::{Agent, Cause, Config, Env, Home, Instances, Problem, agent::AGENTS, somora};

impl Home {
    /// The problems of all files, by file and line.
    pub fn check(&self) -> Vec<Problem> {
        let env = self.env();
        // A start writes the file if there is none.
        let is_new = self.documents.exists(CONFIG_FILE) == Ok(false);
        let config = if is_new { Ok(Config::default()) } else { self.config() };
        let mut problems = env.problems().to_vec();
        let config = config.map_err(|problem| problems.push(problem)).ok();
        if self.path(somora::KEY_FILE).exists() {
            problems.push(somora::unused_key_file().in_file(&self.path(somora::KEY_FILE)));
        }
        let skills = self.skills(config.as_ref().unwrap_or(&Config::default()), &env);
        let agents = self.checked_agents(&mut problems);

        if let Some(config) = &config {
            problems.extend(self.config_problems(config, &env));
            problems.extend(self.gate_problems(config, &agents));
            let skills = skills.skills.iter().map(|skill| skill.name.as_str());
            let known =
                Known::new([], skills, config.server_names()).and_elsewhere(somora::tools());
            for file in agents.iter().flat_map(|agent| &agent.file) {
                let lints = Policy::new(file.rules.clone()).lint(&known);
                problems.extend(lints.iter().map(|lint| file.explain(lint)));
            }
        }
        problems.extend(skills.problems);
        problems.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        problems
    }

    /// Parked servers, unknown keys, unset variables, and unconfined servers that cover the home.
    pub fn config_problems(&self, config: &Config, env: &Env) -> Vec<Problem> {
        let mut problems: Vec<_> =
            config.parked.values().chain(&config.warnings).cloned().collect();
        for file in config.server.tls.iter().flat_map(|tls| [&tls.cert, &tls.key]) {
            problems.extend(File::open(file).err().map(|error| Problem::unreadable(file, &error)));
        }
        for (name, server) in config.servers.iter().filter(|(_, server)| server.enabled) {
            // An agent's own instance may get the variable from that agent's env file.
            if let (Err(missing), Instances::Shared) =
                (server.transport.expand(env), server.instances)
            {
                problems.push(config.warn_about(name, missing.into()));
            }
            if let Some(argument) = server.covers(self, env) {
                let cause = Cause::CoversHome { server: name.clone(), argument };
                let hint = "give it a narrower folder, or remove its `sandbox: off`";
                problems.push(config.warn_about(name, cause).suggest(hint));
            }
        }
        problems
    }

    /// Servers that are held back, and `agents` lists that do less than they seem to.
    fn gate_problems(&self, config: &Config, agents: &[Agent]) -> Vec<Problem> {
        let rulebooks =
            agents.iter().map(|it| (&it.name, it.file.as_ref().ok().map(|it| &it.rules)));
        let (rulebooks, mut problems) = (rulebooks.collect(), Vec::new());
        let mut roster =
            self.roster().map_err(|problem| problems.push(problem)).unwrap_or_default();
        roster.look(self, config, &rulebooks);

        let mut gated = config.servers.iter().filter(|(_, server)| server.agents.is_some());
        problems.extend(
            gated.next().map(|(name, _)| config.warn_about(name, somora::ignored_agents(name))),
        );
        for (name, server) in &config.servers {
            let holds = roster.holds_on(config, name).into_iter();
            problems
                .extend(holds.map(|hold| config.warn_about(name, Cause::Syntax(hold.explain()))));
            for agent in server.agents.iter().flatten() {
                let is_stale =
                    roster.stale_names().get(agent).is_some_and(|it| it.contains(name.as_str()));
                let reason = match rulebooks.contains_key(agent) {
                    true if !is_stale => continue,
                    true => format!(
                        "names `{agent}`, but was written for an earlier agent of that name"
                    ),
                    false => format!("names `{agent}`, which is no agent"),
                };
                let near =
                    nearest(agent, rulebooks.keys().map(|it| it.as_str())).filter(|_| !is_stale);
                let cause = Cause::invalid(format!("mcp.servers.{name}.agents"), reason);
                let suggestion = near.map(|near| format!("did you mean `{near}`?"));
                problems.push(Problem { suggestion, ..config.warn_about(name, cause) });
            }
        }
        problems
    }

    /// Every agent. What is wrong with their folders and files goes to `problems`.
    fn checked_agents(&self, problems: &mut Vec<Problem>) -> Vec<Agent> {
        let mut agents = Vec::new();
        let folders = self.documents.folders(AGENTS).map_err(|problem| problems.push(problem));
        for folder in folders.unwrap_or_default() {
            match AgentName::parse(&folder).map(|name| self.agent(&name)) {
                Ok(Some(agent)) => {
                    problems
                        .extend_from_slice(self.agent_env(&Env::default(), &agent.name).problems());
                    problems.extend(agent.profile.clone().err());
                    problems
                        .extend(agent.file.clone().map_or_else(|it| vec![it], |it| it.warnings));
                    agents.push(agent);
                }
                Err(error) if self.may_hold_agent(&folder) => {
                    let path = self.agents_dir().join(folder);
                    problems.push(Cause::from(error).into_problem().in_file(&path));
                }
                _ => problems.extend(self.refuse_misnamed_rules(&folder).err()),
            }
        }
        agents
    }
}
