//! The dialog for an agent's rules that no switch sets: its kind, workspace, limit and guards.

mod draft;
mod guard;
mod trial;

use leptos::prelude::*;
use somahub_api::{AgentRules, Guard, RulesEdit, RulesTrial};

use self::draft::{Draft, GuardDraft};
use self::guard::GuardForm;
use self::trial::TrialResult;
use crate::state::Hub;
use crate::widgets::*;

#[component]
pub(crate) fn RulesDialog(agent: String) -> impl IntoView {
    let (title, agent) = (format!("Rules of {agent}"), StoredValue::new(agent));
    let rules = expect_context::<Hub>()
        .resource(move || agent.get_value(), |admin, agent| admin.agent_rules(agent));
    view! {
        <Dialog title>
            <Loaded resource=rules let:rules><RulesForm agent was=rules.get() /></Loaded>
        </Dialog>
    }
}

#[component]
fn RulesForm(agent: StoredValue<String>, was: AgentRules) -> impl IntoView {
    let (hub, this) = (expect_context::<Hub>(), expect_context::<ThisDialog>());
    let (draft, was) = (Draft::new(was.clone()), StoredValue::new(was));
    let edit = move || draft.rules().map(|now| RulesEdit { was: was.get_value(), now });
    let save = hub.action(async move |admin| {
        admin.edit_agent_rules(agent.get_value(), edit()?).await.map(|_| this.close())
    });
    let tried = RwSignal::new(None::<(RulesEdit, RulesTrial)>);
    let try_out = hub.action(async move |admin| {
        let edit = edit()?;
        let trial = admin.try_agent_rules(agent.get_value(), edit.clone()).await?;
        Ok(tried.try_set(Some((edit, trial))))
    });
    // It speaks only for the rules that were tried.
    let trial = move || {
        let (_, trial) = tried.get().filter(|(tried, _)| edit().as_ref() == Ok(tried))?;
        Some(view! { <TrialResult trial /> })
    };
    let kinds = choices(&[
        ("chat", "Chat: has every tool until you hide it"),
        ("builder", "Builder: a coding set, the rest off"),
    ]);
    let add_guard = move |_| draft.guards.write().push(GuardDraft::new(Guard::default()));
    view! {
        <OperationForm action=save>
            <div class="inline-form">
                <Field label="Kind"><Select choices=kinds value=draft.kind set=draft.kind /></Field>
                <Field label="Calls a minute">
                    <TextInput value=draft.limit attr:inputmode="numeric" attr:placeholder="No limit" />
                </Field>
            </div>
            <Field label="Workspace: the folder of its file and exec tools">
                <TextInput value=draft.workspace attr:placeholder="None" />
            </Field>
            <Field label="Tools that stay listed in spite of tool search">
                <TextInput value=draft.keep_listed attr:placeholder="time_now mcp__wiki__*" />
            </Field>
            <label class="check">
                <input type="checkbox" bind:checked=draft.hub_tools />
                "It may read the servers' status, and propose servers"
            </label>
            <h3 class="eyebrow">"Guards: conditions on a call's arguments"</h3>
            <For each=move || draft.guards.get() key=|guard| guard.key let:guard>
                <GuardForm
                    guard
                    on_remove=Callback::new(move |()| draft.guards.write().retain(|other| other.key != guard.key))
                />
            </For>
            <div role="status">{trial}</div>
            <div class="actions spread writes">
                <button type="button" class="button" on:click=add_guard><Icon shape=Shape::PLUS />"Add a guard"</button>
                <div class="actions">
                    <ActionButton action=try_out>"Try these rules on its recent calls"</ActionButton>
                    <button class="button primary">"Save"</button>
                </div>
            </div>
        </OperationForm>
    }
}
