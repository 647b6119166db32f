//! The Servers page, and what other pages show of servers.

mod about;
mod add;
mod added;
mod detail;
mod draft;
mod edit;
mod held;
mod keys;
mod list;
mod login;
mod queue;
mod remove;
mod review;
mod source;
mod state;
mod tools;
mod trouble;
mod variable;

use leptos::either::EitherOf3;
use leptos::prelude::*;

pub(crate) use self::add::FirstRun;
use self::detail::ServerPage;
pub(crate) use self::draft::DraftSummary;
pub(crate) use self::held::HeldBackNotices;
pub(crate) use self::list::HealthColumn;
use self::list::ServerList;
use crate::state::{Address, Health};
use crate::widgets::{Empty, Keyed, PageTitle, Shape};

#[component]
pub(crate) fn ServersPage() -> impl IntoView {
    let health = expect_context::<Health>();
    let shown = Address::new().chosen("server", health.servers);
    let content = move |name: String| {
        let own = name.clone();
        let exists = Memo::new(move |_| health.servers.read().contains(&own));
        move || match (exists.get(), name.clone()) {
            (true, name) => EitherOf3::A(view! { <ServerPage name /> }),
            (false, name) if name.is_empty() => {
                EitherOf3::B(view! { <h1 class="unseen">"Servers"</h1> <FirstRun /> })
            }
            (false, name) => EitherOf3::C(view! {
                <Empty
                    shape=Shape::SERVERS
                    title=format!("There is no server named {name}")
                    next="It may have been renamed or removed. Pick one from the list."
                />
            }),
        }
    };
    view! {
        <PageTitle name="Servers" />
        <div class="servers">
            <ServerList shown />
            <div class="pane"><Keyed key=shown children=content /></div>
        </div>
    }
}
