//! Loads `agent.yaml`. Whatever could be a rule gone astray makes the whole file broken.

use std::{
    collections::HashMap,
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value as Json};
use somahub_policy::{Finding, GuardRule, Kind, Lint, List, Lists, Otherwise, Rules};

use crate::{
    Cause, Problem, schema, somora, text,
    yaml::{
        self, Node,
        de::{Reader, Stray},
    },
};

/// What one agent may see and do.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(title = "somahub agent.yaml")]
pub(crate) struct Written {
    /// A chat agent has every tool until one is denied; a builder has its coding set.
    #[schemars(extend("enum" = ["chat", "builder"]), with = "String")]
    kind: Kind,
    /// Exact names, `toolset:<tag>`, or a prefix with `*` at its end.
    tools: DenyAllow,
    /// Skills by name. A plain list is an allow list.
    #[schemars(with = "schema::Either<DenyAllow, Vec<String>>", skip_serializing)]
    skills: IgnoredAny,
    servers: Servers,
    /// A person approves each call of these tools. Patterns as in `tools.deny`.
    ask: Vec<Name>,
    guards: Vec<Guard>,
    limits: Limits,
    /// `true` lists `find_tools` and `call_tool` in place of the catalogue.
    tool_search: bool,
    /// Tools that stay listed in spite of `toolSearch`. Patterns as in `tools.deny`.
    keep_listed: Vec<Name>,
    /// `true` lets the agent read server status and propose servers.
    hub_tools: bool,
    workspace: Workspace,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct DenyAllow {
    /// Hidden, whatever `allow` says.
    deny: Vec<Name>,
    /// For a chat agent, only these. For a builder, these as well.
    allow: Vec<Name>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Servers {
    /// Whole servers to hide, with whatever they add later.
    deny: Vec<Name>,
}

/// A condition on the arguments of some tools.
#[derive(Deserialize, JsonSchema)]
struct Guard {
    /// Patterns as in `tools.deny`.
    tools: Vec<Name>,
    /// JSON Schema, with the further keywords `pathUnder` and `urlHost`.
    arguments: Map<String, Json>,
    /// What happens to a call that fails the condition.
    #[serde(default)]
    #[schemars(extend("enum" = ["deny", "ask"]), with = "String")]
    otherwise: Otherwise,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Limits {
    /// Further calls are refused, with the time to wait.
    calls_per_minute: Option<NonZeroU32>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Workspace {
    /// The folder of the `file` and `exec` tools.
    path: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
struct Name(String);

impl TryFrom<String> for Name {
    type Error = &'static str;

    /// No name has these characters, so the entry would match nothing and leave its tools open.
    fn try_from(written: String) -> Result<Self, Self::Error> {
        if written.is_empty() {
            Err("an entry is empty")
        } else if written.contains(|c: char| c.is_whitespace() || c == ',') {
            Err("an entry has a space or a comma; give each name its own `- ` line")
        } else if !written.is_ascii() || written.contains(['"', '\'']) {
            Err("an entry has a stray quote, or a character that no name has")
        } else {
            Ok(Self(written))
        }
    }
}

fn texts(names: Vec<Name>) -> Vec<String> {
    names.into_iter().map(|Name(name)| name).collect()
}

impl From<DenyAllow> for Lists {
    fn from(written: DenyAllow) -> Self {
        Self { deny: texts(written.deny), allow: texts(written.allow) }
    }
}

/// A loaded `agent.yaml`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentFile {
    pub rules: Rules,
    pub calls_per_minute: Option<NonZeroU32>,
    pub tool_search: bool,
    pub keep_listed: Vec<String>,
    pub hub_tools: bool,
    pub workspace: Option<PathBuf>,
    /// Files can be kept from such a workspace one by one, but commands cannot.
    pub workspace_holds_home: bool,
    /// Another program's switch, which is only passed on.
    pub steering: bool,
    /// What is wrong without breaking the file. A guard that does not compile is an error here.
    pub warnings: Vec<Problem>,
    file: PathBuf,
    /// Where each entry of a list is written; a guard's are under `None`.
    lines: HashMap<(Option<List>, String), usize>,
    /// Whether `skills` is a plain list, which then stands for `skills.allow`.
    skills_is_list: bool,
}

impl AgentFile {
    /// Reads `source` as the content of `file`. A relative workspace starts at `home`.
    pub fn parse(source: &str, file: &Path, home: &Path) -> Result<Self, Problem> {
        let mut loaded = yaml::parse(source)
            .and_then(|root| Self::from_tree(&root, home))
            .map_err(|problem| problem.in_file(file))?;
        file.clone_into(&mut loaded.file);
        loaded.warnings.iter_mut().for_each(|warning| file.clone_into(&mut warning.file));
        Ok(loaded)
    }

    fn from_tree(root: &Node, home: &Path) -> Result<Self, Problem> {
        let reader = Reader::new(stray_key);
        let written: Written = reader.read(root, "")?;
        let skills_is_list = root.at(&["skills"]).is_some_and(|skills| skills.items().is_some());
        let skills = match root.at(&["skills"]) {
            Some(list) if skills_is_list => {
                DenyAllow { deny: Vec::new(), allow: reader.read(list, "skills")? }
            }
            Some(mapping) => reader.read(mapping, "skills")?,
            None => DenyAllow::default(),
        };
        let guards = written.guards.into_iter().map(|guard| GuardRule {
            tools: texts(guard.tools),
            arguments: guard.arguments.into(),
            otherwise: guard.otherwise,
        });
        let mut loaded = Self {
            rules: Rules {
                kind: written.kind,
                tools: written.tools.into(),
                skills: skills.into(),
                denied_servers: texts(written.servers.deny),
                ask: texts(written.ask),
                guards: guards.collect(),
            },
            calls_per_minute: written.limits.calls_per_minute,
            tool_search: written.tool_search,
            keep_listed: texts(written.keep_listed),
            hub_tools: written.hub_tools,
            workspace: written.workspace.path.map(|path| text::resolve(home, path)),
            steering: somora::steering(root),
            warnings: reader.into_warnings(),
            skills_is_list,
            ..Self::default()
        };
        somora::clear_debris(&mut loaded.rules);
        loaded.note_places(root)?;
        loaded.fit_workspace(root, home);
        Ok(loaded)
    }

    /// Tools never reach the hub's home, so those that could not run are not offered.
    fn fit_workspace(&mut self, root: &Node, home: &Path) {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let Some(workspace) = self.workspace.as_deref().map(real) else { return };
        if workspace.starts_with(home) || workspace.starts_with(real(home)) {
            let reason = "is inside the hub's home, so there are no `file` and `exec` tools";
            let line = root.line_of("workspace.path").unwrap_or(1);
            let problem = Cause::invalid("workspace.path", reason).at(line).into_warning();
            self.warnings.push(problem.suggest("give it a folder elsewhere"));
            self.workspace = None;
        }
        self.workspace_holds_home = real(home).starts_with(workspace);
    }

    /// Remembers the line of every rule, and reports those that cannot work as written.
    fn note_places(&mut self, root: &Node) -> Result<(), Problem> {
        let guards = root.at(&["guards"]).and_then(Node::items).unwrap_or_default();
        for (rule, node) in self.rules.guards.iter().zip(guards) {
            self.warnings.extend(rule.fault().map(|fault| Cause::Guard(fault).at(node.line)));
        }

        let lists = List::ALL.map(|list| (Some(list), root.at(self.path_of(list))));
        let guarded = guards.iter().map(|guard| (None, guard.at(&["tools"])));
        for (list, node) in lists.into_iter().chain(guarded) {
            for item in node.and_then(Node::items).unwrap_or_default() {
                let entry = item.text().unwrap_or_default();
                let takes_globs = match list {
                    Some(List::ServersDeny | List::SkillsAllow) => false,
                    Some(List::SkillsDeny) => entry == "*",
                    _ => true,
                };
                if let Some(list) = list.filter(|_| entry.contains('*') && !takes_globs) {
                    let cause = Cause::invalid(list.to_string(), "takes exact names, not globs");
                    return Err(cause.at(item.line));
                }
                self.lines.entry((list, entry.to_owned())).or_insert(item.line);
            }
        }
        Ok(())
    }

    /// The keys that lead to `list` in this file.
    pub(crate) fn path_of(&self, list: List) -> &'static [&'static str] {
        if list == List::SkillsAllow && self.skills_is_list { &["skills"] } else { list.path() }
    }

    /// A lint of this file's rules, as a warning with its line.
    pub fn explain(&self, lint: &Lint) -> Problem {
        let line = self.lines.get(&(lint.list, lint.entry.clone())).copied();
        let problem = Cause::Rule(Box::new(lint.clone())).into_problem().in_file(&self.file);
        let is_exception = matches!(lint.finding, Finding::Overruled { is_group: true, .. });
        let suggestion = is_exception.then(|| somora::ON_EXCEPTION.to_owned());
        Problem { line, suggestion, ..problem.into_warning() }
    }
}

fn stray_key(section: &str, key: &str) -> Stray {
    match (section, &*key.to_lowercase()) {
        ("", _) if key.starts_with("x-") || somora::owns_agent_key(key) => Stray::Foreign,
        // These lost their indentation, or gained some.
        ("" | "workspace", "deny") => Stray::Means("tools.deny"),
        ("" | "workspace", "allow") => Stray::Means("tools.allow"),
        ("" | "workspace", "callsperminute") => Stray::Means("limits.callsPerMinute"),
        ("", "arguments" | "otherwise") => Stray::Means("guards"),
        ("", _) => Stray::Unknown,
        ("workspace", "tools" | "skills" | "servers" | "ask" | "guards" | "limits") => {
            Stray::Forbidden
        }
        ("workspace", _) => Stray::Unknown,
        _ => Stray::Forbidden,
    }
}
