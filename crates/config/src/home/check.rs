//! Everything that can be said about a home's files without connecting to a server.

use std::fs::File;

use somahub_policy::{AgentName, Known, Policy};

use crate::{
    Cause, Config, Env, Home, Instances, Problem,
    agent::{holds_agent, misnamed_rules, subfolders},
};

impl Home {
    /// The problems of all files, by file and line.
    pub fn check(&self) -> Vec<Problem> {
        let env = self.env();
        // A start writes the file if there is none.
        let is_new = self.config_file().symlink_metadata().is_err();
        let config = if is_new { Ok(Config::default()) } else { self.config() };
        let mut problems = env.problems().to_vec();
        match &config {
            Ok(config) => problems.extend(self.config_problems(config, &env)),
            Err(problem) => problems.push(problem.clone()),
        }
        let config = config.ok();
        if self.path("server.key").exists() {
            let unused =
                Cause::Syntax("is somora's key, and is not accepted".into()).into_problem();
            let unused = unused.in_file(&self.path("server.key")).into_warning();
            problems.push(unused.suggest("send the token in admin.token"));
        }

        let skills = self.skills(config.as_ref().unwrap_or(&Config::default()), &env);
        let skill_names: Vec<_> = skills.skills.iter().map(|skill| skill.name.as_str()).collect();
        let servers: Option<Vec<_>> = config.as_ref().map(|config| config.server_names().collect());
        let known =
            servers.as_ref().map(|servers| Known { tools: &[], skills: &skill_names, servers });
        match subfolders(&self.agents_dir()) {
            Ok(folders) => {
                problems.extend(folders.iter().flat_map(|name| self.agent_problems(name, known)));
            }
            Err(problem) => problems.push(problem),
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

    fn agent_problems(&self, folder_name: &str, known: Option<Known<'_>>) -> Vec<Problem> {
        let folder = self.agents_dir().join(folder_name);
        let name = match AgentName::parse(folder_name) {
            Err(error) if holds_agent(&folder) => {
                return vec![Cause::from(error).into_problem().in_file(&folder)];
            }
            name => name.ok(),
        };
        let Some(agent) = name.and_then(|name| self.agent(&name)) else {
            return misnamed_rules(&folder).into_iter().collect();
        };
        let mut problems = self.agent_env(&Env::default(), &agent.name).problems().to_vec();
        match agent.file {
            Ok(file) => {
                let lints = known.map(|known| Policy::new(file.rules.clone()).lint(&known));
                problems.extend(lints.iter().flatten().map(|lint| file.explain(lint)));
                problems.extend(file.warnings);
            }
            Err(problem) => problems.push(problem),
        }
        problems
    }
}
