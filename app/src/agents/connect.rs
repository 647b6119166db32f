//! The Connect panel: what to paste into each client, and whether the agent has come since.

use leptos::either::Either;
use leptos::prelude::*;
use somahub_api::{Connect, Connections, IssuedToken, Millis, NewToken, Snippet, TokenRole};

use crate::state::Hub;
use crate::widgets::*;

#[component]
pub(crate) fn ConnectDialog(agent: String) -> impl IntoView {
    let hub = expect_context::<Hub>();
    let title = format!("Connect {agent}");
    let (agent, issued) = (StoredValue::new(agent), RwSignal::new(None::<IssuedToken>));
    let connections = hub.resource(
        move || {
            (agent.get_value(), issued.get().map(|issued| issued.secret), hub.poll.activity.get())
        },
        |admin, (agent, token, _)| admin.connect(agent, Connect { token }),
    );
    view! {
        <Dialog title>
            <Loaded resource=connections let:connections>
                <Snippets agent=agent.get_value() connections issued />
            </Loaded>
        </Dialog>
    }
}

#[component]
fn Snippets(
    agent: String,
    connections: Memo<Connections>,
    issued: RwSignal<Option<IssuedToken>>,
) -> impl IntoView {
    let hub = expect_context::<Hub>();
    let Connections { snippets, now: opened, .. } = connections.get_untracked();
    let clients: Choices =
        snippets.into_iter().map(|snippet| (snippet.id, snippet.client)).collect();
    let client = RwSignal::new(clients.first().map(|(id, _)| id.clone()).unwrap_or_default());
    let snippet = Memo::new(move |_| {
        connections.read().snippets.iter().find(|snippet| snippet.id == *client.read()).cloned()
    });
    let issue = hub.action(async move |admin| {
        let (role, holder, label) = (TokenRole::Agent, agent.clone(), Some(client.get()));
        let token =
            admin.issue_token(NewToken { role, holder, label, expires_in_ms: None }).await?;
        Ok(issued.try_set(Some(token)))
    });
    let token_step = move || match issued.read().is_some() {
        true => Either::Left(view! { <span class="muted">"The token is shown only now."</span> }),
        false => Either::Right(view! {
            <ActionButton action=issue class="button primary small writes">
                <Icon shape=Shape::KEY />
                "Fill in a new token"
            </ActionButton>
        }),
    };
    let steps = move |Snippet { instruction, text, needs_token, .. }| {
        view! {
            <p><Sentence text=instruction /></p>
            <Verbatim text=text.clone() />
            <div class="actions">{needs_token.then_some(token_step)} <CopyButton text /></div>
        }
    };
    view! {
        <div class="stack">
            <Segments label="Client" choices=clients value=client set=client />
            {move || snippet.get().map(steps)}
            <div role="status">{move || view! { <Arrival connections=connections.get() opened /> }}</div>
        </div>
    }
}

#[component]
fn Arrival(connections: Connections, opened: Millis) -> impl IntoView {
    let Connections { url, last_seen_at, .. } = connections;
    let before = match last_seen_at {
        Some(time) if time >= opened => {
            return Either::Left(view! {
                <Callout tone=Tone::Good>"Connected: the hub has just heard from this agent."</Callout>
            });
        }
        Some(time) => Either::Left(view! { ". Last seen " <Ago time /> "." }),
        None => Either::Right(". It has not been seen yet."),
    };
    Either::Right(
        view! { <Callout>"Waiting for it to connect to " <code>{url}</code> {before}</Callout> },
    )
}
