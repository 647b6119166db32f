//! The look before a server is saved: what will run, what it offers when tried, and who gets it.

use leptos::either::Either;
use leptos::prelude::*;
use somahub_api::{AddServers, AgentKind, Draft, Preview, ServerState, Source, Trial, TryServer};

use super::added::Saved;
use super::draft::{DraftSummary, TrialResult};
use crate::state::{Hub, Matrix, Switches};
use crate::widgets::*;

/// What the person has decided so far.
#[derive(Clone, Copy)]
struct Plan {
    /// What to call the server, if there is just one.
    name: Option<RwSignal<String>>,
    /// Drafts' names.
    chosen: RwSignal<Vec<String>>,
    agents: RwSignal<Vec<String>>,
    /// Those that get a server whose entry names no agents.
    chat_agents: StoredValue<Vec<String>>,
    /// Whether agents that are added later should get it.
    later: RwSignal<bool>,
    /// A draft's name, and what came of connecting to it.
    trials: RwSignal<Vec<(String, Trial)>>,
}

impl Plan {
    /// An entry can be for all chat agents, later ones too, or name its agents; it cannot leave some out.
    fn can_be_open(self) -> bool {
        let (ticked, chat) = (self.agents.read(), self.chat_agents.read_value());
        ticked.len() == chat.len() && chat.iter().all(|agent| ticked.contains(agent))
    }

    fn is_open(self) -> bool {
        self.later.get() && self.can_be_open()
    }
}

#[component]
pub(super) fn Review(
    source: Source,
    preview: Preview,
    on_back: Callback<()>,
    on_saved: Callback<Saved>,
) -> impl IntoView {
    let Preview { servers, notes } = preview;
    let columns = expect_context::<Matrix>().columns.get_untracked();
    let chat = columns
        .iter()
        .filter(|switches| switches.column().read_untracked().agent.kind == AgentKind::Chat);
    let chat: Vec<_> = chat.map(|switches| switches.agent().to_owned()).collect();
    let plan = Plan {
        name: (servers.len() == 1).then(|| RwSignal::new(servers[0].name.clone())),
        chosen: RwSignal::new(servers.iter().map(|draft| draft.name.clone()).collect()),
        agents: RwSignal::new(chat.clone()),
        chat_agents: StoredValue::new(chat),
        later: RwSignal::new(true),
        trials: RwSignal::default(),
    };
    let enabled =
        servers.iter().filter(|draft| draft.enabled).map(|draft| draft.name.clone()).collect();
    let any = !servers.is_empty();
    view! {
        <div class="stack" tabindex="-1" use:take_focus>
            {servers.into_iter().map(|draft| view! { <DraftCard draft plan /> }).collect_view()}
            <Callouts texts=notes />
            {any.then(|| view! { <AgentPicker plan /> })}
            <div class="actions">
                <button type="button" class="button" on:click=move |_| on_back.run(())>"Back"</button>
                {any.then(|| view! { <TryAndAdd source enabled plan on_saved /> })}
            </div>
        </div>
    }
}

#[component]
fn DraftCard(draft: Draft, plan: Plan) -> impl IntoView {
    let own = draft.name.clone();
    let head = match (plan.name, own.clone()) {
        (Some(name), _) => {
            Either::Left(view! { <Field label="Name"><TextInput value=name /></Field> })
        }
        (None, name) => Either::Right(view! {
            <MemberCheckbox set=plan.chosen member=name.clone()><strong class="mono">{name}</strong></MemberCheckbox>
        }),
    };
    let trial = move || {
        let (_, trial) = plan.trials.get().into_iter().find(|(name, _)| *name == own)?;
        Some(view! { <TrialResult trial /> })
    };
    view! {
        <div class="stack" class:panel=plan.name.is_none()>
            {head}
            {(!draft.enabled).then(|| view! { <p class="muted">"It is added disabled, as it was."</p> })}
            <DraftSummary draft />
            {trial}
        </div>
    }
}

#[component]
fn AgentPicker(plan: Plan) -> impl IntoView {
    let columns = expect_context::<Matrix>().columns;
    let checkbox = move |switches: Switches| {
        let (name, locked) = (switches.agent().to_owned(), untrack(|| switches.is_locked(false)));
        view! {
            <MemberCheckbox set=plan.agents member=name.clone()>
                <code>{name}</code>
                {locked.then(|| view! { <Tag tone=Tone::Warn text="its hand-written rules decide" /> })}
            </MemberCheckbox>
        }
    };
    view! {
        <fieldset>
            <legend class="field-name">"Agents that get it"</legend>
            <div class="chips wide">
                <For each=move || columns.get() key=|switches| switches.agent().to_owned() children=checkbox />
                <label class="check">
                    <input
                        type="checkbox"
                        prop:checked=move || plan.is_open()
                        disabled=move || !plan.can_be_open()
                        on:change:target=move |event| plan.later.set(event.target().checked())
                    />
                    "and chat agents added later"
                </label>
            </div>
        </fieldset>
    }
}

/// `enabled` names the drafts that can be tried.
#[component]
fn TryAndAdd(
    source: Source,
    enabled: Vec<String>,
    plan: Plan,
    on_saved: Callback<Saved>,
) -> impl IntoView {
    let (hub, Plan { name, chosen, agents, trials, .. }) = (expect_context::<Hub>(), plan);
    let tried = source.clone();
    let try_all = hub.action(async move |admin| {
        trials.write().clear();
        for server in chosen.get().into_iter().filter(|name| enabled.contains(name)) {
            let trial = admin
                .try_server(TryServer { source: tried.clone(), server: server.clone() })
                .await?;
            if trials.try_update(|trials| trials.push((server, trial))).is_none() {
                break;
            }
        }
        Ok(())
    });
    let add = hub.action(async move |admin| {
        let source = Source { name: name.and_then(filled), ..source.clone() };
        let (only, agent) = (name.is_none().then(|| chosen.get()), agents.read().first().cloned());
        let added = admin
            .add_servers(AddServers {
                source,
                only,
                agents: (!plan.is_open()).then(|| agents.get()),
            })
            .await?;
        Ok(on_saved.try_run(Saved { added, agent }))
    });
    let works = move || {
        let works =
            |trial: &Trial| trial.status.state == ServerState::Connected || trial.status.can_log_in;
        trials.read().iter().any(|(_, trial)| works(trial))
    };
    let emphasis = |on: bool| if on { "button primary" } else { "button" };
    view! {
        <ActionButton action=try_all class=move || emphasis(!works())>"Try it first"</ActionButton>
        <ActionButton
            action=add
            class=move || emphasis(works())
            disabled=Signal::derive(move || chosen.read().is_empty())
        >
            "Add"
        </ActionButton>
    }
}
