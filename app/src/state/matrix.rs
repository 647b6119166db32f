//! Tools and skills against agents, and the clicks that change them.
//!
//! A click shows at once. One worker then sends the clicks in order and reads the grid again, one request at a time,
//! so no answer can overtake another. A click stays laid over its agent's switches until a grid read after it arrives,
//! or until it fails, which puts the eye back.

use std::collections::HashSet;
use std::sync::Arc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use somahub_api::{
    Agent, ApiError, Changed, Column, Grid, GridQuery, GroupKind, Revision, Rows, Switch, Toggle,
    Undo,
};

use super::hub::Hub;
use super::signals::replace;
use super::switches::Switches;

#[derive(Clone, Copy)]
pub(crate) struct Matrix {
    pub(crate) rows: RwSignal<Arc<Rows>>,
    /// Changes only when an agent comes or goes.
    pub(crate) columns: RwSignal<Vec<Switches>>,
    pub(crate) agents: Memo<Vec<String>>,
    /// False until the first grid has arrived.
    pub(crate) loaded: RwSignal<bool>,
    /// This tab's changes that can be taken back, oldest first.
    pub(crate) changes: RwSignal<Vec<Undo>>,
    /// Whether a click is still unconfirmed.
    pub(crate) saving: RwSignal<bool>,
    hub: Hub,
    queue: StoredValue<Queue>,
}

#[derive(Default)]
struct Queue {
    clicks: Vec<Click>,
    /// How many of `clicks` the hub has taken.
    sent: usize,
    stale: bool,
    working: bool,
    rows_revision: Option<Revision>,
}

#[derive(Clone)]
struct Click {
    switches: Switches,
    skills: bool,
    toggle: Toggle,
}

impl Click {
    fn switch(&self) -> Switch {
        match self.toggle {
            Toggle { visible: false, .. } => Switch::Hidden,
            Toggle { ask: Some(true), .. } => Switch::Ask,
            _ => Switch::Shown,
        }
    }
}

impl Matrix {
    pub(crate) fn new(hub: Hub, grid: Option<Grid>) -> Self {
        let columns = RwSignal::new(Vec::<Switches>::new());
        let matrix = Self {
            rows: RwSignal::default(),
            columns,
            agents: Memo::new(move |_| {
                columns.read().iter().map(|switches| switches.agent().to_owned()).collect()
            }),
            loaded: RwSignal::new(false),
            changes: RwSignal::default(),
            saving: RwSignal::new(false),
            hub,
            queue: StoredValue::default(),
        };
        if let Some(grid) = grid {
            matrix.take(grid);
        }
        Effect::new(move || {
            _ = (hub.poll.abilities.get(), hub.poll.recoveries.get());
            matrix.refresh();
        });
        matrix
    }

    /// Keeps the times of last use fresh while the calling component lives. Calls move nothing else here.
    pub(crate) fn follow_calls(self) {
        Effect::new(move || {
            self.hub.poll.activity.get();
            self.refresh();
        });
    }

    pub(crate) fn switches(self, agent: &str) -> Option<Switches> {
        self.columns.read().iter().find(|switches| switches.agent() == agent).cloned()
    }

    /// Lists an agent that was just added, ahead of the grid that will have it.
    pub(crate) fn expect(self, agent: Agent) {
        if untrack(|| self.switches(&agent.name)).is_none() {
            self.columns.write().push(Switches::new(Column { agent, ..Default::default() }));
        }
    }

    /// Changes one agent's tools, or its skills, in one write.
    pub(crate) fn click(self, switches: &Switches, skills: bool, toggle: Toggle) {
        self.queue.write_value().clicks.push(Click { switches: switches.clone(), skills, toggle });
        replace(self.saving, true);
        self.hub.failure.clear();
        self.draw(switches);
        self.refresh();
    }

    /// Offers to undo a change.
    pub(crate) fn changed(self, changed: Changed) {
        self.changes.write().extend(changed.undo);
    }

    fn refresh(self) {
        let mut queue = self.queue.write_value();
        queue.stale = true;
        if !std::mem::replace(&mut queue.working, true) {
            spawn_local(self.work());
        }
    }

    async fn work(self) {
        loop {
            if let Some(click) =
                self.queue.with_value(|queue| queue.clicks.get(queue.sent).cloned())
            {
                self.send(click).await;
            } else if std::mem::take(&mut self.queue.write_value().stale) {
                match self.read().await {
                    Err(error) if !self.hub.poll.note(&error) => self.hub.failure.set(error),
                    _ => {}
                }
            } else {
                self.queue.write_value().working = false;
                return replace(self.saving, false);
            }
        }
    }

    async fn send(self, Click { switches, skills, toggle }: Click) {
        let (admin, agent) = (self.hub.admin(), switches.agent());
        let reply = if skills {
            admin.toggle_skills(agent.to_owned(), toggle)
        } else {
            admin.toggle_tools(agent.to_owned(), toggle)
        };
        match reply.await {
            Ok(changed) => {
                self.queue.write_value().sent += 1;
                self.changed(changed);
            }
            Err(error) => {
                self.queue.update_value(|queue| _ = queue.clicks.remove(queue.sent));
                self.draw(&switches);
                self.hub.poll.note(&error);
                self.hub
                    .failure
                    .set(error.kind.because(format!("Could not change {agent}: {error}")));
            }
        }
    }

    async fn read(self) -> Result<(), ApiError> {
        let known_rows = self.queue.read_value().rows_revision;
        self.take(self.hub.admin().grid(GridQuery { known_rows, ..Default::default() }).await?);
        Ok(())
    }

    fn take(self, grid: Grid) {
        let confirmed: Vec<_> = {
            let mut queue = self.queue.write_value();
            queue.rows_revision = Some(grid.rows_revision);
            let sent = std::mem::take(&mut queue.sent);
            queue.clicks.drain(..sent).map(|click| click.switches).collect()
        };
        let new_rows = grid.rows.is_some();
        if let Some(rows) = grid.rows {
            replace(self.rows, Arc::new(rows));
        }
        let columns = grid.columns.into_iter().map(|column| {
            match untrack(|| self.switches(&column.agent.name)) {
                Some(switches) => {
                    if switches.take(column) || new_rows || confirmed.contains(&switches) {
                        self.draw(&switches);
                    }
                    switches
                }
                None => Switches::new(column),
            }
        });
        replace(self.columns, columns.collect());
        replace(self.loaded, true);
    }

    /// Clicks are kept by name, since rows may shift before they are confirmed.
    fn draw(self, switches: &Switches) {
        let rows = self.rows.get_untracked();
        let mut moved = Vec::new();
        for click in
            self.queue.read_value().clicks.iter().filter(|click| click.switches == *switches)
        {
            let names: HashSet<&str> = click.toggle.names.iter().map(String::as_str).collect();
            let groups = rows
                .groups
                .iter()
                .filter(|group| (group.kind == GroupKind::Skills) == click.skills);
            let named = groups
                .flat_map(|group| group.range())
                .filter(|&row| names.contains(&*rows.rows[row].name));
            moved.extend(named.map(|row| (row, click.switch())));
        }
        switches.draw(&moved);
    }
}
