//! One guard's fields.

use leptos::prelude::*;
use somahub_api::GuardKind;

use super::draft::GuardDraft;
use crate::widgets::*;

#[component]
pub(super) fn GuardForm(guard: GuardDraft, on_remove: Callback<()>) -> impl IntoView {
    let kinds = choices(&[
        ("folders", "A path in a folder"),
        ("hosts", "A URL on a host"),
        ("schema", "A JSON Schema"),
    ]);
    let outcomes = choices(&[("", "Refuse the call"), ("ask", "Ask in the Inbox")]);
    let condition = move || match guard.kind() {
        GuardKind::Folders => "Folders, one a line, such as /srv/notes",
        GuardKind::Hosts => "Hosts, one a line, such as *.example.com",
        GuardKind::Schema => "Schema of the arguments",
    };
    view! {
        <fieldset class="stack panel" aria-label="Guard">
            <div class="inline-form">
                <Field label="Guarded tools">
                    <TextInput value=guard.tools attr:required attr:placeholder="mcp__files__*" />
                </Field>
                <IconButton shape=Shape::CLOSE label="Remove this guard" writes=true on_click=on_remove />
            </div>
            <div class="inline-form">
                <Field label="Require"><Select choices=kinds value=guard.kind set=guard.kind /></Field>
                <Show when=move || guard.kind() != GuardKind::Schema>
                    <Field label="In the argument">
                        <TextInput value=guard.argument attr:required attr:placeholder="path" />
                    </Field>
                </Show>
                <Field label="Otherwise"><Select choices=outcomes value=guard.otherwise set=guard.otherwise /></Field>
            </div>
            <label class="field">
                <span class="field-name">{condition}</span>
                <TextArea value=guard.condition rows=2 attr:required />
            </label>
        </fieldset>
    }
}
