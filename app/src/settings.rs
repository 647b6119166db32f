//! The hub's own settings: the search model, operators' tokens, and signing out.

use leptos::either::EitherOf4;
use leptos::prelude::*;
use somahub_api::{Problem, SearchModel, SearchState, SearchStatus, Session, Severity};

use crate::agents::Tokens;
use crate::state::{Health, Hub};
use crate::widgets::*;

#[component]
pub(crate) fn SettingsDialog() -> impl IntoView {
    let hub = expect_context::<Hub>();
    let Session { operator, read_only, version, home, url } = hub.session.get_value();
    let problems = hub.resource(move || hub.poll.abilities.get(), |admin, _| admin.check());
    let problem = |problem: Problem| {
        let tone = if problem.severity == Severity::Error { Tone::Bad } else { Tone::Warn };
        view! { <Callout tone><Sentence text=problem.to_string() /></Callout> }
    };
    view! {
        <Dialog title="Settings">
            <div class="stack">
                <dl class="facts">
                    <TextFact name="Version" text=version />
                    <TextFact name="Home" text=home code=true />
                    <TextFact name="MCP address" text=format!("{url}/mcp") code=true />
                </dl>
                <Loaded resource=problems let:problems>
                    <div class="notices">{move || problems.get().into_iter().map(problem).collect_view()}</div>
                </Loaded>
                <h3 class="eyebrow">"Tool search"</h3>
                <SearchModelForm />
                <h3 class="eyebrow">"Admin tokens"</h3>
                <Tokens />
                <form class="actions parted spread" method="post" action=hub.href("logout", &[])>
                    <span class="muted">"Logged in as " {operator} {read_only.then_some(", read-only")}</span>
                    <button class="button">"Log out"</button>
                </form>
            </div>
        </Dialog>
    }
}

#[component]
fn SearchModelForm() -> impl IntoView {
    let (hub, health) = (expect_context::<Hub>(), expect_context::<Health>());
    let search = Memo::new(move |_| health.status.read().search.clone());
    let name = RwSignal::new(
        search.get_untracked().model.unwrap_or_else(|| SearchModel::RECOMMENDED.into()),
    );
    let set_up = hub.action(async move |admin| {
        admin.set_search_model(SearchModel { model: filled(name) }).await
    });
    let stop = hub.action(async |admin| admin.set_search_model(SearchModel { model: None }).await);
    view! {
        <div class="stack" role="status">{move || view! { <Ranking search=search.get() /> }}</div>
        <OperationForm action=set_up class="inline-form writes">
            <Field label="Model: a Hugging Face name, or a folder">
                <TextInput value=name attr:required />
            </Field>
            <Show when=move || search.read().model.is_some()>
                <ActionButton action=stop>"Stop using it"</ActionButton>
            </Show>
            <button class="button primary">"Set up"</button>
        </OperationForm>
    }
}

#[component]
fn Ranking(search: SearchStatus) -> impl IntoView {
    let percent = search.percent.unwrap_or(0).to_string();
    let progress = |doing: &'static str| {
        EitherOf4::A(view! {
            <div class="chips">
                {format!("{doing}… {percent}%")}
                <progress max="100" value=percent aria-label=doing></progress>
            </div>
        })
    };
    match (search.state, search.error) {
        (SearchState::Downloading, _) => progress("Downloading the model"),
        (SearchState::Indexing, _) => progress("Indexing the tools"),
        (_, Some(error)) => EitherOf4::B(view! {
            <Callout tone=Tone::Bad><Sentence text=format!("The model is not in use: {error}") /></Callout>
        }),
        (SearchState::Hybrid, None) => EitherOf4::C(view! {
            <Callout tone=Tone::Good>"Tools are ranked by words and by meaning."</Callout>
        }),
        (SearchState::Lexical, None) => EitherOf4::D(view! {
            <p class="muted">
                "Tools are ranked by their words. A small model, downloaded once and run in the hub, adds \
                 ranking by meaning."
            </p>
        }),
    }
}
