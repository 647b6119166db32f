//! Logins to a server: who has one, and the buttons that make and drop them.

use leptos::either::Either;
use leptos::prelude::*;
use somahub_api::{ErrorKind, Login, ServerDetail};

use crate::state::{Hub, Matrix};
use crate::widgets::{ActionButton, Tag, Tone};

const SMALL: &str = "button small writes";

/// Sends the browser to the server's login page.
#[component]
pub(super) fn LogIn(
    server: String,
    #[prop(optional)] login: Login,
    class: &'static str,
    children: Children,
) -> impl IntoView {
    let start = expect_context::<Hub>().action(async move |admin| {
        let url = admin.start_login(server.clone(), login.clone()).await?.url;
        // The address comes from the server, and any other scheme could run script in this page.
        if !url.starts_with("https://") && !url.starts_with("http://") {
            return Err(
                ErrorKind::Upstream.because("The server's login address is not a web page.")
            );
        }
        Ok(location().assign(&url))
    });
    view! { <ActionButton action=start class>{children()}</ActionButton> }
}

/// The shared login, or one line for each agent where each has its own.
///
/// A server may list its tools to anyone and want a login only for calls, so a login is offered while all seems well.
#[component]
pub(super) fn Logins(detail: Memo<ServerDetail>, wanted: Signal<bool>) -> impl IntoView {
    let agents = expect_context::<Matrix>().agents;
    let holders = move || {
        let detail = detail.read();
        let holders = if detail.per_agent {
            agents.get().into_iter().map(Some).collect()
        } else {
            vec![None]
        };
        let has_login =
            |agent: &Option<String>| detail.logins.iter().any(|login| login.agent == *agent);
        holders.into_iter().map(|agent| (has_login(&agent), agent)).collect::<Vec<_>>()
    };
    let line = move |(logged_in, agent)| {
        view! { <LoginLine server=detail.read_untracked().name.clone() login=Login { agent } logged_in wanted /> }
    };
    view! { <div class="stack"><For each=holders key=Clone::clone children=line /></div> }
}

#[component]
fn LoginLine(server: String, login: Login, logged_in: bool, wanted: Signal<bool>) -> impl IntoView {
    let holder = login.agent.clone().map(|agent| view! { <code>{agent}</code> });
    let own = (server.clone(), login.clone());
    let log_out = expect_context::<Hub>()
        .action(async move |admin| admin.drop_login(own.0.clone(), own.1.clone()).await);
    let controls = match logged_in {
        // The hub remembers whom it last logged in with, and trusts another issuer only after a logout.
        false => Either::Left(view! {
            <LogIn server login class=SMALL>"Log in"</LogIn>
            <Show when=move || wanted.get()><ActionButton action=log_out class=SMALL>"Log out"</ActionButton></Show>
        }),
        true => Either::Right(view! {
            <Tag tone=Tone::Good text="logged in" />
            <LogIn server login class=SMALL>"Log in again"</LogIn>
            <ActionButton action=log_out class=SMALL>"Log out"</ActionButton>
        }),
    };
    view! { <div class="chips">{holder} {controls}</div> }
}
