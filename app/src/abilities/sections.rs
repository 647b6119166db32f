//! Sorts rows into the blocks that an agent's kind calls for.

use leptos::prelude::*;
use somahub_api::{AgentKind, GroupKind, Rows};

use crate::state::Switches;

/// A collapsible block.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Section {
    /// Its name in the browser's storage, spelled as somora spells it.
    pub(super) key: String,
    pub(super) label: String,
    pub(super) kind: GroupKind,
    /// Those that match the filter.
    pub(super) rows: Vec<usize>,
    /// How many it has without a filter.
    pub(super) size: usize,
}

impl Section {
    pub(super) fn is_whole(&self) -> bool {
        self.rows.len() == self.size
    }
}

/// The blocks for these agents: only rows that one of them could use, and that have every word of `query`.
pub(super) fn sections(
    rows: &Rows,
    agents: &[Switches],
    in_grid: bool,
    query: &str,
) -> Vec<Section> {
    let offers: Vec<_> = agents.iter().map(Switches::offers).collect();
    let usable = |row: usize| offers.iter().any(|offers| offers.get(row) == Some(&true));
    let is_builder =
        |switches: &Switches| switches.column().read().agent.kind == AgentKind::Builder;
    let builder = !in_grid && agents.iter().any(is_builder);
    arrange(rows, builder, query, &usable)
}

fn arrange(
    rows: &Rows,
    builder: bool,
    query: &str,
    usable: &dyn Fn(usize) -> bool,
) -> Vec<Section> {
    let query = query.to_lowercase();
    let matches = |&index: &usize| {
        let row = &rows.rows[index];
        let has = |word| {
            [&row.name, &row.description].iter().any(|text| text.to_lowercase().contains(word))
        };
        query.split_whitespace().all(has)
    };
    let block = |key: &str, label: &str, kind, mut all: Vec<usize>| {
        all.retain(|&index| usable(index));
        let (size, rows) = (all.len(), all.into_iter().filter(matches).collect());
        Section { key: key.into(), label: label.into(), kind, rows, size }
    };

    // A builder's built-in tools are sorted by whether it starts with them, and not by toolset.
    let (resorted, groups): (Vec<_>, Vec<_>) =
        rows.groups.iter().partition(|group| builder && group.kind == GroupKind::Toolset);
    let (defaults, more) = resorted
        .iter()
        .flat_map(|group| group.range())
        .partition(|&index| rows.rows[index].builder_default);
    let mut sections: Vec<_> =
        [("builder tools", defaults), ("more (off unless switched on)", more)]
            .map(|(name, all)| block(name, name, GroupKind::Toolset, all))
            .into();
    for group in groups {
        let key = match group.kind {
            GroupKind::Toolset => group.name.clone(),
            GroupKind::Server => format!("mcp: {}", group.name),
            GroupKind::Skills => "\0skills".into(),
        };
        // Or there would be two blocks of that name.
        let is_skill_tools = group.kind == GroupKind::Toolset && group.name == "skills";
        let label = if is_skill_tools { "skill tools" } else { &group.name };
        sections.push(block(&key, label, group.kind, group.range().collect()));
    }
    sections.retain(|section| !section.rows.is_empty());
    sections
}

#[cfg(test)]
mod tests {
    use somahub_api::{Group, Row};

    use super::*;

    fn rows() -> Rows {
        let row = |name: &str, description: &str, builder_default| Row {
            name: name.into(),
            description: description.into(),
            builder_default,
            ..Default::default()
        };
        let group = |kind, name: &str, start, len| Group { kind, name: name.into(), start, len };
        Rows {
            groups: vec![
                group(GroupKind::Toolset, "time", 0, 1),
                group(GroupKind::Server, "wiki", 1, 2),
                group(GroupKind::Skills, "skills", 3, 1),
            ],
            rows: vec![
                row("time_now", "The time", true),
                row("mcp__wiki__read", "Reads a Page", false),
                row("mcp__wiki__write", "Writes a page", false),
                row("review", "How to read a diff", false),
            ],
            ..Default::default()
        }
    }

    #[test]
    fn blocks_follow_the_kind_the_filter_and_what_is_usable() {
        type Blocks = &'static [(&'static str, &'static [usize])];
        let cases: [(&str, bool, &str, Option<usize>, Blocks); 4] = [
            (
                "a chat agent",
                false,
                "",
                None,
                &[("time", &[0]), ("mcp: wiki", &[1, 2]), ("\0skills", &[3])],
            ),
            (
                "a builder",
                true,
                "",
                None,
                &[("builder tools", &[0]), ("mcp: wiki", &[1, 2]), ("\0skills", &[3])],
            ),
            (
                "every word, in any case and place",
                false,
                " PAGE  wiki__r",
                None,
                &[("mcp: wiki", &[1])],
            ),
            (
                "an emptied block goes",
                false,
                "",
                Some(0),
                &[("mcp: wiki", &[1, 2]), ("\0skills", &[3])],
            ),
        ];
        for (why, builder, query, unusable, expected) in cases {
            let sections = arrange(&rows(), builder, query, &|row| Some(row) != unusable);
            let found: Vec<_> =
                sections.iter().map(|section| (&*section.key, &*section.rows)).collect();
            assert_eq!(found, expected, "{why}");
        }
    }
}
