//! The web UI: a Leptos app that the server renders and the browser hydrates.
//!
//! Views know the hub only as an [`Admin`](somahub_api::Admin), which takes the place of server functions because the
//! CLI shares it. Imports run one way: `app`, the pages, the dialogs that they share, `widgets`, `state`.

// Without `--cfg erase_components`, a page's type nests as deeply as its markup.
#![recursion_limit = "256"]
#![expect(
    unreachable_pub,
    reason = "`#[component]` writes a `pub` function, whatever the component's visibility"
)]

mod abilities;
mod activity;
mod agents;
mod app;
mod boot;
mod browser;
mod cards;
mod format;
mod inbox;
mod json;
mod playground;
mod rules;
mod servers;
mod settings;
mod shell;
mod skills;
mod state;
mod tool;
mod widgets;

pub use app::{App, Pages};
pub use boot::Boot;
pub use widgets::Sentence;
