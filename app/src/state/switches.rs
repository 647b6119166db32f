//! One agent's switches, as the page shows them: the hub's word, with unconfirmed clicks laid over it.

use std::sync::Arc;

use leptos::prelude::*;
use somahub_api::{Column, Millis, Rows, Switch};

/// Cells share this many triggers, so a click wakes a few eyes and not a column of thousands.
const STRIPES: usize = 64;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Cell {
    /// Absent where the agent could never use the row.
    pub(crate) switch: Option<Switch>,
    /// The rule that decided, in words. Absent until the hub confirms a click.
    pub(crate) rule: Option<Arc<str>>,
    pub(crate) last_used: Option<Millis>,
}

impl Cell {
    pub(crate) fn is_on(&self) -> bool {
        matches!(self.switch, Some(Switch::Shown | Switch::Ask))
    }

    /// Its position and the rule behind it, in words.
    pub(crate) fn verdict(&self) -> String {
        let position = match self.switch {
            Some(Switch::Shown) => "On",
            Some(Switch::Ask) => "Asks first",
            Some(Switch::Hidden) => "Hidden",
            None => "Not offered",
        };
        format!("{position}: {}", self.rule.as_deref().unwrap_or("saving…"))
    }
}

/// Some rows, counted.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Tally {
    pub(crate) total: u64,
    pub(crate) hidden: u64,
    pub(crate) ask: u64,
    /// Of the rows that are on. Absent while any of them is still being counted.
    pub(crate) tokens: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct Switches(Arc<Shared>);

struct Shared {
    agent: String,
    column: ArcRwSignal<Column>,
    /// Notifies when any switch moves; single cells are read through `stripes`.
    cells: ArcRwSignal<Vec<Cell>>,
    stripes: [ArcTrigger; STRIPES],
    /// Apart from `column`, since every eye follows it.
    locks: ArcRwSignal<Locks>,
}

/// What the agent's file keeps the window from changing.
#[derive(Clone, Copy, PartialEq)]
struct Locks {
    tools: bool,
    skills: bool,
}

impl PartialEq for Switches {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Switches {
    pub(super) fn new(column: Column) -> Self {
        Self(Arc::new(Shared {
            agent: column.agent.name.clone(),
            cells: ArcRwSignal::new(cells_of(&column)),
            locks: ArcRwSignal::new(locks_of(&column)),
            column: ArcRwSignal::new(column),
            stripes: std::array::from_fn(|_| ArcTrigger::new()),
        }))
    }

    pub(crate) fn agent(&self) -> &str {
        &self.0.agent
    }

    /// The hub's own word on this agent.
    pub(crate) fn column(&self) -> &ArcRwSignal<Column> {
        &self.0.column
    }

    pub(crate) fn is_locked(&self, skills: bool) -> bool {
        let locks = self.0.locks.get();
        if skills { locks.skills } else { locks.tools }
    }

    /// Why the agent's file is not to be changed for it alone, if it is not.
    pub(crate) fn sharing(&self) -> Option<String> {
        let others = self.0.column.read().shared_with.join(", ");
        let agent = self.agent();
        (!others.is_empty()).then(|| format!("{agent} is read-only here, because its file is also that of {others}, through a link."))
    }

    pub(crate) fn cell(&self, row: usize) -> Cell {
        self.0.stripes[row % STRIPES].track();
        self.0.cells.read_untracked().get(row).cloned().unwrap_or_default()
    }

    /// For each row, whether the agent could use it.
    pub(crate) fn offers(&self) -> Vec<bool> {
        let column = self.0.column.read();
        let is_offered = |row| column.verdict(row).is_some_and(|verdict| verdict.switch.is_some());
        (0..column.cells.len()).map(is_offered).collect()
    }

    pub(crate) fn tally(&self, rows: &Rows, among: &mut dyn Iterator<Item = usize>) -> Tally {
        let cells = self.0.cells.read();
        let mut tally = Tally { tokens: Some(0), ..Tally::default() };
        for (cell, row) in among.filter_map(|index| cells.get(index).zip(rows.rows.get(index))) {
            tally.total += u64::from(cell.switch.is_some());
            tally.hidden += u64::from(cell.switch == Some(Switch::Hidden));
            tally.ask += u64::from(cell.switch == Some(Switch::Ask));
            if cell.is_on() {
                tally.tokens = tally.tokens.zip(row.tokens).map(|(sum, own)| sum + u64::from(own));
            }
        }
        tally
    }

    /// Takes the hub's newer word, and says whether it differs. Call [`draw`](Self::draw) next.
    pub(super) fn take(&self, column: Column) -> bool {
        let differs = *self.0.column.read_untracked() != column;
        if differs {
            let locks = locks_of(&column);
            self.0.locks.maybe_update(|old| std::mem::replace(old, locks) != locks);
            self.0.column.set(column);
        }
        differs
    }

    /// Shows the hub's word with `clicks` over it, waking only the cells that change.
    pub(super) fn draw(&self, clicks: &[(usize, Switch)]) {
        let mut cells = cells_of(&self.0.column.read_untracked());
        for &(row, switch) in clicks {
            if let Some(cell) = cells.get_mut(row).filter(|cell| cell.switch.is_some()) {
                (cell.switch, cell.rule) = (Some(switch), None);
            }
        }
        let mut woken = [false; STRIPES];
        self.0.cells.maybe_update(|old| {
            for row in (0..cells.len()).filter(|&row| old.get(row) != cells.get(row)) {
                woken[row % STRIPES] = true;
            }
            let moved =
                !old.iter().map(|cell| cell.switch).eq(cells.iter().map(|cell| cell.switch));
            *old = cells;
            moved
        });
        self.0
            .stripes
            .iter()
            .zip(woken)
            .filter(|(_, woken)| *woken)
            .for_each(|(stripe, _)| stripe.notify());
    }
}

fn locks_of(column: &Column) -> Locks {
    let locked = |patterns: &[String]| {
        column.broken.is_some() || !column.shared_with.is_empty() || !patterns.is_empty()
    };
    Locks {
        tools: locked(&column.tool_patterns),
        skills: locked(&column.skill_patterns) || column.lacks_skill_tool,
    }
}

fn cells_of(column: &Column) -> Vec<Cell> {
    let verdicts: Vec<_> = (column.verdicts.iter())
        .map(|verdict| Cell {
            switch: verdict.switch,
            rule: Some(verdict.rule.as_str().into()),
            last_used: None,
        })
        .collect();
    let cell = |&verdict: &u16| verdicts.get(usize::from(verdict)).cloned().unwrap_or_default();
    let mut cells: Vec<_> = column.cells.iter().map(cell).collect();
    for &(row, time) in &column.last_used {
        if let Some(cell) = cells.get_mut(row as usize) {
            cell.last_used = Some(time);
        }
    }
    cells
}
