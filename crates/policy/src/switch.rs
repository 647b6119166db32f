//! Turns a switch that is flipped in the matrix into edits of exact names.
//!
//! No switch shows anything but its own row, and none rewrites a rule that the matrix cannot
//! represent: such rules make it read-only.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use crate::{
    Gate, Kind, List, ListEdit, Policy, Reason, ServerName, Tool, decide::is_builder_default,
    full_name, nearest, server_in,
};

/// What is asked for a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    Hide,
    /// Undoes [`Switch::Hide`]: a tool that needed approval before needs it again.
    Show,
    /// Visible, and a person approves each call.
    Ask,
    /// Visible, with no approval.
    Allow,
}

/// The hand-written rules that make a matrix read-only.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("agent.yaml has rules that switches cannot represent ({}); edit the file", rules.join(", "))]
pub struct ReadOnly {
    /// Each as `tools.deny: mcp__wiki__*`.
    pub rules: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SwitchError {
    #[error(transparent)]
    ReadOnly(#[from] ReadOnly),
    #[error("`{name}` needs approval by the pattern `{entry}` under `ask`; edit agent.yaml")]
    AskedByPattern { name: String, entry: String },
    #[error("nothing is named `{name}`{}", did_you_mean(nearest.as_deref()))]
    Unknown { name: String, nearest: Option<String> },
    #[error("`{name}` is for builders only")]
    BuilderOnly { name: String },
    #[error(
        "`{server}` is held back from this agent, whose rules were written for another name or \
         server; run `somahub server carry {server}`, or with `--drop` to drop them"
    )]
    HeldBack { server: ServerName },
}

pub(crate) fn did_you_mean(nearest: Option<&str>) -> String {
    nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

fn unknown<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> SwitchError {
    SwitchError::Unknown { name: name.to_owned(), nearest: nearest(name, known).map(str::to_owned) }
}

impl Policy {
    /// Why the tools matrix is read-only, if it is.
    pub fn tools_lock(&self) -> Option<ReadOnly> {
        self.lock(List::ToolsDeny, self.rules().tools.deny.iter(), List::ToolsAllow)
    }

    /// Why the skills matrix is read-only, if it is.
    pub fn skills_lock(&self) -> Option<ReadOnly> {
        self.lock(List::SkillsDeny, self.rules().skills.deny.iter(), List::SkillsAllow)
    }

    fn lock<'a>(
        &'a self,
        deny: List,
        denies: impl Iterator<Item = &'a String>,
        allow: List,
    ) -> Option<ReadOnly> {
        let is_group = |entry: &str| entry.contains('*') || entry.starts_with("toolset:");
        let denies = denies.filter(|entry| is_group(entry)).map(|entry| (deny, entry));
        let allows = self.rules().list(allow).iter().map(|entry| (allow, entry));
        let allows = allows.filter(|(_, entry)| self.kind() == Kind::Chat || is_group(entry));
        let reasons = denies.chain(allows).map(|(list, entry)| Reason::Rule { list, entry });
        let rules: Vec<_> = reasons.map(|reason| reason.to_string()).collect();
        (!rules.is_empty()).then_some(ReadOnly { rules })
    }

    /// The edits that switch the rows in `names`. `catalogue` is every row that exists now.
    pub fn plan_tool_switch<'t>(
        &self,
        catalogue: impl IntoIterator<Item = &'t Tool>,
        names: &[impl AsRef<str>],
        switch: Switch,
    ) -> Result<Edits, SwitchError> {
        self.tools_lock().map_or(Ok(()), Err)?;
        let catalogue: Vec<_> = catalogue.into_iter().collect();
        let chosen = find_rows(&catalogue, names)?;

        let mut edits = Edits::default();
        for tool in &chosen {
            match switch {
                Switch::Hide => {
                    let decision = self.decide(tool);
                    // A hold ends, and what was hidden during it must stay so.
                    let is_held = matches!(decision.reason, Reason::Renamed(_) | Reason::Replaced);
                    if decision.is_visible() || is_held {
                        self.hide(tool, &mut edits);
                    }
                }
                Switch::Show | Switch::Ask | Switch::Allow => {
                    self.show(tool, switch, &mut edits)?
                }
            }
        }

        let servers: BTreeSet<_> = chosen.iter().filter_map(|tool| tool.server()).collect();
        let chosen: HashSet<_> = chosen.iter().map(|tool| tool.name()).collect();
        for server in servers {
            let rows = catalogue.iter().filter(|tool| tool.server() == Some(server));
            let mut others = rows.filter(|tool| !chosen.contains(tool.name()));
            if switch == Switch::Hide {
                if others.all(|tool| !self.decide(tool).is_visible()) {
                    self.close_server(server, &mut edits);
                }
            } else if self.denies_server(server) {
                others.for_each(|tool| self.hide(tool, &mut edits));
                self.open_server(server, &mut edits)?;
            }
        }
        Ok(edits)
    }

    /// The edits that undo the hiding of a whole server, for a new one that has its name. Rules
    /// about single tools stay unless they came with that hiding, since they may be meant for it.
    pub fn plan_reopening(&self, server: &ServerName) -> Edits {
        let mut edits = Edits::default();
        edits.remove(List::ServersDeny, self.entries_naming(List::ServersDeny, server));
        if !edits.lists.is_empty() {
            let denied = self.rules().tools.deny.iter().map(String::as_str);
            let rows = denied.filter(|it| server_in(it) == Some(server) && !it.ends_with('*'));
            edits.remove(List::ToolsDeny, rows);
        }
        edits
    }

    /// The edits that switch the skills in `names`. `skills` is every skill that exists now.
    pub fn plan_skill_switch(
        &self,
        skills: &[impl AsRef<str>],
        names: &[impl AsRef<str>],
        visible: bool,
    ) -> Result<Edits, SwitchError> {
        self.skills_lock().map_or(Ok(()), Err)?;
        let skills: BTreeSet<_> = skills.iter().map(AsRef::as_ref).collect();
        let mut edits = Edits::default();
        for name in names.iter().map(AsRef::as_ref).collect::<BTreeSet<_>>() {
            if !skills.contains(name) {
                return Err(unknown(name, skills));
            }
            if self.decide_skill(name).is_visible() == visible {
                continue;
            }
            let mut allows = self.entries_naming(List::SkillsAllow, name);
            match (self.kind(), visible) {
                (Kind::Chat, false) => edits.add(List::SkillsDeny, name),
                (Kind::Builder, false) => edits.remove(List::SkillsAllow, allows),
                (kind, true) => {
                    edits.remove(List::SkillsDeny, self.entries_naming(List::SkillsDeny, name));
                    if kind == Kind::Builder && allows.next().is_none() {
                        edits.add(List::SkillsAllow, name);
                    }
                }
            }
        }
        Ok(edits)
    }

    /// Hides a row by its own name, whatever is said of its server as a whole.
    fn hide(&self, tool: &Tool, edits: &mut Edits) {
        if self.deny.matches(tool) {
            return;
        }
        let needs_allow = self.kind() == Kind::Builder && !is_builder_default(tool);
        if needs_allow {
            edits.remove(List::ToolsAllow, self.allow.exact_entries(tool));
        }
        if !needs_allow || self.gate_of(tool).is_some() {
            edits.add(List::ToolsDeny, tool.name());
        }
    }

    fn show(&self, tool: &Tool, switch: Switch, edits: &mut Edits) -> Result<(), SwitchError> {
        let name = || tool.name().to_owned();
        match self.decide_undenied(tool).reason {
            Reason::BuilderOnly => return Err(SwitchError::BuilderOnly { name: name() }),
            Reason::OffForBuilders if self.gate_of(tool).is_none() => {
                edits.add(List::ToolsAllow, tool.name());
            }
            _ => {}
        }
        edits.remove(List::ToolsDeny, self.deny.exact_entries(tool));
        if switch == Switch::Ask && !self.ask.matches(tool) {
            edits.add(List::Ask, tool.name());
        }
        if switch == Switch::Allow {
            if let Some(entry) = self.ask.group_entry(tool) {
                return Err(SwitchError::AskedByPattern { name: name(), entry: entry.to_owned() });
            }
            edits.remove(List::Ask, self.ask.exact_entries(tool));
        }
        Ok(())
    }

    /// Keeps the server's future tools hidden too. A builder that it does not name has none anyway.
    fn close_server(&self, server: &ServerName, edits: &mut Edits) {
        if self.gates().get(server) == Some(&Gate::Named) {
            edits.leaves.push(server.clone());
        } else if self.kind() == Kind::Chat && !self.denies_server(server) {
            edits.add(List::ServersDeny, server);
        }
    }

    fn open_server(&self, server: &ServerName, edits: &mut Edits) -> Result<(), SwitchError> {
        match self.gates().get(server) {
            Some(Gate::Renamed { .. } | Gate::Replaced) => {
                return Err(SwitchError::HeldBack { server: server.clone() });
            }
            Some(Gate::LeftOut) => edits.joins.push(server.clone()),
            Some(Gate::Named) | None => {}
        }
        edits.remove(List::ServersDeny, self.entries_naming(List::ServersDeny, server));
        Ok(())
    }

    fn entries_naming(&self, list: List, name: &str) -> impl Iterator<Item = &str> {
        let entries = self.rules().list(list).iter().map(String::as_str);
        entries.filter(move |entry| entry.eq_ignore_ascii_case(name))
    }
}

/// The rows that `names` mean, in either form, each once.
fn find_rows<'t>(
    catalogue: &[&'t Tool],
    names: &[impl AsRef<str>],
) -> Result<Vec<&'t Tool>, SwitchError> {
    let by_name: HashMap<_, _> =
        catalogue.iter().flat_map(|&tool| tool.spellings().map(move |name| (name, tool))).collect();
    let mut seen = HashSet::default();
    let mut rows = Vec::new();
    for name in names.iter().map(AsRef::as_ref) {
        let tool = *by_name
            .get(&*full_name(name))
            .ok_or_else(|| unknown(name, catalogue.iter().map(|tool| tool.name())))?;
        if seen.insert(tool.name()) {
            rows.push(tool);
        }
    }
    Ok(rows)
}

/// The lists are to be written first, so that no moment in between shows more than was asked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edits {
    /// The lists in the agent's own file.
    pub lists: BTreeMap<List, ListEdit>,
    /// The servers whose `agents` gains the agent's name.
    pub joins: Vec<ServerName>,
    /// Those whose `agents` loses it.
    pub leaves: Vec<ServerName>,
}

impl Edits {
    fn of(&mut self, list: List) -> &mut ListEdit {
        self.lists.entry(list).or_insert(ListEdit { list, remove: Vec::new(), add: Vec::new() })
    }

    fn add(&mut self, list: List, entry: &str) {
        self.of(list).add.push(entry.to_owned());
    }

    fn remove<'a>(&mut self, list: List, entries: impl Iterator<Item = &'a str>) {
        entries.for_each(|entry| self.of(list).remove.push(entry.to_owned()));
    }
}
