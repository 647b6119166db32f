//! Adds and removes agents.

use leptos::prelude::*;
use somahub_api::{AgentKind, NewAgent};

use crate::state::{Address, Hub, Matrix};
use crate::widgets::*;

#[component]
pub(crate) fn AddAgentDialog() -> impl IntoView {
    let (hub, matrix) = (expect_context::<Hub>(), expect_context::<Matrix>());
    let (this, address) = (expect_context::<ThisDialog>(), Address::new());
    let (name, kind) = (RwSignal::default(), RwSignal::<String>::default());
    let add = hub.action(async move |admin| {
        let kind = if *kind.read() == "builder" { AgentKind::Builder } else { AgentKind::Chat };
        let agent =
            admin.add_agent(NewAgent { name: filled(name).unwrap_or_default(), kind }).await?;
        address.go(hub.href("", &[("agent", &agent.name)]));
        matrix.expect(agent);
        this.close();
        Ok(())
    });
    let kinds = choices(&[
        ("", "Chat: has every tool until you hide it"),
        ("builder", "Builder: a coding set, the rest off"),
    ]);
    view! {
        <Dialog title="Add an agent">
            <OperationForm action=add class="stack narrow">
                <Field label="Name"><TextInput value=name attr:required attr:autofocus /></Field>
                <Field label="Kind"><Select choices=kinds value=kind set=kind /></Field>
                <p class="muted">"It can reach the hub once you connect it with a token."</p>
                <div class="actions"><button class="button primary">"Add agent"</button></div>
            </OperationForm>
        </Dialog>
    }
}

#[component]
pub(crate) fn RemoveAgentDialog(agent: String) -> impl IntoView {
    let (hub, this, address) =
        (expect_context::<Hub>(), expect_context::<ThisDialog>(), Address::new());
    let title = format!("Remove {agent}?");
    let remove = hub.action(async move |admin| {
        admin.remove_agent(agent.clone()).await?;
        address.go(hub.href("", &[]));
        this.close();
        Ok(())
    });
    view! {
        <Confirm title verb="Remove agent" action=remove>
            <p>"Its tokens stop working at once, and its folder is moved out of agents/."</p>
        </Confirm>
    }
}
