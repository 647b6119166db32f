//! The Connect panel: what to paste into each client, and whether the agent has come since.

use leptos::either::Either;
use leptos::prelude::*;
use somahub_api::{Connect, Connections, IssuedToken, NewToken, Snippet, TokenRole};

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
    let clients: Choices = connections
        .get_untracked()
        .snippets
        .into_iter()
        .map(|snippet| (snippet.id, snippet.client))
        .collect();
    let client = RwSignal::new(clients.first().map(|(id, _)| id.clone()).unwrap_or_default());
    let snippet = Memo::new(move |_| {
        connections.read().snippets.iter().find(|snippet| snippet.id == *client.read()).cloned()
    });
    // The hub forgets it when tokens change, and the person should not see it go.
    let used = Memo::new(move |before: Option<&Option<String>>| {
        let now = snippet.get().filter(|snippet| snippet.in_use).map(|snippet| snippet.id);
        now.or_else(|| before.cloned().flatten())
    });
    let connected = move || used.read().as_ref() == Some(&*client.read());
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
            <div role="status">
                <Show when=connected fallback=move || view! { <Waiting connections /> }>
                    <Callout tone=Tone::Good>
                        "Connected: the hub has just heard from this agent, with this token."
                    </Callout>
                </Show>
            </div>
        </div>
    }
}

#[component]
fn Waiting(connections: Memo<Connections>) -> impl IntoView {
    let before = move || match connections.read().last_seen_at {
        Some(time) => Either::Left(view! { ". The agent was last seen " <Ago time /> "." }),
        None => Either::Right(". It has not been seen yet."),
    };
    let url = connections.read_untracked().url.clone();
    view! { <Callout>"Waiting for a client to bring this to " <code>{url}</code> {before}</Callout> }
}
