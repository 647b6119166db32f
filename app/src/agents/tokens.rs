//! Issues, replaces and revokes tokens: an agent's, or the operators'.

use leptos::either::Either;
use leptos::html;
use leptos::prelude::*;
use somahub_api::{IssuedToken, NewToken, Token, TokenRole};

use crate::browser;
use crate::format::{self, DAY};
use crate::state::Hub;
use crate::widgets::*;

/// The token that was made last, whose secret shows this once.
type Issued = RwSignal<Option<IssuedToken>>;

#[component]
pub(crate) fn AccessDialog(agent: String) -> impl IntoView {
    view! { <Dialog title=format!("Access tokens of {agent}")><Tokens agent /></Dialog> }
}

/// The tokens of `agent`, or without one those of the operators.
#[component]
pub(crate) fn Tokens(#[prop(optional)] agent: Option<String>) -> impl IntoView {
    let hub = expect_context::<Hub>();
    let (agent, issued) = (StoredValue::new(agent), Issued::new(None));
    let all = hub.resource(move || hub.poll.abilities.get(), |admin, _| admin.tokens());
    let list = move |all: Memo<Vec<Token>>| {
        let theirs = move |token: &Token| {
            (token.role == TokenRole::Agent).then_some(&token.holder) == agent.read_value().as_ref()
        };
        view! { <TokenList tokens=Signal::derive(move || all.get().into_iter().filter(theirs).collect()) issued /> }
    };
    view! {
        <div class="stack">
            <Loaded resource=all children=list />
            <For each=move || issued.get() key=|issued| issued.token.id.clone() let:issued>
                <NewSecret issued />
            </For>
            <IssueForm agent=agent.get_value() issued />
        </div>
    }
}

#[component]
fn TokenList(tokens: Signal<Vec<Token>>, issued: Issued) -> impl IntoView {
    let element = NodeRef::<html::Div>::new();
    // A revoked token's buttons go, and one of them had the focus.
    Effect::new(move || {
        tokens.track();
        if let Some(list) = element.get_untracked() {
            request_animation_frame(move || browser::catch_focus(&list));
        }
    });
    view! {
        <div node_ref=element tabindex="-1">
            <ul class="listing tokens">
                <For each=move || tokens.get() key=|token| token.id.clone() let:token>
                    <TokenLine token issued />
                </For>
            </ul>
            <Show when=move || tokens.read().is_empty()>
                <p class="muted">"None yet. Issue one below."</p>
            </Show>
        </div>
    }
}

#[component]
fn TokenLine(token: Token, issued: Issued) -> impl IntoView {
    let dialogs = expect_context::<Dialogs>();
    let token = StoredValue::new(token);
    let ask = move |replace: bool| {
        let token = token.get_value();
        dialogs.open(move || view! { <EndTokenDialog token=token.clone() replace issued /> });
    };
    view! {
        <li>
            <TokenFacts token=token.get_value() />
            <button type="button" class="button small writes" on:click=move |_| ask(true)>"Replace"</button>
            <button type="button" class="button small danger writes" on:click=move |_| ask(false)>"Revoke"</button>
        </li>
    }
}

/// Its id tells two of one name apart.
#[component]
fn TokenFacts(token: Token) -> impl IntoView {
    let clock = expect_context::<Hub>().clock;
    let Token { id, role, holder, label, created_at, expires_at } = token;
    let name = if role == TokenRole::Agent { label } else { Some(holder) };
    let expiry = move || match expires_at {
        None => "never expires".into(),
        Some(time) if time > clock.now() => {
            format!("expires {}", format::expiry(time, clock.now()))
        }
        Some(_) => "expired".to_owned(),
    };
    view! {
        <div class="grow">
            <div class="chips">
                {name.map(|name| view! { <strong>{name}</strong> })}
                <code>{id}</code>
                {(role == TokenRole::ReadOnly).then(|| view! { <Tag text="read-only" /> })}
            </div>
            <p class="muted">"Issued " <Ago time=created_at /> " · " {expiry}</p>
        </div>
    }
}

#[component]
fn EndTokenDialog(token: Token, replace: bool, issued: Issued) -> impl IntoView {
    let (this, id) = (expect_context::<ThisDialog>(), token.id.clone());
    let end = expect_context::<Hub>().action(async move |admin| {
        if replace {
            let new = admin.replace_token(id.clone()).await?;
            // In this order, or closing would take the focus from the new secret.
            this.close();
            issued.try_set(Some(new));
        } else {
            admin.revoke_token(id.clone()).await?;
            this.close();
            issued.try_update(|issued| issued.take_if(|issued| issued.token.id == id));
        }
        Ok(())
    });
    let (title, verb) = match replace {
        true => ("Replace this token?", "Replace token"),
        false => ("Revoke this token?", "Revoke token"),
    };
    view! {
        <Confirm title verb action=end>
            <TokenFacts token />
            <p>
                "Whatever uses it is refused at once, browsers that logged in with it too."
                {replace.then_some(" A new token like it takes its place.")}
            </p>
        </Confirm>
    }
}

#[component]
fn NewSecret(issued: IssuedToken) -> impl IntoView {
    let IssuedToken { secret, kept_in, .. } = issued;
    let next_step = match (kept_in, secret.clone()) {
        (Some(file), _) => Either::Left(view! {
            <Callout tone=Tone::Good>
                "The bridge's new token is in " <code>{file}</code> ". Restart its client; there is nothing to copy."
            </Callout>
        }),
        (None, copied) => Either::Right(view! {
            <Callout tone=Tone::Good fix=move || view! { <CopyButton text=copied.clone() /> }>
                <p>"Copy the token now; it is not shown again."</p>
                <code data-secret>{secret}</code>
            </Callout>
        }),
    };
    view! { <div role="status" tabindex="-1" use:take_focus>{next_step}</div> }
}

#[component]
fn IssueForm(agent: Option<String>, issued: Issued) -> impl IntoView {
    let [name, access, days] = [(); 3].map(|()| RwSignal::new(String::new()));
    let for_operator = agent.is_none();
    let issue = expect_context::<Hub>().action(async move |admin| {
        let expires_in_ms = days.read().parse().ok().map(|days: u64| days * DAY.unsigned_abs());
        let (role, holder, label) = match agent.clone() {
            Some(agent) => (TokenRole::Agent, agent, filled(name)),
            None if access.read().is_empty() => (TokenRole::Admin, name.get(), None),
            None => (TokenRole::ReadOnly, name.get(), None),
        };
        issued.try_set(Some(
            admin.issue_token(NewToken { role, holder, label, expires_in_ms }).await?,
        ));
        Ok(name.try_set(String::new()))
    });
    let accesses = choices(&[("", "Full"), ("read-only", "Read-only")]);
    let lives =
        choices(&[("", "Never"), ("1", "In a day"), ("30", "In 30 days"), ("365", "In a year")]);
    view! {
        <OperationForm action=issue class="inline-form writes">
            <Field label=if for_operator { "Name, for the audit" } else { "Label" }>
                <TextInput value=name class="" attr:required=for_operator />
            </Field>
            {for_operator.then(|| view! {
                <Field label="Access"><Select choices=accesses value=access set=access /></Field>
            })}
            <Field label="Expires"><Select choices=lives value=days set=days /></Field>
            <button class="button primary">"Issue token"</button>
        </OperationForm>
    }
}
