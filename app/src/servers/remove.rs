//! Removes a server, and on request what would outlive it.

use leptos::prelude::*;
use somahub_api::{ErrorKind, Leftovers};

use crate::state::{Address, Health, Hub};
use crate::widgets::*;

#[component]
pub(super) fn RemoveDialog(server: String) -> impl IntoView {
    let (hub, health) = (expect_context::<Hub>(), expect_context::<Health>());
    let (this, address) = (expect_context::<ThisDialog>(), Address::new());
    let (title, server) = (format!("Remove {server}?"), StoredValue::new(server));
    let leftovers =
        hub.resource(move || server.get_value(), |admin, server| admin.server_leftovers(server));
    let (agents, variables) = (RwSignal::default(), RwSignal::default());
    let remove = hub.action(async move |admin| {
        let (server, wanted) =
            (server.get_value(), Leftovers { agents: agents.get(), variables: variables.get() });
        let notes = admin.purge_server(server.clone(), wanted).await?.notes;
        // Or its page would ask about it once more.
        health.status.write().servers.remove(&server);
        address.go(hub.href("servers", &[]));
        this.close();
        if !notes.is_empty() {
            hub.failure.set(
                ErrorKind::Conflict.because(format!("`{server}` is removed. {}", notes.join(". "))),
            );
        }
        Ok(())
    });
    let offers = |set: RwSignal<Vec<String>>, what: &'static str, names: Vec<String>| {
        let offer = |name: String| {
            view! {
                <MemberCheckbox set member=name.clone()><span>{what} <code>{name}</code></span></MemberCheckbox>
            }
        };
        names.into_iter().map(offer).collect_view()
    };
    view! {
        // The button appears with the offers, and so does not move when they come.
        <Dialog title>
            <div class="stack narrow">
                <p>"Its entry leaves config.yaml, its logins are dropped, and every agent loses its tools."</p>
                <Loaded resource=leftovers let:leftovers>
                    {offers(agents, "Also remove the rules about it of ", leftovers.get().agents)}
                    {offers(variables, "Also remove what only it uses: ", leftovers.get().variables)}
                    <Confirmation verb="Remove server" action=remove />
                </Loaded>
            </div>
        </Dialog>
    }
}
