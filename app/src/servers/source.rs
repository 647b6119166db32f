//! Where a new server comes from: the paste box, or another client's config file.

use leptos::prelude::*;
use somahub_api::{ClientFile, Preview, Source};

use crate::browser;
use crate::state::{Hub, Operation};
use crate::widgets::*;

const EXAMPLES: &str = "https://mcp.example.com/mcp\nnpx -y @modelcontextprotocol/server-memory\n{ \"mcpServers\": { … } }";

/// A source, and what it would add.
pub(super) type Found = (Source, Preview);

#[component]
pub(super) fn Sources(text: RwSignal<String>, on_found: Callback<Found>) -> impl IntoView {
    let read = preview(move || Source { text: filled(text), ..Default::default() }, on_found);
    // A paste that fills the box is a whole entry, and needs no click to go on.
    let read_if_whole = move |event| {
        let (pasted, all) =
            (browser::pasted_text(&event).unwrap_or_default(), event_target_value(&event));
        if !all.trim().is_empty() && all.split_whitespace().eq(pasted.split_whitespace()) {
            text.set(all);
            start(read);
        }
    };
    let in_dialog = use_context::<ThisDialog>().is_some();
    view! {
        <div class="stack">
            <OperationForm action=read>
                <Field label="Paste a URL, a command line, or any client's JSON or TOML">
                    <TextArea
                        value=text
                        rows=4
                        attr:placeholder=EXAMPLES
                        attr:required
                        attr:autofocus=in_dialog
                        on:input=read_if_whole
                    />
                </Field>
                <div class="actions"><button class="button primary">"Continue"</button></div>
            </OperationForm>
            {(!expect_context::<Hub>().read_only()).then(|| view! { <Imports on_found /> })}
        </div>
    }
}

fn preview(
    source: impl Fn() -> Source + Send + Sync + 'static,
    on_found: Callback<Found>,
) -> Operation {
    expect_context::<Hub>().action(async move |admin| {
        let source = source();
        let preview = admin.preview_servers(source.clone()).await?;
        Ok(on_found.try_run((source, preview)))
    })
}

#[component]
fn Imports(on_found: Callback<Found>) -> impl IntoView {
    let files = expect_context::<Hub>().resource(|| (), |admin, ()| admin.client_files());
    view! {
        <Loaded resource=files let:files>
            <Show when=move || !files.read().is_empty()>
                <h3 class="eyebrow">"Or import from a client on this machine"</h3>
                <ul class="listing">
                    <For each=move || files.get() key=|file| file.path.clone() let:file><Import file on_found /></For>
                </ul>
            </Show>
        </Loaded>
    }
}

#[component]
fn Import(file: ClientFile, on_found: Callback<Found>) -> impl IntoView {
    let ClientFile { client, path, new_servers, error } = file;
    let source = Source { file: Some(path.clone()), ..Default::default() };
    let (read, label) =
        (preview(move || source.clone(), on_found), format!("Import from {client}"));
    let remark = error.unwrap_or_else(|| match &*new_servers {
        [] => "nothing new".into(),
        servers => servers.join(", "),
    });
    view! {
        <li>
            <strong title=path>{client}</strong>
            <span class="muted">{remark}</span>
            {(!new_servers.is_empty()).then(|| view! {
                <ActionButton action=read class="button small end" label>"Import"</ActionButton>
            })}
        </li>
    }
}
