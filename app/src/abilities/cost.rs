//! What an agent's list of tools takes from a model's context.

use leptos::prelude::*;

use crate::format;
use crate::state::{Matrix, Switches, Tally};

pub(super) fn everything(matrix: Matrix, switches: &Switches) -> Tally {
    let rows = matrix.rows.read();
    switches.tally(&rows, &mut (0..rows.rows.len()))
}

/// What the short list of an agent that searches costs.
pub(super) fn with_search(switches: &Switches) -> Option<u64> {
    switches
        .column()
        .with(|column| column.search_tokens.filter(|_| column.agent.tool_search))
        .map(u64::from)
}

/// The number of tokens, kept up to date.
#[component]
pub(super) fn Cost(switches: Switches) -> impl IntoView {
    let matrix = expect_context::<Matrix>();
    move || format::cost(with_search(&switches).or_else(|| everything(matrix, &switches).tokens))
}
