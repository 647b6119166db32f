//! Edits a server's entry in `config.yaml`.

use leptos::prelude::*;
use somahub_api::{ErrorKind, ServerEntry, variables_in};

use super::keys::{Entry, KeysForm};
use super::variable::{SetVariable, VariableDialog};
use crate::state::Hub;
use crate::widgets::*;

#[component]
pub(super) fn EditDialog(server: String) -> impl IntoView {
    let (title, server) = (format!("Edit {server}"), StoredValue::new(server));
    let entry = expect_context::<Hub>()
        .resource(move || server.get_value(), |admin, server| admin.server_entry(server));
    view! {
        <Dialog title>
            <Loaded resource=entry let:entry><Editor server entry=entry.get() /></Loaded>
        </Dialog>
    }
}

#[component]
fn Editor(server: StoredValue<String>, entry: ServerEntry) -> impl IntoView {
    let this = expect_context::<ThisDialog>();
    let hides_secrets = entry.yaml.contains("HIDDEN_SECRET_");
    let (version, entry) = (StoredValue::new(entry.version), Entry::new(entry.yaml));
    let yaml = entry.yaml;
    // What somebody else has saved since the edit began.
    let theirs = RwSignal::new(None::<String>);
    let save = expect_context::<Hub>().action(async move |admin| {
        let (server, read) = (server.get_value(), version.get_value());
        let edited = ServerEntry { yaml: entry.whole(admin).await?, version: read.clone() };
        let Err(error) = admin.edit_server(server.clone(), edited).await else {
            this.close();
            return Ok(());
        };
        match admin.server_entry(server).await {
            Ok(now) if error.kind == ErrorKind::Conflict && now.version != read => {
                version.try_set_value(now.version);
                theirs.try_set(Some(now.yaml));
                Ok(())
            }
            _ => Err(error),
        }
    });
    let conflict = move |text: String| {
        let take = move |_| yaml.set(theirs.write().take().unwrap_or_default());
        let fix = move || view! { <button type="button" class="button small" on:click=take>"Start from it"</button> };
        view! {
            <div class="stack" role="alert">
                <Callout tone=Tone::Warn fix>
                    "Not saved: the entry has changed on disk, to the text below. Saving again puts yours in its place."
                </Callout>
                <Verbatim text />
            </div>
        }
    };
    let variables =
        move || variables_in(&yaml.read()).into_iter().map(String::from).collect::<Vec<_>>();
    view! {
        <OperationForm action=save>
            <div class="entry-editor">
                <Field label="Its entry in config.yaml"><TextArea value=yaml rows=14 /></Field>
                <KeysForm entry />
            </div>
            {hides_secrets.then(|| view! {
                <p class="muted">"Each HIDDEN_SECRET_… stands for a secret, which stays if you leave it so."</p>
            })}
            {move || theirs.get().map(conflict)}
            <div class="actions">
                <For each=variables key=String::clone let:variable><SetVariable variable class="button" /></For>
                <button class="button primary">"Save"</button>
            </div>
        </OperationForm>
    }
}

/// For a server that refuses its key: asks for a new one, or opens the entry if that does not name just one variable.
#[component]
pub(super) fn ChangeKey(server: String, class: &'static str) -> impl IntoView {
    let dialogs = expect_context::<Dialogs>();
    let open = expect_context::<Hub>().action(async move |admin| {
        let (entry, server) = (admin.server_entry(server.clone()).await?, server.clone());
        match Vec::from_iter(variables_in(&entry.yaml))[..] {
            [only] => {
                let variable = only.to_owned();
                dialogs.open(move || view! { <VariableDialog variable=variable.clone() /> });
            }
            _ => dialogs.open(move || view! { <EditDialog server=server.clone() /> }),
        }
        Ok(())
    });
    view! { <ActionButton action=open class>"Set the key"</ActionButton> }
}
